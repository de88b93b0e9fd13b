"""The whole path of min a'Qa/2 - r'a + alpha sum(a) over a >= 0, knot by knot.

The solver never sees Q whole: along each straight piece of the path it asks the problem which
variable enters first, so the problem is free to rule most of them out cheaply.
"""

from typing import NamedTuple, Protocol

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers import cholesky

RESOLUTION = 5e-6
"""Q and r may come from single-precision sums: less than this share of r[j] is rounding."""
TIE = 0.2 * RESOLUTION
"""Steps that differ by less than this share of r[j] are equal, and the first column enters."""
FLOOR = 1e-10
"""An r[j] below this is 0."""

# Q's small entries have absolute errors. The coefficients, which are on the scale of the largest
# r, carry them into every gradient, however small its own r[j].
_PRODUCT_ERROR = 1e-6
_MIN_PIVOT = 2e-7
# Real paths take one or two steps for each variable that they end with.
_MAX_STEPS_PER_VARIABLE = 100


class Segment(NamedTuple):
    """A straight piece of the path. When alpha has fallen by s, a = coef + s direction."""

    alpha: float
    coef: Floats
    """Of the active variables, in the order in which they were activated."""
    direction: Floats
    length: float
    """The fall of alpha at which a coefficient reaches 0, or the path its end."""
    floor: float
    """Any gradient may be off by this much, beside the rounding of its own r[j]."""


class Entry(NamedTuple):
    """A variable whose gradient meets alpha."""

    variable: int
    step: float
    """The fall of alpha at which it does."""
    linear: float
    """Its entry of r."""
    products: Floats
    """Its entries of Q with the active variables."""
    diagonal: float = 1.0
    """Its own entry of Q."""


class Problem(Protocol):
    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        """The first variable to enter within `segment`, but for the active and `barred` ones."""

    def activate(self, variable: int) -> None:
        """Append the variable of the last entry to the active ones."""

    def deactivate(self, position: int) -> None:
        """Remove an active variable; those after it move up by one."""


class Knot(NamedTuple):
    alpha: float
    variables: Ints
    coef: Floats


def nonnegative_path(
    problem: Problem, max_active: int, start: float, end: float = 0.0
) -> list[Knot]:
    """The knots, by falling alpha. `start` is any number above all of r.

    The path stops at `end`, or sooner where more than `max_active` variables would be in.
    """
    factor = np.empty((max_active + 1, max_active + 1))
    active = np.empty(max_active, np.int64)
    coef, direction, noise = np.empty((3, max_active))
    alpha, size = start, 0
    knots: list[Knot] = []
    barred: list[int] = []

    for _ in range(_MAX_STEPS_PER_VARIABLE * (max_active + 10)):
        length, leaving = _set_direction(factor, size, alpha, coef, direction)
        if length > alpha - end:
            length, leaving = alpha - end, -1
        floor = FLOOR + (_PRODUCT_ERROR * knots[0].alpha if knots else 0.0)
        segment = Segment(alpha, coef[:size], direction[:size], length, floor)
        entry = problem.first_entry(segment, barred)
        step = length if entry is None else entry.step
        alpha = end if step == alpha - end else alpha - step
        coef[:size] += step * direction[:size]
        if not knots or alpha < knots[-1].alpha:
            positive = coef[:size] > noise[:size]
            knots.append(Knot(alpha, active[:size][positive], coef[:size][positive]))

        if entry is None:
            if leaving < 0:
                return knots
            # It cannot truly come back at once, and rounding must not let it.
            barred = [int(active[leaving])]
            problem.deactivate(leaving)
            cholesky.remove(factor, size, leaving)
            for values in (active, coef, noise):
                values[leaving : size - 1] = values[leaving + 1 : size]
            size -= 1
            continue

        factor[size, :size] = entry.products
        if not cholesky.append(factor, size, entry.diagonal, _MIN_PIVOT):
            barred.append(entry.variable)  # it lies in the span of the active ones
        elif size < max_active:
            problem.activate(entry.variable)
            active[size], coef[size] = entry.variable, 0
            noise[size] = RESOLUTION * entry.linear
            size += 1
            barred = []
        elif coef[size - 1] <= noise[size - 1]:
            barred.append(entry.variable)  # it ties for the last place, which is taken
        else:
            return knots
    raise ArithmeticError("The path does not end: its variables are too close to collinear.")


@kernel
def entry_step(alpha: float, linear: float, explained: float, rate: float, floor: float) -> float:
    """How far alpha falls until a gradient meets it; infinite if it never does.

    The gradient is `linear - explained` now, and falls by `rate` as alpha falls by 1.
    """
    gradient = linear - explained
    # One that would pass alpha by no more than rounding, even at alpha = 0, never enters.
    if rate >= 1 or gradient - alpha * rate <= RESOLUTION * abs(linear) + floor:
        return np.inf
    return max(alpha - gradient, 0.0) / (1 - rate)


@kernel
def entry_steps(
    alpha: float, linear: Floats, explained: Floats, rate: Floats, floor: float
) -> Floats:
    steps = np.empty(len(linear))
    for j in range(len(linear)):
        steps[j] = entry_step(alpha, linear[j], explained[j], rate[j], floor)
    return steps


@kernel
def _set_direction(
    factor: Floats, size: int, alpha: float, coef: Floats, direction: Floats
) -> tuple[float, int]:
    """Returns the segment's length and the position that leaves at its end, or -1."""
    for i in range(size):
        direction[i] = 1.0
    cholesky.solve_lower(factor, size, direction)
    cholesky.solve_upper(factor, size, direction)
    length, leaving = alpha, -1
    for i in range(size):
        if direction[i] < 0 and coef[i] < -direction[i] * length:
            length, leaving = max(-coef[i] / direction[i], 0.0), i
    return length, leaving
