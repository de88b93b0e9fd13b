"""Newton's method for a quadratic with group norms.

A sweep over the groups decides which of them are 0. The norms of the others are smooth, so Newton's
method moves them all at once, also along the nearly flat directions between dependent groups.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned
from riata.solvers import cholesky
from riata.solvers.penalty import Penalty, group_sums
from riata.solvers.vectors import add_multiple, dot

_DAMPING = 1e-12
_MOST_TURNS = 100
_MOST_REFINEMENTS = 40


class FreeGroups(NamedTuple):
    members: Ints
    """All variables, sorted by group."""
    starts: Ints
    is_free: Bools
    """Per group: whether it is off 0, or has no norm."""
    variables: Ints
    """Those of the free groups that are within their bounds, in the order of the factor."""
    factor: Floats


def no_free_groups(penalty: Penalty) -> FreeGroups:
    members, n = np.argsort(penalty.group_of, kind="stable"), len(penalty.group_of)
    starts = np.searchsorted(penalty.group_of[members], np.arange(len(penalty.weight) + 1))
    is_free = np.zeros(len(penalty.weight), bool)
    return FreeGroups(members, starts, is_free, members.copy(), aligned((n, n)))


def refine(
    hessian: Floats, penalty: Penalty, alpha: float, x: Floats, slope: Floats, tolerance: float
) -> None:
    """Finish a large problem whose zeros coordinate descent has found. `slope` is that at x."""
    hessian = hessian + np.diag(alpha * penalty.ridge)
    gradient, free = slope + alpha * penalty.ridge * x, no_free_groups(penalty)
    for _ in range(_MOST_REFINEMENTS):
        squares, before = np.empty(len(penalty.weight)), x.copy()
        group_sums(penalty.group_of, x, x, squares)
        free.is_free[:] = (squares > 0) | (alpha * penalty.weight == 0)
        size = _fill_free(hessian, penalty, alpha, x, squares, free)
        try:
            free.factor[:size, :size] = np.linalg.cholesky(free.factor[:size, :size])
        except np.linalg.LinAlgError:
            return
        in_full = _newton_step(hessian, penalty, alpha, x, gradient, squares, free, size)
        if np.abs(x - before).max() <= tolerance * in_full:
            return


@kernel
def step_groups(
    hessian: Floats,
    penalty: Penalty,
    alpha: float,
    x: Floats,
    gradient: Floats,
    free: FreeGroups,
    size: int,
) -> int:
    """Move x, which has no bounds, until a Newton step is taken in full. `gradient` moves with it.

    The factor is kept for as long as the same groups are free.
    The ridge term must be part of the Hessian and the gradient. `size` is that of the factor, or 0
    for a new one. Returns its size now, or -1 if no step could be taken in full.
    """
    squares = np.empty(len(penalty.weight))
    for turn in range(_MOST_TURNS):
        # A group that a step has put at 0 would come straight back, before the others could move.
        has_changed = _sweep(hessian, penalty, alpha, x, gradient, free, turn == 0)
        group_sums(penalty.group_of, x, x, squares)
        if has_changed or size == 0:
            size = _fill_free(hessian, penalty, alpha, x, squares, free)
            for row in range(size):
                diagonal = free.factor[row, row]
                if not cholesky.append(free.factor, row, diagonal, _DAMPING):
                    free.factor[row, row] = np.sqrt(_DAMPING * diagonal)
        if _newton_step(hessian, penalty, alpha, x, gradient, squares, free, size):
            return size
        size = 0
    return -1


@kernel
def _sweep(
    hessian: Floats,
    penalty: Penalty,
    alpha: float,
    x: Floats,
    gradient: Floats,
    free: FreeGroups,
    may_enter: bool,
) -> bool:
    """A proximal gradient step in each group. Returns whether the free groups changed."""
    members, has_changed, moved = free.members, False, np.empty(len(x))
    for g in range(len(penalty.weight)):
        first, last, pull = free.starts[g], free.starts[g + 1], alpha * penalty.weight[g]
        curvature, strength, may_move = 1e-100, 0.0, may_enter
        for a in range(first, last):  # Gershgorin's bound
            row_sum = 0.0
            for b in range(first, last):
                row_sum += abs(hessian[members[a], members[b]])
            curvature = max(curvature, row_sum)
        for a in range(first, last):
            moved[a] = x[members[a]] - gradient[members[a]] / curvature
            strength += (curvature * moved[a]) ** 2
            may_move |= x[members[a]] != 0
        # A slope that ties with the pull is no reason to enter.
        is_free = pull == 0 or (may_move and np.sqrt(strength) > pull * (1 + 1e-11))
        share = 1.0 if pull == 0 else 1 - pull / np.sqrt(strength) if is_free else 0.0
        has_changed |= is_free != free.is_free[g]
        free.is_free[g] = is_free
        for a in range(first, last):
            i, value = members[a], share * moved[a]
            if value != x[i]:
                add_multiple(gradient, value - x[i], hessian[i])
                x[i] = value
    return has_changed


@kernel
def _fill_free(
    hessian: Floats, penalty: Penalty, alpha: float, x: Floats, squares: Floats, free: FreeGroups
) -> int:
    """Write the lower triangle of the objective's Hessian in place of the factor."""
    size, variables = 0, free.variables
    for g in range(len(squares)):
        if not free.is_free[g]:
            continue
        # A norm bends only across its group's direction.
        first, inverse = size, 1 / squares[g] if squares[g] > 0 else 0.0
        across = alpha * penalty.weight[g] * np.sqrt(inverse)
        for a in range(free.starts[g], free.starts[g + 1]):
            i, row = free.members[a], free.factor[size]
            if not penalty.lower[i] < x[i] < penalty.upper[i]:
                continue
            variables[size] = i
            for place in range(size + 1):
                row[place] = hessian[i, np.uint64(variables[place])]
            for place in range(first, size + 1):
                row[place] -= across * inverse * x[i] * x[variables[place]]
            row[size] += across + _DAMPING * (hessian[i, i] + across)
            size += 1
    return size


