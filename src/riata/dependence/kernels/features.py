"""The kernels of the columns of X."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from riata.columns.profile import ColumnProfile, find_duplicates
from riata.columns.sources import dense_columns, map_columns
from riata.dependence.kernels import categories
from riata.dependence.kernels.factors import ALL, column_factors, write_sketches
from riata.dependence.kernels.lanes import LANES, empty_rows
from riata.dependence.kernels.products import normalise, pair_products
from riata.dependence.kernels.scaling import HEAVY_TAILED, standardise
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.simd import prefetch

Result = TypeVar("Result")

_BLOCK_CELLS = 2**16
_MAX_BLOCK_CELLS = 2**23
# A block of columns uses the whole of the cache lines that it reads from a C-ordered X.
_CACHE_LINE = 64


@dataclass(frozen=True)
class FeatureKernels:
    """A centred kernel on each column of X, built on demand: Gaussian, or delta for categories."""

    X: Matrix
    width: float = 1.0
    robust: bool = True
    epsilon: float = 0.0
    """If above 0, each kernel K is whitened: replaced by K (K + epsilon n I)^-1."""
    n_levels: Ints | None = None
    """Above 0 for the columns that hold the codes of categories."""

    def is_coded(self, columns: Ints) -> Bools:
        """Which columns need the delta kernel. On two levels the Gaussian is the same."""
        return np.zeros(len(columns), bool) if self.n_levels is None else self.n_levels[columns] > 2

    def codes(self, columns: Ints) -> Ints:
        """Columns of categories as rows, each numbered from its commonest level."""
        return categories.by_frequency(gather_columns(self.X, columns))

    def points(self, columns: Ints) -> Floats:
        """Columns of numbers as rows, on the kernel's scale."""
        points = gather_columns(self.X, columns)
        standardise(points, self.width, winsorise=self.robust)
        return points

    def factors(self, columns: Ints) -> tuple[Floats, Ints]:
        """`rows` and `starts`: the factor of `columns[j]` is `rows[starts[j] : starts[j + 1]]`."""
        coded = self.is_coded(columns)
        rows, starts = column_factors(self.points(columns[~coded]), self.epsilon)
        if not coded.any():
            return rows, starts
        of_numbers = iter(np.split(rows, starts[1:-1]))
        of_codes = (categories.category_factor(row, ALL) for row in self.codes(columns[coded]))
        parts = [next(of_codes if is_coded else of_numbers) for is_coded in coded]
        starts = np.cumsum([0, *map(len, parts)])
        return np.concatenate(parts, out=empty_rows(starts[-1], rows.shape[1])), starts

    def write_sketches(self, columns: Ints, rows: Floats) -> None:
        """Share `rows` equally among the first tiles of each of `factors`."""
        write_sketches(self.points(columns), self.epsilon, rows)
        if len(coded := np.flatnonzero(self.is_coded(columns))) > 0:
            sketches = rows.reshape(len(columns), -1, rows.shape[1])
            for j, codes in zip(coded, self.codes(columns[coded]), strict=True):
                factor = categories.category_factor(codes, sketches.shape[1])
                sketches[j, : len(factor)], sketches[j, len(factor) :] = factor, 0

    def map_blocks(
        self, function: Callable[["FeatureKernels", Ints, Ints], Result], columns: Ints
    ) -> list[Result]:
        """`map_columns`, with each block's own kernels. `function` may travel, so holds little."""
        options = self.width, self.robust, self.epsilon
        n_levels = self.n_levels if self.n_levels is not None and self.n_levels.any() else None

        def on_block(block: Matrix, places: Ints, numbers: Ints) -> Result:
            own = np.zeros(block.shape[1], np.int64)
            own[places] = 0 if n_levels is None else n_levels[numbers]
            return function(FeatureKernels(block, *options, own), places, numbers)

        return map_columns(on_block, self.X, columns)

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """The normalised HSIC of columns `first[i]` and `second[i]`, for a few pairs."""
        columns, pairs = np.unique([first, second], return_inverse=True)
        rows, starts = self.factors(columns)
        products = np.empty(len(first))
        pair_products(rows, normalise(rows, starts), starts, pairs.reshape(2, -1), products)
        return np.minimum(products, 1)

    def duplicates(self, profile: ColumnProfile) -> Ints:
        """For each column, the first column that has the same kernel; else -1."""
        duplicate_of = find_duplicates(self.X, profile, n_levels=self.n_levels)
        # A row of huge values makes all columns look alike, until it is clipped.
        copies = np.flatnonzero(duplicate_of >= 0)
        clipped = self.robust & ~(profile.peakedness[copies] * profile.n_rows < HEAVY_TAILED)
        copies = copies[clipped & ~self.is_coded(copies)]
        duplicate_of[copies[~self._same(copies, duplicate_of[copies])]] = -1
        return duplicate_of

    def _same(self, first: Ints, second: Ints) -> Bools:
        """Whether columns `first[i]` and `second[i]` are equal once scaled, up to sign."""
        same = np.empty(len(first), bool)
        for part in blocks(len(first), self.block_columns):
            gaps = np.isnan(gather_columns(self.X, first[part]))
            one, other = (np.where(gaps, 0, self.points(side[part])) for side in (first, second))
            same[part] = np.vecdot(one, other) ** 2 > (
                (1 - 2e-9) * np.vecdot(one, one) * np.vecdot(other, other)
            )
        return same

    @property
    def block_columns(self) -> int:
        """How many columns to gather at a time."""
        n_rows = self.X.shape[0]
        whole_lines = min(_CACHE_LINE // self.X.dtype.itemsize, _MAX_BLOCK_CELLS // n_rows)
        return max(_BLOCK_CELLS // n_rows, whole_lines, 1)


def gather_columns(X: Matrix, columns: Ints) -> Floats:
    """A copy of some columns, as rows in double precision."""
    if not isinstance(X, np.ndarray):
        return np.array(dense_columns(X, columns).T, order="C")
    if not X.flags.c_contiguous:
        return np.ascontiguousarray(X.T[columns], np.float64)
    points = np.empty((len(columns), len(X)))
    _gather(read_only(X), columns, points)
    return points


@kernel
def _gather(X: Floats, columns: Ints, points: Floats) -> None:
    """Copy columns of a C-ordered X into rows. The reads are too far apart to be foreseen."""
    n_rows, stride = X.shape
    for top in range(0, n_rows, LANES):
        for j in range(len(columns)):
            column = columns[j]
            if j == 0 or j == len(columns) - 1 or column // LANES != columns[j - 1] // LANES:
                for i in range(LANES):
                    prefetch(X, (top + 2 * LANES + i) * stride + column)
            prefetch(points, j * n_rows + top + 4 * LANES)
            if top + LANES <= n_rows:
                for i in range(LANES):  # unsigned, or Numba checks for a negative index
                    points[j, np.uint64(top + i)] = X[np.uint64(top + i), np.uint64(column)]
            else:
                for i in range(top, n_rows):
                    points[j, i] = X[i, column]
