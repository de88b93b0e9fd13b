"""Which columns the solvers see, and which solver suits them."""

import numpy as np
import scipy.sparse as sp

from riata.glm.descent import Descent
from riata.glm.newton import MAX_LANES, Newton, Pace, Points, most_urgent
from riata.glm.pools import RowPool
from riata.glm.sample import Lanes, Sample
from riata.glm.screen import Screen
from riata.runtime.arrays import Bools, Floats, Ints
from riata.solvers.penalty import entry_alphas

_MIN_POOL = 400
# Problems of up to this many cells are solved nearly to rounding, which costs next to nothing.
_SMALL_PROBLEM = 50_000


class WorkingSet:
    """The pool of one sample: its active columns, and those most likely to enter soon."""

    def __init__(self, sample: Sample, screen: Screen, columns: Ints) -> None:
        problem = sample.problem
        self._sample, self._screen, self._pace = sample, screen, Pace()
        self._penalty = sample.penalty(problem.l1_ratio)
        self._unusable = np.setdiff1d(np.arange(len(sample.scale)), sample.usable, True)
        small = len(sample.rows) * len(sample.usable) <= _SMALL_PROBLEM
        self.tolerance = 1e-9 if small else 1e-7 if problem.is_gaussian else 3e-6
        """On the last step of a standardised coefficient."""
        self._urge = np.zeros(len(sample.scale))
        self._solver: Newton | Descent | None = None
        self.pool = sample.pool(columns)
        self.penalty = self._penalty.take(sample.variables(columns))

    @property
    def is_complete(self) -> bool:
        return len(self.pool.columns) == len(self._sample.usable)

    @property
    def stretch(self) -> int:
        """How many alphas to solve between two checks."""
        return 8 if isinstance(self._solver, Descent) else MAX_LANES if self.is_complete else 14

    def evaluate(self, alphas: Floats, coefs: Floats) -> Points:
        return Points(alphas, coefs, *self.pool.evaluate(coefs), np.ones(len(alphas), bool))

    def as_lanes(self, points: Points) -> Lanes:
        return points.as_lanes(self.pool.columns, self._sample.problem.n_outputs, self.penalty)

    def solver(self, points: Points) -> Newton | Descent:
        """The solver for models about as large as these."""
        problem, pool = self._sample.problem, self.pool
        kind = Descent if self._needs_descent(len(self._active(points))) else Newton
        if not isinstance(self._solver, kind):
            self._solver = kind(pool, self.penalty, problem.family.name, self.tolerance, self._pace)
        return self._solver

    def _needs_descent(self, n_active: int) -> bool:
        """Whether forming and factoring the Hessian would cost more than it saves."""
        problem, n_rows = self._sample.problem, len(self._sample.rows)
        n_variables = problem.n_outputs * n_active
        if problem.n_outputs > 12:
            return True
        if self.penalty.grouped:  # the Hessian only stands in for the rows; it is not factored
            most = problem.n_outputs * max(n_active, min(len(self._sample.usable), _MIN_POOL))
            return self._sample.use_products or most > min(n_rows / 4, 2000)
        if sp.issparse(problem.X):
            return n_variables > 1200
        return n_variables > (4000 if problem.l1_ratio == 1 or n_rows > 2 * n_variables else 800)

    def _active(self, points: Points) -> Ints:
        """The columns that are in a model, or that nothing keeps out."""
        active = self.penalty.engaged(points.coefs).reshape(self._sample.problem.n_outputs, -1)
        return self.pool.columns[active.any(axis=0)]

    def refill(self, points: Points, alphas: Floats) -> Points:
        """Choose the pool for solving these alphas next, and carry the points over to it."""
        sample, old = self._sample, self.pool
        if self.is_complete:
            return points
        active = self._active(points)
        if self._needs_descent(len(active)):  # here an idle column costs as much as an active one
            room = 64 + len(active) // 16 + 2 * self._pace.n_entering * len(alphas)
        else:
            room = _MIN_POOL + len(active) // 2
        self._urge[active] = np.inf
        columns = most_urgent(self._urge, 0.7 * alphas.min(initial=points.alphas.min()), room)
        if len(columns) > 0.9 * len(sample.usable):
            columns = sample.usable
        elif len(columns) >= 0.8 * len(old.columns) and np.isin(columns, old.columns).all():
            return points

        self.pool, self._solver = sample.pool(columns, old), None
        self.penalty = self._penalty.take(sample.variables(columns))
        shape = len(points.alphas), sample.problem.n_outputs
        coefs = np.zeros((*shape, len(columns)))
        here, there = np.searchsorted(columns, active), np.searchsorted(old.columns, active)
        coefs[:, :, here] = points.coefs.reshape(*shape, -1)[:, :, there]
        return self.evaluate(points.alphas, coefs.reshape(len(coefs), -1))

    def check(self, points: Points, next_alpha: float, ignore_bounds: bool = False) -> Bools:
        """Which lanes a column outside the pool would enter. Also ranks the columns for `refill`."""
        sample, alphas = self._sample, points.alphas
        if self.is_complete or sample.use_products or len(sample.usable) <= _MIN_POOL:
            self._urge[sample.usable] = np.inf
            return np.full(len(alphas), not self.is_complete)
        assert isinstance(self.pool, RowPool)
        residuals = self.pool.residuals(points.coefs)[1]
        earlier, ahead = max(len(alphas) - 6, 0), 0.0
        if alphas[-1] < alphas[earlier]:
            ahead = min((next_alpha - alphas[-1]) / (alphas[-1] - alphas[earlier]), 4)
        forecast = residuals[-1] + 0.7 * ahead * (residuals[-1] - residuals[earlier])
        gradients = self._screen.gradients(sample, np.concatenate([residuals, forecast[None]]))

        penalty = self._penalty.unbounded() if ignore_bounds else self._penalty
        entry = entry_alphas(penalty, gradients).reshape(len(gradients), -1, len(self._urge))
        entry = entry[:, 0] if sample.problem.family.grouped else entry.max(axis=1)
        entry[:, self._unusable] = 0
        self._urge, entry = entry[-1].copy(), entry[:-1]
        entry[:, self.pool.columns] = 0
        failed = entry.max(axis=1) > alphas
        if failed.any():
            excess = (entry[failed] / np.maximum(alphas[failed, None], 1e-200)).max(axis=0)
            room = max(_MIN_POOL, len(self.pool.columns) // 2)
            self._urge[most_urgent(excess, 0.98, room)] = np.inf
        return failed
