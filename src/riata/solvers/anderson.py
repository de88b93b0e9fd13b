"""Anderson extrapolation, which speeds up an iteration that converges linearly."""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.solvers import cholesky
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import add_multiple, dot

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
        cholesky.append(factor, i, products[i, i] * (1 + _DAMPING) + 1e-200, 0.0, 0)
    cholesky.solve_lower(factor, depth, shares, 0)
    cholesky.solve_upper(factor, depth, shares)
    total = 0.0
    for i in range(depth):
        total += shares[i]
    for i in range(depth):
        shares[i] /= total


@kernel
def extrapolate(penalty: Penalty, targets: Floats, steps: Floats) -> Floats:
    """For each lane, the mix of its recent targets whose mixed step is shortest.

    Both arrays are indexed by age (newest last), lane and variable. Variables that the newest
    target has at 0 or at a bound stay there.
    """
    depth, n_lanes, n = targets.shape
    result = np.zeros((n_lanes, n))
    products, factor, shares = np.empty((depth, depth)), np.empty((depth, depth)), np.empty(depth)
    for lane in range(n_lanes):
        for age in range(depth):
            for other in range(age + 1):
                products[age, other] = dot(steps[age, lane], steps[other, lane])
        mixture(products, depth, factor, shares)
        newest, mixed = targets[depth - 1, lane], result[lane]
        for age in range(depth):
            add_multiple(mixed, shares[age], targets[age, lane])
        for i in range(n):
            inside = penalty.lower[i] < min(newest[i], mixed[i])
            inside &= max(newest[i], mixed[i]) < penalty.upper[i]
            mixed[i] = mixed[i] if inside & (newest[i] * mixed[i] > 0) else newest[i]
    return result
