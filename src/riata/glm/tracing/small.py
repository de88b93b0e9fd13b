"""A whole path in one compiled call, for few coefficients.

There the interpreter would take several times as long as the arithmetic. This is Newton's method on
all columns, one alpha after another. Whatever it cannot solve is left to the general solvers.
"""

import numpy as np

from riata.glm.families import Binomial, Cox, Multinomial, Poisson
from riata.glm.sample import Lanes, Sample
from riata.glm.tracing.small_losses import Loss, Products, evaluate, fill_hessian, loss_of
from riata.runtime.arrays import Floats
from riata.runtime.compiled import chosen_by_type, kernel
from riata.solvers.active_set import FreeSet, empty_free_set, minimise_lanes
from riata.solvers.group_step import FreeGroups, no_free_groups, step_groups
from riata.solvers.penalty import Penalty, penalty_values, violations
from riata.solvers.vectors import dot, largest_gap

MOST_VARIABLES = 100
_MOST_WORK = 3e6
# A row's loss and gradient cost as much as this many products in the Hessian, for each output.
_WORK_A_ROW = 200
_TOLERANCE = 1e-9
_EXACT = 1e-13
_MOST_ITERATIONS = 40
# The Hessian is renewed when the coefficients have moved this far from where it was taken,
_MOST_DRIFT = 1e-2
# or when a step is more than this share of the one before.
_SLOW = 0.02


