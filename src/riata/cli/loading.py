"""From a request's file to its features and its target."""

from typing import NamedTuple

import polars as pl

from riata.cli.request import Decimal, Request, Task
from riata.cli.roles import Roles, assign_roles
from riata.runtime.arrays import Matrix
from riata.tables.files import read_table
from riata.tables.table import Table


class Loaded(NamedTuple):
    X: Matrix
    """A Polars dataframe or a sparse matrix."""
    y: pl.DataFrame
    table: Table
    roles: Roles

    @property
    def dense_X(self) -> Matrix:
        return self.X if isinstance(self.X, pl.DataFrame) else self.X.toarray()

    @property
    def groups(self) -> Matrix | None:
        return next((self.table.labels(name).to_numpy() for name in self.roles.of["groups"]), None)


def load(request: Request) -> Loaded:
    table = read_table(
        request.file,
        encoding=request.encoding,
        decimal={None: None, Decimal.POINT: ".", Decimal.COMMA: ","}[request.decimal],
        text_columns=[*request.drop, *filter(None, (request.groups, request.strata))],
    )
    roles = assign_roles(table, request)
    y = _read_target(table, roles, request)
    return Loaded(table.matrix(roles.features), y, table, roles)


def _read_target(table: Table, roles: Roles, request: Request) -> pl.DataFrame:
    def read(name: str) -> pl.Series:
        if request.stated_task == Task.CLASSIFICATION:
            return table.classes(name)
        if request.stated_task == Task.REGRESSION:
            return table.numbers(name)
        return table.values(name, remedy=". --task classification takes every value as a class")

    y = pl.DataFrame({name: read(name) for name in roles.of["target"] + roles.of["event"]})
    for column in y:
        if column.dtype == pl.String and column.n_unique() > max(len(column) / 2, 2):
            raise ValueError(
                f"Column {column.name!r} has {column.n_unique()} different labels in {len(column)} "
                "rows, like an identifier. Choose a --target whose classes have several rows each."
            )
    return y
