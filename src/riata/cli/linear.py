"""The linear methods of `riata select`: options to an estimator, and its fit to an answer."""

from typing import Any

import numpy as np
import polars as pl

from riata.cli.answer import Answer
from riata.cli.loading import Loaded
from riata.cli.methods import Job, selector_for
from riata.cli.request import CV_RULES, Family, Request, Task
from riata.cli.roles import Roles
from riata.estimators.inputs.task import infer_task
from riata.tables.table import Table


def prepare_linear(loaded: Loaded, request: Request) -> Job:
    y, table, roles = loaded.y, loaded.table, loaded.roles
    notes: list[str] = []
    family = request.stated_family or _pick_family(y, table, request, notes)
    if request.offset and (family == Family.MULTINOMIAL or len(roles.of["target"]) > 1):
        raise ValueError("--offset does not apply to several classes or targets. Leave it out.")
    model = _estimator(family, roles, request)
    readers = {
        "sample_weight": ("weights", table.numbers),
        "offset": ("offset", table.numbers),
        "groups": ("groups", table.labels),
        "strata": ("strata", table.labels),
    }
    row_data = {
        argument: read(name).to_numpy()
        for argument, (option, read) in readers.items()
        for name in roles.of[option]
    }
    target = y if y.width > 1 else _whole_if_classes(y.to_series(), family)
    return Job(model, target, row_data, notes)


def add_coefficients(answer: Answer, loaded: Loaded, request: Request) -> None:
    """What a linear model has to say beyond its selection."""
    model, notes = answer.estimator, answer.notes
    family = Family(model.family)
    indices = model.indices_
    if model.l1_ratio == 0:
        answer.selected = answer.selected[: request.k]
        notes.append("Ridge drops no features. It ranks them, and -k only shortens the list.")
    elif len(indices) == 0 and model.alpha in CV_RULES and not request.model_size:
        other = "" if family == Family.COX else ", and --method hsic looks for nonlinear effects"
        notes.append(
            "No feature predicts the target clearly better than none. -k N shows the nearest "
            f"candidates{other}."
        )

    outputs = _output_names(model, family, loaded.y)
    names, starts = model.coef_names_, np.searchsorted(model.coef_features_, indices)
    stops = np.searchsorted(model.coef_features_, indices, side="right")
    for entry, start, stop in zip(answer.selected, starts, stops, strict=False):
        by_name = {names[j]: _per_output(model.coef_[..., j], outputs) for j in range(start, stop)}
        entry["coefficient"] = by_name.get(entry["feature"])
        if entry["coefficient"] is None:
            prefix = f"{entry['feature']}="
            entry["levels"] = {name.removeprefix(prefix): coef for name, coef in by_name.items()}
    answer.model = _describe(model, family, outputs, request)


def _pick_family(y: pl.DataFrame, table: Table, request: Request, notes: list[str]) -> Family:
    """Poisson is never picked: whole numbers are as often ages or scores as counts."""
    if y.width > 1:
        for name in y.columns:
            table.numbers(name)  # refuses text, by its line
        notes.append("The targets were taken as numbers (--family gaussian).")
        return Family.GAUSSIAN
    target = y.to_series()
    if (request.task or infer_task(y)) == Task.CLASSIFICATION:
        n_classes = target.n_unique()
        family = Family.MULTINOMIAL if n_classes > 2 else Family.BINOMIAL
        notes.append(f"The target was taken as {n_classes} classes (--family {family}).")
        return family
    counts = (target >= 0).all() and (target == target.round()).all()
    hint = " If they are counts, use --family poisson." if counts else ""
    notes.append(f"The target was taken as numbers (--family gaussian).{hint}")
    return Family.GAUSSIAN


def _estimator(family: Family, roles: Roles, request: Request) -> Any:
    kept = roles.of["keep"]
    options = {
        "family": str(family),
        "alpha": request.penalty,
        "l1_ratio": request.l1_ratio,
        "pilot": request.pilot and str(request.pilot),
        "n_features_to_select": request.model_size,
        "penalty_factor": np.where(np.isin(roles.features, kept), 0.0, 1.0) if kept else None,
        "cv": request.folds,
        "random_state": request.seed,
    }
    model = selector_for(request.method, family.task)
    return model.set_params(**{k: v for k, v in options.items() if v is not None})


def _whole_if_classes(target: pl.Series, family: Family) -> pl.Series:
    """Class 2 is not shown as 2.0."""
    if family.task == Task.CLASSIFICATION and target.dtype.is_float():
        whole = target.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(target).all() else target
    return target


def _output_names(model: Any, family: Family, y: pl.DataFrame) -> list[str] | None:
    """What the rows of `coef_` stand for, if there are several."""
    if family == Family.MULTINOMIAL:
        return [str(label) for label in model.classes_]
    return y.columns if family == Family.GAUSSIAN and y.width > 1 else None


def _per_output(values: Any, outputs: list[str] | None) -> float | dict[str, float]:
    numbers = np.ravel(values).tolist()
    if outputs:
        return dict(zip(outputs, numbers, strict=True))
    return float(numbers[0])


def _describe(
    model: Any, family: Family, outputs: list[str] | None, request: Request
) -> dict[str, Any]:
    rule = request.penalty if isinstance(request.penalty, str) else "given"
    facts: dict[str, Any] = {
        "family": family,
        "alpha": float(model.alpha_),
        "alpha_rule": "k" if request.model_size else rule,
        "l1_ratio": float(model.l1_ratio),
        "deviance_ratio": float(model.deviance_ratio_),
    }
    if family != Family.COX:
        facts["intercept"] = _per_output(model.intercept_, outputs)
    if family == Family.GAUSSIAN:
        facts["rmse"] = model.rmse_
        facts["r2"] = model.r2_
    if family.task == Task.CLASSIFICATION:
        facts["classes"] = [str(label) for label in model.classes_]
    return facts
