"""A whole path in one compiled call, for few coefficients.

There the interpreter would take several times as long as the arithmetic. This is Newton's method on
all columns, one alpha after another. Whatever it cannot solve is left to the general solvers.
"""

import numpy as np

from riata.glm.families import Binomial, Cox, Multinomial, Poisson
from riata.glm.sample import Lanes, Sample
from riata.glm.tracing.small_losses import Loss, centre, evaluate, fill_hessian, loss_of
from riata.runtime.arena import uncounted
from riata.runtime.arrays import Floats
from riata.runtime.compiled import chosen_by_type, kernel
from riata.solvers.active_set import FreeSet, empty_free_set, minimise_lanes
from riata.solvers.convergence import EXACT, is_no_worse
from riata.solvers.group_step import FreeGroups, no_free_groups, step_groups
from riata.solvers.penalty import Penalty, group_sums, penalty_value, violation
from riata.solvers.vectors import dot, largest_gap

MOST_VARIABLES = 100
_MOST_FOR_LASSO = 200
_MOST_WORK = 3e6
# A row's loss and gradient cost as much as this many products in the Hessian, for each output.
_WORK_A_ROW = 200
_TOLERANCE = 1e-9
_EXACT_FORECAST = 2e-15
_MOST_ITERATIONS = 40
# The Hessian is renewed when the coefficients have moved this far from where it was taken,
_MOST_DRIFT = 1e-2
# or when a step is more than this share of the one before.
_SLOW = 0.02
# A forecast rests on so many solutions at most, and on none from before the support changed.
_MOST_KNOTS = 8
_FLAT = 1e-9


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
        if n_outputs > 1 and not family.grouped and problem.l1_ratio > 0:
            return False
        if problem.is_bounded and (n_outputs > 1 or problem.feature_groups is not None):
            return False
        n_grams = max(n_outputs * (n_outputs - 1) // 2, 1)
        is_cheap = n_rows * (n_grams * n_columns**2 + n_outputs * _WORK_A_ROW) <= _MOST_WORK
        by_rows = type(family) in (Binomial, Poisson, Multinomial, Cox) and is_cheap
        is_few = 0 < n_columns <= min(MOST_VARIABLES / n_outputs, n_rows / 2)
        # The plain Lasso keeps one factor all the way, so it pays for longer.
        is_lasso = n_outputs == 1 and problem.l1_ratio == 1 and problem.feature_groups is None
        if sample.use_products and is_lasso:
            return 0 < n_columns <= _MOST_FOR_LASSO
        return (sample.use_products or by_rows) and is_few

    def solve(self, alphas: Floats) -> Lanes:
        """The solutions, up to the first alpha that fails."""
        sample, columns, size = self._sample, self._sample.usable, len(self._coef)
        problem = sample.problem
        penalty = sample.penalty(problem.l1_ratio).take(sample.variables(columns))
        alphas, shape = np.array(alphas, np.float64), (len(alphas), size)
        coefs, losses, residual = np.empty(shape), np.empty(len(alphas)), np.empty(len(alphas))
        # Ridge has no groups. With the same step as the Lasso that follows it, one kernel serves.
        by_groups = penalty.grouped or problem.n_outputs > 1
        by_groups |= problem.feature_groups is not None and problem.l1_ratio == 0
        free = no_free_groups(penalty) if by_groups else empty_free_set((size, size))
        loss, room = (loss_of(sample), not sample.use_products), np.empty((size + 4, size))
        n = _trace(*loss, penalty, alphas, self._coef, free, room, coefs, losses, residual)
        coef = coefs[:n].reshape(n, problem.n_outputs, len(columns))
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
    room: Floats,
    coefs: Floats,
    losses: Floats,
    residual: Floats,
) -> int:
    """Fill the last three arrays, and return for how many alphas. `start` moves along."""
    loss, penalty, free = uncounted((loss, penalty, free))
    alphas, start, room, coefs = uncounted((alphas, start, room, coefs))
    n, has_ridge = len(start), dot(penalty.ridge, penalty.ridge) > 0
    hessian, slope = room[:n], room[n : n + 1]
    diagonal, x, gradient = room[n + 1], room[n + 2], room[n + 3]
    size, drift, n_smooth = 0, np.inf, 0
    # The Gaussian Lasso's path is made of lines, and more knots would only add their rounding.
    most_knots = _MOST_KNOTS if is_curved or has_ridge or len(penalty.weight) < n else 2
    for j in range(n):
        x[j] = start[j]
    value = evaluate(loss, x, gradient)
    for lane in range(len(alphas)):
        alpha, target, step = alphas[lane], coefs[lane : lane + 1], np.inf
        if lane >= 2:
            before = value + alpha * penalty_value(penalty, x)
            n_knots = 1 if _is_flat(hessian, free, size) else min(max(n_smooth, 2), most_knots)
            _forecast(penalty, alphas, coefs, lane, n_knots, x)
            centre(loss, x)
            value = evaluate(loss, x, gradient)
            if not _is_no_worse(penalty, alpha, x, value, before):
                for j in range(n):
                    x[j] = start[j]
                value = evaluate(loss, x, gradient)
            drift += largest_gap(x, start) * is_curved
        for iteration in range(_MOST_ITERATIONS + 1):
            residual[lane] = violation(penalty, alpha, x, gradient)
            # As classes come apart the curvature vanishes with the loss, and so must the slope.
            exact = (EXACT if iteration > 0 else _EXACT_FORECAST) * min(100 * value, 1.0)
            # Cross-products make a second step cheap, and the first may rest on an old factor.
            if residual[lane] <= exact or (step <= _TOLERANCE and (is_curved or iteration > 1)):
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
                    hessian[j, j] = diagonal[j] + alpha * penalty.ridge[j]
                size = 0
            for j in range(n):
                start[j] = target[0, j] = x[j]
                slope[0, j] = gradient[j] + alpha * penalty.ridge[j] * x[j]
            before = value + alpha * penalty_value(penalty, x)
            size = _step(hessian, penalty, alphas[lane : lane + 1], target, slope, free, size)
            if size < 0:
                return lane
            last_step, step, share = step, largest_gap(target[0], x), 1.0
            # So short a step needs no pass over the rows. The violation before it is kept.
            if step <= _TOLERANCE and is_curved and lane > 0:
                for j in range(n):
                    value += gradient[j] * (target[0, j] - x[j])
                    x[j] = target[0, j]
                break
            while True:
                for j in range(n):
                    x[j] = target[0, j] + (1 - share) * (start[j] - target[0, j])
                value = evaluate(loss, x, gradient)
                if _is_no_worse(penalty, alpha, x, value, before):
                    break
                if (share := share / 3) < 1e-9:
                    return lane
            drift += np.inf if step > max(_SLOW * last_step, _TOLERANCE) else step * is_curved
        losses[lane], has_kink = value, False
        squares = slope[0, : len(penalty.weight)]
        group_sums(penalty.group_of, x, x, squares)
        for j in range(n):  # where a group is about to enter, rounding must not let it in
            start[j], group = x[j], penalty.group_of[j]
            is_in = np.sqrt(squares[group]) > _TOLERANCE * alpha * penalty.weight[group]
            coefs[lane, j] = x[j] if is_in else 0.0
            has_kink |= (coefs[lane, j] == 0) != (coefs[max(lane - 1, 0), j] == 0)
        n_smooth = 1 if has_kink else n_smooth + 1
    return len(alphas)


