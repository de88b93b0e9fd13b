"""One sweep of block coordinate descent, for several alphas at once.

Each group's update must wait for the one before, and the wait is longer than the arithmetic. Lanes
that go through the groups together share it, and read each column once.

A *team* is the columns that pass over the rows together: one group, or a few single columns. Each
of those then learns from their cross-products what the ones before it did to its slope.
"""

from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import inlined
from riata.runtime.simd import (
    aligned,
    any_above,
    converted,
    load,
    repeated,
    round_up,
    splat,
    store,
    tiled,
)
from riata.solvers.bend import Bend
from riata.solvers.design import LANES, Design
from riata.solvers.groups import Groups
from riata.solvers.passes import TILE, TILE_LANES, find_couplings, find_slopes, move
from riata.solvers.penalty import Penalty
from riata.solvers.shrink import (
    CURVATURE,
    LOWER,
    N_FIELDS,
    PULL,
    RESULT,
    SLOPE,
    UPPER,
    X,
    get,
    put,
    shrink,
    shrink_round,
)

# Groups at 0 whose slope is below this share of their weight may be skipped.
IDLE = 0.95


class Team(NamedTuple):
    """Room for the columns at hand."""

    groups: Ints
    were_zero: Bools
    columns: Ints
    couplings: Floats
    slopes: Floats  # see `passes`
    changes: Floats
    work: Floats  # see `shrink`

    @staticmethod
    def of(groups: Groups, n_outputs: int) -> "Team":
        n_columns = round_up(int(np.diff(groups.starts).max()), TILE)
        members = np.empty(TILE, np.int64), np.empty(TILE, bool), np.empty(n_columns, np.int64)
        slopes, changes = aligned((2, n_outputs, n_columns * LANES), np.float32)
        room = (
            np.zeros((TILE, TILE), np.float32),
            slopes,
            changes,
            aligned((N_FIELDS * slopes.size,)),
        )
        return Team(*members, *room)


class Lanes(NamedTuple):
    """The problems and their state. Their variables are (outputs, columns, lanes), flattened."""

    groups: Groups
    bend: Bend
    alphas: Floats
    x: Floats
    gradient: Floats  # at the anchor
    response: Floats  # W Z (x - anchor), as woven (outputs, rows)
    idle: Bools  # per group
    team: Team
    teams_up: bool  # whether single columns may form a team


@inlined
def sweep_groups(
    design: Design, penalty: Penalty, lanes: Lanes, stride: int, visit_all: bool
) -> None:
    """Minimise over each group in turn, going `stride` groups on each time."""
    groups, team, bend = lanes.groups, lanes.team, lanes.bend
    n_groups, most = len(groups.axis_starts), TILE if lanes.teams_up else 1
    g, n_left = stride - 1, n_groups
    while n_left > 0:
        n_members = n_columns = 0
        while n_left > 0 and n_members < most and n_columns == n_members:
            first, size = groups.starts[_at(g)], groups.starts[_at(g + 1)] - groups.starts[_at(g)]
            if size > 1 and n_members > 0:
                break
            is_zero = _enlist(lanes, first, size, n_columns)
            if visit_all or not (is_zero and lanes.idle[_at(g)]):
                team.groups[_at(n_members)], team.were_zero[_at(n_members)] = g, is_zero
                n_members, n_columns = n_members + 1, n_columns + size
            g, n_left = g + (stride if g + stride < n_groups else stride - n_groups), n_left - 1

        columns, has_moved = team.columns[:n_columns], False
        find_slopes(design, columns, lanes.response, team.slopes)
        if n_members > 1:
            find_couplings(design, bend.weights, columns, team.couplings)
        for k in range(len(team.changes)):  # a group that moves writes all its own
            at = k * team.changes.shape[1] + max(n_columns - 1, 0) // TILE * TILE_LANES
            store(team.changes, at, splat(np.float32(0), TILE_LANES))
        for member in range(n_members):
            size = n_columns - n_members + 1
            has_moved |= _update(penalty, lanes, member, size, member < n_members - 1)
        if has_moved:
            move(design, bend, columns, team.changes, lanes.response)


@inlined
def _at(position: int) -> np.uint64:
    """An index that needs no test for counting from the end."""
    return np.uint64(position)


@inlined
def _enlist(lanes: Lanes, first: int, size: int, place: int) -> bool:
    """Copy a group's columns and x to the team, from this place on. Returns whether x is 0."""
    n_outputs, n_columns, squares = (
        len(lanes.bend.curvature),
        len(lanes.groups.columns),
        splat(0.0, LANES),
    )
    for c in range(size):
        lanes.team.columns[_at(place + c)] = j = lanes.groups.columns[_at(first + c)]
        for k in range(n_outputs):
            value = load(lanes.x, (k * n_columns + j) * LANES, LANES)
            put(lanes.team.work, X, (place + c) * n_outputs + k, value)
            squares += value * value
    return not any_above(squares, splat(0.0, LANES))


