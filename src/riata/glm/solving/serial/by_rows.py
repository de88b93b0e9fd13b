"""Newton's method on the rows, for an elastic net with far more active columns than rows.

A ridge term makes the coefficients a function of the residual: x = soft(-Z'r) / (alpha ridge). What
remains is one equation a row, eta = Z x(r(eta)). Its Jacobian is I + K W / alpha, where W holds the
rows' curvatures and K is the sum of z z' / ridge over the free columns.
"""

import numpy as np

from riata.glm.solving.serial.jacobian import Jacobian, amend, renew, solve
from riata.glm.solving.serial.loss import Data, correlate, evaluate, new_state, predict
from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.runtime.matmul import aligned_zeros
from riata.solvers.convergence import MOST_VIOLATION
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import dot

_MOST_ITERATIONS = 30
# An unpenalised column is tied to its last value, by this share of the least ridge term.
_TETHER = 1e-4
_LONGEST_STEP = 2.0


@kernel
def solve_by_rows(
    data: Data,
    penalty: Penalty,
    tolerance: float,
    alphas: Floats,
    go_on: bool,
    coefs: Floats,
    known_alphas: Floats,
    earlier: Floats,
    jacobian: Jacobian,
) -> int:
    """Fill `coefs`, and return for how many alphas.

    Each starts from its row of `coefs` or, with `go_on`, along the line through the two solutions
    before. At first those are `earlier` and `coefs[0]`, at the `known_alphas`.
    """
    state, n_rows, n = new_state(data, coefs.shape[1]), len(data.y), coefs.shape[1]
    by_row, by_column = aligned_zeros(4, len(state.eta), data.y), np.zeros((2, n))
    fitted, last, older, change = by_row[0], by_row[1], by_row[2], by_row[3, :n_rows]
    x, softness, n_changes = by_column[0], by_column[1], 0
    eta, curvature, ridge, tether = state.eta, state.curvature, penalty.ridge, np.inf
    for j in range(n):
        tether = min(tether, _TETHER * ridge[j] if ridge[j] > 0 else np.inf)
    predict(data, earlier, state.listed, older)
    older_alpha, last_alpha = known_alphas[0], known_alphas[-1]
    for lane in range(len(alphas)):
        alpha, ahead = alphas[lane], 0.0
        if lane == 0 or not go_on:
            for j in range(n):
                x[j] = coefs[lane, j]
            predict(data, x, state.listed, last)
        if go_on and older_alpha > last_alpha:
            ahead = min(np.log(alpha / last_alpha) / np.log(last_alpha / older_alpha), 2.0)
        for i in range(n_rows):
            eta[i] = last[i] + ahead * (last[i] - older[i])
        last_distance, is_slow = np.inf, True
        for iteration in range(_MOST_ITERATIONS + 1):
            if iteration == _MOST_ITERATIONS:
                return lane
            evaluate(data, state)
            correlate(data, penalty, alpha, x, state)
            _respond(penalty, alpha, tether, state.gradient, x, softness)
            predict(data, x, state.listed, fitted)
            n_before = n_changes
            n_changes = -1 if is_slow else amend(jacobian, n_changes, data.columns, softness)
            is_steady = n_changes == n_before
            if n_changes < 0:
                renew(jacobian, data.columns, softness, alpha, curvature)
                n_changes = 0
            for i in range(n_rows):
                change[i] = alpha * (fitted[i] - eta[i])
            solve(jacobian, n_changes, change)

            # The residual's change bounds every coefficient's step, and its misfit every violation.
            length = misfit = distance = violation = 0.0
            for i in range(n_rows):
                length += change[i] ** 2 / data.weights[i]
                misfit += (curvature[i] * (fitted[i] - eta[i])) ** 2 / data.weights[i]
            length, misfit = np.sqrt(length), np.sqrt(misfit)
            for j in range(n):
                violation = max(violation, state.norms[j] * misfit)
                coefs[lane, j] = x[j]
                if ridge[j] > 0:
                    distance = max(distance, state.norms[j] * length * softness[j] / alpha)
                else:
                    step = dot(data.columns[j], change) * softness[j] / alpha
                    x[j], distance = x[j] - step, max(distance, abs(step))
            if distance <= tolerance / 3 and violation <= MOST_VIOLATION and np.isfinite(misfit):
                break
            is_slow = is_steady and distance > 0.1 * last_distance
            last_distance, longest = distance, 0.0
            for i in range(n_rows):
                longest = max(longest, abs(change[i] / curvature[i]))
            for i in range(n_rows):
                eta[i] += change[i] / curvature[i] * min(_LONGEST_STEP / longest, 1.0)
        for i in range(n_rows):
            older[i], last[i] = last[i], eta[i]
        older_alpha, last_alpha = last_alpha, alpha
    return len(alphas)


@kernel
def _respond(
    penalty: Penalty, alpha: float, tether: float, gradient: Floats, x: Floats, softness: Floats
) -> None:
    """Set x to what this gradient asks, and `softness` to each column's factor in K."""
    _, weight, ridge, lower, upper = penalty
    for j in range(len(x)):
        pull, own = alpha * weight[j], 1 / (ridge[j] if ridge[j] > 0 else tether)
        push = min(max(gradient[j], -pull), pull) - gradient[j]
        target = push * own / alpha + (0.0 if ridge[j] > 0 else x[j])
        x[j] = min(max(target, lower[j]), upper[j])
        softness[j] = own if (x[j] == target) & ((push != 0) | (pull == 0)) else 0.0
