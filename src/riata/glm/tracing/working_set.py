"""Which columns the solvers see, and which solver suits them."""

import numpy as np
import scipy.sparse as sp

from riata.glm.pools import Pool, RowPool
from riata.glm.sample import Lanes, Sample
from riata.glm.solving.class_model import ClassModel
from riata.glm.solving.hessian_model import MAX_LANES, MAX_VARIABLES, HessianModel
from riata.glm.solving.newton import Model, Newton
from riata.glm.solving.points import Pace, Points, most_urgent
from riata.glm.solving.row_model import RowModel
from riata.glm.solving.serial.solver import Serial
from riata.glm.tracing.screen import Screen
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.lazy import cached_property
from riata.solvers.design import DenseDesign
from riata.solvers.factors import find_factors
from riata.solvers.penalty import engaged_columns

MIN_POOL = 400
_WHOLE_STRETCH = 50
# With so few rows, solving an alpha again costs less than checking more often.
_CHEAP_ROWS = 300
# With more, a model of wide data can grow so large that its factor costs more than sweeps.
_MANY_ROWS = 1400
# Problems of up to this many cells are solved nearly to rounding, which costs next to nothing.
_SMALL_PROBLEM = 50_000
# A pool copies its sparse columns, so one stretch brings in about this many stored cells at most.
_ENTERING_CELLS = 1 << 22
COSTLY_CELLS = 1 << 26
"""A path is costly if its models can come to span this many cells of X."""


