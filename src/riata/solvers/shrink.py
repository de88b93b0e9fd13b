"""The minimum over one group, in each lane at once. Every number here is a vector of the lanes."""

from typing import Any

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import inlined
from riata.runtime.simd import any_above, clipped, load, root, splat, store, where_above
from riata.solvers.design import LANES

# What a `work` array holds for each (column, output) at hand.
X, SLOPE, PULL, CURVATURE, LOWER, UPPER, RESULT, N_FIELDS = range(8)


@inlined
def get(work: Floats, field: int, i: int) -> Any:
    return load(work, (i * N_FIELDS + field) * LANES, LANES)


@inlined
def put(work: Floats, field: int, i: int, value: Any) -> None:
    store(work, (i * N_FIELDS + field) * LANES, value)


@inlined
def shrink_round(work: Floats, places: range, curvature: Any, ridge: Any, weight: Any) -> None:
    """Fill the results from x and the slopes. With one curvature and no bounds that is direct."""
    zero = strength = splat(0.0, LANES)
    for i in places:
        pull = curvature * get(work, X, i) - get(work, SLOPE, i)
        put(work, PULL, i, pull)
        strength += pull * pull
    inverse, length = (zero + 1.0) / (curvature + ridge), root(strength)
    factor = where_above(length, weight, inverse - inverse * weight / length, zero)
    for i in places:
        put(work, RESULT, i, factor * get(work, PULL, i))


@inlined
def shrink(work: Floats, places: range, weight: Any) -> None:
    """Minimise sum(curvature x^2 / 2 - pull x) + weight |x| within the bounds."""
    zero = strength = squares = splat(0.0, LANES)
    softest = zero + np.inf
    for i in places:
        pull, curvature, x = get(work, PULL, i), get(work, CURVATURE, i), get(work, X, i)
        room = where_above(pull, zero, get(work, UPPER, i), zero - get(work, LOWER, i))
        strength += where_above(room, zero, pull * pull, zero)
        softest = where_above(softest, curvature, curvature, softest)
        squares += x * x
    # The solution is pull / (curvature + weight / norm), clipped. Newton's method finds the norm.
    # A lane that stays at 0 has no norm to find, and one without a weight is content with any.
    surplus, guess = root(strength) - weight, root(squares)
    low, high = zero, where_above(surplus, zero, surplus / softest, zero + 1.0)
    is_sought = where_above(surplus, zero, weight, zero)
    is_alone = len(places) == 1  # then `high` is exact
    norm = high if is_alone else where_above(guess, zero, clipped(guess, zero, high), high)
    for _ in range(0 if is_alone else 60):
        squares = decline = zero
        for i in places:
            curvature = get(work, CURVATURE, i)
            shrinkage = norm / (curvature * norm + weight)
            free = get(work, PULL, i) * shrinkage
            value = clipped(free, get(work, LOWER, i), get(work, UPPER, i))
            square = value * value
            squares += square
            decline += square * where_above(free * free, square, zero + 1.0, curvature * shrinkage)
        excess = root(squares) - norm
        low, high = where_above(excess, zero, norm, low), where_above(excess, zero, high, norm)
        change = where_above(is_sought, zero, excess * squares / decline, zero)
        step, least = change * change, norm * norm * 1e-12
        inside = where_above(norm + change, high, low, norm + change)
        safe = where_above(inside, low, inside, (low + high) * 0.5)
        norm = where_above(step, least, safe, norm + change)
        if not any_above(step, least):
            break
    for i in places:
        free = get(work, PULL, i) * norm / (get(work, CURVATURE, i) * norm + weight)
        value = clipped(free, get(work, LOWER, i), get(work, UPPER, i))
        put(work, RESULT, i, where_above(surplus, zero, value, zero))
