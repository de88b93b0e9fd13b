"""The factors that a fit holds at one time, within a memory budget."""

import numpy as np

from riata.dependence.factors import TILE, USUAL_RANK, normalise
from riata.dependence.features import FeatureKernels, Survey
from riata.dependence.lanes import empty_rows
from riata.dependence.target import Target
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.threads import parallel_map

NOTHING, SKETCH, WHOLE = 0, 1, 2
"""What is held of a feature. A sketch is the first tile of its factor."""

_SHARE_OF_X = 0.15
_MIN_BUDGET = 2**25
# Cells that one task factors: enough to be worth handing to another thread.
_TASK_CELLS = {SKETCH: 2**14, WHOLE: 2**12}


class FactorStore:
    """Unit-norm factors, free of the covariates. Feature j is column `columns[j]` of X.

    Its factor is `rows[start[j] : start[j] + rank[j]]`.
    """

    def __init__(
        self, kernels: FeatureKernels, target: Target, survey: Survey, columns: Ints, n_kept: int
    ) -> None:
        self._kernels, self._target, self._columns = kernels, target, columns
        self._norm = survey.norm[columns]
        self.relevance = survey.relevance[columns]
        """Replaced by the exact value when the whole factor is first built."""
        self.held = np.zeros(len(columns), np.int8)
        self.start, self.rank = np.zeros((2, len(columns)), np.int64)

        self._n_rows = n_rows = len(kernels.X)
        budget = max(_SHARE_OF_X * kernels.X.nbytes, _MIN_BUDGET) // (4 * n_rows)
        self._spare = max(min(int(budget), len(columns) * (TILE + USUAL_RANK)), 4 * USUAL_RANK)
        self.rows = empty_rows(self._spare + n_kept * USUAL_RANK, n_rows)
        self._used = 0

    def max_batch(self, level: int) -> int:
        """The most features to `load` at once."""
        return max(self._spare // (4 * (TILE if level == SKETCH else USUAL_RANK)), 2)

    def load(self, features: Ints, level: int, keep: list[int]) -> None:
        """Hold `features` at `level`. If room is short, all else but `keep` is dropped."""
        size = max(_TASK_CELLS[level] // self._n_rows, -(-len(features) // 4))
        parts = [features[part] for part in blocks(len(features), size)]
        built = parallel_map(lambda part: self._build(part, level), parts)
        self._make_room(sum(len(rows) for rows, _ in built), keep)
        for part, (rows, starts) in zip(parts, built, strict=True):
            self.rows[self._used : self._used + len(rows)] = rows
            self.start[part], self.rank[part] = self._used + starts[:-1], starts[1:] - starts[:-1]
            self._used += len(rows)
        self.held[features] = level

    def _build(self, features: Ints, level: int) -> tuple[Floats, Ints]:
        max_rank = TILE if level == SKETCH else None
        rows, starts = self._kernels.factors(self._columns[features], max_rank)
        cells = rows[:, : self._n_rows]
        covariates = self._target.covariates
        if len(covariates) > 0:
            cells -= (cells @ covariates.T) @ covariates
        if level == SKETCH:
            rows *= np.repeat(self._norm[features] ** -0.5, TILE).astype(np.float32)[:, None]
        else:
            normalise(rows, starts)
            squares = np.square(cells @ self._target.factor.T, dtype=np.float64).sum(axis=1)
            self.relevance[features] = np.add.reduceat(squares, starts[:-1])
        return rows, starts

    def _make_room(self, n_new: int, keep: list[int]) -> None:
        if self._used + n_new <= len(self.rows):
            return
        source, needed = self.rows, self.rank[keep].sum() + n_new
        if needed > len(source):
            self.rows = empty_rows(needed + self._spare, self._n_rows)
        self.held[:] = NOTHING
        self.held[keep] = WHOLE
        self._used = 0
        for j in sorted(keep, key=lambda j: self.start[j]):
            start, rank = self.start[j], self.rank[j]
            self.rows[self._used : self._used + rank] = source[start : start + rank]
            self.start[j] = self._used
            self._used += rank