@kernel
def _is_no_worse(penalty: Penalty, alpha: float, x: Floats, value: float, before: float) -> bool:
    return is_no_worse(value + alpha * penalty_value(penalty, x), before)


@kernel
def _is_flat(hessian: Floats, free: FreeSet | FreeGroups, size: int) -> bool:
    """Whether many solutions are as good. A forecast would build up the rounding along them."""
    n_flat = 0
    for place in range(size):
        j = free.variables[place]
        n_flat += free.factor[place, place] ** 2 < _FLAT * hessian[j, j]
    return n_flat > 0


@kernel
def _forecast(
    penalty: Penalty, alphas: Floats, coefs: Floats, lane: int, n_knots: int, x: Floats
) -> None:
    """Set x to where the polynomial through the last solutions goes."""
    last, unit = coefs[lane - 1], 1 / alphas[lane - 1]
    for j in range(len(x)):
        x[j] = last[j]
    for knot in range(lane - n_knots, lane - 1):
        above = below = 1.0
        for other in range(lane - n_knots, lane):
            above *= (alphas[lane] - alphas[other]) * unit if other != knot else 1.0
            below *= (alphas[knot] - alphas[other]) * unit if other != knot else 1.0
        for j in range(len(x)):
            x[j] += above / below * (coefs[knot, j] - last[j])
    for j in range(len(x)):
        # A coefficient with a norm of its own stays at 0. Any other passes through.
        sticks = len(penalty.weight) == len(x) and penalty.weight[j] > 0
        goes_on = x[j] * last[j] > 0 if sticks else last[j] != 0
        x[j] = min(max(x[j], penalty.lower[j]), penalty.upper[j]) if goes_on else 0.0
