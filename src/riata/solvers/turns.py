"""The last few turns of a descent, and Anderson's extrapolation from them, lane by lane."""

from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined
from riata.runtime.simd import aligned, converted, joined, load, splat, store, where_above
from riata.solvers.anderson import mixture
from riata.solvers.design import STEP

DEPTH = 5  # `record` and `_shift` are written out for this many
# After so many entries of x, or of the response, the same lanes come again.
_PERIOD = 64
# The rows of `Memory.measures` that follow the step's products: how far the turn's start was from
# the one before, the step's longest entry, and the longest of the way from the anchor.
MOVED, LONGEST, FURTHEST, _N_MEASURES = range(DEPTH, DEPTH + 4)


class Memory(NamedTuple):
    anchor: Floats
    start: Floats
    steps: Floats  # this and the next two have a row for each turn, in single precision
    targets: Floats  # less the anchor
    responses: Floats
    measures: Floats  # a column for each lane
    products: Floats  # (lanes, age, age): the lower triangle of the steps' inner products
    factor: Floats  # this and the next are room for `mixture`
    mix: Floats
    table: Floats  # (x or response, age, place in the period): the shares in the mixes
    places: Ints  # (x or response, lanes, several): a lane's places in the period

    @staticmethod
    def of(x: Floats, response: Floats, n_lanes: int, chunk: int) -> "Memory":
        """The response holds `chunk` rows of each lane in turn."""
        anchor, start = aligned((2, len(x)))
        steps, targets = aligned((2, DEPTH, len(x)), np.float32)
        past = anchor, start, steps, targets, aligned((DEPTH, len(response)), np.float32)
        sums = np.zeros((_N_MEASURES, STEP)), np.zeros((n_lanes, DEPTH, DEPTH))
        room = np.empty((DEPTH, DEPTH)), np.empty(DEPTH), aligned((2, DEPTH, _PERIOD), np.float32)
        lane_of = np.arange(_PERIOD) // np.array([[1], [chunk]]) % n_lanes
        return Memory(*past, *sums, *room, np.argsort(lane_of).reshape(2, n_lanes, -1))


@inlined
def _rows_by_age(turn: int, length: int) -> tuple[int, int, int, int, int]:
    """Where the last few turns begin. The first stands in for any before it."""
    return (
        turn % DEPTH * length,
        max(turn - 1, 0) % DEPTH * length,
        max(turn - 2, 0) % DEPTH * length,
        max(turn - 3, 0) % DEPTH * length,
        max(turn - 4, 0) % DEPTH * length,
    )


@inlined
def record(x: Floats, memory: Memory, turn: int) -> None:
    """Keep this turn's step and target, and measure them. Lengths are squared."""
    steps, measures, (now, a, b, c, d) = memory.steps, memory.measures, _rows_by_age(turn, len(x))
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
    store(measures, 0, joined(joined(own, with_a), joined(with_b, with_c)))
    store(measures, 4 * STEP, with_d)
    store(measures, LONGEST * STEP, joined(longest, furthest))
    n_lanes = len(memory.products)
    for i in range(n_lanes, STEP):
        for row in range(_N_MEASURES):
            first, last = measures[row, i % n_lanes], measures[row, i]
            measures[row, i % n_lanes] = max(first, last) if row >= LONGEST else first + last
    for lane in range(n_lanes):
        for age in range(DEPTH - 1, -1, -1):
            for other in range(1, age + 1):
                memory.products[lane, age, other] = memory.products[lane, age - 1, other - 1]
            memory.products[lane, age, 0] = measures[age, lane]


@inlined
def choose_mix(memory: Memory, lane: int, depth: int) -> None:
    """Of a lane's last `depth` turns. With none, it goes back to the turn before."""
    mixture(memory.products[lane], depth, memory.factor, memory.mix)
    for age in range(1, DEPTH):
        share = memory.mix[age] if age < depth else 1.0 * (depth == 0 and age == 1)
        for i in range(memory.places.shape[2]):
            memory.table[0, age, memory.places[0, lane, i]] = share
            memory.table[1, age, memory.places[1, lane, i]] = share


@inlined
def extrapolate(x: Floats, response: Floats, memory: Memory, turn: int) -> None:
    """Move each lane to its mix."""
    table = memory.table
    moved, rows = splat(0.0, STEP), _rows_by_age(turn, len(x))
    for i in range(0, len(x), STEP):
        shift = _shift(memory.targets, rows, i, table, i % _PERIOD)
        new = load(x, i, STEP) + converted(shift, np.float64)
        way = new - load(memory.start, i, STEP)
        moved += way * way
        store(x, i, new)
        store(memory.start, i, new)
    store(memory.measures, MOVED * STEP, moved)
    rows = _rows_by_age(turn, len(response))
    for i in range(0, len(response), STEP):
        newest = load(response, i, STEP)
        store(memory.responses, rows[0] + i, newest)
        shift = _shift(memory.responses, rows, i, table, DEPTH * _PERIOD + i % _PERIOD)
        store(response, i, newest + shift)


@inlined
def _shift(kept: Floats, rows: tuple[int, ...], i: int, table: Floats, at: int) -> Any:
    """The mix less the newest, so that large shares of either sign magnify no rounding."""
    newest = load(kept, rows[0] + i, STEP)
    shift = (load(kept, rows[1] + i, STEP) - newest) * load(table, at + _PERIOD, STEP)
    shift += (load(kept, rows[2] + i, STEP) - newest) * load(table, at + 2 * _PERIOD, STEP)
    shift += (load(kept, rows[3] + i, STEP) - newest) * load(table, at + 3 * _PERIOD, STEP)
    return shift + (load(kept, rows[4] + i, STEP) - newest) * load(table, at + 4 * _PERIOD, STEP)
