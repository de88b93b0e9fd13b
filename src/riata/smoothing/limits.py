"""Limits that bring wild values, such as a misplaced decimal point, back to the others."""

import numpy as np

from riata.columns.span import central_span
from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel

# A value is wild if it lies this many spans beyond the `central_span`.
_WILD = 10
_MIN_VALUES = 10


def sorted_columns(X: Floats) -> Floats:
    """A row for each column of X, in rising order."""
    ordered = np.array(X.T, np.float64, order="C")
    ordered.sort(axis=1)
    return ordered


@kernel
def tame_limits(ordered: Floats) -> Floats:
    """For each sorted row, its least and its greatest value that is not wild, as (2, rows)."""
    n = ordered.shape[1]
    limits = np.empty((2, len(ordered)))
    for j in range(len(ordered)):
        values = ordered[j]
        median = (values[(n - 1) // 2] + values[n // 2]) / 2
        low, high, n_counted = central_span(values, n, median)
        first, last = 0, n - 1
        if n_counted >= _MIN_VALUES:
            while values[first] < low - _WILD * (high - low):
                first += 1
            while values[last] > high + _WILD * (high - low):
                last -= 1
        limits[0, j], limits[1, j] = values[first], values[last]
    return limits
