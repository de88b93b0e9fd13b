"""Columns reduced to a byte a cell: the number of the bin that the cell falls in."""

from dataclasses import dataclass

import numpy as np

from riata.dependence.features import gather_columns
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned
from riata.runtime.threads import parallel_map

PANEL = 64
"""This many columns lie side by side, so that a row of them is one cache line."""
MAX_BINS = 255

_GATHER_CELLS = 2**16


@dataclass(frozen=True)
class BinnedColumns:
    panels: Ints
    """The bin of row i in column j is `panels[j // PANEL, i, j % PANEL]`."""
    n_values: Ints
    """Each column's number of distinct values."""
    n_bins: Ints
    """Above each column's highest bin."""

    def column(self, j: int) -> Ints:
        return self.panels[j // PANEL, :, j % PANEL]


def bin_columns(X: Floats, n_bins: int, *, keep_levels: bool) -> BinnedColumns:
    """Cut each column into bins of equal frequency. Equal values share their mean rank.

    With `keep_levels`, a column of at most `n_bins` values gets a bin for each.
    """
    n_rows, n_columns = X.shape
    panels = aligned((-(-n_columns // PANEL), n_rows, PANEL), np.uint8)
    panels[-1] = 0
    n_values = np.empty(n_columns, np.int64)
    at_once = max(_GATHER_CELLS // n_rows // 8 * 8, 8)

    def cut(part: slice) -> None:
        for first in range(part.start, part.stop, at_once):
            values = gather_columns(X, np.arange(first, min(first + at_once, part.stop)))
            _cut(values, np.sort(values), n_bins, keep_levels, first, panels, n_values)

    parallel_map(cut, blocks(n_columns, PANEL * max(at_once // PANEL, 1)))
    used = np.minimum(n_values, n_bins) if keep_levels else np.full(n_columns, n_bins)
    return BinnedColumns(panels, n_values, used)


@kernel
def _cut(
    values: Floats,
    in_order: Floats,
    n_bins: int,
    keep_levels: bool,
    first: int,
    panels: Ints,
    n_values: Ints,
) -> None:
    n = values.shape[1]
    edges, bins = np.empty(n_bins + 3), np.empty(n, np.uint8)
    for k in range(len(values)):
        column, ordered, j = values[k], in_order[k], first + k
        later, distinct = ordered[1:], 1
        for i in range(n - 1):
            distinct += later[i] != ordered[i]
        n_values[j] = distinct

        edges[:] = np.inf  # each is the least value of a bin, from bin 1 on
        if keep_levels and distinct <= n_bins:
            n_edges = 0
            for i in range(n - 1):
                if later[i] != ordered[i]:
                    edges[n_edges] = later[i]
                    n_edges += 1
        else:
            n_edges = n_bins - 1
            for b in range(1, n_bins):
                edges[b - 1] = _quantile_edge(ordered, b, n_bins)

        bins[:] = 0
        for b in range(0, n_edges, 3):
            e0, e1, e2 = edges[b], edges[b + 1], edges[b + 2]
            for i in range(n):
                bins[i] += (column[i] >= e0) + (column[i] >= e1) + (column[i] >= e2)
        lane = panels[j // PANEL, :, j % PANEL]
        for i in range(n):
            lane[i] = bins[i]


@kernel
def _quantile_edge(ordered: Floats, b: int, n_bins: int) -> float:
    """The least value whose mean rank is at least the share b / `n_bins` of the rows."""
    n = len(ordered)
    low = b * n // n_bins
    value, high = ordered[low], low + 1
    while low > 0 and ordered[low - 1] == value:
        low -= 1
    while high < n and ordered[high] == value:
        high += 1
    if (low + high) * n_bins >= 2 * b * n:
        return value
    return ordered[high] if high < n else np.inf
