"""From a caller's target and covariates to their kernels."""

from operator import itemgetter
from typing import Any

import numpy as np

from riata.dependence.kernels.covariates import Covariates, span_covariates
from riata.dependence.kernels.target import Target, class_target, numeric_target
from riata.estimators.inputs.validation import check_number
from riata.estimators.inputs.variables import Variable, joint_classes, read_groups, read_variables
from riata.runtime.arrays import Ints

# A narrower kernel has no low rank, and a wider one is as good as linear.
_MIN_WIDTH, _MAX_WIDTH = 0.1, 100
# Whole-number covariates are batches if they have few levels, or few for the number of rows.
_FEW_BATCHES = 10
_MAX_BATCHES = 200
_MIN_MEAN_BATCH_SIZE = 4
_FEW_SUBJECTS = 20


def check_width(name: str, value: Any) -> None:
    check_number(name, value, positive=True, at_most=_MAX_WIDTH)
    if value < _MIN_WIDTH:
        raise ValueError(
            f"{name} must be at least {_MIN_WIDTH} standard deviations; got {value!r}."
        )


def check_varies(outputs: list[Variable]) -> None:
    for output in outputs:
        if output.constant:
            what = "has only one class" if output.categorical else "is constant"
            raise ValueError(f"Nothing can depend on {output.label}, which {what}.")


def target_kernel(outputs: list[Variable], kind: str, width: float, robust: bool) -> Target:
    """The "delta" or "gaussian" kernel of the outputs together."""
    if kind == "delta":
        return class_target(joint_classes(outputs))
    numbers = np.array([output.values for output in outputs])
    return numeric_target(numbers, width, robust=robust)


def read_subjects(groups: Any, n_rows: int, notes: list[str]) -> Ints | None:
    """Each row's subject, numbered from 0; None if no subject is repeated."""
    if (subjects := read_groups(groups, n_rows)) is None:
        return None
    n_subjects = subjects.max() + 1
    if n_subjects == 1:
        raise ValueError("groups puts every row in one group, so nothing can be told from chance.")
    if n_subjects == n_rows:
        return None
    if n_subjects < _FEW_SUBJECTS:
        notes.append(
            f"There are only {n_subjects} groups, and each counts as one observation, so p-values "
            "cannot be very small. If they are batches or sites, give them as covariates."
        )
    return subjects


def read_covariates(covariates: Any, n_rows: int, notes: list[str]) -> Covariates | None:
    """What the covariates explain; None if they explain nothing.

    Adds to `notes` how it took the columns that could be either batches or measurements.
    """
    if covariates is None:
        return None
    varying = [v for v in read_variables(covariates, "covariates", n_rows) if not v.constant]
    sizes = [len(np.unique(variable.values)) for variable in varying]
    # Each level costs a degree of freedom, so the columns with many share one allowance.
    allowance = min(n_rows // _MIN_MEAN_BATCH_SIZE, _MAX_BATCHES)
    categories, numbers = [], []
    for n_levels, variable in sorted(zip(sizes, varying, strict=True), key=itemgetter(0)):
        if variable.categorical:
            if n_levels == n_rows:
                raise ValueError(f"Every row has its own level in {variable.label}. Leave it out.")
        elif n_levels <= min(_FEW_BATCHES, n_rows // 2) or (
            variable.whole and n_levels <= allowance
        ):
            allowance -= n_levels if n_levels > _FEW_BATCHES else 0
            if n_levels > 2:
                notes.append(f"The numbers in {variable.label} were taken as {n_levels} batches.")
        else:
            if variable.whole:
                notes.append(
                    f"The whole numbers in {variable.label} were taken as measurements. If they "
                    "name batches, give them as text."
                )
            numbers.append(variable.values)
            continue
        categories.append(joint_classes([variable]))
    return span_covariates(categories, numbers) if varying else None
