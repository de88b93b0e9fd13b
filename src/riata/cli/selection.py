"""`riata select`: from a checked request to its answer."""

from typing import Any

import riata
from riata.cli.answer import Answer
from riata.cli.loading import Loaded, load, read_covariates
from riata.cli.methods import Job, selector_for
from riata.cli.request import LINEAR, Request
from riata.cli.rewording import fitting, reword

# What is shown of a selected feature, if the selector has it.
_FIGURES = {"score": "scores_", "relevance": "relevance_"}


def run(request: Request) -> Answer:
    loaded = load(request)

    # A fault in the file need not wait for scikit-learn.
    from sklearn.utils import get_tags

    from riata.cli.linear import add_coefficients, prepare_linear

    is_linear = request.method in LINEAR
    with fitting(loaded) as warned:
        job = (prepare_linear if is_linear else _prepare_nonlinear)(loaded, request)
        selector = job.selector
        if request.stability:
            selector = riata.StabilitySelection(selector, random_state=request.seed or 0)
        selector._given_names = loaded.roles.features
        X = loaded.X if get_tags(selector).input_tags.sparse else loaded.dense_X
        selector.fit(X, job.y, **job.row_data)

    answer = Answer(
        request.method,
        selector.task_,
        loaded.y.columns,
        X.shape[0],
        X.shape[1],
        _list_selected(selector, loaded),
        [*job.notes, *selector.notes_],
        estimator=selector,
        loaded=loaded,
    )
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
    answer.warnings = {*table.warnings, *warned}
    return answer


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
    row_data = {"covariates": read_covariates(loaded), "groups": loaded.groups}
    return Job(selector, loaded.y, {k: v for k, v in row_data.items() if v is not None}, [])


def _list_selected(selector: Any, loaded: Loaded) -> list[dict[str, Any]]:
    figures = {
        k: getattr(selector, name) for k, name in _FIGURES.items() if hasattr(selector, name)
    }
    return [
        {"feature": loaded.roles.features[j], **{k: float(of[j]) for k, of in figures.items()}}
        for j in selector.indices_
    ]
