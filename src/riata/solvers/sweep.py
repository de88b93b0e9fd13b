"""One sweep of block coordinate descent."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import store
from riata.solvers.design import Design, chunk_of, chunks, column_product, read, zeros
from riata.solvers.groups import Groups
from riata.solvers.penalty import Penalty, unblocked

# Groups at 0 whose slope is below this share of their weight may be skipped.
IDLE = 0.95
# The rows of `Lane.work`, which has a column for each (output, column) of one group.
_X, _SLOPE, _PULL, _CURVATURE, _LOWER, _UPPER, _RESULT, _SCRATCH, N_WORK_ROWS = range(9)


class Lane(NamedTuple):
    """One problem and its state. Its variables are (outputs, columns), flattened."""

    groups: Groups
    alpha: float
    x: Floats
    gradient: Floats  # at the anchor
    weights: Floats  # (outputs, rows): a row's W is diag(weights) - weights shares'
    shares: Floats  # likewise; empty if the outputs do not interact
    curvature: Floats  # (outputs, axes)
    response: Floats  # W Z (x - anchor), as (outputs, rows)
    idle: Bools  # per group
    work: Floats
    is_isotropic: bool  # whether all outputs have the same weights, and no shares


@kernel
def sweep_groups(
    design: Design, penalty: Penalty, lane: Lane, stride: int, visit_all: bool
) -> None:
    """Minimise over each group in turn, going `stride` groups on each time."""
    x, groups, work = lane.x, lane.groups, lane.work
    n_outputs, n_columns = len(lane.weights), len(groups.columns)
    tied = n_outputs > 1 and penalty.group_of[0] == penalty.group_of[n_columns]
    is_round = tied and lane.is_isotropic
    n_groups, g = len(groups.axis_starts), -1
    for _ in range(n_groups):
        g += stride if g + stride < n_groups else stride - n_groups
        first, size = groups.starts[g], groups.starts[g + 1] - groups.starts[g]
        squares = 0.0
        for c in range(size):
            j = groups.columns[_at(first + c)]
            for k in range(n_outputs):
                work[_X, _at(k * size + c)] = value = x[_at(k * n_columns + j)]
                squares += value * value
        if squares == 0 and lane.idle[g] and not visit_all:
            continue
        if size == 1 and is_round and _is_unbounded(penalty, groups.columns[_at(first)]):
            _update_round(design, penalty, lane, g, squares == 0)
            continue

        strength = 0.0
        for c in range(size):
            j = groups.columns[_at(first + c)]
            for k in range(n_outputs):
                slope = lane.gradient[_at(k * n_columns + j)]
                slope += column_product(design, j, lane.response, k * design.n_rows)
                work[_SLOPE, _at(k * size + c)] = slope
                strength += slope * slope
        weight = lane.alpha * penalty.weight[_at(penalty.group_of[_at(groups.columns[first])])]
        lane.idle[g] = (squares == 0) & (strength < (IDLE * weight) ** 2)
        if squares == 0 and strength <= weight * weight:
            continue

        _minimise_group(groups, penalty, lane, g, tied, weight, np.sqrt(squares))
        for c in range(size):
            j = groups.columns[_at(first + c)]
            shift = 0.0
            if tied and len(lane.shares) > 0 and _is_unbounded(penalty, j):
                # The loss is blind to what all classes share, and the norm is least without it.
                # The assumed curvature is not, so steps alone would take for ever to remove it.
                for k in range(n_outputs):
                    shift += work[_RESULT, _at(k * size + c)] / n_outputs
            for k in range(n_outputs):
                i = _at(k * size + c)
                x[_at(k * n_columns + j)] = work[_RESULT, i] - shift
                work[_SCRATCH, k] = work[_RESULT, i] - work[_X, i]
            _move(design, lane, j)


@inlined
def _at(position: int) -> np.uint64:
    """An index that needs no test for counting from the end."""
    return np.uint64(position)


@inlined
def _is_unbounded(penalty: Penalty, j: int) -> bool:
    return (penalty.upper[_at(j)] == np.inf) & (penalty.lower[_at(j)] == -np.inf)


@inlined
def _update_round(design: Design, penalty: Penalty, lane: Lane, g: int, is_zero: bool) -> None:
    """One column whose outputs share a norm and a curvature: its minimum has a closed form."""
    first, n_columns, work = lane.groups.starts[_at(g)], len(lane.groups.columns), lane.work
    j, curvature = lane.groups.columns[_at(first)], lane.curvature[0, _at(first)]
    weight = lane.alpha * penalty.weight[_at(penalty.group_of[_at(j)])]
    inverse, strength = 1 / (curvature + lane.alpha * penalty.ridge[_at(j)]), 0.0
    for k in range(len(lane.weights)):
        pull = curvature * work[_X, k] - lane.gradient[_at(k * n_columns + j)]
        pull -= column_product(design, j, lane.response, k * design.n_rows)
        work[_PULL, k] = pull
        strength += pull * pull
    lane.idle[_at(g)] = is_zero & (strength < (IDLE * weight) ** 2)
    is_out = strength <= weight * weight
    if is_zero and is_out:
        return
    factor = 0.0 if is_out else inverse - inverse * weight / np.sqrt(strength)
    for k in range(len(lane.weights)):
        lane.x[_at(k * n_columns + j)] = value = factor * work[_PULL, k]
        work[_SCRATCH, k] = value - work[_X, k]
    _move(design, lane, j)


@inlined
def _move(design: Design, lane: Lane, j: int) -> None:
    """Update the response for the changes in the scratch row, one an output."""
    n_outputs, n_rows = len(lane.weights), design.n_rows
    if len(lane.shares) == 0:
        for k in range(n_outputs):
            change = np.float32(lane.work[_SCRATCH, k])
            for chunk in chunks(design, j):
                row, values = chunk_of(design, j, chunk)
                row += k * n_rows
                added = values * read(design, lane.weights, row) * change
                store(lane.response, row, read(design, lane.response, row) + added)
        return
    for chunk in chunks(design, j):
        first, values = chunk_of(design, j, chunk)
        mean = zeros(design)
        for k in range(n_outputs):
            change = np.float32(lane.work[_SCRATCH, k])
            mean += read(design, lane.shares, first + k * n_rows) * change
        for k in range(n_outputs):
            row, change = first + k * n_rows, np.float32(lane.work[_SCRATCH, k])
            removed = values * read(design, lane.weights, row) * (mean - change)
            store(lane.response, row, read(design, lane.response, row) - removed)


@inlined
def _minimise_group(
    groups: Groups, penalty: Penalty, lane: Lane, g: int, tied: bool, weight: float, norm: float
) -> None:
    """Fill the result row from those of x and the slope. `tied` outputs share one norm."""
    work, n_outputs, axes = lane.work, len(lane.weights), groups.axis_starts[g]
    first, size = groups.starts[g], groups.starts[g + 1] - groups.starts[g]
    for k in range(n_outputs):
        for a in range(size):
            i = _at(k * size + a)
            x, slope = work[_X, i], work[_SLOPE, i]
            if axes >= 0:
                x = slope = 0.0
                for c in range(size):
                    share = groups.axes[_at(axes + c * size + a)]
                    x += share * work[_X, _at(k * size + c)]
                    slope += share * work[_SLOPE, _at(k * size + c)]
            variable = _at(k * len(groups.columns) + groups.columns[_at(first + a)])
            curvature = lane.curvature[k, _at(first + a)]
            work[_PULL, i] = curvature * x - slope
            work[_CURVATURE, i] = curvature + lane.alpha * penalty.ridge[variable]
            work[_LOWER, i], work[_UPPER, i] = penalty.lower[variable], penalty.upper[variable]
    span = size * n_outputs if tied else size
    for start in range(0, size * n_outputs, span):
        _shrink(work, start, start + span, weight, norm)
    for k in range(n_outputs if axes >= 0 else 0):
        for c in range(size):
            value = 0.0
            for a in range(size):
                value += groups.axes[_at(axes + c * size + a)] * work[_RESULT, _at(k * size + a)]
            work[_SCRATCH, c] = value
        for c in range(size):
            work[_RESULT, _at(k * size + c)] = work[_SCRATCH, c]


@inlined
def _shrink(work: Floats, start: int, stop: int, weight: float, guess: float) -> None:
    """Minimise sum(curvature x^2 / 2 - pull x) + weight |x| within the bounds."""
    strength, softest, is_round = 0.0, np.inf, True
    for i in range(_at(start), _at(stop)):
        strength += unblocked(-work[_PULL, i], 0.0, work[_LOWER, i], work[_UPPER, i]) ** 2
        softest = min(softest, work[_CURVATURE, i])
        is_round &= work[_CURVATURE, i] == work[_CURVATURE, _at(start)]
        is_round &= (work[_LOWER, i] == -np.inf) & (work[_UPPER, i] == np.inf)
    if strength <= weight * weight:
        for i in range(_at(start), _at(stop)):
            work[_RESULT, i] = 0.0
        return

    # The solution is pull / (curvature + weight / norm), clipped. Newton's method finds the norm.
    low, high = 0.0, (np.sqrt(strength) - weight) / softest
    searching = stop - start > 1 and weight > 0 and not is_round  # else `high` is exact
    norm = guess if searching and 0 < guess < high else high
    for _ in range(60 if searching else 0):
        squares = decline = 0.0
        for i in range(_at(start), _at(stop)):
            shrinkage = norm / (work[_CURVATURE, i] * norm + weight)
            free = work[_PULL, i] * shrinkage
            value = min(max(free, work[_LOWER, i]), work[_UPPER, i])
            squares += value * value
            decline += value * value * (work[_CURVATURE, i] * shrinkage if value == free else 1.0)
        excess = np.sqrt(squares) - norm
        low, high = (norm, high) if excess > 0 else (low, norm)
        change = excess * squares / decline
        if abs(change) <= 1e-6 * norm:
            norm += change
            break
        norm = norm + change if low < norm + change <= high else (low + high) / 2
    for i in range(_at(start), _at(stop)):
        free = work[_PULL, i] * norm / (work[_CURVATURE, i] * norm + weight)
        work[_RESULT, i] = min(max(free, work[_LOWER, i]), work[_UPPER, i])
