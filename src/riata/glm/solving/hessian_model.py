"""A Newton step from one Hessian that a batch of neighbouring alphas shares.

The Hessian is kept until the iterations that it wastes have cost as much as a new one. For the
Gaussian Lasso it is exact, and the first step is the solution.
"""

import numpy as np

from riata.glm.pools import Pool, ProductPool
from riata.glm.problem import Problem
from riata.glm.solving.core import Core
from riata.glm.solving.points import Pace, Points, most_urgent
from riata.runtime.arrays import Bools, Floats
from riata.solvers.penalty import Penalty, column_urges

MAX_LANES = 18
_LONG_BATCH = 48
MAX_VARIABLES = 4000
# The interpreter's time for one iteration, in floating-point operations.
_OVERHEAD = 1e7
# The iterations that a Hessian of several lanes is given before trouble can end it.
_LEAST_AGE = 5


class HessianModel:
    predicts = True

    def __init__(
        self, pool: Pool, penalty: Penalty, problem: Problem, pace: Pace, old: object = None
    ) -> None:
        """`old` is the model of the pool before, whose work may still hold."""
        self._pool, self._penalty, self._pace = pool, penalty, pace
        self._quadratic = problem.is_gaussian
        self._shift_free = problem.family.name == "multinomial"
        self._has_ridge = bool(penalty.ridge.any())
        self.is_approximate = not self._quadratic or self._has_ridge or penalty.grouped
        self._takes_all = (
            isinstance(pool, ProductPool) and not self.is_approximate and len(pool.columns) <= 500
        )
        """Whether an exact Hessian is at hand, and so small that idle columns cost nothing."""
        self._core: Core | None = None
        self._wasted, self._age, self._some_wait = 0.0, 0, False
        if isinstance(old, HessianModel) and old._core is not None and not self.is_approximate:
            self._core = Core(pool, penalty, np.zeros(len(penalty.ridge)), False)
            if pool.n_outputs == 1 and not old.is_approximate:
                self._core.inherit(old._core)

    def update(self, now: Points, iteration: int, troubled: bool, forecast: Floats | None) -> bool:
        """Renew the Hessian if it is due, and bring the columns that may move into its core."""
        middle, core = len(now.alphas) // 2, self._core
        if iteration >= 4:
            self._wasted += 4 * len(now.alphas) * self._pool.n_outputs * self._pool.n_stored
            self._wasted += _OVERHEAD
        self._age += 1
        # No one Hessian suits lanes that differ in a few far rows. Extrapolation makes up for that,
        # but starts anew with each Hessian.
        troubled &= len(now.alphas) == 1 or self._age >= _LEAST_AGE
        if core is None or (not self._quadratic and (troubled or self._is_worn(core, iteration))):
            centre = (now.coefs if forecast is None else forecast)[middle]
            core = Core(self._pool, self._penalty, centre, self._shift_free)
            self._wasted, self._age = 0.0, 0
        is_new, self._core = core is not self._core, core
        if self._has_ridge and (is_new or troubled or iteration == 0):
            core.set_ridge(now.alphas[middle])
        self._some_wait = False
        if self._takes_all and not core.members.all():
            core.extend(np.flatnonzero(~core.members))
        if core.members.all():
            return is_new

        urge, wants = self._urges(now, core)
        if wants.any():
            room = 16 + len(core.positions) // 4
            if forecast is not None:
                room = 16 + 2 * (1 + self._pace.n_entering) * len(now.alphas)
            core.extend(most_urgent(urge, 0.98, room))
            self._some_wait = bool((urge[~core.members] > 1).any())
        return is_new

    def _is_worn(self, core: Core, iteration: int) -> bool:
        n_outputs, n_core = self._pool.n_outputs, len(core.positions)
        n_terms = max(n_outputs * (n_outputs - 1) // 2, 1)
        products = n_terms * n_core**2 * self._pool.n_stored / len(self._pool.columns)
        cost = products + (n_outputs * n_core) ** 3 / 3 + _OVERHEAD
        return self._wasted > cost * (0.5 if iteration == 0 else 3)

    def minimise(self, now: Points, shared: bool, tolerance: float) -> tuple[Floats, Floats]:
        assert self._core is not None
        targets, errors = self._core.minimise(now, shared, tolerance)
        if self._some_wait:  # a lane is not solved while a column that it wants is kept waiting
            waits = self._urges(now, self._core)[1]
            errors = np.maximum(errors, waits * 2 * tolerance)
        return targets, errors

    def _urges(self, now: Points, core: Core) -> tuple[Floats, Bools]:
        return column_urges(self._penalty, now.alphas, now.coefs, now.gradients, core.members)

    def next_lanes(self, n_lanes: int, n_iterations: int) -> int:
        if self._takes_all:
            return _LONG_BATCH
        low, high = (6, 8) if self.is_approximate else (2, 3)
        if n_iterations <= low:
            return min(n_lanes + 6, MAX_LANES)
        return max(n_lanes - 6, 6) if n_iterations > high else n_lanes
