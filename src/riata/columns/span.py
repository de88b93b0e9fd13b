"""The span of a column's bulk, against which far values are judged."""

from riata.runtime.arrays import Floats
from riata.runtime.compiled import inlined

_TAIL_SHARE = 0.05


@inlined
def central_span(ordered: Floats, n: int, median: float) -> tuple[float, float, int]:
    """The ends of the central 90% of the first `n` sorted cells, and how many cells count.

    Cells equal to the median do not, so the rare values of a mostly-zero column are within it.
    """
    n_below = n_above = 0
    for i in range(n):
        n_below += ordered[i] < median
        n_above += ordered[i] > median
    n_counted = n_below + n_above
    tail = max(int(_TAIL_SHARE * n_counted), min(n_counted // 3, 1))
    low = ordered[tail] if tail < n_below else median
    high = ordered[n - 1 - tail] if tail < n_above else median
    return low, high, n_counted
