"""A block too large to hold in double precision: each product standardises it tile by tile."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata.columns.sources import Source
from riata.glm.blocks.dense import DenseBlock
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map
from riata.solvers.design import Design, dense_design

_TILE_CELLS = 1 << 18
_MIN_TILE_ROWS = 256
_N_SUMS = 2
_COPY_CELLS = 1 << 22


class _Tiling(NamedTuple):
    """What makes tiles out of rows of X. It may be sent to another process."""

    rows: Ints
    centre: Floats
    scale: Floats
    fill: Floats

    def places(self, rows: slice) -> slice:
        """Where these rows of X stand among the block's."""
        return slice(*np.searchsorted(self.rows, [rows.start, rows.stop]).tolist())

    def parts(self, rows: slice) -> list[slice]:
        own, width = self.places(rows), len(self.centre)
        size = max(_TILE_CELLS // width, min(_COPY_CELLS // width, _MIN_TILE_ROWS), 32)
        return [slice(top, min(top + size, own.stop)) for top in range(own.start, own.stop, size)]

    def tile(self, cells: Floats, rows: slice, part: slice) -> DenseBlock:
        columns, units = np.arange(len(self.centre)), (self.centre, self.scale, self.fill)
        return DenseBlock(cells, self.rows[part] - rows.start, columns, *units, None)


class StreamedBlock:
    def __init__(
        self, X: Source, rows: Ints, columns: Ints, centre: Floats, scale: Floats, fill: Floats
    ) -> None:
        """`rows` are sorted."""
        self.columns, self.n_stored = columns, len(columns) * len(rows)
        self._X, self._tiling = X, _Tiling(rows, centre, scale, fill)
        self._read = columns[columns < X.shape[1]]

    def combine(self, coefs: Floats) -> Floats:
        parts = self._X.map(partial(_combine, self._tiling, coefs), "rows", self._read)
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def correlate(self, residuals: Floats) -> Floats:
        return self._total(partial(_correlate, residuals), (len(residuals), len(self.columns)))

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        used = np.union1d(np.r_[left, right], [0])  # the intercept alone would read no rows
        own_left = np.searchsorted(used, left)
        own_right = own_left if left is right else np.searchsorted(used, right)
        term = partial(_gram, weights, own_left, own_right)
        return self._narrowed(used)._total(term, (len(left), len(right)))

    def _narrowed(self, positions: Ints) -> "StreamedBlock":
        rows, *units = self._tiling
        own = (values[positions] for values in units)
        return StreamedBlock(self._X, rows, self.columns[positions], *own)

    def _total(self, term: Callable[[DenseBlock, slice], Floats], shape: tuple[int, int]) -> Floats:
        return self._X.total(partial(_add_up, self._tiling, term, shape), "rows", self._read)

    def _held(self, positions: Ints) -> DenseBlock:
        """Sorted positions."""
        rows, *units = self._tiling
        centre, scale, fill = (values[positions] for values in units)
        return DenseBlock(self._X, rows, self.columns[positions], centre, scale, fill, None)

    def _slabs(self) -> list[Ints]:
        size = max(_COPY_CELLS // len(self._X), 16)
        return [np.arange(part.start, part.stop) for part in blocks(len(self.columns), size)]

    def kernel(self, weights: Floats) -> Floats:
        total = np.zeros((len(self._tiling.rows),) * 2)
        for slab in self._slabs():
            total += self._held(slab).kernel(weights[slab])
        return total

    def dense(self, positions: Ints) -> Floats:
        distinct, places = np.unique(positions, return_inverse=True)
        return self._held(distinct).dense(places)

    def design(self) -> tuple[Design, None]:
        shape = len(self.columns), len(self._tiling.rows)
        return dense_design(shape, lambda part: self.dense(np.arange(part.start, part.stop))), None


def _combine(tiling: _Tiling, coefs: Floats, cells: Floats, rows: slice, _: Any) -> Floats:
    own = tiling.places(rows)
    eta = np.empty((len(coefs), own.stop - own.start))

    def fill(part: slice) -> None:
        tile = tiling.tile(cells, rows, part)
        eta[:, part.start - own.start : part.stop - own.start] = tile.combine(coefs)

    parallel_map(fill, tiling.parts(rows))
    return eta


def _add_up(
    tiling: _Tiling,
    term: Callable[[DenseBlock, slice], Floats],
    shape: tuple[int, int],
    cells: Floats,
    rows: slice,
    _: Any,
) -> Floats:
    def add_up(parts: list[slice]) -> Floats:
        total = np.zeros(shape)
        for part in parts:
            total += term(tiling.tile(cells, rows, part), part)
        return total

    parts = tiling.parts(rows)
    n_sums = min(max(_COPY_CELLS // (shape[0] * shape[1] + 1), _N_SUMS), 8)
    total, *others = parallel_map(add_up, [parts[first::n_sums] for first in range(n_sums)])
    for other in others:
        total += other
    return total


def _correlate(residuals: Floats, tile: DenseBlock, part: slice) -> Floats:
    return tile.correlate(residuals[:, part])


def _gram(weights: Floats, left: Ints, right: Ints, tile: DenseBlock, part: slice) -> Floats:
    return tile.gram(weights[part], left, right)
