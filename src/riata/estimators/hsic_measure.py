"""HSIC between two variables."""

from typing import Any

import numpy as np

from riata.estimators.hsic_inputs import check_width, target_kernel
from riata.estimators.validation import check_flag
from riata.estimators.variables import Variable, read_variables
from riata.runtime.arrays import Floats


def hsic(a: Any, b: Any, *, width: float = 1.0, robust: bool = False) -> float:
    """How much `a` and `b` depend on each other, from 0 (not at all) to 1 (the same variable).

    This is tr(KL) / (|K| |L|) for their centred kernel matrices: the Hilbert-Schmidt independence
    criterion, normalised as in `HSICLasso.relevance_`. A constant variable gives 0.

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
    if any(all(column.constant for column in side) for side in (first, second)):
        return 0.0
    left, right = (_factor(side, float(width), robust) for side in (first, second))
    return min(float(np.square(left @ right.T, dtype=np.float64).sum()), 1.0)


def _factor(columns: list[Variable], width: float, robust: bool) -> Floats:
    categorical = [column for column in columns if column.categorical]
    if 0 < len(categorical) < len(columns):
        raise ValueError(
            f"A variable's columns must be all numbers or all categories; {categorical[0].label} "
            "holds categories and others do not."
        )
    kind = "delta" if categorical else "gaussian"
    return target_kernel(columns, kind, width, robust).factor