@kernel
def _newton_step(
    hessian: Floats,
    penalty: Penalty,
    alpha: float,
    x: Floats,
    gradient: Floats,
    squares: Floats,
    free: FreeGroups,
    size: int,
) -> bool:
    """Go along Newton's direction, at most until a group turns round or a bound is met.

    Returns whether it went all the way.
    """
    group_of, weight, n = penalty.group_of, penalty.weight, len(x)
    solved, direction, step, bend = np.empty(n), np.zeros(n), np.empty(n), np.empty(n)
    for place in range(size):
        i = free.variables[place]
        pull = alpha * weight[group_of[i]]
        solved[place] = -gradient[i] - (pull * x[i] / np.sqrt(squares[group_of[i]]) if pull else 0)
    cholesky.solve_lower(free.factor, size, solved, 0)
    cholesky.solve_upper(free.factor, size, solved)
    for place in range(size):
        direction[free.variables[place]] = solved[place]

    outward, lengths = np.empty(len(weight)), np.empty(len(weight))
    group_sums(group_of, x, direction, outward)
    length, leaving = 1.0, -1
    for g in range(len(weight)):
        if alpha * weight[g] > 0 and squares[g] + length * outward[g] < 0:
            length, leaving = -squares[g] / outward[g], g
    blocked, edge = -1, 0.0
    for i in range(n):
        reached = x[i] + length * direction[i]
        if not penalty.lower[i] <= reached <= penalty.upper[i]:
            blocked, edge = i, min(max(reached, penalty.lower[i]), penalty.upper[i])
            length, leaving = (edge - x[i]) / direction[i], -1
    for _ in range(20):
        for i in range(n):
            step[i] = -x[i] if group_of[i] == leaving else length * direction[i]
        for i in range(n):
            bend[i] = dot(hessian[i], step)
        group_sums(group_of, x, step, outward)
        group_sums(group_of, step, step, lengths)
        change, rounding = dot(step, gradient) + dot(step, bend) / 2, 1e-30
        for g in range(len(weight)):
            growth = 2 * outward[g] + lengths[g]
            both = np.sqrt(squares[g]) + np.sqrt(max(squares[g] + growth, 0.0))
            change += alpha * weight[g] * growth / both if both > 0 else 0.0
            rounding += 1e-14 * alpha * weight[g] * np.sqrt(lengths[g])
        if change <= rounding:
            add_multiple(x, 1.0, step)
            add_multiple(gradient, 1.0, bend)
            if blocked >= 0:
                x[blocked] = edge
            return length == 1
        length, leaving, blocked = length / 2, -1, -1
    return False
