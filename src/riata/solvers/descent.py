"""Sweeps of coordinate descent, with Anderson extrapolation and a rule for stopping."""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import chosen_by_type, kernel, strict_kernel
from riata.solvers.anderson import mixture
from riata.solvers.bundle import Bundle, sweep_bundle
from riata.solvers.design import Design
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lane, sweep_groups
from riata.solvers.vectors import dot, largest_gap

DEPTH = 5  # `_mix` is written out for this many
_MAX_SWEEPS = 200
_FULL_SWEEP_EVERY = 8
_MOST_AMPLIFICATION = 1e4


_sweep = chosen_by_type(
    lambda design, penalty, lane, *_: sweep_groups if lane.instance_class is Lane else sweep_bundle,
    inline=False,
)


@kernel
def descend(
    design: Design,
    penalty: Penalty,
    lane: Lane | Bundle,
    responses: Floats,
    strides: Ints,
    tolerance: float,
    reduction: float,
    expected: float,
) -> tuple[float, float, float]:
    """Overwrite the lane's x. The last of the 1 + DEPTH `responses` is the lane's own.

    Each turn has a sweep for each of `strides`.

    The *amplification* is how many times further the solution is than one sweep goes; `expected`
    is a guess at it. Returns the distance left, the amplification if enough sweeps showed it,
    and 1 if the sweeps ran out.
    """
    x, response, anchor, n = lane.x, lane.response, lane.x.copy(), len(lane.x)
    response.fill(0)
    targets, steps, start = np.empty((DEPTH, n)), np.empty((DEPTH, n), np.float32), x.copy()
    products, factor, mix = np.empty((DEPTH, DEPTH)), np.empty((DEPTH, DEPTH)), np.empty(DEPTH)
    n_kept, shortest, seen, distance = 0, np.inf, 0.0, np.inf
    for turn in range(_MAX_SWEEPS):
        slot, previous = n_kept % DEPTH, (n_kept - 1) % DEPTH
        step, moved = steps[slot], 0.0
        for i in range(n):
            moved += (x[i] - start[i]) ** 2
            start[i] = x[i]
        for stride in strides:
            _sweep(design, penalty, lane, stride, stride == 1 and turn % _FULL_SWEEP_EVERY == 0)
        for i in range(n):
            step[i] = x[i] - start[i]
            targets[slot, i] = x[i]
        for other in range(min(n_kept + 1, DEPTH)):
            products[slot, other] = products[other, slot] = dot(step, steps[other])
        length = products[slot, slot]

        if n_kept > 1 and not length <= 4 * shortest:  # the extrapolation went astray
            mix.fill(0.0)
            mix[previous] = 1.0
            _mix(mix, min(n_kept, DEPTH), targets, x)
            _mix(mix, min(n_kept, DEPTH), responses, response)
            n_kept = 0
            continue
        shortest = length if n_kept < 2 else min(shortest, length)
        if n_kept > 0:
            bend = length - 2 * products[slot, previous] + products[previous, previous]
            seen = min(max(seen, np.sqrt(moved / (abs(bend) + 1e-200))), _MOST_AMPLIFICATION)
        distance = largest_gap(x, start) * max(seen, expected)
        if (
            distance <= max(tolerance, reduction * largest_gap(x, anchor))
            or turn == _MAX_SWEEPS - 1
        ):
            break
        kept = responses[slot]
        for i in range(len(response)):
            kept[i] = response[i]
        n_kept += 1
        if n_kept > 1:
            mixture(products, min(n_kept, DEPTH), factor, mix)
            _mix(mix, min(n_kept, DEPTH), targets, x)
            _mix(mix, min(n_kept, DEPTH), responses, response)
    return distance, seen if turn > 5 else 0.0, 1.0 * (turn == _MAX_SWEEPS - 1)


@strict_kernel
def _mix(shares: Floats, depth: int, rows: Floats, out: Floats) -> None:
    """Set `out` to this mix of the first `depth` rows."""
    # Taken as changes to the first, so that large shares of either sign magnify no rounding.
    own = np.zeros(DEPTH, rows.dtype)
    for age in range(depth):
        own[age] = shares[age]
    last = depth - 1
    a, b, c, d = rows[min(1, last)], rows[min(2, last)], rows[min(3, last)], rows[min(4, last)]
    first, p, q, r, s = rows[0], own[1], own[2], own[3], own[4]
    for i in range(len(out)):
        base = first[i]
        out[i] = base + (
            p * (a[i] - base) + q * (b[i] - base) + r * (c[i] - base) + s * (d[i] - base)
        )
