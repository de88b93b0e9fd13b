"""HSIC between two variables."""

from typing import Any

import numpy as np

from riata.dependence.kernels.pairwise import Strips, factor_strips, gaussian_strips, pairwise_hsic
from riata.dependence.kernels.target import Target, joint_points
from riata.estimators.dependence.hsic_inputs import check_width, target_kernel
from riata.estimators.inputs.validation import check_flag
from riata.estimators.inputs.variables import Variable, read_variables


def hsic(a: Any, b: Any, *, width: float = 1.0, robust: bool = False) -> float:
    """How much `a` and `b` depend on each other, from 0 (not at all) to 1 (the same variable).

    This is ``tr(KL) / (|K| |L|)`` for their centred kernel matrices: the Hilbert-Schmidt
    independence criterion, normalised as in `HSICLasso.relevance_`. A constant variable gives 0.

    The time is linear in the rows, or quadratic if a variable has so many columns that its kernel
    has no low rank.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,) or (n_rows, n_columns)
        Numbers get a Gaussian kernel on their standardised columns. Text, booleans and
        categoricals get the delta kernel.
    width : float
        The width of the Gaussian kernel, in standard deviations.
    robust : bool
        Replace numbers by their normal scores first.
    """
    check_width("width", width)
    check_flag("robust", robust)
    first = read_variables(a, "a")
    second = read_variables(b, "b", len(first[0].values))
    # A constant column would only widen the kernel that it shares with the others.
    first, second = ([c for c in side if not c.constant] for side in (first, second))
    if not first or not second:
        return 0.0
    left, right = (_kernel(side, float(width), robust) for side in (first, second))
    if left.cut_short or right.cut_short:
        strips = _strips(first, left, width, robust), _strips(second, right, width, robust)
        value = pairwise_hsic(*strips, len(first[0].values))
    else:
        value = float(np.square(left.factor @ right.factor.T, dtype=np.float64).sum())
    return min(max(value, 0.0), 1.0)


def _strips(columns: list[Variable], kernel: Target, width: float, robust: bool) -> Strips:
    if not kernel.cut_short:
        return factor_strips(kernel.factor)
    numbers = np.array([column.values for column in columns])
    return gaussian_strips(joint_points(numbers, width, robust=robust))


def _kernel(columns: list[Variable], width: float, robust: bool) -> Target:
    categorical = [column for column in columns if column.categorical]
    if 0 < len(categorical) < len(columns):
        raise ValueError(
            f"A variable's columns must be all numbers or all categories; {categorical[0].label} "
            "holds categories and others do not."
        )
    kind = "delta" if categorical else "gaussian"
    return target_kernel(columns, kind, width, robust)
