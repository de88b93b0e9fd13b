"""What the fits on one data set share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import Source
from riata.glm.moments import Moments
from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.glm.solving.hessian_model import MAX_LANES
from riata.glm.tracing.screen import Screen
from riata.glm.tracing.streamed_screen import StreamedScreen
from riata.glm.tracing.tracer import Tracer
from riata.glm.tracing.working_set import MIN_POOL
from riata.runtime.arrays import Ints, blocks
from riata.runtime.lockstep import lockstep_map
from riata.runtime.progress import steps
from riata.runtime.threads import in_series, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

# The training rows and the test rows, each sorted and without rows of weight 0.
Split = tuple[Ints, Ints]
# A split with its own problem, whose penalty may have been learnt from the training rows.
Fold = tuple[Problem, Split]

# Bytes for the folds that are under way at one time, where X is large.
_FOLD_MEMORY = 3 << 28
# With no more columns a fold is mostly the interpreter's work, and threads only wait for it.
_FEW_COLUMNS = 30


class Workspace:
    """Summaries of X, made once for all folds, pilots and penalties."""

    def __init__(self, problem: Problem, splits: list[Split] | None = None) -> None:
        self.problem, self.splits = problem, splits or []
        tests = [test for _, test in self.splits]
        is_partition = tests and np.array_equal(np.sort(np.concatenate(tests)), problem.rows)
        self.moments = Moments(problem, tests if is_partition else None)
        self._screen = (StreamedScreen if isinstance(problem.X, Source) else Screen)(problem)

    def sample(self, problem: Problem, rows: Ints) -> Sample:
        """`problem` has the workspace's X, y and weights, but may have another penalty."""
        return Sample(problem, self.moments, rows)

    def tracer(self, problem: Problem, rows: Ints | None = None) -> Tracer:
        return Tracer(self.sample(problem, problem.rows if rows is None else rows), self._screen)

    def map_folds(
        self, function: Callable[[Item], Result], folds: Sequence[Item], n_features: int
    ) -> list[Result]:
        """`function` for each fold, whose models will have about so many features."""
        X = self.problem.X
        if isinstance(X, Source) and not self.moments.use_products:
            at_once = max(_FOLD_MEMORY // self._fold_bytes(n_features), 1)
        elif sp.issparse(X) and 12 * X.nnz > _FOLD_MEMORY:  # a pool may be much of X
            at_once = 1
        elif self.moments.use_products and X.shape[1] <= _FEW_COLUMNS:
            with in_series():
                return parallel_map(function, folds, "Folds")
        else:
            return parallel_map(function, folds, "Folds")
        n_groups = -(-len(folds) // at_once)
        with steps("Folds", len(folds)) as step:
            return [
                result
                for group in blocks(len(folds), -(-len(folds) // max(n_groups, 1)) or 1)
                for result in lockstep_map(lambda fold: (function(fold), step())[0], folds[group])
            ]

    def _fold_bytes(self, n_features: int) -> int:
        """Roughly what a fold holds while it waits: its pool, Hessian, residuals and penalty."""
        (n_rows, n_columns), n_outputs = self.problem.X.shape, self.problem.n_outputs
        n_core = min(3 * n_features // 2, n_columns)
        by_row = 8 * min(MIN_POOL + n_core, n_columns) + 16 * MAX_LANES * n_outputs
        return n_rows * by_row + 16 * (n_core * n_outputs) ** 2 + 32 * n_columns * n_outputs