@inlined
def _update(penalty: Penalty, lanes: Lanes, member: int, size: int, has_followers: bool) -> bool:
    """Minimise over one of the team's groups, and note its changes. Returns if there are any."""
    team, bend, n_columns = lanes.team, lanes.bend, len(lanes.groups.columns)
    g, work, n_outputs = team.groups[_at(member)], team.work, len(bend.curvature)
    zero = strength = splat(0.0, LANES)
    for c in range(member, member + size):
        for k in range(n_outputs):
            i, j = c * n_outputs + k, team.columns[_at(c)]
            since = load(team.slopes, k * team.slopes.shape[1] + c * LANES, LANES)
            slope = load(lanes.gradient, (k * n_columns + j) * LANES, LANES)
            slope += converted(since, np.float64)
            put(work, SLOPE, i, slope)
            strength += slope * slope
    leader, alpha = _at(team.columns[_at(member)]), load(lanes.alphas, 0, LANES)
    weight, is_zero = (
        alpha * penalty.weight[_at(penalty.group_of[leader])],
        team.were_zero[_at(member)],
    )
    lanes.idle[_at(g)] = is_zero and not any_above(strength, weight * weight * IDLE**2)
    if is_zero and not any_above(strength, weight * weight):
        return False

    tied = n_outputs > 1 and penalty.group_of[0] == penalty.group_of[_at(n_columns)]
    if bend.is_round[_at(g)]:
        curvature = load(bend.curvature, lanes.groups.starts[_at(g)] * LANES, LANES)
        places = range(member * n_outputs, (member + size) * n_outputs)
        shrink_round(work, places, curvature, alpha * penalty.ridge[leader], weight)
    else:
        _minimise_group(penalty, lanes, g, member, tied, weight)
    for c in range(member, member + size):
        j, shift = team.columns[_at(c)], zero
        if (
            tied
            and len(bend.inverse_totals) > 0
            and penalty.upper[j] == np.inf == -penalty.lower[j]
        ):
            # The loss is blind to what all classes share, and the norm is least without it.
            # The assumed curvature is not, so steps alone would take for ever to remove it.
            for k in range(n_outputs):
                shift += get(work, RESULT, c * n_outputs + k) * (1 / n_outputs)
        for k in range(n_outputs):
            i = c * n_outputs + k
            value, at = get(work, RESULT, i), k * team.slopes.shape[1]
            store(lanes.x, (k * n_columns + j) * LANES, value - shift)
            change = converted(value - get(work, X, i), np.float32)
            store(team.changes, at + c * LANES, change)
            if has_followers:
                effect = repeated(load(team.couplings, c * TILE, TILE), LANES) * tiled(change, TILE)
                store(team.slopes, at, load(team.slopes, at, TILE_LANES) + effect)
    return True


@inlined
def _minimise_group(
    penalty: Penalty, lanes: Lanes, g: int, place: int, tied: bool, weight: Any
) -> None:
    """Fill the results from x and the slopes. `tied` outputs share one norm."""
    groups, work, n_outputs = lanes.groups, lanes.team.work, len(lanes.bend.curvature)
    first, size = groups.starts[g], groups.starts[g + 1] - groups.starts[g]
    axes, zero, alpha = groups.axis_starts[g], splat(0.0, LANES), load(lanes.alphas, 0, LANES)
    start, stop = place * n_outputs, (place + size) * n_outputs
    for a in range(size):
        for k in range(n_outputs):
            i, base = start + a * n_outputs + k, k * len(groups.columns)
            x, slope = get(work, X, i), get(work, SLOPE, i)
            if axes >= 0:
                x = slope = zero
                for c in range(size):
                    share = groups.axes[_at(axes + c * size + a)]
                    x += get(work, X, c * n_outputs + k) * share
                    slope += get(work, SLOPE, c * n_outputs + k) * share
            variable = _at(base + groups.columns[_at(first + a)])
            curvature = load(lanes.bend.curvature, (base + first + a) * LANES, LANES)
            put(work, PULL, i, curvature * x - slope)
            put(work, CURVATURE, i, curvature + alpha * penalty.ridge[variable])
            put(work, LOWER, i, splat(penalty.lower[variable], LANES))
            put(work, UPPER, i, splat(penalty.upper[variable], LANES))
    n_norms = 1 if tied else n_outputs
    for k in range(n_norms):
        shrink(work, range(start + k, stop, n_norms), weight)
    for k in range(n_outputs if axes >= 0 else 0):
        for c in range(size):
            value = zero
            for a in range(size):
                share = groups.axes[_at(axes + c * size + a)]
                value += get(work, RESULT, a * n_outputs + k) * share
            put(work, PULL, c, value)
        for c in range(size):
            put(work, RESULT, c * n_outputs + k, get(work, PULL, c))
