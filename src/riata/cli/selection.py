"""`riata select`: from a checked request to its answer."""

import re
import warnings
from typing import Any

import polars as pl
import scipy.sparse as sp

import riata
from riata.cli import terminal
from riata.cli.answer import Answer
from riata.cli.linear import fit_linear
from riata.cli.request import Decimal, Method, Request, Task
from riata.cli.roles import Roles, assign_roles
from riata.runtime.errors import RiataWarning
from riata.tables.files import read_table
from riata.tables.table import Table

# The estimators' messages name Python arguments. These are the options that stand for them.
_AS_OPTIONS = {
    r"\b(task|family|alpha|pilot)=['\"](\w+)['\"]": r"--\1 \2",
    r"\bn_features_to_select=": "-k ",
    r"\bcv=": "--folds ",
    r"\bsample_weight\b(?!')": "--weights",
    r"(?<=['\"]) of [Xy]\b": "",
    r"Use Lasso for numbers": "Use --task regression",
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

    fit = _fit_hsic if request.method == Method.HSIC else fit_linear
    with terminal.announcing_compilation(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RiataWarning)
        try:
            answer = fit(X, y, table, roles, request)
        except ValueError as error:
            raise ValueError(_in_option_terms(str(error))) from error
    warned = [_in_option_terms(str(warning.message)) for warning in caught]
    answer.notes = list(
        dict.fromkeys([*table.notes, *map(_in_option_terms, answer.notes), *warned])
    )
    answer.warnings = set(warned)
    return answer


def _read_target(table: Table, roles: Roles, request: Request) -> pl.DataFrame:
    def read(name: str) -> pl.Series:
        if request.stated_task == Task.CLASSIFICATION:
            return table.classes(name)
        if request.stated_task == Task.REGRESSION:
            return table.numbers(name)
        return table.values(name, remedy=". --task classification takes every value as a class")

    return pl.DataFrame({name: read(name) for name in roles.of["target"] + roles.of["event"]})


def _fit_hsic(X: Any, y: pl.DataFrame, table: Table, roles: Roles, request: Request) -> Answer:
    covariates = {name: table.values(name) for name in roles.of["covariate"]}
    model = riata.HSICLasso(task=str(request.task or "auto"), robust=not request.no_robust)
    if request.k:
        model.set_params(n_features_to_select=request.k)
    if sp.issparse(X) and not model.__sklearn_tags__().input_tags.sparse:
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


def _in_option_terms(message: str) -> str:
    for pattern, option in _AS_OPTIONS.items():
        message = re.sub(pattern, option, message)
    return message
