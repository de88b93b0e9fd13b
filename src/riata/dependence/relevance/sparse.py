"""The relevance of sparse columns, in time proportional to their stored cells.

All of a column's zeros are one point of its kernel, so one weighted cell stands for them.
"""

import numpy as np
import scipy.sparse as sp

from riata.dependence.kernels.grid import bin_moments
from riata.dependence.kernels.lanes import LANES, powers
from riata.dependence.kernels.scaling import standardise
from riata.dependence.relevance.dense import measure_column
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, read_only
from riata.runtime.compiled import kernel
from riata.runtime.simd import converted, load, prefetch, splat, store

_BATCH_CELLS = 2**16
_BATCH_COLUMNS = 256
_AHEAD = 16


def is_thin(X: Matrix, columns: Ints) -> Bools:
    """Whether a column is sparse enough that its median is 0."""
    if not sp.issparse(X):
        return np.zeros(len(columns), bool)
    return _n_stored(X, columns) < (X.shape[0] - 1) // 2


def batches(X: Matrix, columns: Ints, places: Ints) -> list[Ints]:
    """`places` in `columns`, cut into batches whose columns have about equally many cells."""
    if len(places) == 0:
        return []
    sizes = _n_stored(X, columns[places])
    order = np.argsort(-sizes, kind="stable")
    found, start = [], 0
    while start < len(order):
        count = min(_BATCH_CELLS // (sizes[order[start]] + 1) + 1, _BATCH_COLUMNS)
        found.append(places[order[start : start + count]])
        start += count
    return found


def stored_points(X: Matrix, columns: Ints, width: float, robust: bool) -> tuple[Floats, Ints]:
    """Rows of points on the kernel's scale, and the row of X of each: -1 for one of the zeros.

    Each starts with a zero, which also stands for all the zeros that are left out.
    """
    shape = len(columns), int(_n_stored(X, columns).max()) + 1
    points, rows = np.zeros(shape), np.full(shape, -1, np.int32)
    _spread(read_only(X.data), read_only(X.indices), read_only(X.indptr), columns, points, rows)
    standardise(points, width, winsorise=robust, n_hidden=X.shape[0] - shape[1])
    return points, rows


def _n_stored(X: Matrix, columns: Ints) -> Ints:
    return X.indptr[columns + 1] - X.indptr[columns]


@kernel
def _spread(
    data: Floats, indices: Ints, starts: Ints, columns: Ints, points: Floats, rows: Ints
) -> None:
    for j in range(len(columns)):
        start, stop = starts[columns[j]], starts[columns[j] + 1]
        values, places = data[start:stop], indices[start:stop]
        for i in range(len(values)):
            points[j, i + 1], rows[j, i + 1] = values[i], places[i]


@kernel
def measure(
    points: Floats,
    rows: Ints,
    epsilon: float,
    panels: Floats,
    n_target_panels: int,
    results: Floats,
    arena: Ints,
) -> None:
    """`dense.measure` for the result of `stored_points`."""
    n, length = panels.shape[1], points.shape[1]
    bins, offsets = np.empty(length, np.int32), np.empty(length, np.float32)
    own = np.empty((len(panels), length, LANES), np.float32)
    for j in range(len(points)):
        arena[0] = 0
        moments = bin_moments(points[j], bins, offsets, arena)
        hidden = powers(np.float64(offsets[0])) * np.float64(n - length)
        store(moments, LANES * bins[0], load(moments, LANES * bins[0], LANES) + hidden)
        for k in range(len(panels)):
            _gather_components(panels[k], rows[j], own[k])
        measure_column(moments, n, bins, offsets, epsilon, own, n_target_panels, results[j], arena)


@kernel
def _gather_components(panel: Floats, rows: Ints, own: Floats) -> None:
    """The components sum to 0, so those of all the zeros are minus those of the rest."""
    rest = splat(0.0, LANES)
    for i in range(1, len(rows)):
        prefetch(panel, LANES * rows[min(i + _AHEAD, len(rows) - 1)])
        terms = splat(np.float32(0), LANES)
        if rows[i] >= 0:
            terms = load(panel, LANES * rows[i], LANES)
        store(own, LANES * i, terms)
        rest -= converted(terms, np.float64)
    store(own, 0, converted(rest, np.float32))
