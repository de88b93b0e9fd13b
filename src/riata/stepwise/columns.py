"""The columns of X as the search sees them: a few kernels for each, and a sketch of them all."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from riata.dependence.kernels.factors import column_factors
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.scaling import GAP_DISTANCE, normal_scores
from riata.runtime.arrays import Bools, Floats, Ints, blocks
from riata.runtime.lazy import cached_property
from riata.runtime.threads import parallel_map

Result = TypeVar("Result")

LINE, WIDE, MEDIUM, NARROW, FINE = range(5)
"""The shapes of a column's kernel: linear, or Gaussian of falling width."""
_WIDTHS = {WIDE: 2.4, MEDIUM: 1.2, NARROW: 0.6, FINE: 0.3}
N_WAVES = 4
"""The rows that sketch a column of numbers: a line, then waves of rising frequency."""
MAX_LEVELS = 64

_SKEWED = 1.0
_BLOCK_CELLS = 2**17
_KEPT_BYTES = 2**28


class Sketch(NamedTuple):
    """Centred functions of some columns. Those of one column are nearly orthogonal."""

    rows: Floats
    """Each has a mean square of 1, or is 0. They are sorted by `wave`."""
    owner: Ints
    """Each row's column."""
    wave: Ints
    """0 for a line, a level or the gaps; above that, the higher the more wiggly."""

    def by_column(self, values: Floats) -> Floats:
        """Sum values of the first rows, the lines at least, for each column."""
        order = np.argsort(self.owner[: len(values)], kind="stable")
        starts = np.flatnonzero(np.diff(self.owner[order], prepend=-1))
        return np.add.reduceat(values[order], starts)


class Columns:
    """The eligible columns of X, numbered from 0, as `has_gaps` is."""

    def __init__(self, kernels: FeatureKernels, eligible: Ints, has_gaps: Bools) -> None:
        self._kernels, self._in_X, self._has_gaps = kernels, eligible, has_gaps
        self._coded = kernels.is_coded(eligible)
        self.n_rows, self.count = kernels.X.shape[0], len(eligible)
        self._n_kept = min(_KEPT_BYTES // (4 * N_WAVES * self.n_rows), self.count)

    def map_sketches(self, function: Callable[[Sketch], Result]) -> list[Result]:
        """Apply `function` to the sketch of each block of columns, in order.

        It may run in another process, so it must not hold X or a model.
        """
        return parallel_map(function, self._kept) + self._map(function, self._in_X[self._n_kept :])

    @cached_property
    def _kept(self) -> list[Sketch]:
        return self._map(lambda sketch: sketch, self._in_X[: self._n_kept])

    def _map(self, function: Callable[[Sketch], Result], wanted: Ints) -> list[Result]:
        """Sketch these columns of X afresh, each block where it lies."""
        if len(wanted) == 0:
            return []
        in_X, has_gaps = self._in_X, self._has_gaps

        def on_block(kernels: FeatureKernels, places: Ints, numbers: Ints) -> list[Result]:
            own = np.searchsorted(in_X, numbers)
            local = Columns(kernels, places, has_gaps[own])

            def apply(part: slice) -> Result:
                sketch = local.sketch(np.arange(part.start, part.stop))
                return function(sketch._replace(owner=own[sketch.owner]))

            return parallel_map(apply, blocks(len(own), max(_BLOCK_CELLS // local.n_rows, 16)))

        return list(chain.from_iterable(self._kernels.map_blocks(on_block, wanted)))

    def sketch(self, columns: Ints) -> Sketch:
        numeric, coded = columns[~self._coded[columns]], columns[self._coded[columns]]
        positions, gaps = self._positions(numeric)
        gapped = self._has_gaps[numeric]
        levels = [self._levels(column) for column in coded]
        indicators = np.concatenate([gaps[gapped], *levels], dtype=np.float32)
        _centre_and_scale(indicators)
        owners = [numeric[gapped], np.repeat(coded, [len(rows) for rows in levels])]
        waves = np.repeat(np.arange(N_WAVES), len(numeric))
        return Sketch(
            np.concatenate([indicators, _waves(positions).reshape(-1, self.n_rows)]),
            np.concatenate([*owners, np.tile(numeric, N_WAVES)]),
            np.concatenate([np.zeros(len(indicators), np.int64), waves]),
        )

    def factor(self, column: int, shape: int) -> Floats:
        """Centred rows F, largest first, such that F'F is the column's kernel of that shape."""
        if self._coded[column]:
            return _principal_rows(self._levels(column).astype(np.float64))
        positions, gaps = self._positions(np.array([column]))
        if shape == LINE:
            return _principal_rows(np.concatenate([positions, gaps])) if gaps.any() else positions
        positions /= _WIDTHS[shape]
        positions[gaps] = positions.max() + GAP_DISTANCE
        return column_factors(positions, 0.0)[0][:, : self.n_rows].astype(np.float64)

    def _levels(self, column: int) -> Bools:
        """The indicator of each level. The rarest of very many count as one."""
        codes = np.minimum(self._kernels.codes(self._in_X[[column]])[0], MAX_LEVELS - 1)
        return codes == np.arange(codes.max() + 1)[:, None]

    def _positions(self, columns: Ints) -> tuple[Floats, Bools]:
        """Standardised numbers, with 0 in the gaps, and where those are."""
        points = self._kernels.points(self._in_X[columns])
        gaps = np.zeros(points.shape, bool)
        gapped = np.flatnonzero(self._has_gaps[columns])
        gaps[gapped] = points[gapped] == points[gapped].max(axis=1, keepdims=True)
        points[gaps] = 0
        n_present = self.n_rows - gaps.sum(axis=1)
        skewed = np.abs(np.vecdot(points * points, points)) > _SKEWED * n_present
        for j in np.flatnonzero(skewed):
            points[j, ~gaps[j]] = _unskewed(points[j, ~gaps[j]])
        return points, gaps


def _unskewed(values: Floats) -> Floats:
    """Halfway to normal scores: the bulk is spread out, and a line is still nearly a line."""
    blend = values + normal_scores(values)
    return (blend - blend.mean()) / blend.std()


def _waves(positions: Floats) -> Floats:
    waves = np.empty((N_WAVES, *positions.shape), np.float32)
    line = waves[0]
    line[:] = positions
    np.cos(0.9 * line, out=waves[1])
    np.sin(1.8 * line, out=waves[2])
    np.cos(2.4 * line, out=waves[3])
    for k, wave in enumerate(waves):
        for earlier in waves[:k]:
            wave -= (np.vecdot(wave, earlier) / line.shape[1])[:, None] * earlier
        _centre_and_scale(wave)
    return waves


def _centre_and_scale(rows: Floats) -> None:
    """In place. What is left of a wave on a column with few values is rounding, and becomes 0."""
    rows -= rows.mean(axis=1, keepdims=True)
    variance = np.vecdot(rows, rows) / rows.shape[1]
    rows *= ((variance > 1e-7) / np.sqrt(variance + 1e-20))[:, None]


def _principal_rows(rows: Floats) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows
