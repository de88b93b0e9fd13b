"""The exact minimiser of a quadratic with an L1 penalty and bounds, from any start.

The *free* variables are those off 0 and off their bounds. With their signs fixed the problem is
linear, so the method alternates: solve for the free variables, stopping where one would change
sign or meet a bound; then free every variable that violates its optimality condition. The Cholesky
factor follows the free set, from one call to the next too.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned
from riata.solvers import cholesky
from riata.solvers.penalty import Penalty, unblocked
from riata.solvers.vectors import dot

# Added to the diagonal, relative to it. A variable that depends on the free ones then gets a huge
# step along the null direction, which ends where it has replaced one of them.
DAMPING = 1e-13
# A violation this small, relative to the weight, is a tie and not a reason to enter.
_TIE = 1e-11


class FreeSet(NamedTuple):
    """The free variables and their Cholesky factor. Those queued to be freed are listed next."""

    factor: Floats
    variables: Ints
    is_free: Bools
    numbers: Ints
    """0, 1, 2 and so on, for every variable."""
    scratch: Floats
    """For a few dozen variables, allocating these rows would take longer than a step."""


def empty_free_set(shape: tuple[int, ...], n_variables: int = 0) -> FreeSet:
    """With a factor of this shape, and by default as many variables as it has rows."""
    n_variables = n_variables or shape[0]
    variables, is_free = np.empty(n_variables, np.int64), np.zeros(n_variables, bool)
    room = np.arange(n_variables), np.empty((7, n_variables + 9))
    return FreeSet(aligned(shape), variables, is_free, *room)


class ActiveSet:
    """A solver that keeps its factor for as long as the Hessian only gains rows and columns."""

    def __init__(self) -> None:
        self._free = empty_free_set((0, 0))
        self._size = 0

    @property
    def free(self) -> Ints:
        return self._free.variables[: self._size]

    def renumbered(self) -> "ActiveSet":
        """This solver, for a Hessian that begins with the free variables in their order."""
        self.free[:] = np.arange(self._size)
        return self

    def minimise(
        self,
        hessian: Floats,
        penalty: Penalty,
        alphas: Floats,
        anchors: Floats,
        gradients: Floats,
        shared_anchor: bool,
    ) -> Floats:
        """For each lane, minimise g'(x - a) + (x - a)'H(x - a) / 2 + alpha sum of weight |x|.

        H is the top left of `hessian`. The ridge term must already be part of H and g. If all
        lanes share one anchor a, each starts from the solution of the one before.
        """
        if len(self._free.factor) < anchors.shape[1]:
            old, self._free = self._free, empty_free_set(hessian.shape)
            size = self._size
            self._free.variables[:size] = old.variables[:size]
            self._free.factor[:size, :size] = old.factor[:size, :size]
        result = anchors.copy()
        problem = hessian, penalty, alphas, result, gradients
        self._size = minimise_lanes(*problem, shared_anchor, self._free, self._size)
        return result


@kernel
def submatrix(hessian: Floats, free: Ints) -> Floats:
    block = np.empty((len(free), len(free)))
    for i in range(len(free)):
        source, row = hessian[free[i]], block[i]
        for j in range(len(free)):
            row[j] = source[np.uint64(free[j])]
    return block


@kernel
def minimise_lanes(
    hessian: Floats,
    penalty: Penalty,
    alphas: Floats,
    coefs: Floats,
    gradients: Floats,
    shared_anchor: bool,
    free: FreeSet,
    size: int,
) -> int:
    n = coefs.shape[1]
    is_free = free.is_free
    for i in range(len(is_free)):
        is_free[i] = False
    for position in range(size):
        is_free[free.variables[position]] = True
    gradient, sign, before = free.scratch[4, :n], free.scratch[5, :n], free.scratch[6, :n]
    every = free.numbers[:n]
    for lane in range(len(alphas)):
        x = coefs[lane]
        for i in range(n):
            if shared_anchor and lane > 0:
                x[i] = coefs[lane - 1, i]
                gradient[i] += gradients[lane, i] - gradients[lane - 1, i]
            else:
                gradient[i] = gradients[lane, i]
            sign[i] = np.sign(x[i])
        size, count = align(free, size, penalty, x)
        size = _release(hessian, free, size, count)

        for turn in range(100 + n):
            for i in range(n):
                before[i] = x[i]
            size = descend_free(penalty, alphas[lane], x, gradient, sign, free, size)
            moved = _follow(hessian, penalty, alphas[lane], x, before, sign, is_free, gradient)
            if turn > 0 and not moved:
                break
            count = queue_violators(penalty, alphas[lane], x, gradient, sign, every, free, size)
            if count == 0:
                break
            size = _release(hessian, free, size, count)
    return size


@kernel
def descend_free(
    penalty: Penalty,
    alpha: float,
    x: Floats,
    gradient: Floats,
    sign: Floats,
    free: FreeSet,
    size: int,
) -> int:
    """Move to the minimum over the free variables, fixing each that stands in the way."""
    _, weight, _, lower, upper = penalty
    # Fixing a variable leaves the factor before it, and so the forward solve, as it was.
    slope, forward, n_solved = free.scratch[0], free.scratch[1], 0
    step, edge = free.scratch[2], free.scratch[3]
    for position in range(size):
        i = free.variables[position]
        pull = alpha * weight[i] * sign[i]
        # Rounding must not spoil the exact zeros, which the forward solve skips.
        settled = abs(gradient[i] + pull) <= 1e-15 * abs(pull)
        slope[position] = 0.0 if settled else gradient[i] + pull
    while True:
        for position in range(n_solved, size):
            forward[position] = -slope[position]
        cholesky.solve_lower(free.factor, size, forward, n_solved)
        for position in range(size):
            step[position] = forward[position]
        n_solved = size
        cholesky.solve_upper(free.factor, size, step)
        length = 1.0
        for position in range(size):
            i = free.variables[position]
            stops_at_zero = alpha * weight[i] > 0 and sign[i] * step[position] < 0
            edge[position] = 0.0 if stops_at_zero else upper[i] if step[position] > 0 else lower[i]
            if step[position] != 0:
                length = min(length, (edge[position] - x[i]) / step[position])
        for position in range(size - 1, -1, -1):
            i = free.variables[position]
            slope[position] *= 1 - length
            forward[position] *= 1 - length
            if abs(edge[position] - x[i]) > (1 + 1e-12) * length * abs(step[position]):
                x[i] += length * step[position]
            elif step[position] != 0:
                x[i] = edge[position]
                for later in range(position, size - 1):
                    slope[later] = slope[later + 1]
                size, n_solved = fix(free, size, position), position
        if length == 1:
            return size


@kernel
def _follow(
    hessian: Floats,
    penalty: Penalty,
    alpha: float,
    x: Floats,
    before: Floats,
    sign: Floats,
    is_free: Bools,
    gradient: Floats,
) -> bool:
    """Update the gradient after a descent, and say whether x moved. Overwrites `before`."""
    change, moved = before, False
    for i in range(len(x)):
        change[i] = x[i] - before[i]
        moved |= change[i] != 0
    for i in range(len(x)):
        if is_free[i]:
            gradient[i] = -(alpha * penalty.weight[i] * sign[i])
        else:
            gradient[i] += dot(hessian[i], change)
    return moved


@kernel
def queue_violators(
    penalty: Penalty,
    alpha: float,
    x: Floats,
    gradient: Floats,
    sign: Floats,
    suspects: Ints,
    free: FreeSet,
    size: int,
) -> int:
    """List the worst violators among `suspects` after the free variables, and count them.

    Among correlated violators, most would only be fixed again.
    """
    _, weight, _, lower, upper = penalty
    queue, excesses = free.variables[size:], free.scratch[0, : 9 + size // 4]
    count = 0
    for i in suspects:
        if free.is_free[i]:
            continue
        pull = alpha * weight[i]
        if x[i] == 0:
            excess = abs(unblocked(gradient[i], 0.0, lower[i], upper[i])) - pull
            sign[i] = -np.sign(gradient[i])
        else:
            excess = abs(unblocked(gradient[i] + pull * sign[i], x[i], lower[i], upper[i]))
        if excess > _TIE * pull + 1e-15:
            place = count
            while place > 0 and excesses[place - 1] < excess:
                queue[place], excesses[place] = queue[place - 1], excesses[place - 1]
                place -= 1
            queue[place], excesses[place] = i, excess
            count = min(count + 1, len(excesses) - 1)
    return count


@kernel
def align(free: FreeSet, size: int, penalty: Penalty, x: Floats) -> tuple[int, int]:
    """Fix the free variables that x has at 0 or at a bound, and queue those that should be free.

    Returns how many stay and how many wait.
    """
    lower, upper = penalty.lower, penalty.upper
    for position in range(size - 1, -1, -1):
        i = free.variables[position]
        if x[i] == 0 or not lower[i] < x[i] < upper[i]:
            size = fix(free, size, position)
    queue, count = free.variables[size:], 0
    for i in range(len(x)):
        if x[i] != 0 and lower[i] < x[i] < upper[i] and not free.is_free[i]:
            # Small coefficients are the ones that leave, and leaving from the end is cheap.
            place = count
            while place > 0 and abs(x[queue[place - 1]]) < abs(x[i]):
                queue[place] = queue[place - 1]
                place -= 1
            queue[place], free.is_free[i] = i, True
            count += 1
    return size, count


@kernel
def _release(hessian: Floats, free: FreeSet, size: int, count: int) -> int:
    """Free the queued variables."""
    for position in range(size, size + count):
        i, row = free.variables[position], free.factor[position]
        products, free.is_free[i] = hessian[i], True
        for place in range(position + 1):
            row[place] = products[np.uint64(free.variables[place])]
    if count > 0:
        cholesky.extend(free.factor, size, count, DAMPING)
    return size + count


@kernel
def fix(free: FreeSet, size: int, position: int) -> int:
    cholesky.remove(free.factor, size, position)
    free.is_free[free.variables[position]] = False
    for later in range(position, size - 1):
        free.variables[later] = free.variables[later + 1]
    return size - 1
