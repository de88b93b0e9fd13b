"""Whether a target holds classes or numbers."""

from typing import Any, Literal

import numpy as np

from riata.estimators.inputs.variables import Variable, read_variables

Task = Literal["regression", "classification"]
TASKS = ("auto", "regression", "classification")

_MAX_CLASSES = 20
_MIN_MEAN_CLASS_SIZE = 3


def infer_task(y: Any) -> Task:
    """The task that `task="auto"` takes for the target `y`.

    Text, booleans and categoricals are classes, and so are whole numbers that take two values or
    look like codes. Counts, ages, continuous values and several numeric outputs are regression.
    """
    return task_of(read_variables(y, "y"))


def task_of(outputs: list[Variable]) -> Task:
    """`infer_task` for a target that has been read."""
    if all(output.categorical for output in outputs):
        return "classification"
    if len(outputs) == 1 and _looks_like_classes(outputs[0]):
        return "classification"
    return "regression"


def _looks_like_classes(output: Variable) -> bool:
    levels, sizes = np.unique(output.values, return_counts=True)
    if not output.whole:
        return False
    if len(levels) <= 2:
        return True
    if sizes.mean() < _MIN_MEAN_CLASS_SIZE:
        return False
    numbered = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    if len(levels) > _MAX_CLASSES:
        # Many classes pass for codes only if numbered in a run and more even than chance leaves.
        return bool(numbered and sizes.max() <= 1.25 * sizes.min())
    # Counts start at 0 or so and thin out towards their largest values.
    thins_out = sizes[-2:].max() <= 0.25 * sizes.max() and sizes[-1] <= 0.1 * sizes.max()
    if levels[0] >= 0 and len(levels) >= 4 and thins_out:
        return False
    return bool(numbered or len(levels) <= _MAX_CLASSES // 2)
