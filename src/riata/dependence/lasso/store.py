"""The factors that a fit holds at one time, within a memory budget."""

import numpy as np

from riata.dependence.kernels.factors import TILE, USUAL_RANK
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.lanes import empty_rows
from riata.dependence.kernels.products import normalise
from riata.dependence.kernels.target import Target
from riata.dependence.relevance.survey import Survey
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map

NOTHING, SKETCH, WHOLE = 0, 1, 2
"""What is held of a feature. A sketch is the first tile of its factor, or the first two."""

_SHARE_OF_X = 0.15
_MIN_BUDGET, _MAX_BUDGET = 2**25, 2**28
# Cells that one task factors: enough to be worth handing to another thread.
_TASK_CELLS = {SKETCH: 2**14, WHOLE: 2**12}


class FactorStore:
    """Unit-norm factors, free of the covariates. Feature j is column `columns[j]` of X.

    Its factor is `rows[start[j] : start[j] + rank[j]]`.
    """

    def __init__(
        self, kernels: FeatureKernels, target: Target, survey: Survey, columns: Ints, n_kept: int
    ) -> None:
        self._kernels, self._target, self.columns = kernels, target, columns
        self._unit = (survey.norm[columns] ** -0.5).astype(np.float32)
        self._handicap = survey.handicap[columns]
        self.relevance = survey.relevance[columns] - self._handicap
        """Less the handicap. Replaced by the exact value when the whole factor is first built."""
        self.held = np.zeros(len(columns), np.int8)
        self.whole: Ints = np.empty(0, np.int64)
        """The features that are held whole."""
        self.start, self.rank = np.zeros((2, len(columns)), np.int64)

        self._n_rows = n_rows = kernels.X.shape[0]
        n_tiles = 2 if kernels.epsilon else 1  # one tells too little of a whitened kernel
        self._sketch_rank, least = n_tiles * TILE, n_tiles * _MIN_BUDGET
        n_bytes = n_rows * kernels.X.shape[1] * kernels.X.dtype.itemsize
        budget = np.clip(_SHARE_OF_X * n_bytes, least, _MAX_BUDGET) // (4 * n_rows)
        enough = len(columns) * (self._sketch_rank + USUAL_RANK)
        self._spare = max(min(int(budget), enough), 4 * USUAL_RANK)
        self.rows = empty_rows(self._spare + n_kept * USUAL_RANK, n_rows)
        self.variances = np.empty(len(self.rows))
        """The sum of squares of each row of a whole factor."""
        self._used = 0

    def max_batch(self, level: int) -> int:
        """The most features to `load` at once."""
        return max(self._spare // (4 * (self._sketch_rank if level == SKETCH else USUAL_RANK)), 2)

    def load(self, features: Ints, level: int, keep: Ints) -> None:
        """Hold `features` at `level`. If room is short, all else but `keep` is dropped."""
        size = max(_TASK_CELLS[level] // self._n_rows, -(-len(features) // 2))
        if level == SKETCH:
            self._load_sketches(features, min(size, max(2**16 // self._n_rows, 8)), keep)
        else:
            self._load_whole(features, size, keep)
        self.held[features] = level

    def _load_sketches(self, features: Ints, task_size: int, keep: Ints) -> None:
        rank = self._sketch_rank
        first = self._reserve(rank * len(features), keep)
        self.start[features], self.rank[features] = np.arange(first, self._used, rank), rank

        def build(part: slice) -> None:
            rows = self.rows[first + rank * part.start : first + rank * part.stop]
            self._kernels.write_sketches(self.columns[features[part]], rows)
            self._target.remove_covariates(rows)
            by_feature = rows.reshape(part.stop - part.start, -1)
            by_feature *= self._unit[features[part], None]

        parallel_map(build, blocks(len(features), task_size))

    def _load_whole(self, features: Ints, task_size: int, keep: Ints) -> None:
        def build(part: Ints) -> tuple[Floats, Floats, Ints]:
            rows, starts = self._kernels.factors(self.columns[part])
            self._target.remove_covariates(rows)
            variances = normalise(rows, starts)
            cross = rows[:, : self._n_rows] @ self._target.factor.T
            squares = np.square(cross, dtype=np.float64).sum(axis=1)
            self.relevance[part] = np.add.reduceat(squares, starts[:-1]) - self._handicap[part]
            return rows, variances, starts

        parts = [features[part] for part in blocks(len(features), task_size)]
        built = parallel_map(build, parts)
        first = self._reserve(sum(len(rows) for rows, _, _ in built), keep)
        for part, (rows, variances, starts) in zip(parts, built, strict=True):
            place = slice(first, first + len(rows))
            self.rows[place], self.variances[place] = rows, variances
            self.start[part], self.rank[part] = first + starts[:-1], starts[1:] - starts[:-1]
            first = place.stop
        self.whole = np.concatenate([self.whole, features])

    def _reserve(self, n_new: int, keep: Ints) -> int:
        """Returns the first of `n_new` free rows."""
        if self._used + n_new > len(self.rows):
            self._drop_all_but(keep, n_new)
        self._used += n_new
        return self._used - n_new

    def _drop_all_but(self, keep: Ints, n_new: int) -> None:
        rows, variances = self.rows, self.variances
        needed = int(self.rank[keep].sum()) + n_new
        if needed > len(rows):
            self.rows = empty_rows(needed + self._spare, self._n_rows)
            self.variances = np.empty(len(self.rows))
        self.held[:] = NOTHING
        self.held[keep], self.whole = WHOLE, keep
        self._used = 0
        for j in keep[np.argsort(self.start[keep])]:
            old, new = (slice(first, first + self.rank[j]) for first in (self.start[j], self._used))
            self.rows[new], self.variances[new] = rows[old], variances[old]
            self.start[j], self._used = new.start, new.stop
