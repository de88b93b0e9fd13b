"""Sweeps of coordinate descent, with Anderson extrapolation and a rule for stopping.

The lanes of a call are swept together, but each is extrapolated and judged by itself.
"""

from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import chosen_by_type, inlined, kernel
from riata.runtime.simd import aligned, converted, load, splat, store, where_above
from riata.solvers.anderson import mixture
from riata.solvers.bundle import Bundle, sweep_bundle
from riata.solvers.design import STEP, Design
from riata.solvers.factors import tighten
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import Lanes, sweep_groups

_PERIOD = 64
_DEPTH = 5  # `_record` and `_shift` are written out for this many
_MAX_SWEEPS = 200
_FULL_SWEEP_EVERY = 8
_MOST_AMPLIFICATION = 1e4
_USUAL_ALPHA = 0.01
# What `_record` measures, after the step's products with the last few, by age.
_MOVED, _LONGEST, _FURTHEST, _N_MEASURES = range(_DEPTH, _DEPTH + 4)


class Memory(NamedTuple):
    """The last few turns. All but the first two have a row for each, in single precision."""

    anchor: Floats
    start: Floats
    steps: Floats
    targets: Floats  # less the anchor
    responses: Floats
    lane_of: Ints  # for the first entries of x, and of the response; the rest repeat them

    @staticmethod
    def of(x: Floats, response: Floats, n_lanes: int, chunk: int) -> "Memory":
        """The response holds `chunk` rows of each lane in turn."""
        points, past = aligned((2, len(x))), aligned((2, _DEPTH, len(x)), np.float32)
        responses = aligned((_DEPTH, len(response)), np.float32)
        lane_of = np.arange(_PERIOD) // np.array([[1], [chunk]]) % n_lanes
        return Memory(points[0], points[1], past[0], past[1], responses, lane_of)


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
    n_lanes = len(lanes.alphas)
    lanes.response.fill(0)
    for i in range(len(lanes.x)):
        memory.anchor[i] = memory.start[i] = lanes.x[i]
    products, outcomes = np.empty((n_lanes, _DEPTH, _DEPTH)), np.zeros((n_lanes, 3))
    recent, factor, mix = np.empty((_DEPTH, _DEPTH)), np.empty((_DEPTH, _DEPTH)), np.empty(_DEPTH)
    measures, shares = np.zeros((_N_MEASURES, STEP)), np.empty((_DEPTH, n_lanes))
    table = np.empty((2, _DEPTH, _PERIOD), np.float32)
    n_kept, shortest = np.zeros(n_lanes, np.int64), np.empty(n_lanes)
    for turn in range(_MAX_SWEEPS):
        for stride in strides:
            _sweep(design, penalty, lanes, stride, stride == 1 and turn % _FULL_SWEEP_EVERY == 0)
        _record(lanes.x, memory, turn, measures)
        slot, previous, n_open = turn % _DEPTH, (turn - 1) % _DEPTH, 0
        for lane in range(n_lanes):
            own, outcome = products[lane], outcomes[lane]
            for i in range(lane + n_lanes, STEP, n_lanes):
                for row in range(_N_MEASURES):
                    both = measures[row, lane], measures[row, i]
                    measures[row, lane] = max(both) if row > _MOVED else both[0] + both[1]
            for age in range(_DEPTH):
                other = (turn - age) % _DEPTH
                own[slot, other] = own[other, slot] = measures[age, lane]
            length = own[slot, slot]
            is_astray = n_kept[lane] > 1 and not length <= 4 * shortest[lane]
            if n_kept[lane] > 0 and outcome[2] > 0 and not is_astray:
                bend = abs(length - 2 * own[slot, previous] + own[previous, previous])
                seen = np.sqrt(measures[_MOVED, lane] / (bend + 1e-200))
                outcome[1] = min(max(outcome[1], seen), _MOST_AMPLIFICATION)
            outcome[0] = np.sqrt(measures[_LONGEST, lane]) * max(outcome[1], expected)
            miss, enough = _tighten(lanes, lane), reduction * np.sqrt(measures[_FURTHEST, lane])
            # A missed constraint is an error in the slopes, and those are as small as alpha.
            misses = miss > max(tolerance * min(lanes.alphas[lane] / _USUAL_ALPHA, 1.0), enough)
            outcome[2] = misses or outcome[0] > max(tolerance, enough)
            outcome[0] = max(outcome[0], miss)
            n_open += outcome[2] > 0

            shortest[lane] = length if n_kept[lane] < 2 else min(shortest[lane], length)
            n_kept[lane] = depth = 0 if is_astray else min(n_kept[lane] + 1, _DEPTH)
            for a in range(depth):
                for b in range(a + 1):
                    recent[a, b] = own[(turn - a) % _DEPTH, (turn - b) % _DEPTH]
            mixture(recent, depth, factor, mix)
            for age in range(_DEPTH):  # a lane that went astray goes back
                shares[age, lane] = mix[age] if age < depth else 1.0 * (is_astray and age == 1)
        if n_open == 0 or turn == _MAX_SWEEPS - 1:
            break
        for age in range(1, _DEPTH):
            for i in range(_PERIOD):
                table[0, age, i] = shares[age, memory.lane_of[0, i]]
                table[1, age, i] = shares[age, memory.lane_of[1, i]]
        _extrapolate(lanes.x, lanes.response, memory, turn, table, measures)
    for lane in range(n_lanes if turn <= 5 else 0):
        outcomes[lane, 1] = 0
    return outcomes


