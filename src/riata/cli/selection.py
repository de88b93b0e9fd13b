"""`riata select`: from a checked request to its answer."""

import riata
from riata.cli.answer import Answer
from riata.cli.explanation import explain
from riata.cli.loading import Loaded, load, read_covariates
from riata.cli.methods import Job, selector_for
from riata.cli.request import LINEAR, Request
from riata.cli.rewording import fitting, reword

_NEED_A_LOOK = ("Likely leak", "Text that is mostly numerals")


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
        [],
        [*job.notes, *selector.notes_],
        estimator=selector,
        loaded=loaded,
    )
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
