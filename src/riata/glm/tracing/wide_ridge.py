"""Ridge for any family with more columns than rows, solved in the span of the rows."""

import numpy as np

from riata.glm.blocks import make_block
from riata.glm.pools import RowPool
from riata.glm.sample import Lanes, Sample
from riata.glm.solving.hessian_model import MAX_VARIABLES, HessianModel
from riata.glm.solving.newton import Newton
from riata.glm.solving.points import Pace, Points
from riata.glm.solving.row_model import RowModel
from riata.glm.solving.serial.solver import Serial
from riata.glm.tracing.ridge import RowKernel, positive_spectrum
from riata.runtime.arrays import Floats
from riata.solvers.penalty import Penalty

_TOLERANCE = 1e-7


class WideRidge:
    """The same problem on the penalised columns' principal components, and the unpenalised ones.

    Each call of `solve` goes on from the one before.
    """

    def __init__(self, sample: Sample, null: Lanes) -> None:
        problem, n_rows, n_outputs = sample.problem, len(sample.rows), sample.problem.n_outputs
        self._sample, self._null = sample, null
        self._kernel = RowKernel(sample, sample.penalty(0.0).ridge)
        values, vectors = positive_spectrum(self._kernel.matrix())
        self._to_dual = (vectors / np.sqrt(values)).T
        free = sample.block(null.columns).dense(np.arange(len(null.columns)))
        design = np.ascontiguousarray(np.r_[self._to_dual * values[:, None], free].T)
        columns, rank = np.arange(design.shape[1]), len(self._to_dual)
        zeros = np.zeros(len(columns))
        block = make_block(design, np.arange(n_rows), columns, zeros, zeros + 1, zeros)
        rows = block, sample.likelihood, sample.weights, sample.offset
        self._pool = RowPool(*rows, columns, n_outputs)

        ridge = np.tile(columns < rank, n_outputs).astype(np.float64)
        unbounded = np.full(len(ridge), np.inf)
        self._penalty = Penalty(np.arange(len(ridge)), 0 * ridge, ridge, -unbounded, unbounded)
        self._pace = Pace.of(problem)
        start = np.c_[np.zeros((n_outputs, rank)), null.coef[0]].reshape(1, -1)
        self._tip = Points(np.zeros(1), start, *self._pool.evaluate(start), np.ones(1, bool))

    def _newton(self, _: Points) -> Newton:
        kind = HessianModel if len(self._penalty.ridge) <= MAX_VARIABLES // 4 else RowModel
        model = kind(self._pool, self._penalty, self._sample.problem, self._pace)
        return Newton(self._pool, self._penalty, model, _TOLERANCE, self._pace)

    def solve(self, alphas: Floats) -> Lanes:
        sample, n_outputs, rank = self._sample, self._pool.n_outputs, len(self._to_dual)
        if Serial.suits(sample, self._pool, self._penalty):
            serial = Serial(sample, self._pool, self._penalty, _TOLERANCE, self._newton)
            points = serial.march(alphas, self._tip)
        else:
            points = self._newton(self._tip).march(alphas, self._tip)
        self._tip = points.tip()
        lanes = points.as_lanes(self._pool.columns, n_outputs, self._penalty)
        own = lanes.coef.reshape(len(alphas) * n_outputs, -1)
        coef = self._kernel.coefficients(own[:, :rank] @ self._to_dual)
        coef[:, np.searchsorted(sample.usable, self._null.columns)] = own[:, rank:]
        lanes.columns, lanes.coef = sample.usable, coef.reshape(len(alphas), n_outputs, -1)
        return lanes
