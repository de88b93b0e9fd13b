"""Newton's method on the free columns.

Each iteration frees the violators, takes one step of the active-set method and evaluates the true
gradient. The factor is renewed once the iterations that it has wasted cost as much as a new one, or
the coefficients have left it far behind.
"""

from typing import NamedTuple

import numpy as np

from riata.glm.solving.serial.factor import Factor, release, reset, restretch
from riata.glm.solving.serial.loss import (
    GAUSSIAN,
    Data,
    State,
    correlate,
    evaluate,
    new_state,
    predict,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers.active_set import align, descend_free, queue_violators
from riata.solvers.anderson import mixture
from riata.solvers.convergence import EXACT, MOST_VIOLATION, is_no_worse, is_settled
from riata.solvers.penalty import Penalty, penalty_value
from riata.solvers.vectors import dot, largest_gap

_MOST_ITERATIONS = 60
_MOST_TRIALS = 25
_DEPTH = 4
# Over a longer way the curvature can vanish, and the old one would make every step look short.
_LONGEST_WAY = 1.0


class _History(NamedTuple):
    """The last steps on one free set, by position in it."""

    targets: Floats
    steps: Floats
    products: Floats
    scratch: Floats


@kernel
def solve_by_columns(
    data: Data,
    penalty: Penalty,
    tolerance: float,
    alphas: Floats,
    go_on: bool,
    coefs: Floats,
    losses: Floats,
    gradients: Floats,
    factor: Factor,
) -> int:
    """Fill `coefs`, `losses` and `gradients`, and return for how many alphas.

    Each starts from its row of `coefs` or, with `go_on`, from the solution before.
    """
    state, free, n = new_state(data, coefs.shape[1]), factor.free, coefs.shape[1]
    work, past, small = (
        np.empty((4, n)),
        np.empty((2, _DEPTH, n)),
        np.empty((2, _DEPTH + 1, _DEPTH)),
    )
    x, before, slope, sign = work[0], work[1], work[2], work[3]
    history = _History(past[0], past[1], small[0], small[1])
    # Empty where the rows' curvatures never change.
    now = state.curvature[: 0 if data.family == GAUSSIAN else len(data.y)]
    is_exact = len(now) == 0 and dot(penalty.ridge, penalty.ridge) == 0
    size, wasted, loss, suspects = 0, np.inf, 0.0, state.listed[:0]
    for lane in range(len(alphas)):
        alpha, is_astray, last_step, n_kept = alphas[lane], lane == 0 or not go_on, np.inf, 0
        way = 0.0
        if is_astray:
            for j in range(n):
                x[j], sign[j] = coefs[lane, j], np.sign(coefs[lane, j])
            predict(data, x, state.listed, state.eta)
            loss = evaluate(data, state)
            suspects = correlate(data, penalty, 0.0, x, state)
        for iteration in range(_MOST_ITERATIONS + 1):
            # At the last alpha's solution, most columns that seem to violate this one's do not.
            count, may_enter = 0, iteration > 0 or not go_on
            if wasted == np.inf or (iteration == 1 and wasted > 3 + size / 8):
                reset(factor, state.curvature, penalty, alpha)
                size, wasted, way, is_astray = 0, 0.0, 0.0, True
            elif iteration == 1 and len(now) > 0:
                restretch(factor, size, data, now)
            if is_astray:
                size, count = align(free, size, penalty, x)
                n_kept, is_astray = 0, False
            for j in range(n):
                before[j], slope[j] = x[j], state.gradient[j] + alpha * penalty.ridge[j] * x[j]
            if may_enter:
                count += queue_violators(
                    penalty, alpha, x, slope, sign, suspects, free, size + count
                )
            if size + count > len(free.factor) or iteration == _MOST_ITERATIONS:
                return lane
            if count > 0:
                release(factor, size, count, data, now[: len(now) * (size > 0)])
            size, violation = size + count, 0.0
            for j in free.variables[:size]:
                violation = max(violation, abs(slope[j] + alpha * penalty.weight[j] * sign[j]))
            # As classes come apart the curvature vanishes with the loss, and so must the slope.
            if may_enter and violation <= EXACT * min(100 * loss, 1.0):
                size, _ = align(free, size, penalty, x)
                break

            n_free, size = size, descend_free(penalty, alpha, x, slope, sign, free, size)
            step, is_steady = largest_gap(x, before), count == 0 and size == n_free
            is_done = is_settled(step, step / last_step if iteration > 0 else 1.0, tolerance)
            if may_enter and is_done and violation <= MOST_VIOLATION:
                break
            if iteration > 0 and not is_exact:
                is_slow = is_steady and iteration > 3 and step > 0.6 * last_step
                wasted += np.inf if is_slow else 1.0 * is_steady
                n_kept = n_kept + 1 if is_steady else 1
                _extrapolate(penalty, x, before, free.variables[:size], history, n_kept)
            loss, n_trials = _search(data, penalty, alpha, x, before, loss, state)
            if n_trials == _MOST_TRIALS:
                return lane
            way += largest_gap(x, before) if len(now) > 0 else 0.0
            if n_trials > 0 or way > _LONGEST_WAY:
                wasted = np.inf
                for j in range(n):
                    sign[j] = np.sign(x[j])
            last_step, suspects = step, correlate(data, penalty, alpha, x, state)

        if len(suspects) < n:
            suspects = correlate(data, penalty, 0.0, x, state)
        for j in range(n):
            loss += state.gradient[j] * (x[j] - before[j])
            coefs[lane, j], gradients[lane, j] = x[j], state.gradient[j]
        losses[lane] = loss
        for j in free.variables[:size]:  # as the last step has left it
            state.gradient[j] = -alpha * (penalty.weight[j] * sign[j] + penalty.ridge[j] * x[j])
    return len(alphas)


@kernel
def _search(
    data: Data, penalty: Penalty, alpha: float, x: Floats, before: Floats, loss: float, state: State
) -> tuple[float, int]:
    """Move x back until it is no worse than before. Returns its loss, and how often it moved."""
    bar = loss + alpha * penalty_value(penalty, before)
    for n_trials in range(_MOST_TRIALS):
        predict(data, x, state.listed, state.eta)
        loss = evaluate(data, state)
        if is_no_worse(loss + alpha * penalty_value(penalty, x), bar):
            return loss, n_trials
        for j in range(len(x)):
            x[j] = before[j] + 0.4 * (x[j] - before[j])
    return loss, _MOST_TRIALS


@kernel
def _extrapolate(
    penalty: Penalty, x: Floats, before: Floats, free: Ints, history: _History, n_kept: int
) -> None:
    """Record the step to x, and move x to Anderson's mix of the last `n_kept`."""
    targets, steps, products, scratch = history
    slot, depth, shares = (n_kept - 1) % _DEPTH, min(n_kept, _DEPTH), scratch[_DEPTH]
    for position in range(len(free)):
        j = free[position]
        targets[slot, position], steps[slot, position] = x[j], x[j] - before[j]
    for other in range(depth):
        products[slot, other] = products[other, slot] = dot(steps[other], steps[slot, : len(free)])
    if depth == 1:
        return
    mixture(products, depth, scratch, shares)
    for position in range(len(free)):
        j, mixed = free[position], 0.0
        for age in range(depth):
            mixed += shares[age] * targets[age, position]
        if mixed * x[j] > 0 and penalty.lower[j] < mixed < penalty.upper[j]:
            x[j] = mixed
