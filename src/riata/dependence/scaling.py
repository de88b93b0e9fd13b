"""Putting a variable on the scale of its kernel."""

import numpy as np
from scipy.special import ndtri

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel

# A normal column has kurtosis 3. Only columns above this level are sorted to look for outliers.
_HEAVY_TAILED = 5.0
_TAIL_SHARE = 0.05


def normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank. Equal values share their mean rank."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(sizes) - sizes / 2) / len(values))[level]


def standardise(variables: Floats, width: float, *, winsorise: bool) -> None:
    """Give each row mean 0 and standard deviation 1 / `width`, in place. A constant becomes 0."""
    kurtosis = np.empty(len(variables))
    max_kurtosis = _HEAVY_TAILED if winsorise else np.inf
    _standardise(variables, width, max_kurtosis, kurtosis)
    heavy = np.flatnonzero(kurtosis > max_kurtosis)
    if len(heavy) > 0:
        clipped = variables[heavy]
        _clip_far_values(clipped, np.sort(clipped, axis=1))
        _standardise(clipped, width, np.inf, kurtosis)
        variables[heavy] = clipped


@kernel
def _standardise(variables: Floats, width: float, max_kurtosis: float, kurtosis: Floats) -> None:
    """Rows above `max_kurtosis` are left as they are: an outlier would round their bulk away."""
    n = variables.shape[1]
    for j in range(len(variables)):
        values = variables[j]
        origin = values[0]
        total = spread = squares = fourths = 0.0
        for i in range(n):
            total += values[i] - origin
            spread += abs(values[i] - origin)
        shift, unit = total / n, n / spread if spread > 0 else 0.0
        for i in range(n):
            square = ((values[i] - origin - shift) * unit) ** 2
            squares += square
            fourths += square * square
        kurtosis[j] = n * fourths / squares**2 if spread > 0 else 0.0
        if kurtosis[j] <= max_kurtosis and spread > 0:
            unit /= width * np.sqrt(squares / n)
        if kurtosis[j] <= max_kurtosis:
            for i in range(n):
                values[i] = (values[i] - origin - shift) * unit


@kernel
def _clip_far_values(variables: Floats, in_order: Floats) -> None:
    """Clip each row one span beyond the span of its central 90%.

    Cells equal to the median are not counted, so the rare values of a mostly-zero column stay.
    """
    n = variables.shape[1]
    for j in range(len(variables)):
        values, ordered = variables[j], in_order[j]
        median = (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
        n_below = n_above = 0
        for i in range(n):
            n_below += ordered[i] < median
            n_above += ordered[i] > median
        n_others = n_below + n_above
        tail = max(int(_TAIL_SHARE * n_others), min(n_others // 3, 1))
        low = ordered[tail] if tail < n_below else median
        high = ordered[n - 1 - tail] if tail < n_above else median
        if high > low:
            for i in range(n):
                values[i] = min(max(values[i], 2 * low - high), 2 * high - low)
