"""What SpAM and the kernel models share: their target, their folds and their design's problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from riata.estimators.inputs.task import TASKS, Task, task_of
from riata.estimators.inputs.validation import (
    check_choice,
    check_flag,
    draw_seed,
    warn_of_column_vector,
)
from riata.estimators.inputs.variables import Variable, check_whole, read_variables, single_column
from riata.estimators.linear.problem import PenaltyOptions, build_problem, warn_of_rare_classes
from riata.estimators.linear.splits import make_splits
from riata.estimators.linear.targets import Response, read_response
from riata.glm.choosing.workspace import Split
from riata.glm.families import Family, Gaussian
from riata.glm.problem import Problem
from riata.runtime.arrays import Floats, Ints
from riata.smoothing.limits import sorted_columns, tame_limits

Report = Callable[[str], None]


def read_task(task: Any, outputs: list[Variable]) -> Task:
    """The task for a target of one column, which must suit it."""
    check_choice("task", task, TASKS)
    output, taken = single_column(outputs, "y"), task_of(outputs) if task == "auto" else task
    if taken == "classification":
        check_whole(output, "Treat it as regression.")
    if taken == "regression" and output.levels is not None and output.levels.dtype.kind in "OSU":
        raise ValueError(
            f"Regression needs numbers, but {output.label} holds text such as "
            f"{str(output.levels[-1])!r}. Treat it as classification."
        )
    return taken


def read_target(
    y: Any, task: Any, n_rows: int, clip: Any, warn: Report, class_family: Family | None = None
) -> Response:
    """Classes, or numbers. `clip` brings their wild cells in."""
    outputs = read_variables(y, "y", n_rows)
    has_classes = read_task(task, outputs) == "classification"
    check_flag("clip_y", clip)
    warn_of_column_vector(y)
    if has_classes:
        response = read_response(class_family, outputs, as_classes=True)
        warn_of_rare_classes(response, warn)
        return response
    response = read_response(Gaussian(), outputs)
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
    cv: Any, response: Response, groups: Ints | None, random_state: Any, note: Report
) -> list[Split]:
    """Training and test rows, stratified for classes, with no group on both sides."""
    problem = design_problem(np.zeros((len(response.weights), 1)), response)
    return make_splits(cv, problem, groups, draw_seed(random_state), note)
