"""The kernels of the columns of X."""

from dataclasses import dataclass

import numpy as np

from riata.columns.profile import ColumnProfile, find_duplicates
from riata.dependence import relevance
from riata.dependence.factors import column_factors
from riata.dependence.lanes import LANES
from riata.dependence.products import normalise, pair_products
from riata.dependence.scaling import standardise
from riata.dependence.target import MIN_REMAINDER, Target
from riata.runtime.arrays import Bools, Floats, Ints, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned, prefetch, round_up
from riata.runtime.threads import parallel_map

_BLOCK_CELLS = 2**16
# A block of columns uses the whole of the cache lines that it reads from a C-ordered X.
_CACHE_LINE = 64


@dataclass(frozen=True)
class Survey:
    """What one pass over X tells of each column."""

    relevance: Floats
    """The normalised HSIC with the target."""
    norm: Floats
    """The Frobenius norm of the kernel; 0 if it is constant or the covariates explain it."""
    error: Floats
    """A bound on the relative error of both."""


@dataclass(frozen=True)
class FeatureKernels:
    """A centred Gaussian kernel on each standardised column of X, built on demand."""

    X: Floats
    width: float
    robust: bool
    epsilon: float = 0.0
    """If above 0, each kernel K is whitened: replaced by K (K + epsilon n I)^-1."""

    def points(self, columns: Ints) -> Floats:
        """The columns as rows, on the kernel's scale."""
        points = gather_columns(self.X, columns)
        standardise(points, self.width, winsorise=self.robust)
        return points

    def similarity(self, first: Ints, second: Ints) -> Floats:
        """The normalised HSIC of columns `first[i]` and `second[i]`, for a few pairs."""
        columns, pairs = np.unique([first, second], return_inverse=True)
        rows, starts = column_factors(self.points(columns), self.epsilon)
        products = np.empty(len(first))
        pair_products(rows, normalise(rows, starts), starts, pairs.reshape(2, -1), products)
        return np.minimum(products, 1)

    def duplicates(self, profile: ColumnProfile) -> Ints:
        """For each column, the first column that has the same kernel; else -1."""
        duplicate_of = find_duplicates(self.X, profile)
        # A row of huge values makes all columns look alike, until it is clipped.
        copies = np.flatnonzero(duplicate_of >= 0)
        duplicate_of[copies[~self._same(copies, duplicate_of[copies])]] = -1
        return duplicate_of

    def _same(self, first: Ints, second: Ints) -> Bools:
        """Whether columns `first[i]` and `second[i]` are equal once scaled, up to sign."""
        same = np.empty(len(first), bool)
        for part in blocks(len(first), self._block_columns):
            products = np.vecdot(self.points(first[part]), self.points(second[part]))
            same[part] = np.abs(products) * self.width**2 / len(self.X) > 1 - 1e-9
        return same

    @property
    def _block_columns(self) -> int:
        return max(_BLOCK_CELLS // len(self.X), _CACHE_LINE // self.X.itemsize)

    def survey(self, target: Target) -> Survey:
        n_rows, n_columns = self.X.shape
        groups = [
            rows[part]
            for rows in (target.factor, target.covariates)
            for part in blocks(len(rows), LANES)
        ]
        panels = aligned((len(groups), n_rows, LANES), np.float32)
        for panel, rows in zip(panels, groups, strict=True):
            panel[:, : len(rows)] = rows.T
            panel[:, len(rows) :] = 0
        n_target_panels = round_up(len(target.factor), LANES) // LANES
        results = np.empty((n_columns, 3))

        def measure(part: slice) -> None:
            points = self.points(np.arange(part.start, part.stop))
            relevance.measure(points, self.epsilon, panels, n_target_panels, results[part])

        parallel_map(measure, blocks(n_columns, self._block_columns))
        dependence, norm, whole_norm = results.T
        # A kernel that varies at all has a norm far above this; a constant's is rounding.
        least = 1e-8 / self.width**2 * (1 / self.epsilon if self.epsilon else n_rows)
        usable = (norm > MIN_REMAINDER * whole_norm) & (whole_norm > least)
        inverse = np.divide(1, norm, out=np.zeros(n_columns), where=usable)
        error = (
            (relevance.WHITENED_ERROR if self.epsilon else relevance.ERROR) * whole_norm * inverse
        )
        return Survey(np.minimum(dependence * inverse, 1), norm * usable, error)


def gather_columns(X: Floats, columns: Ints) -> Floats:
    """A copy of some columns, as rows in double precision."""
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
