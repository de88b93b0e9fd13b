"""Newton's method on the rows, for an elastic net with far more active columns than rows.

A ridge term makes the coefficients a function of the residual: x = soft(-Z'r) / (alpha ridge). What
remains is one equation a row, eta = Z x(r(eta)). Its Jacobian is I + K W / alpha, where W holds the
rows' curvatures and K is the sum of z z' / ridge over the free columns.
"""

import numpy as np

from riata.glm.solving.convergence import MOST_VIOLATION
from riata.glm.solving.serial.loss import Data, correlate, evaluate, new_state, predict
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.matmul import add_lower_products, aligned_zeros
from riata.solvers import cholesky
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import dot

_MOST_ITERATIONS = 30
# An unpenalised column is tied to its last value, by this share of the least ridge term.
_TETHER = 1e-4
_LONGEST_STEP = 2.0
_TILE = 48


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
) -> int:
    """Fill `coefs`, and return for how many alphas.

    Each starts from its row of `coefs` or, with `go_on`, along the line through the two solutions
    before. At first those are `earlier` and `coefs[0]`, at the `known_alphas`.
    """
    state, n_rows, n = new_state(data, coefs.shape[1]), len(data.y), coefs.shape[1]
    squares = aligned_zeros(2 * n_rows, data.columns.shape[1], data.y)
    by_row, by_column = aligned_zeros(4, len(state.eta), data.y), np.zeros((3, n))
    total, factor = squares[:n_rows], squares[n_rows:]
    fitted, last, older, change = by_row[0], by_row[1], by_row[2], by_row[3]
    x, softness, included = by_column[0], by_column[1], by_column[2]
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
            if is_slow:
                _follow(data, softness, included, state.listed, total)
                _factorise(total, alpha, curvature, factor)
            for i in range(n_rows):
                change[i] = alpha * (fitted[i] - eta[i])
            cholesky.solve_lower(factor, n_rows, change, 0)
            cholesky.solve_upper(factor, n_rows, change)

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
            is_slow, last_distance, longest = distance > 0.1 * last_distance, distance, 0.0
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


@kernel
def _follow(data: Data, softness: Floats, included: Floats, changed: Ints, total: Floats) -> None:
    """Bring `total`, the sum of z z' times `included`, up to date with `softness`."""
    count, n_rows = 0, len(data.y)
    for j in range(len(softness)):
        changed[count] = j
        count += softness[j] != included[j]
    height = min(count, _TILE)
    tiles = aligned_zeros(2 * height, data.columns.shape[1], data.y)
    for top in range(0, count, _TILE):
        some = changed[top : min(top + _TILE, count)]
        plain, scaled = tiles[: len(some)], tiles[height : height + len(some)]
        for place in range(len(some)):
            j = some[place]
            source, first, second = data.columns[j], plain[place], scaled[place]
            multiple, included[j] = softness[j] - included[j], softness[j]
            for i in range(n_rows):
                first[i], second[i] = source[i], multiple * source[i]
        add_lower_products(scaled, plain, n_rows, total)


@kernel
def _factorise(total: Floats, alpha: float, curvature: Floats, factor: Floats) -> None:
    """Of K + alpha / W: the Jacobian in the residual, times alpha."""
    for i in range(len(total)):
        source, row = total[i], factor[i]
        for k in range(i + 1):
            row[k] = source[k]
        row[i] += alpha / curvature[i]
    cholesky.extend(factor, 0, len(total), 1e-15)
