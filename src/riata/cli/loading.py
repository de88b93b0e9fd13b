"""From a request's files to its features and its target."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from riata.cli.output.progress import showing_progress
from riata.cli.request import Decimal, Request, Task
from riata.cli.roles import ROW_OPTIONS, Roles, assign_roles
from riata.runtime.arrays import Matrix
from riata.runtime.messages import quote_names
from riata.tables import cells
from riata.tables.files import options_of, read_table
from riata.tables.joining import join
from riata.tables.table import Streamed, Table

if TYPE_CHECKING:
    from riata.estimators.inputs.frames import Schema


class Loaded(NamedTuple):
    X: Matrix
    """A Polars dataframe, a sparse matrix, an array, or a `Source` that stays on disk."""
    y: pl.DataFrame
    table: Table
    roles: Roles
    schema: "Schema | None"
    """How a source's text and dates became numbers."""

    @property
    def groups(self) -> Matrix | None:
        return next((self.table.labels(name).to_numpy() for name in self.roles.of["groups"]), None)

    @property
    def covariates(self) -> pl.DataFrame | None:
        def read(name: str) -> pl.Series:
            if name in self.roles.of["categorical"]:
                return cells.to_text(self.table.column(name))
            return self.table.values(name, remedy=", or give the column to --categorical")

        names = self.roles.of["covariate"]
        return pl.DataFrame({name: read(name) for name in names}) if names else None


def load(request: Request, streams: bool) -> Loaded:
    with showing_progress("Reading"):
        table, key = _read_files(request)
        roles = assign_roles(table, request, key)
        _leave_out_incomplete_rows(table, roles)
        y = _read_target(table, roles, request)
        wanted = roles.features, set(roles.of["categorical"]).intersection(roles.features)
        X, schema = table.stream(*wanted) if streams else Streamed(table.matrix(*wanted))
    return Loaded(X, y, table, roles, schema)


def _read_files(request: Request) -> tuple[Table, str | None]:
    """The table, with the columns of --samples attached; and its column of sample names."""
    labels = filter(None, (request.groups, request.strata, request.id))
    shared = {
        "encoding": request.encoding,
        "decimal": {None: None, Decimal.POINT: ".", Decimal.COMMA: ","}[request.decimal],
        "missing": request.missing,
        "sheet": request.sheet,
    }

    def read(path: Path, other: Path | None, **more: Any) -> Table:
        """An option is meant for this file unless only the other one can use it."""
        spared = set(options_of(other) if other else ()).difference(options_of(path))
        return read_table(
            path,
            **{name: value for name, value in shared.items() if name not in spared} | more,
            text_columns=text_columns,
            names_samples=other is not None,
        )

    text_columns = [*request.drop, *request.categorical, *labels]
    table = read(request.file, request.samples, transpose=request.transpose)
    if request.samples is None:
        return table, None
    text_columns.append(table.names[0])
    try:
        # Where both are workbooks, --sheet is for the first.
        own_sheet = {"sheet": None} if "sheet" in options_of(request.file) else {}
        taken = table.sheet if request.samples.resolve() == request.file.resolve() else None
        other = read(request.samples, request.file, sheet_taken=taken, **own_sheet)
    except ValueError as error:
        raise ValueError(f"--samples: {error}") from error
    return table, join(table, other, request.samples.name, request.id)


def _leave_out_incomplete_rows(table: Table, roles: Roles) -> None:
    """A gap in a feature is for the estimators. A row without its target is of no use to them."""
    names = dict.fromkeys(name for option in ROW_OPTIONS for name in roles.of.get(option, ()))
    gaps = {name: cells.is_missing(table.column(name)).to_numpy() for name in names}
    gaps = {name: rows for name, rows in gaps.items() if rows.any()}
    if not gaps:
        return
    incomplete = np.any(list(gaps.values()), axis=0)
    which = ("one of " if len(gaps) > 1 else "") + quote_names(list(gaps))
    if incomplete.all():
        raise ValueError(f"Every row lacks a value in {which}. Choose another column.")
    table.notes.append(
        f"Rows with no value in {which} are left out: {incomplete.sum():,} of {len(table):,}."
    )
    table.keep_rows(np.flatnonzero(~incomplete))


def _read_target(table: Table, roles: Roles, request: Request) -> pl.DataFrame:
    def read(name: str) -> pl.Series:
        if request.stated_task == Task.REGRESSION:
            return table.numbers(name)
        if name in roles.of["categorical"]:
            return cells.to_text(table.column(name))
        if request.stated_task == Task.CLASSIFICATION:
            return table.classes(name)
        return table.values(name, remedy=". --task classification takes every value as a class")

    y = pl.DataFrame({name: read(name) for name in roles.of["target"] + roles.of["event"]})
    for column in y:
        if column.dtype == pl.String and column.n_unique() > max(len(column) / 2, 2):
            raise ValueError(
                f"Column {column.name!r} has {column.n_unique()} different labels in {len(column)} "
                "rows, like an identifier. Choose a --target whose classes have several rows each."
            )
    return y
