"""A Newton step for many classes on many rows, from a small Hessian for each class.

Among many classes no two compete much, so the blocks between them are left out. Extrapolation makes
up for that, and the rows are read once for each step instead of once for each sweep.
"""

import numpy as np

from riata.glm.pools import Pool
from riata.glm.problem import Problem
from riata.glm.solving.points import Pace, Points
from riata.glm.solving.row_model import RowModel
from riata.runtime.arrays import Floats
from riata.runtime.threads import parallel_map
from riata.solvers.bend import RowCurvature, own_weights
from riata.solvers.coordinate import CoordinateDescent
from riata.solvers.design import LANES, block_root_design
from riata.solvers.penalty import Penalty

_LEAST_CLASSES = 8
_ROWS_A_COLUMN = 20
_MOST_CELLS = 1 << 24
# Where a class is confused with just a few others, the exact model ends a batch after this many.
_MOST_ITERATIONS = 19
# A last step with the whole Hessian would leave far less than its own length to go. These do not.
_CAUTION = 30


class ClassModel:
    predicts = False

    def __init__(self, pool: Pool, penalty: Penalty, problem: Problem, pace: Pace) -> None:
        self._arguments, self.is_approximate = (pool, penalty, problem, pace), True
        self._pool, self._penalty, self._pace = pool, penalty, pace
        self._solver: CoordinateDescent | None = None
        self._exact: RowModel | None = None

    @staticmethod
    def suits(pool: Pool, problem: Problem) -> bool:
        n_columns, n_classes = len(pool.columns), pool.n_outputs
        is_plain = problem.feature_groups is None and not problem.is_bounded
        is_tied = problem.family.name == "multinomial" and problem.family.grouped
        is_tall = _ROWS_A_COLUMN * n_columns**2 <= pool.n_stored
        fits = n_classes >= _LEAST_CLASSES and n_classes * n_columns**2 <= _MOST_CELLS
        return is_plain and is_tied and is_tall and fits

    def update(self, now: Points, iteration: int, troubled: bool, forecast: Floats | None) -> bool:
        self.is_approximate = iteration < _MOST_ITERATIONS
        if not self.is_approximate:
            self._exact = self._exact or RowModel(*self._arguments)
            self._exact.update(now, iteration - _MOST_ITERATIONS, troubled, forecast)
        elif iteration == 0:
            pool, columns = self._pool, np.arange(len(self._pool.columns))
            own = own_weights(pool.row_curvature(now.coefs[[len(now.alphas) // 2]]).weights)[0]
            grams = parallel_map(lambda weights: pool.column_gram(weights, columns), own[0])
            design = block_root_design(np.array(grams))
            self._solver = CoordinateDescent(design, self._penalty, 1, self._pace.amplification)
        return iteration == 0 or not self.is_approximate

    def minimise(self, now: Points, shared: bool, tolerance: float) -> tuple[Floats, Floats]:
        if self._exact is not None and not self.is_approximate:
            return self._exact.minimise(now, shared, tolerance)
        assert self._solver is not None
        rows, limits = RowCurvature(np.ones(now.coefs.shape[1])), (tolerance / 2 / _CAUTION, 0.02)
        targets, left = self._solver.minimise(now.alphas, now.coefs, now.gradients, rows, limits)
        self._pace.amplification = self._solver.amplification
        # The loss is blind to what all classes share, and the penalty is least without it.
        by_class = targets.reshape(len(targets), self._pool.n_outputs, -1)
        by_class -= by_class.mean(axis=1, keepdims=True)
        return targets, _CAUTION * np.maximum(left, np.abs(targets - now.coefs).max(axis=1))

    def next_lanes(self, n_lanes: int, n_iterations: int) -> int:
        return 2 * LANES
