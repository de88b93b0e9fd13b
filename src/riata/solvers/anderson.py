"""Anderson extrapolation, which speeds up an iteration that converges linearly."""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers import cholesky
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import add_multiple, dot, largest_gap

_DAMPING = 1e-9


@kernel
def mixture(products: Floats, depth: int, factor: Floats, shares: Floats) -> None:
    """Fill `shares`, which sum to 1, so that this mix of `depth` steps is the shortest.

    `products` holds the steps' inner products, and `factor` is room for as many.
    """
    for i in range(depth):
        shares[i] = 1.0
        for j in range(i):
            factor[i, j] = products[i, j]
        cholesky.append(factor, i, products[i, i] * (1 + _DAMPING) + 1e-200, 0.0)
    cholesky.solve_lower(factor, depth, shares, 0)
    cholesky.solve_upper(factor, depth, shares)
    total = 0.0
    for i in range(depth):
        total += shares[i]
    for i in range(depth):
        shares[i] /= total


class History:
    """The last few targets of a batch of lanes, and the steps to them."""

    def __init__(self, shape: tuple[int, ...], depth: int) -> None:
        self._targets, self._steps = np.empty((2, depth, *shape))
        self._n_added = 0

    def clear(self) -> None:
        self._n_added = 0

    def add(self, lanes: Ints, starts: Floats, targets: Floats) -> Floats:
        """Returns the largest entry of each step."""
        slot = self._n_added % len(self._steps)
        self._n_added += 1
        return _record(lanes, starts, targets, self._targets[slot], self._steps[slot])

    def last_steps(self, lanes: Ints) -> Floats:
        return self._steps[(self._n_added - 1) % len(self._steps), lanes]

    def extrapolate(self, penalty: Penalty, lanes: Ints) -> Floats:
        """For each lane, the mix of its targets whose mixed step is shortest.

        Variables that the newest target has at 0 or at a bound stay there.
        """
        if self._n_added == 1:
            return self._targets[0, lanes]
        return _extrapolate(penalty, self._targets, self._steps, lanes, self._n_added)


@kernel
def _record(lanes: Ints, starts: Floats, targets: Floats, kept: Floats, steps: Floats) -> Floats:
    sizes = np.empty(len(lanes))
    for row in range(len(lanes)):
        start, target, copy, step = starts[row], targets[row], kept[lanes[row]], steps[lanes[row]]
        for i in range(len(start)):
            copy[i], step[i] = target[i], target[i] - start[i]
        sizes[row] = largest_gap(target, start)
    return sizes


@kernel
def _extrapolate(
    penalty: Penalty, targets: Floats, steps: Floats, lanes: Ints, n_added: int
) -> Floats:
    n_slots, _, n = targets.shape
    depth, result = min(n_added, n_slots), np.zeros((len(lanes), n))
    products, factor, shares = np.empty((depth, depth)), np.empty((depth, depth)), np.empty(depth)
    for row in range(len(lanes)):
        lane = lanes[row]
        for slot in range(depth):
            for other in range(slot + 1):
                products[slot, other] = dot(steps[slot, lane], steps[other, lane])
        mixture(products, depth, factor, shares)
        newest, mixed = targets[(n_added - 1) % n_slots, lane], result[row]
        for slot in range(depth):
            add_multiple(mixed, shares[slot], targets[slot, lane])
        for i in range(n):
            inside = penalty.lower[i] < min(newest[i], mixed[i])
            inside &= max(newest[i], mixed[i]) < penalty.upper[i]
            mixed[i] = mixed[i] if inside & (newest[i] * mixed[i] > 0) else newest[i]
    return result
