"""Putting a variable on the scale of its kernel."""

import numpy as np
from scipy.special import ndtri

from riata.columns.span import central_span
from riata.runtime.arrays import Floats
from riata.runtime.compiled import inlined, kernel, strict_kernel

# A normal column has kurtosis 3. Only columns above this level are sorted to look for outliers.
HEAVY_TAILED = 5.0
GAP_DISTANCE = 5.5
"""The kernel between points this far apart is below the error of its factors."""


def normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank. Equal values share their mean rank."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(sizes) - sizes / 2) / len(values))[level]


def standardise(variables: Floats, width: float, *, winsorise: bool, n_hidden: int = 0) -> None:
    """Give each row mean 0 and standard deviation 1 / `width`, in place. A constant becomes 0.

    Gaps go to one point far beyond the rest, so that a gap is like other gaps and nothing else.
    Each row stands for `n_hidden` more cells equal to its first, which must then be its median.
    """
    kurtosis = np.empty(len(variables))
    max_kurtosis = HEAVY_TAILED if winsorise else np.inf
    _standardise(variables, n_hidden, width, max_kurtosis, kurtosis)
    heavy = np.flatnonzero(kurtosis > max_kurtosis)
    if len(heavy) > 0:
        clipped = variables[heavy]
        _clip_far_values(clipped, np.sort(clipped, axis=1), n_hidden)
        _standardise(clipped, n_hidden, width, np.inf, kurtosis)
        variables[heavy] = clipped


@kernel
def _standardise(
    variables: Floats, n_hidden: int, width: float, max_kurtosis: float, kurtosis: Floats
) -> None:
    """Rows above `max_kurtosis` are left as they are: an outlier would round their bulk away."""
    n = variables.shape[1]
    present = np.empty(n)
    for j in range(len(variables)):
        values = variables[j]
        kurtosis[j] = _standardise_row(values, n_hidden, width, max_kurtosis)
        if not np.isnan(kurtosis[j]):
            continue
        count = 0
        for i in range(n):
            present[count] = values[i]
            count += not np.isnan(values[i])
        kurtosis[j] = 0.0
        if count > 0:
            kurtosis[j] = _standardise_row(present[:count], n_hidden, width, max_kurtosis)
        if kurtosis[j] <= max_kurtosis:
            beyond, place = GAP_DISTANCE, 0
            for i in range(count):
                beyond = max(beyond, present[i] + GAP_DISTANCE)
            for i in range(n):
                is_gap = np.isnan(values[i])
                values[i] = beyond if is_gap else present[place]
                place += not is_gap


@inlined
def _standardise_row(values: Floats, n_hidden: int, width: float, max_kurtosis: float) -> float:
    """Returns the kurtosis; NaN, with nothing changed, if there is a gap."""
    n, origin = len(values), values[0]
    total = spread = 0.0
    for i in range(n):
        total += values[i] - origin
        spread += abs(values[i] - origin)
    if np.isnan(total):
        return np.nan
    count = n + n_hidden
    shift, unit = total / count, count / spread if spread > 0 else 0.0
    squares, fourths = n_hidden * (shift * unit) ** 2, n_hidden * (shift * unit) ** 4
    for i in range(n):
        square = ((values[i] - origin - shift) * unit) ** 2
        squares += square
        fourths += square * square
    kurtosis = count * fourths / squares**2 if spread > 0 else 0.0
    if kurtosis <= max_kurtosis:
        unit /= width * np.sqrt(squares / count) if spread > 0 else 1.0
        _rescale(values, origin, shift, unit)
    return kurtosis


@strict_kernel
def _rescale(values: Floats, origin: float, shift: float, unit: float) -> None:
    """Reordered, the last few cells would round differently, and ranks would part equal ones."""
    for i in range(len(values)):
        values[i] = (values[i] - origin - shift) * unit


@kernel
def _clip_far_values(variables: Floats, in_order: Floats, n_hidden: int) -> None:
    """Clip each row one `central_span` beyond its own."""
    for j in range(len(variables)):
        values, ordered, n = variables[j], in_order[j], variables.shape[1]
        while np.isnan(ordered[n - 1]):
            n -= 1
        median = values[0] if n_hidden else (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
        low, high, _ = central_span(ordered, n, median)
        if high > low:
            least, most = 2 * low - high, 2 * high - low
            for i in range(len(values)):
                values[i] = least if values[i] < least else most if values[i] > most else values[i]