class WorkingSet:
    """The pool of one sample: its active columns, and those most likely to enter soon."""

    def __init__(self, sample: Sample, screen: Screen, columns: Ints) -> None:
        problem = sample.problem
        self._sample, self._screen, self._pace = sample, screen, Pace.of(problem)
        self._penalty = sample.penalty(problem.l1_ratio)
        self._unusable = np.ones(len(sample.scale), bool)
        self._unusable[sample.usable] = False
        small = len(sample.rows) * len(sample.usable) <= _SMALL_PROBLEM
        plain = problem.is_gaussian and not self._penalty.grouped
        self.tolerance = 1e-9 if small else 1e-7 if plain else 3e-6
        """On the last step of a standardised coefficient."""
        self._urge: Floats = np.zeros(len(sample.scale))
        self._model: Model | None = None
        self._set_pool(columns, None)

    def _set_pool(self, columns: Ints, old: Pool | None) -> None:
        self.pool, self._model_is_current = self._sample.pool(columns, old), False
        self.penalty = self._penalty.take(self._sample.variables(columns))
        self._outside = ~self._unusable
        self._outside[columns] = False

    @property
    def is_complete(self) -> bool:
        return len(self.pool.columns) == len(self._sample.usable)

    @property
    def stretch(self) -> int:
        """How many alphas to solve between two checks."""
        if self._is_serial and self.is_complete:
            return _WHOLE_STRETCH
        if self._is_serial and len(self._sample.rows) <= _CHEAP_ROWS:
            return MAX_LANES - 1
        if isinstance(self._model, RowModel | ClassModel):
            is_quick = self.pool.n_stored < 100_000  # then a check would cost more than a batch
            return max(self._pace.n_lanes, 16 * is_quick)
        if self.is_complete:
            return max(MAX_LANES, self._pace.n_lanes)
        # With its forecast, a check then fills whole tiles of the matrix product.
        return (12 if self._model is None or self._model.is_approximate else MAX_LANES) - 1

    def reach(self, ahead: Floats) -> int:
        """How many of these alphas to solve next: a stretch, or less if the pool would swell."""
        X, stretch = self._sample.problem.X, self.stretch
        is_sparse = sp.issparse(X)
        if X.nnz <= _ENTERING_CELLS if is_sparse else len(X) * min(X.shape) <= COSTLY_CELLS:
            return stretch
        near = np.flatnonzero(self._outside & (self._urge > ahead[:stretch].min(initial=np.inf)))
        near = near[near < X.shape[1]]
        enters = self._urge[near] > ahead[:stretch, None]
        if is_sparse:
            fits = enters @ np.diff(X.indptr)[near] <= _ENTERING_CELLS
        else:
            fits = enters.sum(axis=1) < MIN_POOL
        return max(int(np.count_nonzero(fits)), 1)

    def evaluate(self, alphas: Floats, coefs: Floats) -> Points:
        return Points(alphas, coefs, *self.pool.evaluate(coefs), np.ones(len(alphas), bool))

    def as_lanes(self, points: Points) -> Lanes:
        return points.as_lanes(self.pool.columns, self._sample.problem.n_outputs, self.penalty)

    @property
    def _is_serial(self) -> bool:
        """Once the general solver has been needed, it stays."""
        return self._model is None and Serial.suits(self._sample, self.pool, self.penalty)

    def solver(self, points: Points) -> Newton | Serial:
        """The solver for models about as large as these."""
        if self._is_serial:
            return Serial(self._sample, self.pool, self.penalty, self.tolerance, self._newton)
        return self._newton(points)

    def _newton(self, points: Points) -> Newton:
        arguments, model = (self.pool, self.penalty, self._sample.problem, self._pace), self._model
        by_rows = self._needs_descent(len(self._active(points)))
        if (
            model is None
            or not self._model_is_current
            or by_rows == isinstance(model, HessianModel)
        ):
            kind = ClassModel if ClassModel.suits(self.pool, self._sample.problem) else RowModel
            model = kind(*arguments) if by_rows else HessianModel(*arguments, model)
        self._model, self._model_is_current = model, True
        return Newton(self.pool, self.penalty, model, self.tolerance, self._pace)

    def _needs_descent(self, n_active: int) -> bool:
        """Whether forming and factoring the Hessian would cost more than it saves."""
        problem, n_rows = self._sample.problem, len(self._sample.rows)
        n_variables = problem.n_outputs * n_active
        if problem.n_outputs > 12 or problem.has_many_levels:
            return True
        if self.penalty.grouped and problem.family.name != "cox":
            # The Hessian only stands in for the rows.
            most = problem.n_outputs * max(n_active, min(len(self._sample.usable), MIN_POOL))
            return self._sample.use_products or most > min(n_rows / 4, 2000)
        if sp.issparse(problem.X) and problem.family.name != "cox":
            # Rare columns have curvatures that change too fast for one Hessian to serve long.
            stored = self.pool.n_stored / max(len(self.pool.columns), 1)
            return n_variables > (1200 if problem.is_gaussian else min(max(stored / 4, 60), 1200))
        is_wide = _MANY_ROWS < n_rows < len(self._sample.usable) and problem.family.name != "cox"
        if is_wide and n_variables > MIN_POOL and self._sweeps_are_quick:
            return True
        is_stiffened = problem.l1_ratio < 1 and n_rows <= 2 * n_variables  # by the ridge term
        # A sweep's cost grows with the rows, and a factor's with the square of the variables.
        return n_variables > (min(max(2 * n_rows, 350), 800) if is_stiffened else MAX_VARIABLES)

    @cached_property
    def _sweeps_are_quick(self) -> bool:
        """They are where the columns share no factors, judging by the pool as it is now."""
        design = self.pool.design()[0] if isinstance(self.pool, RowPool) else None
        return isinstance(design, DenseDesign) and find_factors(design, 1) is None

    def _active(self, points: Points) -> Ints:
        """The columns that are in a model, or that nothing keeps out."""
        return self.pool.columns[engaged_columns(self.penalty, points.coefs, self.pool.n_outputs)]

    def refill(self, points: Points, alphas: Floats) -> Points:
        """Choose the pool for solving these alphas next, and carry the points over to it."""
        sample, old = self._sample, self.pool
        if self.is_complete:
            return points
        active = self._active(points)
        if self._is_serial:
            room = (MIN_POOL // 2 + len(active) * 3 // 4) * (1 + sp.issparse(sample.problem.X))
        elif self._needs_descent(len(active)):  # large models: only the likely columns are worth it
            expected = int(np.sum(self._outside & (self._urge > alphas.min(initial=np.inf))))
            most = (MIN_POOL + len(active) // 2) * (8 if sp.issparse(sample.problem.X) else 1)
            room = 64 + len(active) // 16 + min(expected, most)
        else:
            room = min(MIN_POOL, 50 + len(sample.rows)) + len(active) // 2
        self._urge[active] = np.inf
        columns = most_urgent(
            self._urge, 0.7 * float(alphas.min(initial=points.alphas.min())), room
        )
        enough = 0.6 if self._is_serial or sp.issparse(sample.problem.X) else 0.9
        if len(columns) > enough * len(sample.usable):
            columns = sample.usable
        elif len(columns) >= 0.8 * len(old.columns) and not self._outside[columns].any():
            return points

        self._set_pool(columns, old)
        shape = len(points.alphas), sample.problem.n_outputs
        coefs = np.zeros((*shape, len(columns)))
        here, there = np.searchsorted(columns, active), np.searchsorted(old.columns, active)
        coefs[:, :, here] = points.coefs.reshape(*shape, -1)[:, :, there]
        return self.evaluate(points.alphas, coefs.reshape(len(coefs), -1))

    def check(self, points: Points, next_alpha: float, ignore_bounds: bool = False) -> Bools:
        """Which lanes a column outside the pool would enter. Also ranks them for `refill`."""
        sample, alphas = self._sample, points.alphas
        # The serial solver passes over columns that are far from entering.
        most = 2 * MIN_POOL if self._is_serial and len(sample.rows) <= _MANY_ROWS else MIN_POOL
        if self.is_complete or sample.use_products or len(sample.usable) <= most:
            self._urge[sample.usable] = np.inf
            return np.full(len(alphas), not self.is_complete)
        assert isinstance(self.pool, RowPool)
        residuals = self.pool.residuals(points.coefs)[1]
        earlier, ahead = max(len(alphas) - 6, 0), 0.0
        if alphas[-1] < alphas[earlier]:
            ahead = min((next_alpha - alphas[-1]) / (alphas[-1] - alphas[earlier]), 4)
        forecast = residuals[-1] + 0.7 * ahead * (residuals[-1] - residuals[earlier])
        penalty = self._penalty.unbounded() if ignore_bounds else self._penalty
        failed, excess, self._urge = self._screen.rank(
            sample, penalty, np.concatenate([residuals, forecast[None]]), alphas, self._outside
        )
        self._urge[self._unusable] = 0
        if failed.any():
            room = max(MIN_POOL, len(self.pool.columns) // 2)
            self._urge[most_urgent(excess, 0.98, room)] = np.inf
        return failed
