"""What SpAM and the kernel models share: their target, their folds and their design's problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from riata.estimators.linear_inputs import PenaltyOptions, build_problem, warn_of_rare_classes
from riata.estimators.linear_splits import make_splits
from riata.estimators.linear_targets import Response, read_codes, read_response
from riata.estimators.task import Task, task_of
from riata.estimators.validation import (
    check_choice,
    check_flag,
    draw_seed,
    warn_of_column_vector,
)
from riata.estimators.variables import read_variables
from riata.glm.families import Family, Gaussian
from riata.glm.problem import Problem
from riata.glm.workspace import Split
from riata.runtime.arrays import Floats, Ints
from riata.smoothing.limits import sorted_columns, tame_limits

Report = Callable[[str], None]


def read_task(task: Any, y: Any, n_rows: int) -> Task:
    """The task for a target of one column, which must suit it."""
    check_choice("task", task, ("auto", "regression", "classification"))
    outputs = read_variables(y, "y", n_rows)
    if len(outputs) > 1:
        raise ValueError(f"y must be one column; got {len(outputs)}.")
    output, taken = outputs[0], task_of(outputs) if task == "auto" else task
    if taken == "classification" and not output.whole:
        raise ValueError(
            f"Unknown label type: there are fractional values in {output.label}, so it is "
            "continuous and cannot hold classes. Treat it as regression."
        )
    if taken == "regression" and output.levels is not None and output.levels.dtype.kind in "OSU":
        raise ValueError(
            f"Regression needs numbers, but {output.label} holds text such as "
            f"{str(output.levels[-1])!r}. Treat it as classification."
        )
    return taken


def read_target(
    y: Any, task: Task, n_rows: int, clip: Any, warn: Report, class_family: Family | None = None
) -> Response:
    """Classes, or numbers. `clip` brings their wild cells in."""
    check_flag("clip_y", clip)
    warn_of_column_vector(y)
    if task == "classification":
        response = read_response(class_family, y, None, None, None, n_rows, as_classes=True)
        warn_of_rare_classes(response, warn)
        return response
    response = read_response(Gaussian(), y, None, None, None, n_rows)
    if not clip:
        return response
    tamed = np.clip(response.y, *tame_limits(sorted_columns(response.y.T)))
    wild = np.flatnonzero(tamed != response.y)
    if len(wild) > 0:
        more = f", and {len(wild) - 1} more" if len(wild) > 1 else ""
        warn(
            f"Wild values of {response.labels[0]} were taken as the nearest other value: "
            f"{response.y[0, wild[0]]:g} at row {wild[0]} (counting from 0){more}. If they are "
            "real, take the logarithm of the target, or set clip_y=False."
        )
    return replace(response, y=tamed)


def design_problem(
    design: Floats,
    response: Response,
    factors: Floats | None = None,
    groups: Ints | None = None,
    n_levels: Ints | None = None,
) -> Problem:
    """The Lasso on a design whose columns have a scale of their own, or hold codes."""
    n_levels = np.zeros(design.shape[1], np.int64) if n_levels is None else n_levels
    options = PenaltyOptions(1.0, factors, groups, None, fit_intercept=True, standardize=False)
    # Its warnings would speak of the design's columns, which the caller has never seen.
    return build_problem(design, n_levels, None, response, options, lambda _: None).problem


def read_splits(
    cv: Any, response: Response, groups: Any, random_state: Any, note: Report
) -> list[Split]:
    """Training and test rows, stratified for classes, with no group on both sides."""
    n_rows = len(response.weights)
    codes = None if groups is None else read_codes(groups, "groups", n_rows)[0]
    seed = draw_seed(random_state)
    return make_splits(cv, design_problem(np.zeros((n_rows, 1)), response), codes, seed, note)
