"""A whole path in one compiled call, for few columns, one output and no groups.

There the interpreter would take several times as long as the arithmetic. This is Newton's method on
all columns, one alpha after another. Whatever it cannot solve is left to the general solvers.
"""

from typing import NamedTuple

import numpy as np

from riata.glm.families import Binomial, Poisson
from riata.glm.families.classes import logistic_terms
from riata.glm.families.numeric import poisson_terms
from riata.glm.pools import ProductPool
from riata.glm.sample import Lanes, Sample
from riata.runtime.arrays import Floats
from riata.runtime.compiled import chosen_by_type, kernel
from riata.solvers.active_set import FreeSet, empty_free_set, minimise_lanes
from riata.solvers.penalty import Penalty, penalty_values, violations
from riata.solvers.vectors import add_multiple, dot, largest_gap

MOST_COLUMNS = 100
_MOST_WORK = 3e6
# A row's loss and gradient cost as much as this many products in the Hessian.
_WORK_A_ROW = 200
_TOLERANCE = 1e-9
_EXACT = 1e-13
_MOST_ITERATIONS = 40
# The Hessian is renewed when the coefficients have moved this far from where it was taken.
_MOST_DRIFT = 1e-3


class _Products(NamedTuple):
    gram: Floats
    correlations: Floats
    loss_at_zero: float


class _Rows(NamedTuple):
    columns: Floats
    y: Floats
    weights: Floats
    offset: Floats
    is_logistic: bool
    work: Floats
    """The linear predictor, and each row's loss and gradient; the first two are also scratch."""