class SmallPath:
    """Each call of `solve` starts from the last solution."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        is_intercept = sample.usable == len(sample.spread)
        self._coef = np.where(is_intercept, sample.first_intercept[:, None], 0.0).ravel()

    @staticmethod
    def suits(sample: Sample) -> bool:
        problem, n_rows, n_columns = sample.problem, len(sample.rows), len(sample.usable)
        n_outputs, family = problem.n_outputs, problem.family
        if n_outputs > 1 and not (family.grouped and problem.l1_ratio > 0):
            return False
        if problem.is_bounded and (n_outputs > 1 or problem.feature_groups is not None):
            return False
        n_grams = max(n_outputs * (n_outputs - 1) // 2, 1)
        is_cheap = n_rows * (n_grams * n_columns**2 + n_outputs * _WORK_A_ROW) <= _MOST_WORK
        by_rows = type(family) in (Binomial, Poisson, Multinomial, Cox) and is_cheap
        is_few = 0 < n_columns <= min(MOST_VARIABLES / n_outputs, n_rows / 2)
        return (sample.use_products or by_rows) and is_few

    def solve(self, alphas: Floats) -> Lanes:
        """The solutions, up to the first alpha that fails."""
        sample, columns, size = self._sample, self._sample.usable, len(self._coef)
        penalty = sample.penalty(sample.problem.l1_ratio).take(sample.variables(columns))
        alphas, shape = np.array(alphas, np.float64), (len(alphas), size)
        coefs, losses, residual = np.empty(shape), np.empty(len(alphas)), np.empty(len(alphas))
        free = no_free_groups(penalty) if penalty.grouped else empty_free_set((size, size))
        loss = loss_of(sample), not sample.use_products
        n = _trace(*loss, penalty, alphas, self._coef, free, coefs, losses, residual)
        coef = coefs[:n].reshape(n, sample.problem.n_outputs, len(columns))
        return Lanes(alphas[:n], columns, coef, losses[:n], residual[:n], np.ones(n, bool))


def _lasso_step(
    hessian: Floats,
    penalty: Penalty,
    alpha: Floats,
    x: Floats,
    slope: Floats,
    free: FreeSet,
    size: int,
) -> int:
    if size == 0:
        free.spare_lengths.fill(0)
    return minimise_lanes(hessian, penalty, alpha, x, slope, False, free, size)


def _group_step(
    hessian: Floats,
    penalty: Penalty,
    alpha: Floats,
    x: Floats,
    slope: Floats,
    free: FreeGroups,
    size: int,
) -> int:
    return step_groups(hessian, penalty, alpha[0], x[0], slope[0], free, size)


_step = chosen_by_type(
    lambda *kinds: _lasso_step if kinds[5].instance_class is FreeSet else _group_step, inline=False
)


@kernel
def _trace(
    loss: Loss,
    is_curved: bool,
    penalty: Penalty,
    alphas: Floats,
    start: Floats,
    free: FreeSet | FreeGroups,
    coefs: Floats,
    losses: Floats,
    residual: Floats,
) -> int:
    """Fill the last three arrays, and return for how many alphas. `start` moves along."""
    n, has_ridge = len(start), dot(penalty.ridge, penalty.ridge) > 0
    hessian, diagonal = np.empty((n, n)), np.empty(n)
    slope, now = np.empty((1, n)), np.empty((2, n))
    x, gradient, size, drift = now[0], now[1], 0, np.inf
    for j in range(n):
        x[j] = start[j]
    value = evaluate(loss, x, gradient)
    for lane in range(len(alphas)):
        alpha, target, step = alphas[lane : lane + 1], coefs[lane : lane + 1], np.inf
        value = _leap(loss, free, penalty, alphas, coefs, lane, start, now, value)
        drift += largest_gap(x, start) * is_curved
        for iteration in range(_MOST_ITERATIONS + 1):
            residual[lane] = violations(penalty, alpha, now[:1], now[1:])[0]
            # As classes come apart the curvature vanishes with the loss, and so must the slope.
            if step <= _TOLERANCE or residual[lane] <= _EXACT * min(100 * value, 1.0):
                break
            if iteration == _MOST_ITERATIONS:
                return lane
            is_worn = drift > _MOST_DRIFT
            if is_worn:
                fill_hessian(loss, hessian)
                for j in range(n):
                    diagonal[j] = hessian[j, j]
                drift = 0.0
            if is_worn or (has_ridge and iteration == 0):
                for j in range(n):
                    hessian[j, j] = diagonal[j] + alpha[0] * penalty.ridge[j]
                size = 0
            for j in range(n):
                start[j] = target[0, j] = x[j]
                slope[0, j] = gradient[j] + alpha[0] * penalty.ridge[j] * x[j]
            before = value + alpha[0] * penalty_values(penalty, target)[0]
            size = _step(hessian, penalty, alpha, target, slope, free, size)
            if size < 0:
                return lane
            last_step, step, share = step, largest_gap(target[0], x), 1.0
            while True:
                for j in range(n):
                    x[j] = target[0, j] + (1 - share) * (start[j] - target[0, j])
                value = evaluate(loss, x, gradient)
                if _is_no_worse(penalty, alpha[0], now[:1], value, before):
                    break
                if (share := share / 3) < 1e-9:
                    return lane
            drift += np.inf if step > max(_SLOW * last_step, _TOLERANCE) else step * is_curved
        losses[lane] = value
        for j in range(n):  # where a column is about to enter, rounding must not let it in
            start[j], pull = x[j], alpha[0] * penalty.weight[penalty.group_of[j]]
            coefs[lane, j] = x[j] if abs(x[j]) > _TOLERANCE * pull else 0.0
    return len(alphas)


@kernel
def _is_no_worse(penalty: Penalty, alpha: float, x: Floats, value: float, before: float) -> bool:
    return value + alpha * penalty_values(penalty, x)[0] <= before + 1e-10 * (abs(before) + 1e-3)


def _leap_to_forecast(
    loss: Loss,
    _: FreeSet | FreeGroups,
    penalty: Penalty,
    alphas: Floats,
    coefs: Floats,
    lane: int,
    start: Floats,
    now: Floats,
    value: float,
) -> float:
    """Move `now` along the parabola through the last three solutions, if that is a better start.

    Returns the loss there.
    """
    if lane < 3:
        return value
    a, b, c, new = alphas[lane - 3], alphas[lane - 2], alphas[lane - 1], alphas[lane]
    first = (new - b) * (new - c) / ((a - b) * (a - c))
    second = (new - a) * (new - c) / ((b - a) * (b - c))
    x, before = now[0], value + new * penalty_values(penalty, now[:1])[0]
    for j in range(len(x)):
        last = coefs[lane - 1, j]
        guess = last + first * (coefs[lane - 3, j] - last) + second * (coefs[lane - 2, j] - last)
        # Within a group a coefficient passes through 0. Alone it stays there.
        goes_on = last != 0 if len(penalty.weight) < len(x) else guess * last > 0
        x[j] = min(max(guess, penalty.lower[j]), penalty.upper[j]) if goes_on else 0.0
    value = evaluate(loss, x, now[1])
    if _is_no_worse(penalty, new, now[:1], value, before):
        return value
    for j in range(len(x)):
        x[j] = start[j]
    return evaluate(loss, x, now[1])


# The Gaussian Lasso takes one step from anywhere, so it need not compile a forecast.
_leap = chosen_by_type(
    lambda loss, free, *_: (
        (lambda loss, free, penalty, alphas, coefs, lane, start, now, value: value)
        if loss.instance_class is Products and free.instance_class is FreeSet
        else _leap_to_forecast
    ),
    inline=False,
)
