"""Columns reduced to a byte a cell: the number of the bin that the cell falls in."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riata.columns import sources
from riata.columns.sources import Source
from riata.dependence.kernels.categories import by_frequency
from riata.dependence.kernels.features import gather_columns
from riata.runtime import scratch
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, blocks
from riata.runtime.compiled import kernel
from riata.runtime.lazy import cached_property
from riata.runtime.simd import aligned, round_up
from riata.runtime.threads import parallel_map

PANEL = 64
"""This many columns lie side by side, so that a row of them is one cache line."""
MAX_BINS = 255

_GATHER_CELLS = 2**16
_TAKE_CELLS = 2**18
_WORD = 8
# In shorter columns a vectorised sort finds the edges sooner than a histogram.
_MIN_ROWS_A_BIN_TO_SELECT = 256


@dataclass(frozen=True)
class Mixed:
    """Which columns are more than plain numbers."""

    coded: Bools
    """The codes of categories."""
    irregular: Bools
    """Those, and the numbers with gaps."""


@dataclass(frozen=True)
class BinnedColumns:
    panels: Ints
    """The bin of row i in column j is `panels[j // PANEL, i, j % PANEL]`."""
    n_bins: Ints
    """Above each column's highest bin."""

    @cached_property
    def most_bins(self) -> Ints:
        """The largest of `n_bins` in each panel."""
        return np.maximum.reduceat(self.n_bins, np.arange(0, len(self.n_bins), PANEL))

    def column(self, j: int) -> Ints:
        return self.panels[j // PANEL, :, j % PANEL]

    def take(self, columns: Ints) -> "BinnedColumns":
        n_rows, padded = self.panels.shape[1], np.resize(columns, round_up(len(columns), PANEL))
        panels: Any = aligned((len(padded) // PANEL, n_rows, PANEL), np.uint8)
        for rows in blocks(n_rows, _TAKE_CELLS // (len(self.panels) * PANEL) + 1):
            by_row = self.panels[:, rows].swapaxes(0, 1).reshape(rows.stop - rows.start, -1)
            panels[:, rows] = by_row.take(padded.reshape(-1, PANEL), axis=1).swapaxes(0, 1)
        panels[-1, :, PANEL - (len(padded) - len(columns)) :] = 0
        return BinnedColumns(panels, self.n_bins[columns])


def bin_columns(
    X: Matrix, n_bins: int, *, keep_levels: bool, mixed: Mixed | None = None
) -> BinnedColumns:
    """Cut each column into bins of equal frequency. Equal values share their mean rank.

    With `keep_levels`, a column of at most `n_bins` values gets a bin for each. A category
    gets a bin for each level, and a gap one more bin. Without it, such columns get one bin.
    """
    if isinstance(X, Source):
        return _bin_source(X, n_bins, keep_levels, mixed)
    n_rows, n_columns = X.shape
    panels = _empty_panels(X)
    used = np.empty(n_columns, np.int64)
    at_once = max(_GATHER_CELLS // n_rows // _WORD, 1) * _WORD

    def cut(part: slice) -> None:
        for first in range(part.start, part.stop, at_once):
            columns = np.arange(first, min(first + at_once, part.stop))
            values = gather_columns(X, columns)
            levels = None
            if mixed is not None and keep_levels:
                if (coded := mixed.coded[columns] & mixed.irregular[columns]).any():
                    levels = np.minimum(by_frequency(values[coded]), MAX_BINS - 1)
                    values[coded] = 0
            elif mixed is not None:
                values[mixed.irregular[columns]] = 0
            own_used, words = used[first : columns[-1] + 1], panels.view(np.uint64)
            edges, own_used[:] = _edges(values, n_bins, keep_levels)
            _write_bins(values, edges, own_used, mixed is not None, first // _WORD, words)
            if levels is not None:
                own = columns[coded]
                panels[own // PANEL, :, own % PANEL], used[own] = levels, levels.max(axis=1) + 1

    parallel_map(cut, blocks(n_columns, PANEL * max(at_once // PANEL, 1)))
    return BinnedColumns(panels, used)


def _empty_panels(X: Matrix) -> Any:
    """Where X is not an array in memory, a byte for each of its cells may not fit either."""
    shape = -(-X.shape[1] // PANEL), X.shape[0], PANEL
    if not isinstance(X, np.ndarray) and math.prod(shape) > scratch.MOST_BYTES_IN_MEMORY:
        return scratch.scratch_array(shape, np.uint8)
    panels = aligned(shape, np.uint8)
    panels[-1] = 0
    return panels


def _bin_source(X: Source, n_bins: int, keep_levels: bool, mixed: Mixed | None) -> BinnedColumns:
    """Each block is binned where it lies. Only some blocks' bins are on their way at once."""
    n_rows, n_columns = X.shape
    panels, used = _empty_panels(X), np.empty(n_columns, np.int64)
    bin_block = partial(_bin_block, n_bins, keep_levels, mixed)
    for part in blocks(n_columns, sources.BLOCK_BYTES // 2 // n_rows + 1):
        for own, binned in X.map(bin_block, "columns", np.arange(part.start, part.stop)):
            used[own] = binned.n_bins
            for panel, lanes in zip(binned.panels, blocks(len(own), PANEL), strict=True):
                (at, lane), width = divmod(own[lanes.start], PANEL), lanes.stop - lanes.start
                fit = min(width, PANEL - lane)
                panels[at, :, lane : lane + fit] = panel[:, :fit]
                if fit < width:
                    panels[at + 1, :, : width - fit] = panel[:, fit:width]
    return BinnedColumns(panels, used)


def _bin_block(
    n_bins: int, keep_levels: bool, mixed: Mixed | None, block: Floats, _: slice, columns: Ints
) -> tuple[Ints, BinnedColumns]:
    mixed = mixed and Mixed(mixed.coded[columns], mixed.irregular[columns])
    return columns, bin_columns(block, n_bins, keep_levels=keep_levels, mixed=mixed)


def _edges(values: Floats, n_bins: int, keep_levels: bool) -> tuple[Floats, Ints]:
    """For each row: where each bin but the first starts, then infinity; and its bins."""
    edges, used = np.full((len(values), n_bins + 2), np.inf), np.zeros(len(values), np.int64)
    if values.shape[1] >= _MIN_ROWS_A_BIN_TO_SELECT * n_bins:
        _select_edges(values, n_bins, edges, used)
    rest = np.flatnonzero(used == 0)
    in_order = values[rest]
    in_order.sort()
    _read_edges(in_order, rest, n_bins, keep_levels, edges, used)
    return edges, used


@kernel
def _read_edges(
    in_order: Floats, places: Ints, most: int, keep_levels: bool, edges: Floats, used: Ints
) -> None:
    """Gaps come last, and are left out. A row of nothing else gets no bin."""
    for k, place in enumerate(places):
        n = in_order.shape[1]
        while n > 0 and np.isnan(in_order[k, n - 1]):
            n -= 1
        if n == 0:
            continue
        n_bins = most if n == in_order.shape[1] else min(most, MAX_BINS - 1)
        ordered, later, distinct = in_order[k, :n], in_order[k, 1:], 1
        for i in range(n - 1):
            distinct += later[i] != ordered[i]
        if keep_levels and distinct <= n_bins:
            used[place] = 1
            for i in range(n - 1):
                if later[i] != ordered[i]:
                    edges[place, used[place] - 1] = later[i]
                    used[place] += 1
        else:
            used[place] = n_bins
            for b in range(1, n_bins):
                edges[place, b - 1] = _quantile_edge(ordered, 0, n, b, n_bins)


@kernel
def _select_edges(values: Floats, n_bins: int, edges: Floats, used: Ints) -> None:
    """Find the edges from a fine histogram, sorting only the buckets that they fall in.

    Rows that crowd into few buckets, as those with gaps do, are left as they are, with 0 in `used`.
    """
    n = values.shape[1]
    n_buckets = min(n // 4, 2**14)
    bucket_of, sizes = np.empty(n, np.uint16), np.empty(n_buckets + 1, np.uint32)
    holds_edge, members = np.empty(n_buckets + 1, np.uint8), np.empty(n + 1)
    skipped = np.empty(n_bins, np.int64)  # the cells below each edge that are not members
    for k in range(len(values)):
        _fill_buckets(values[k], bucket_of, sizes)
        holds_edge[:] = 0
        bucket, below, n_members = -1, 0, 0
        for b in range(1, n_bins):
            while below <= b * n // n_bins:
                bucket += 1
                below += sizes[np.uint64(bucket)]
            n_members += 0 if holds_edge[bucket] else sizes[bucket]
            holds_edge[bucket], skipped[b] = 1, below - n_members
        if n_members > n // 16 or np.count_nonzero(sizes) <= n_bins:
            continue

        column, at = values[k], 0
        for i in range(n):
            if holds_edge[bucket_of[i]]:
                members[at] = column[i]
                at += 1
        members[:at].sort()
        for b in range(1, n_bins):
            edges[k, b - 1] = _quantile_edge(members[:at], skipped[b], n, b, n_bins)
        used[k] = n_bins


@kernel
def _fill_buckets(column: Floats, bucket_of: Ints, sizes: Ints) -> None:
    """Buckets are even steps about the mean, and the outer two take all that lies far out."""
    n, top = len(column), len(sizes) - 1
    mean = spread = 0.0
    for i in range(n):
        mean += column[i] / n
    for i in range(n):
        spread += abs(column[i] - mean) / n
    scale = top / (6 * spread + 1e-300)
    for i in range(n):
        place = (column[i] - mean) * scale + top / 2
        bucket_of[i] = np.int32(min(place, top) if place > 0 else 0.0)  # NaN too, after overflow
    sizes[:] = 0
    for i in range(n):
        sizes[bucket_of[i]] += 1


@kernel
def _quantile_edge(ordered: Floats, skipped: int, n: int, b: int, n_bins: int) -> float:
    """The value from which on mean ranks are at least the share b / `n_bins` of the `n` rows.

    Near that rank, `ordered` lacks `skipped` smaller values.
    """
    low = b * n // n_bins - skipped
    value, high = ordered[low], low + 1
    while low > 0 and ordered[low - 1] == value:
        low -= 1
    while high < len(ordered) and ordered[high] == value:
        high += 1
    reaches = (low + high + 2 * skipped) * n_bins >= 2 * b * n
    return value if reaches else np.nextafter(value, np.inf)


@kernel
def _write_bins(
    values: Floats, edges: Floats, used: Ints, may_have_gaps: bool, first_word: int, words: Ints
) -> None:
    """`words` views the panels by eight columns, so that a row of them takes one write.

    Gaps get one more bin, which is added to `used`.
    """
    n, words_a_row = words.shape[1:]
    bins = np.empty(n, np.uint64)
    for first in range(0, len(values), _WORD):
        bins[:] = 0
        for k in range(first, min(first + _WORD, len(values))):
            column, shift = values[k], np.uint64(8 * (k - first))
            for b in range(0, used[k] - 1, 3):
                e0, e1, e2 = edges[k, b], edges[k, b + 1], edges[k, b + 2]
                for i in range(n):
                    passed = (column[i] >= e0) + (column[i] >= e1) + (column[i] >= e2)
                    bins[i] += np.uint64(passed) << shift
            gap_bin, n_gaps = np.uint64(used[k]) << shift, 0
            for i in range(n * may_have_gaps):
                bins[i] += gap_bin * np.uint64(np.isnan(column[i]))
                n_gaps += np.isnan(column[i])
            used[k] += n_gaps > 0
        word = first_word + first // _WORD
        lane = words[word // words_a_row, :, word % words_a_row]
        for i in range(n):
            lane[i] = bins[i]
