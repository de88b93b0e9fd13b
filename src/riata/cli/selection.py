"""`riata select`: from a checked request to its answer."""

import re
import warnings
from typing import Any

import polars as pl

import riata
from riata.cli import terminal
from riata.cli.answer import Answer
from riata.cli.request import Decimal, Method, Request, Task
from riata.cli.roles import Roles, assign_roles
from riata.runtime.errors import RiataWarning
from riata.tables.files import read_table
from riata.tables.table import Table

# The estimators' messages name Python arguments. These are the options that stand for them.
_AS_OPTIONS = {
    r"\b(task|family|alpha|pilot)=['\"](\w+)['\"]": r"--\1 \2",
    r"\(alpha_min_ratio or max_features\), or lower l1_ratio": "with --alpha or -k",
    r"; the path's kkt_violation shows how far off it is": "",
    r"\bsample_weight\b(?!')": "--weights",
    r"(?<=['\"]) of [Xy]\b": "",
    r"Use Lasso for numbers": "Leave out --task and --family",
    r"^Unknown label type: there": "There",
    r"(?<=needs )y(?= to be)|(?<=correct )y(?=\.$)": "the target",
    r"(?<=, but )y(?= is)": "it",
    r"(?<=classes of )y|(?<=kernel of )y|(?<=determine )y|(?<=row of )y": "the target",
    r"(?<=['\"]) of covariates\b": "",
    r"\bX(?= has no more| to explain| is constant)": "the file",
    r"; X has n_samples=": "; the file has ",
    r"^y (?=was|has|is|must|holds)": "The target ",
}


def run(request: Request) -> Answer:
    table = read_table(
        request.file,
        encoding=request.encoding,
        decimal={None: None, Decimal.POINT: ".", Decimal.COMMA: ","}[request.decimal],
        text_columns=[*request.drop, *filter(None, (request.groups, request.strata))],
    )
    roles = assign_roles(table, request)
    y = _read_target(table, roles, request)
    X = table.matrix(roles.features)

    from riata.cli.linear import fit_linear  # a fault in the file need not wait for scikit-learn

    def reword(message: object) -> str:
        named = isinstance(X, pl.DataFrame)
        return _reword(str(message) if named else _name_columns(str(message), roles), table)

    fit = _fit_hsic if request.method == Method.HSIC else fit_linear
    with terminal.announcing_compilation(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RiataWarning)
        try:
            answer = fit(X, y, table, roles, request)
        except ValueError as error:
            raise ValueError(reword(error)) from error
    warned = [reword(warning.message) for warning in caught]
    noted = [reword(note) for note in answer.notes]
    answer.notes = list(dict.fromkeys([*table.notes, *noted, *warned]))
    answer.warnings = set(warned)
    return answer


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


def _fit_hsic(X: Any, y: pl.DataFrame, table: Table, roles: Roles, request: Request) -> Answer:
    covariates = {name: table.values(name) for name in roles.of["covariate"]}
    model = riata.HSICLasso(task=str(request.task or "auto"), robust=not request.no_robust)
    if request.k:
        model.set_params(n_features_to_select=request.k)
    if not isinstance(X, pl.DataFrame):  # the kernels need every cell of a sparse matrix
        X = X.toarray()
    model.fit(X, y, covariates=pl.DataFrame(covariates) if covariates else None)
    selected = [
        {
            "feature": roles.features[j],
            "score": float(model.scores_[j]),
            "relevance": float(model.relevance_[j]),
        }
        for j in model.indices_
    ]
    n_samples, n_features = X.shape
    return Answer(
        request.method, model.task_, y.columns, n_samples, n_features, selected, model.notes_
    )


def _name_columns(message: str, roles: Roles) -> str:
    """A sparse matrix carries no names to the estimator, so its messages give positions."""

    def name(positions: re.Match[str]) -> str:
        return ", ".join(repr(roles.features[int(j)]) for j in positions[0].split(", "))

    return re.sub(r"(?<=selected: )\d+(, \d+)*|(?<=column )\d+(?= of X)", name, message)


def _reword(message: str, table: Table) -> str:
    """An estimator's message in the terms of the command line: options, and lines of the file."""
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    return re.sub(r"row (\d+) \(counting from 0\)", lambda row: table.locate(int(row[1])), message)
