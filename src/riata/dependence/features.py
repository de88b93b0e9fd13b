"""The kernels of the columns of X. This is the only module of the engine that reads X."""

from dataclasses import dataclass

import numpy as np

from riata.dependence import relevance
from riata.dependence.factors import column_factors
from riata.dependence.lanes import LANES, empty_rows, padded
from riata.dependence.scaling import standardise
from riata.dependence.target import MIN_REMAINDER, Target
from riata.runtime.arrays import Floats, Ints, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

_BLOCK_CELLS = 2**16
# Fewer columns than this would use only part of the cache lines read from a C-ordered X.
_MIN_BLOCK_COLUMNS = 16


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

    def points(self, columns: Ints) -> Floats:
        """The columns as rows, on the kernel's scale."""
        if self.X.flags.c_contiguous:
            points = np.empty((len(columns), len(self.X)))
            _gather(read_only(self.X), columns, points)
        else:
            points = np.ascontiguousarray(self.X.T[columns], np.float64)
        standardise(points, self.width, winsorise=self.robust)
        return points

    def factors(self, columns: Ints, max_rank: int | None = None) -> tuple[Floats, Ints]:
        """`column_factors` of a few columns."""
        return column_factors(self.points(columns), max_rank)

    def survey(self, target: Target) -> Survey:
        n_rows, n_columns = self.X.shape
        groups = [
            rows[part]
            for rows in (target.factor, target.covariates)
            for part in blocks(len(rows), LANES)
        ]
        panels = empty_rows(len(groups) * n_rows, LANES).reshape(len(groups), n_rows, LANES)
        for panel, rows in zip(panels, groups, strict=True):
            panel[:, : len(rows)] = rows.T
            panel[:, len(rows) :] = 0
        n_target_panels = padded(len(target.factor)) // LANES
        results = np.empty((n_columns, 3))

        def measure(part: slice) -> None:
            points = self.points(np.arange(part.start, part.stop))
            relevance.measure(points, panels, n_target_panels, results[part])

        parallel_map(measure, blocks(n_columns, max(_BLOCK_CELLS // n_rows, _MIN_BLOCK_COLUMNS)))
        dependence, norm, whole_norm = results.T
        # A kernel that varies at all has a norm far above this; a constant's is rounding.
        usable = (norm > MIN_REMAINDER * whole_norm) & (whole_norm > 1e-8 * n_rows / self.width**2)
        inverse = np.divide(1, norm, out=np.zeros(n_columns), where=usable)
        error = relevance.ERROR * whole_norm * inverse
        return Survey(np.minimum(dependence * inverse, 1), norm * usable, error)


@kernel
def _gather(X: Floats, columns: Ints, points: Floats) -> None:
    n_rows = len(X)
    for top in range(0, n_rows, 32):
        strip = X[top : top + 32]
        for j in range(len(columns)):
            column, out = np.uint64(columns[j]), points[j, top:]
            for i in range(len(strip)):
                out[i] = strip[i, column]
