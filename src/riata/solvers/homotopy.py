"""The whole path of min a'Qa/2 - r'a + alpha sum(a) over a >= 0, knot by knot."""

import numpy as np

from riata.runtime.arrays import Bools, Floats
from riata.runtime.compiled import kernel
from riata.solvers import cholesky

RESOLUTION = 5e-6
"""Q and r come from single-precision products. Less than this share of r[j] is rounding."""
_MIN_PIVOT = 2e-7
# Real paths take one or two steps for each variable that they end with.
_MAX_STEPS_PER_VARIABLE = 50


def nonnegative_path(gram: Floats, linear: Floats, max_active: int) -> tuple[Floats, Floats]:
    """The knots, in falling order, and a row of coefficients for each.

    The path ends at the first knot where more than `max_active` variables would be in, or at 0.
    Of variables that tie for the last places, or that copy each other, the first are taken.
    """
    n_variables = len(linear)
    capacity = min(max_active, n_variables)
    factor = np.empty((capacity + 1, capacity + 1))
    for steps_per_variable in (4, _MAX_STEPS_PER_VARIABLE):
        n_steps = steps_per_variable * (capacity + 4)
        alphas, coef = np.zeros(n_steps), np.zeros((n_steps, n_variables))
        n_knots = _follow(gram, linear, factor, alphas, coef)
        if n_knots > 0:
            alphas, coef = alphas[:n_knots], coef[:n_knots]
            coef[coef <= RESOLUTION * linear] = 0
            return alphas, coef
    raise ArithmeticError(
        "The solution path does not end: its Gram matrix is too close to singular."
    )


@kernel
def _follow(gram: Floats, linear: Floats, factor: Floats, alphas: Floats, path: Floats) -> int:
    """Fill `alphas` and `path`. Returns the number of knots, or 0 if the steps ran out."""
    n_variables, capacity = len(linear), len(factor) - 1
    active = np.empty(capacity + 1, np.int64)
    direction = np.empty(capacity + 1)
    coef, rate, gradient = np.empty(n_variables), np.empty(n_variables), np.empty(n_variables)
    barred = np.empty(n_variables, np.bool_)  # active, or turned away since the last departure
    alpha = 0.0
    for j in range(n_variables):
        coef[j], gradient[j], barred[j] = 0.0, linear[j], False
        alpha = max(alpha, linear[j])
    alphas[0] = alpha
    size = knot = n_stalls = 0

    while knot < len(alphas) - 1 and n_stalls < len(alphas) * n_variables:
        # As alpha falls by 1, the active coefficients rise by `direction`.
        for i in range(size):
            direction[i] = 1.0
        cholesky.solve_lower(factor, size, direction)
        cholesky.solve_upper(factor, size, direction)
        for j in range(n_variables):
            rate[j] = 0.0
        for i in range(size):
            row, change = gram[active[i]], direction[i]
            for j in range(n_variables):
                rate[j] += change * row[j]

        step, entering = _next_entry(alpha, gradient, rate, linear, barred)
        leaving = -1
        for i in range(size):
            if direction[i] < 0 and coef[active[i]] < -direction[i] * step:
                step, leaving = max(-coef[active[i]] / direction[i], 0.0), i

        alpha -= step
        for j in range(n_variables):
            gradient[j] -= step * rate[j]
        for i in range(size):
            coef[active[i]] += step * direction[i]
        if leaving >= 0:
            coef[active[leaving]] = 0.0
        if alpha < alphas[knot]:
            knot += 1
        else:
            n_stalls += 1
        alphas[knot] = alpha
        for j in range(n_variables):
            path[knot, j] = coef[j]

        if leaving >= 0:
            cholesky.remove(factor, size, leaving)
            size -= 1
            for j in range(n_variables):
                barred[j] = False
            for i in range(size):
                active[i] = active[i + (i >= leaving)]
                barred[active[i]] = True
        elif entering < 0:
            return knot + 1
        else:
            barred[entering] = True
            for i in range(size):
                factor[size, i] = gram[entering, active[i]]
            if not cholesky.append(factor, size, gram[entering, entering], _MIN_PIVOT):
                continue  # it lies in the span of the active variables, so it adds nothing
            if size < capacity:
                active[size] = entering
                size += 1
            elif coef[active[size - 1]] > RESOLUTION * linear[active[size - 1]]:
                return knot + 1
            # Otherwise it ties with the last one in, which keeps its place.
    return 0


@kernel
def _next_entry(
    alpha: float, gradient: Floats, rate: Floats, linear: Floats, barred: Bools
) -> tuple[float, int]:
    """How far alpha falls until a gradient meets it, and whose; (alpha, -1) if none does."""
    step, entering = alpha, -1
    for j in range(len(gradient)):
        # One that would not pass alpha by more than rounding even at alpha = 0 never enters.
        if barred[j] or rate[j] >= 1 or gradient[j] - alpha * rate[j] <= RESOLUTION * linear[j]:
            continue
        distance = max(alpha - gradient[j], 0.0) / (1 - rate[j])
        if distance < step - 0.1 * RESOLUTION * (alpha - step):
            step, entering = distance, j
    return step, entering
