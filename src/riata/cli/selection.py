"""`riata select`: from a checked request to its answer."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl

import riata
from riata.cli.answer import Answer
from riata.cli.cluster import run_on
from riata.cli.explanation import explain
from riata.cli.loading import Loaded, load
from riata.cli.methods import Job, selector_for
from riata.cli.request import LINEAR, STREAMING, Request
from riata.cli.rewording import fitting, reword
from riata.tables.files import options_of

_LONG_TEXT_BYTES = 50_000_000
_NEED_A_LOOK = ("Likely leak", "Text that is mostly numerals")


def run(request: Request, client: Any) -> Answer:
    """`client` is that of --scheduler, or None."""
    read = partial(load, request, streams=request.method in STREAMING)
    loaded = _read_while_importing(read) if _is_long_text(request.file) else read()

    # A fault in a small file need not wait for scikit-learn.
    from riata.cli.linear import add_coefficients, prepare_linear

    is_linear = request.method in LINEAR
    with fitting(loaded) as warned:
        job = (prepare_linear if is_linear else _prepare_nonlinear)(loaded, request)
        selector = _fit(job, loaded, request, client)

    n_samples, n_features = loaded.X.shape
    facts = request.method, selector.task_, loaded.y.columns, n_samples, n_features
    answer = Answer(*facts, [*job.notes, *selector.notes_], selector, loaded)
    explain(answer)
    if request.stability:
        answer.stability = {
            "n_subsamples": selector.n_subsamples,
            "threshold": selector.threshold_,
            "false_selections_bound": selector.false_selections_bound_,
        }
    elif is_linear:
        add_coefficients(answer, loaded, request)
    table, noted = loaded.table, [reword(note, loaded) for note in answer.notes]
    answer.notes = list(dict.fromkeys([*table.notes, *table.warnings, *noted, *warned]))
    answer.warnings = {*table.warnings, *warned, *(n for n in noted if n.startswith(_NEED_A_LOOK))}
    return answer


def _fit(job: Job, loaded: Loaded, request: Request, client: Any) -> Any:
    from riata.estimators.base import describe_columns
    from riata.estimators.inputs.frames import read_features
    from riata.tables.array_table import to_dense

    selector, X, schema = job.selector, loaded.X, loaded.schema
    if client is not None and isinstance(X, pl.DataFrame):
        X, schema = read_features(X)
    describe_columns(selector, loaded.roles.features, schema)
    if request.stability:
        selector = riata.StabilitySelection(selector, random_state=request.seed or 0)
        describe_columns(selector, loaded.roles.features, schema)
    fit = partial(selector.fit, y=job.y, **job.row_data)
    if client is None:
        fit(X if request.method in STREAMING else to_dense(X))
    else:
        run_on(client, X, fit)
    return selector


def _is_long_text(path: Path) -> bool:
    """Other readers import SciPy, which two threads must not do at once."""
    is_text = "encoding" in options_of(path)
    return is_text and os.path.isfile(path) and path.stat().st_size > _LONG_TEXT_BYTES


def _read_while_importing(read: Callable[[], Loaded]) -> Loaded:
    """Importing uses one core, and parsing does not hold the GIL."""
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(read)
        import_module("riata.cli.linear")
        return loading.result()


def _prepare_nonlinear(loaded: Loaded, request: Request) -> Job:
    options = {
        "task": request.task and str(request.task),
        "n_features_to_select": request.k,
        "robust": False if request.no_robust else None,
        "alpha": request.alpha and request.penalty,
        "cv": request.folds,
        "random_state": request.seed,
    }
    selector = selector_for(request.method)
    known = selector.get_params()
    selector.set_params(**{k: v for k, v in options.items() if v is not None and k in known})
    row_data = {"covariates": loaded.covariates, "groups": loaded.groups}
    return Job(selector, loaded.y, {k: v for k, v in row_data.items() if v is not None}, [])
