"""Sweeps of coordinate descent, with extrapolation and a rule for stopping.

The lanes of a call are swept together, but each is extrapolated and judged by itself.
"""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import chosen_by_type, kernel
from riata.solvers.bundle import Bundle, sweep_bundle
from riata.solvers.design import Design
from riata.solvers.factors import tighten
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lanes, sweep_groups
from riata.solvers.turns import (
    DEPTH,
    FURTHEST,
    LONGEST,
    MOVED,
    Memory,
    choose_mix,
    extrapolate,
    record,
)

_MAX_SWEEPS = 200
_FULL_SWEEP_EVERY = 8
_MOST_AMPLIFICATION = 1e4
_USUAL_ALPHA = 0.01
# The columns of what `descend` returns. The last two are its own.
LEFT, SEEN, IS_OPEN, _N_KEPT, _SHORTEST, _N_FIELDS = range(6)

_sweep = chosen_by_type(
    lambda _, penalty, lanes, *__: sweep_groups if lanes.instance_class is Lanes else sweep_bundle,
    inline=True,
)
_tighten = chosen_by_type(
    lambda lanes, lane: (
        (lambda lanes, lane: tighten(lanes.bend.constraints, lanes.response, lane))
        if lanes.instance_class is Lanes
        else (lambda lanes, lane: 0.0)
    ),
    inline=True,
)


@kernel
def descend(
    design: Design,
    penalty: Penalty,
    lanes: Lanes | Bundle,
    memory: Memory,
    strides: Ints,
    tolerance: float,
    reduction: float,
    expected: float,
) -> Floats:
    """Overwrite the lanes' x. Each turn has a sweep for each of `strides`.

    The *amplification* is how many times further the solution is than one sweep goes; `expected`
    is a guess at it. Returns for each lane the distance left, the amplification if enough sweeps
    showed it, and 1 if the sweeps ran out.
    """
    measures, products = memory.measures, memory.products
    state = np.zeros((len(products), _N_FIELDS))
    for i in range(len(lanes.response)):
        lanes.response[i] = 0
    for i in range(len(lanes.x)):
        memory.anchor[i] = memory.start[i] = lanes.x[i]
    for turn in range(_MAX_SWEEPS):
        for stride in strides:
            _sweep(design, penalty, lanes, stride, stride == 1 and turn % _FULL_SWEEP_EVERY == 0)
        record(lanes.x, memory, turn)
        any_open = False
        for lane in range(len(state)):
            length, n_kept, seen = products[lane, 0, 0], state[lane, _N_KEPT], state[lane, SEEN]
            is_astray = n_kept > 1 and not length <= 4 * state[lane, _SHORTEST]
            if n_kept > 0 and state[lane, IS_OPEN] and not is_astray:
                bend = abs(length - 2 * products[lane, 1, 0] + products[lane, 1, 1]) + 1e-200
                seen = min(max(seen, np.sqrt(measures[MOVED, lane] / bend)), _MOST_AMPLIFICATION)
            left = np.sqrt(measures[LONGEST, lane]) * max(seen, expected)
            miss, enough = _tighten(lanes, lane), reduction * np.sqrt(measures[FURTHEST, lane])
            # A missed constraint is an error in the slopes, and those are as small as alpha.
            misses = miss > max(tolerance * min(lanes.alphas[lane] / _USUAL_ALPHA, 1.0), enough)
            is_open = misses or left > max(tolerance, enough)
            any_open |= is_open
            state[lane, LEFT], state[lane, SEEN], state[lane, IS_OPEN] = (
                max(left, miss),
                seen,
                is_open,
            )
            state[lane, _SHORTEST] = length if n_kept < 2 else min(state[lane, _SHORTEST], length)
            state[lane, _N_KEPT] = depth = 0 if is_astray else min(int(n_kept) + 1, DEPTH)
            choose_mix(memory, lane, depth)
        if not any_open or turn == _MAX_SWEEPS - 1:
            break
        extrapolate(lanes.x, lanes.response, memory, turn)
    for lane in range(len(state) if turn <= 5 else 0):
        state[lane, SEEN] = 0
    return state
