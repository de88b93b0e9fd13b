"""A Newton step without a Hessian, where one would be too large or too slow to form."""

from riata.glm.pools import Pool
from riata.glm.problem import Problem
from riata.glm.solving.hessian_model import MAX_VARIABLES, HessianModel
from riata.glm.solving.points import Pace, Points
from riata.runtime.arrays import Floats
from riata.solvers.bundle import BUNDLE_LANES
from riata.solvers.coordinate import CoordinateDescent
from riata.solvers.design import LANES
from riata.solvers.penalty import Penalty, engaged_columns

_MOST_STALLS = 2


class RowModel:
    """Coordinate descent on the pool's rows, with each lane's own curvature.

    On nearly dependent columns the descent stalls. Then a Hessian takes over, if one can be held.
    """

    predicts = False

    def __init__(self, pool: Pool, penalty: Penalty, problem: Problem, pace: Pace) -> None:
        self._pool, self._pace, self._quadratic = pool, pace, problem.is_gaussian
        self.is_approximate = problem.family.name == "cox"  # the descent takes rows one by one
        self._penalty, self._problem = penalty, problem
        self._n_stalls = 0
        self._fallback: HessianModel | None = None
        design, self._shift = pool.design()
        self._solver = CoordinateDescent(design, penalty, pool.n_outputs, pace.amplification)
        if not problem.fit_intercept:  # then only Cox is centred, and a shift means nothing to it
            self._shift = None

    def update(self, now: Points, iteration: int, troubled: bool, forecast: Floats | None) -> bool:
        if self._fallback is None:
            return False
        return self._fallback.update(now, iteration, troubled, forecast)

    def minimise(self, now: Points, shared: bool, tolerance: float) -> tuple[Floats, Floats]:
        if self._fallback is not None:
            return self._fallback.minimise(now, shared, tolerance)
        shape, gradients = (len(now.alphas), self._pool.n_outputs, -1), now.gradients
        if self._shift is not None:  # the descent sees uncentred columns
            by_output = gradients.reshape(shape)
            gradients = (by_output + by_output[:, :, -1:] * self._shift).reshape(gradients.shape)
        curvature = self._pool.row_curvature(None if self._quadratic else now.coefs)
        # An exact solution of a model that is only roughly right is wasted.
        limits = tolerance / 2, 1e-3 if self._quadratic else 0.1 if self._solver.bundles else 0.02
        targets, left = self._solver.minimise(now.alphas, now.coefs, gradients, curvature, limits)
        self._pace.amplification = self._solver.amplification
        if self._shift is not None:
            targets.reshape(shape)[:, :, -1] += (targets - now.coefs).reshape(shape) @ self._shift
        self._n_stalls += bool(self._solver.stalled.any())
        if self._n_stalls >= _MOST_STALLS:
            n_columns = engaged_columns(self._penalty, targets, self._pool.n_outputs).sum()
            if self._pool.n_outputs * n_columns <= MAX_VARIABLES:
                self._fallback = HessianModel(self._pool, self._penalty, self._problem, self._pace)
                self.is_approximate = self._fallback.is_approximate
        return targets, left

    def next_lanes(self, n_lanes: int, n_iterations: int) -> int:
        """Short batches start nearer their solutions, but a bundle costs no more than a lane."""
        return BUNDLE_LANES if self._solver.bundles else 2 * LANES