@inlined
def _rows_by_age(turn: int, length: int) -> tuple[int, int, int, int, int]:
    """Where the last few turns begin. The first stands in for any before it."""
    return (
        turn % _DEPTH * length,
        max(turn - 1, 0) % _DEPTH * length,
        max(turn - 2, 0) % _DEPTH * length,
        max(turn - 3, 0) % _DEPTH * length,
        max(turn - 4, 0) % _DEPTH * length,
    )


@inlined
def _record(x: Floats, memory: Memory, turn: int, measures: Floats) -> None:
    """Keep this turn's step and target, and measure them. Lengths are squared."""
    steps, (now, a, b, c, d) = memory.steps, _rows_by_age(turn, len(x))
    own = with_a = with_b = with_c = with_d = longest = furthest = splat(0.0, STEP)
    for i in range(0, len(x), STEP):
        target = load(x, i, STEP)
        short = converted(target - load(memory.start, i, STEP), np.float32)
        step, way = converted(short, np.float64), target - load(memory.anchor, i, STEP)
        store(steps, now + i, short)
        store(memory.targets, now + i, converted(way, np.float32))
        own += step * step
        with_a += step * converted(load(steps, a + i, STEP), np.float64)
        with_b += step * converted(load(steps, b + i, STEP), np.float64)
        with_c += step * converted(load(steps, c + i, STEP), np.float64)
        with_d += step * converted(load(steps, d + i, STEP), np.float64)
        longest = where_above(longest, step * step, longest, step * step)
        furthest = where_above(furthest, way * way, furthest, way * way)
    for age, products in enumerate((own, with_a, with_b, with_c, with_d)):
        store(measures, age * STEP, products)
    store(measures, _LONGEST * STEP, longest)
    store(measures, _FURTHEST * STEP, furthest)


@inlined
def _extrapolate(
    x: Floats, response: Floats, memory: Memory, turn: int, table: Floats, measures: Floats
) -> None:
    """Move to the mix of the last few turns that `table` gives, for x and for the response."""
    moved, rows = splat(0.0, STEP), _rows_by_age(turn, len(x))
    for i in range(0, len(x), STEP):
        shift = _shift(memory.targets, rows, i, table, i % _PERIOD)
        new = load(x, i, STEP) + converted(shift, np.float64)
        way = new - load(memory.start, i, STEP)
        moved += way * way
        store(x, i, new)
        store(memory.start, i, new)
    store(measures, _MOVED * STEP, moved)
    rows = _rows_by_age(turn, len(response))
    for i in range(0, len(response), STEP):
        newest = load(response, i, STEP)
        store(memory.responses, rows[0] + i, newest)
        shift = _shift(memory.responses, rows, i, table, _DEPTH * _PERIOD + i % _PERIOD)
        store(response, i, newest + shift)


@inlined
def _shift(kept: Floats, rows: tuple[int, ...], i: int, table: Floats, at: int) -> Any:
    """The mix less the newest, so that large shares of either sign magnify no rounding."""
    newest = load(kept, rows[0] + i, STEP)
    shift = (load(kept, rows[1] + i, STEP) - newest) * load(table, at + _PERIOD, STEP)
    shift += (load(kept, rows[2] + i, STEP) - newest) * load(table, at + 2 * _PERIOD, STEP)
    shift += (load(kept, rows[3] + i, STEP) - newest) * load(table, at + 3 * _PERIOD, STEP)
    return shift + (load(kept, rows[4] + i, STEP) - newest) * load(table, at + 4 * _PERIOD, STEP)