class SmallPath:
    """Each call of `solve` starts from the last solution."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._coef = np.where(sample.usable == len(sample.spread), sample.first_intercept, 0.0)

    @staticmethod
    def suits(sample: Sample) -> bool:
        problem, n_rows, n_columns = sample.problem, len(sample.rows), len(sample.usable)
        if problem.n_outputs > 1 or problem.feature_groups is not None:
            return False
        is_cheap = n_rows * (n_columns**2 + _WORK_A_ROW) <= _MOST_WORK
        by_rows = type(problem.family) in (Binomial, Poisson) and is_cheap
        return (sample.use_products or by_rows) and 0 < n_columns <= min(MOST_COLUMNS, n_rows / 2)

    def solve(self, alphas: Floats) -> Lanes:
        """The solutions, up to the first alpha that fails."""
        sample, columns = self._sample, self._sample.usable
        penalty = sample.penalty(sample.problem.l1_ratio).take(columns)
        alphas, shape = np.array(alphas, np.float64), (len(alphas), len(columns))
        coefs, losses, residual = np.empty(shape), np.empty(len(alphas)), np.empty(len(alphas))
        free = empty_free_set((len(columns), len(columns)))
        loss = self._loss(), not sample.use_products
        n = _trace(*loss, penalty, alphas, self._coef, free, coefs, losses, residual)
        return Lanes(
            alphas[:n], columns, coefs[:n, None], losses[:n], residual[:n], np.ones(n, bool)
        )

    def _loss(self) -> _Products | _Rows:
        sample, columns = self._sample, self._sample.usable
        if sample.use_products:
            pool = sample.pool(columns)
            assert isinstance(pool, ProductPool)
            gram, correlations = np.array(pool.gram, order="C"), pool.correlations[0].copy()
            return _Products(gram, correlations, float(pool.loss_at_zero))
        n_rows, is_logistic = len(sample.rows), isinstance(sample.problem.family, Binomial)
        values = np.array(sample.block(columns).dense(np.arange(len(columns))), order="C")
        offset = np.zeros(n_rows) if sample.offset is None else sample.offset[0].copy()
        y, work = sample.y[0].astype(np.float64), np.empty((3, n_rows))
        return _Rows(values, y, sample.loss_weights, offset, is_logistic, work)


def _evaluate_products(loss: _Products, x: Floats, gradient: Floats) -> float:
    for j in range(len(x)):
        gradient[j] = dot(loss.gram[j], x) - loss.correlations[j]
    return max(loss.loss_at_zero + (dot(x, gradient) - dot(x, loss.correlations)) / 2, 0.0)


def _evaluate_rows(loss: _Rows, x: Floats, gradient: Floats) -> float:
    columns, y, weights, offset, is_logistic, work = loss
    eta = work[0]
    for i in range(len(y)):
        eta[i] = offset[i]
    for j in range(len(x)):
        add_multiple(eta, x[j], columns[j])
    if is_logistic:
        logistic_terms(y, work[:1], work[1:2], work[2:])
    else:
        poisson_terms(y, work[:1], work[1:2], work[2:])
    for i in range(len(y)):
        eta[i] = work[2, i] * weights[i]
    for j in range(len(x)):
        gradient[j] = dot(columns[j], eta)
    return dot(work[1], weights)


def _hessian_of_products(loss: _Products, out: Floats) -> None:
    for j in range(len(out)):
        for k in range(len(out)):
            out[j, k] = loss.gram[j, k]


def _hessian_of_rows(loss: _Rows, out: Floats) -> None:
    """At the point that was evaluated last."""
    columns, y, weights, _, is_logistic, work = loss
    curvature, weighted = work[0], work[1]
    for i in range(len(y)):
        other = (1 - y[i]) - work[2, i] if is_logistic else 1.0
        curvature[i] = weights[i] * max((y[i] + work[2, i]) * other, 1e-100)
    for j in range(len(out)):
        for i in range(len(y)):
            weighted[i] = curvature[i] * columns[j, i]
        for k in range(j + 1):
            out[j, k] = out[k, j] = dot(weighted, columns[k])


_evaluate = chosen_by_type(
    lambda loss, *_: _evaluate_rows if loss.instance_class is _Rows else _evaluate_products,
    inline=False,
)
_hessian = chosen_by_type(
    lambda loss, _: _hessian_of_rows if loss.instance_class is _Rows else _hessian_of_products,
    inline=False,
)


@kernel
def _trace(
    loss: _Products | _Rows,
    is_curved: bool,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    free: FreeSet,
    coefs: Floats,
    losses: Floats,
    residual: Floats,
) -> int:
    """Fill the last three arrays, and return for how many alphas. `start` moves along."""
    n, has_ridge = len(start), dot(penalty.ridge, penalty.ridge) > 0
    hessian, slope, now = np.empty((n, n)), np.empty((1, n)), np.empty((2, n))
    x, gradient, size, drift = now[0], now[1], 0, np.inf
    for j in range(n):
        x[j] = start[j]
    value = _evaluate(loss, x, gradient)
    for lane in range(len(alphas)):
        alpha, target, step = alphas[lane : lane + 1], coefs[lane : lane + 1], np.inf
        for iteration in range(_MOST_ITERATIONS + 1):
            residual[lane] = violations(penalty, alpha, now[:1], now[1:])[0]
            # As classes come apart the curvature vanishes with the loss, and so must the slope.
            if step <= _TOLERANCE or residual[lane] <= _EXACT * min(100 * value, 1.0):
                break
            if iteration == _MOST_ITERATIONS:
                return lane
            if drift > _MOST_DRIFT or iteration > 3 or (has_ridge and iteration == 0):
                _hessian(loss, hessian)
                for j in range(n):
                    hessian[j, j] += alpha[0] * penalty.ridge[j]
                    free.spare_lengths[j % len(free.spare_lengths)] = 0
                size, drift = 0, 0.0
            for j in range(n):
                start[j] = target[0, j] = x[j]
                slope[0, j] = gradient[j] + alpha[0] * penalty.ridge[j] * x[j]
            before = value + alpha[0] * penalty_values(penalty, target)[0]
            size = minimise_lanes(hessian, penalty, alpha, target, slope, False, free, size)
            step, share = largest_gap(target[0], x), 1.0
            while True:
                for j in range(n):
                    x[j] = target[0, j] + (1 - share) * (start[j] - target[0, j])
                value = _evaluate(loss, x, gradient)
                after = value + alpha[0] * penalty_values(penalty, now[:1])[0]
                if after <= before + 1e-10 * (abs(before) + 1e-3):
                    break
                if (share := share / 3) < 1e-9:
                    return lane
            drift += step * is_curved
        losses[lane] = value
        for j in range(n):  # where a column is about to enter, rounding must not let it in
            start[j] = x[j]
            coefs[lane, j] = x[j] if abs(x[j]) > _TOLERANCE * alpha[0] * penalty.weight[j] else 0.0
    return len(alphas)
