"""The sums behind `Moments`, over sorted sets of rows, for all of X or for one block of it."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import profile_columns
from riata.glm.gaps import gap_weights, with_gaps_as
from riata.runtime.arena import uncounted
from riata.runtime.arrays import Floats, Ints, Matrix, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.matmul import GRAM_ROWS, add_lower_products, mirror_lower, padded
from riata.runtime.simd import prefetch
from riata.runtime.threads import in_series, parallel_map

_MIN_TASKS = 8
_COPY_CELLS = 1 << 23
_DENSE_CELLS = 1 << 22
# Fewer cells are summed before a thread has started.
_FEW_CELLS = 1 << 16


class PowerSums(NamedTuple):
    """For each set, with d = x - origin: the sums of w d and w d^2, and the weight of any gaps."""

    row_sets: list[Ints]
    weights: Floats
    has_gaps: bool

    def of_block(self, block: Floats, rows: slice, _: Any, own: dict[str, Floats]) -> Floats:
        return self.of(block, rows.start, own["origin"])

    def of(self, X: Matrix, top: int, origin: Floats) -> Floats:
        """X begins at row `top`."""
        row_sets, n_columns = _within(self.row_sets, top, X.shape[0]), X.shape[1]
        sums = np.zeros((len(row_sets), 2 + self.has_gaps, n_columns))

        def add_up(index: int, cells: Matrix, strip: slice) -> None:
            if len(rows := row_sets[index]) == 0:
                return
            cells, weights = _take_rows(cells, rows), self.weights[top + rows]
            if self.has_gaps:
                sums[index, 2, strip] = gap_weights(cells, weights)
                cells = with_gaps_as(cells, origin[strip])
            profile, total = profile_columns(cells, weights), weights.sum()
            shift = profile.mean - origin[strip]
            sums[index, :2, strip] = total * shift, total * (profile.scale**2 + shift**2)

        n_copied = X.nnz // n_columns if sp.issparse(X) else max(map(len, row_sets))
        for strip in blocks(n_columns, _COPY_CELLS // (n_copied + 1) + 1):
            cells = X if strip.stop - strip.start == n_columns else X[:, strip]
            _map(partial(add_up, cells=cells, strip=strip), len(row_sets), X.size)
        return sums


class ProductSums(NamedTuple):
    """For each set, T'WT with T = [X, y, gaps, 1]. X and y are about their typical values."""

    row_sets: list[Ints]
    origin: Floats
    y: Floats
    roots: Floats
    """Of the weights."""
    gappy: Ints

    def of_block(self, block: Floats, rows: slice, _: Any) -> Floats:
        return self.of(block, rows.start)

    def of(self, X: Matrix, top: int) -> Floats:
        """X begins at row `top`."""
        if sp.issparse(X):
            X, strips = X.tocsr(), blocks(X.shape[0], _DENSE_CELLS // X.shape[1] + 1)
            return reduce(iadd, (self.of(X[rows].toarray(), top + rows.start) for rows in strips))
        X, row_sets, own = (
            read_only(X),
            _within(self.row_sets, top, len(X)),
            slice(top, top + len(X)),
        )
        # From a worker's message arrays come read-only, which would be another compilation.
        arrays = self.origin, self.gappy, self.roots[own], self.y[:, own]
        origin, gappy, roots, y = map(_writable, arrays)
        width = X.shape[1] + len(y) + len(gappy) + 1
        run = X.shape[1] if X.flags.c_contiguous else 8  # columns copied at a time
        n_cuts = max(min(_MIN_TASKS // len(row_sets), len(row_sets[0]) // max(8 * width, 512)), 1)
        tasks = [
            rows[len(rows) * k // n_cuts : len(rows) * (k + 1) // n_cuts]
            for rows in row_sets
            for k in range(n_cuts)
        ]
        sums = np.empty((len(tasks), width, width))

        def add_up(task: int) -> None:
            tile, total = padded(min(len(tasks[task]), GRAM_ROWS), width), padded(width, width)
            _sum_products(X, origin, y, gappy, roots, tasks[task], run, tile, total)
            sums[task] = total[:, :width]

        _map(add_up, len(tasks), X.size)
        return sums if n_cuts == 1 else sums.reshape(-1, n_cuts, width, width).sum(axis=1)


def _map(task: Callable[[int], None], n_tasks: int, n_cells: int) -> None:
    with in_series() if n_cells < _FEW_CELLS else nullcontext():
        parallel_map(task, range(n_tasks))


def _within(row_sets: list[Ints], top: int, n_rows: int) -> list[Ints]:
    """The rows of each set that a block holds, counted from its top."""
    held = [rows[rows.searchsorted(top) : rows.searchsorted(top + n_rows)] for rows in row_sets]
    return [rows - top if top > 0 else _writable(rows) for rows in held]


def _writable(array: Any) -> Any:
    return array if array.flags.carray else array.copy()


def _take_rows(X: Matrix, rows: Ints) -> Matrix:
    if isinstance(X, np.ndarray) and X.flags.f_contiguous:
        return X.T.take(rows, axis=1).T
    taken = X[rows]
    return taken if sp.issparse(X) or taken.flags.forc else np.ascontiguousarray(taken)


@kernel
def _sum_products(
    X: Floats,
    origin: Floats,
    y: Floats,
    gappy: Ints,
    roots: Floats,
    rows: Ints,
    run: int,
    tile: Floats,
    total: Floats,
) -> None:
    """A tile takes microseconds, so threads that came back for each would queue for the GIL."""
    X, origin, y, gappy, roots, rows, tile = uncounted((X, origin, y, gappy, roots, rows, tile))
    tile.fill(0.0)
    total.fill(0.0)
    for top in range(0, len(rows), GRAM_ROWS):
        filled = tile[: len(rows) - top]
        _fill_tile(X, origin, y, gappy, roots, rows[top:], run, filled)
        add_lower_products(filled, filled, len(total), total)
    mirror_lower(total, len(total))


@kernel
def _fill_tile(
    X: Floats,
    origin: Floats,
    y: Floats,
    gappy: Ints,
    roots: Floats,
    rows: Ints,
    run: int,
    tile: Floats,
) -> None:
    """With the first of `rows`. The later ones are asked for early."""
    n_columns = X.shape[1]
    ahead = 3 + 512 // n_columns
    for left in range(0, n_columns, run):
        shift = origin[left : left + run]
        for i in range(len(tile)):
            source, target, root = X[rows[i], left:], tile[i, left:], roots[rows[i]]
            if run == n_columns and i + ahead < len(rows):
                for line in range(0, n_columns, 64 // X.itemsize):
                    prefetch(X, rows[i + ahead] * n_columns + line)
            for j in range(len(shift)):
                target[j] = (source[j] - shift[j]) * root
    for i in range(len(tile)):
        for k in range(len(y)):
            tile[i, n_columns + k] = y[k, rows[i]] * roots[rows[i]]
        row, indicators, root = tile[i], tile[i, n_columns + len(y) :], roots[rows[i]]
        for k, j in enumerate(gappy):
            cell = row[np.uint64(j)]
            row[np.uint64(j)], indicators[k] = (0.0, root) if np.isnan(cell) else (cell, 0.0)
        indicators[len(gappy)] = root
