"""`riata select`: from a checked request to its answer."""

from typing import Any

import polars as pl

from riata.cli.answer import Answer
from riata.cli.loading import Loaded, load
from riata.cli.methods import selector_for
from riata.cli.request import KERNEL, LINEAR, Method, Request
from riata.cli.rewording import fitting, reword


def run(request: Request) -> Answer:
    loaded = load(request)

    from riata.cli.linear import fit_linear  # a fault in the file need not wait for scikit-learn

    with fitting(loaded) as warned:
        is_linear = request.method in LINEAR
        answer = fit_linear(*loaded, request) if is_linear else _fit_nonlinear(loaded, request)
    noted = [reword(note, loaded) for note in answer.notes]
    answer.notes = list(dict.fromkeys([*loaded.table.notes, *noted, *warned]))
    answer.warnings, answer.loaded = set(warned), loaded
    return answer


def _fit_nonlinear(loaded: Loaded, request: Request) -> Answer:
    _, y, table, roles = loaded
    options = {
        "task": request.task and str(request.task),
        "n_features_to_select": request.k,
        "robust": False if request.no_robust else None,
        "alpha": request.alpha and request.penalty,
        "cv": request.folds,
        "random_state": request.seed,
    }
    model = selector_for(request.method)
    model.set_params(**{name: value for name, value in options.items() if value is not None})
    row_data: dict[str, Any] = {}
    if request.method in KERNEL and roles.of["covariate"]:
        row_data["covariates"] = pl.DataFrame({c: table.values(c) for c in roles.of["covariate"]})
    elif request.method == Method.SPAM:
        row_data["groups"] = loaded.groups
    model.fit(loaded.dense_X, y, **row_data)

    figures = {"score": model.scores_}
    if request.method != Method.SPAM:
        figures["relevance"] = model.relevance_
    selected = [
        {"feature": roles.features[j], **{name: float(of[j]) for name, of in figures.items()}}
        for j in model.indices_
    ]
    n_samples, n_features = loaded.X.shape
    answer = Answer(
        request.method, model.task_, y.columns, n_samples, n_features, selected, model.notes_
    )
    answer.estimator = model
    return answer
