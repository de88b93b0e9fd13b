"""Limited-memory BFGS for a smooth loss with group norms and bounds. It needs only gradients.

Away from 0 a norm is smooth, so the method works on the groups that are non-zero or want to be,
and sets a group to 0 when a step would turn it round. The lanes advance side by side, so that one
matrix product gives all their gradients.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.solvers.penalty import Penalty, group_sums, subgradient
from riata.solvers.vectors import add_multiple, dot

MAX_ITERATIONS = 10_000
_MEMORY = 6

# Takes coefficients and the lanes they belong to; gives each one's loss and its gradient.
Smooth = Callable[[Floats, Ints], tuple[Floats, Floats]]


class _Lane(NamedTuple):
    """The state of all lanes, one row each."""

    x: Floats
    gradient: Floats  # ridge included
    direction: Floats
    steps: Floats  # the last few accepted steps, in a ring
    changes: Floats  # what each did to the gradient
    products: Floats  # step times change
    n_pairs: Ints
    value: Floats
    length: Floats  # of the trial step, as a share of `direction`; 0 before the first
    gain: Floats  # how much stiffer the loss is than its diagonal says
    softest: Floats  # the least curvature met along a step


def minimise(
    smooth: Smooth,
    penalty: Penalty,
    alphas: Floats,
    starts: Floats,
    diagonal: Floats,
    tolerances: Floats,
) -> tuple[Floats, Floats, Floats, Bools]:
    """Each lane's solution, with its loss, the loss's gradient and whether it converged.

    `diagonal` is a guess at the loss's curvature along each variable. A lane has converged when
    its estimated distance from the solution is within its tolerance.
    """
    n_lanes, n = starts.shape
    n_groups = len(penalty.weight)
    sizes = np.bincount(penalty.group_of, minlength=n_groups)
    curvature = np.bincount(penalty.group_of, diagonal, n_groups) / sizes
    ridge = np.bincount(penalty.group_of, penalty.ridge, n_groups) / sizes
    state = _Lane(
        *np.zeros((3, n_lanes, n)),
        *np.zeros((2, n_lanes, _MEMORY, n), np.float32),
        products=np.zeros((n_lanes, _MEMORY)),
        n_pairs=np.zeros(n_lanes, np.int64),
        value=np.zeros(n_lanes),
        length=np.zeros(n_lanes),
        gain=np.ones(n_lanes),
        softest=np.full(n_lanes, np.mean(curvature)),
    )
    lanes, trials = np.arange(n_lanes), starts.copy()
    for _ in range(MAX_ITERATIONS):
        losses, gradients = smooth(trials, lanes)
        going = _advance(
            state, penalty, curvature, ridge, alphas, tolerances, lanes, trials, losses, gradients
        )
        if not going.all():
            lanes, trials = lanes[going], trials[going]
            if len(lanes) == 0:
                break
    converged = np.ones(n_lanes, bool)
    converged[lanes] = False
    shrink = alphas[:, None] * penalty.ridge * state.x
    losses = state.value - 0.5 * np.einsum("ij,ij->i", shrink, state.x)
    return state.x, losses, state.gradient - shrink, converged


@kernel
def _advance(
    state: _Lane,
    penalty: Penalty,
    curvature: Floats,
    ridge: Floats,
    alphas: Floats,
    tolerances: Floats,
    lanes: Ints,
    trials: Floats,
    losses: Floats,
    gradients: Floats,
) -> Bools:
    """Accept or shorten each lane's trial step, and overwrite it with the next trial."""
    n, n_groups = trials.shape[1], len(penalty.weight)
    going = np.ones(len(lanes), np.bool_)
    slope, step, change = np.empty(n), np.empty(n), np.empty(n)
    norms, bend, soft = np.empty(n_groups), np.empty(n_groups), np.empty(n_groups)
    for row in range(len(lanes)):
        lane = lanes[row]
        alpha, trial, gradient, value = alphas[lane], trials[row], gradients[row], losses[row]
        x, direction = state.x[lane], state.direction[lane]
        for i in range(n):
            shrink = alpha * penalty.ridge[i] * trial[i]
            gradient[i] += shrink
            value += 0.5 * shrink * trial[i]
            step[i] = trial[i] - x[i]
            change[i] = gradient[i] - state.gradient[lane, i]
        started = state.length[lane] > 0
        rise = value - state.value[lane]
        if started and not _improves(penalty, alpha, x, step, gradient, change, rise):
            state.length[lane] *= 0.3
            going[row] = state.length[lane] > 1e-12  # else rounding hides any further gain
            _take_step(penalty, x, direction, state.length[lane], trial)
            continue

        for i in range(n):
            x[i], state.gradient[lane, i] = trial[i], gradient[i]
        state.value[lane] = value
        violation = subgradient(penalty, alpha, x, gradient, slope, norms)
        for g in range(n_groups):  # the norm's curvature across the group's own direction
            bend[g] = alpha * penalty.weight[g] / norms[g] if norms[g] > 0 else 0.0
            soft[g] = state.gain[lane] * (curvature[g] + alpha * ridge[g])
        if started:
            _remember(state, lane, penalty, slope, norms, bend, soft, step, change)
        trusted = state.softest[lane] * (1.0 if state.n_pairs[lane] > 2 else 0.01)
        if violation <= max(tolerances[lane] * trusted, 1e-14):
            going[row] = False
            continue
        for g in range(n_groups):
            soft[g] = state.gain[lane] * (curvature[g] + alpha * ridge[g])
        _find_direction(state, lane, penalty, slope, norms, bend, soft)
        state.length[lane] = 1.0
        _take_step(penalty, x, direction, 1.0, trial)
    return going


@kernel
def _improves(
    penalty: Penalty,
    alpha: float,
    x: Floats,
    step: Floats,
    gradient: Floats,
    change: Floats,
    rise: float,
) -> bool:
    """Whether the objective fell from x to x + step, where the smooth part rose by `rise`."""
    squared_length = trapezoid = 0.0
    for i in range(len(x)):
        squared_length += step[i] * step[i]
        trapezoid += step[i] * (gradient[i] - 0.5 * change[i])
    if squared_length < 1e-4:  # the difference of two losses would be mostly rounding
        rise = trapezoid
    n_groups = len(penalty.weight)
    old, cross, own = np.empty(n_groups), np.empty(n_groups), np.empty(n_groups)
    group_sums(penalty.group_of, x, x, old)
    group_sums(penalty.group_of, x, step, cross)
    group_sums(penalty.group_of, step, step, own)
    for g in range(n_groups):
        growth = 2 * cross[g] + own[g]
        both = np.sqrt(old[g]) + np.sqrt(max(old[g] + growth, 0.0))
        rise += alpha * penalty.weight[g] * growth / both if both > 0 else 0.0
    return rise < 0


@kernel
def _remember(
    state: _Lane,
    lane: int,
    penalty: Penalty,
    slope: Floats,
    norms: Floats,
    bend: Floats,
    soft: Floats,
    step: Floats,
    change: Floats,
) -> None:
    """Store a step with its change of gradient, and rescale the diagonal to agree with them."""
    x, group_of = state.x[lane], penalty.group_of
    if len(norms) < len(x):
        along = np.empty(len(norms))
        group_sums(group_of, x, step, along)
        for g in range(len(norms)):
            along[g] = along[g] / (norms[g] * norms[g]) if norms[g] > 0 else 0.0
        for i in range(len(x)):
            change[i] += bend[group_of[i]] * (step[i] - along[group_of[i]] * x[i])
    product = squared_length = 0.0
    for i in range(len(x)):
        change[i] = change[i] if (slope[i] != 0) | (step[i] != 0) else 0.0
        product += step[i] * change[i]
        squared_length += step[i] * step[i]
    if not product > 1e-12 * squared_length:
        return
    slot, unit = state.n_pairs[lane] % _MEMORY, 1 / np.sqrt(squared_length)
    steps, changes = state.steps[lane, slot], state.changes[lane, slot]
    for i in range(len(x)):
        steps[i], changes[i] = step[i] * unit, change[i] * unit
    state.products[lane, slot] = product / squared_length
    state.n_pairs[lane] += 1
    state.softest[lane] = min(state.softest[lane], product / squared_length)

    _precondition(group_of, x, norms, bend, soft, change, step)
    stiffness = 0.0
    for i in range(len(x)):
        stiffness += change[i] * step[i]
    state.gain[lane] = min(max(state.gain[lane] * stiffness / product, 1e-8), 1e8)


@kernel
def _precondition(
    group_of: Ints,
    x: Floats,
    norms: Floats,
    bend: Floats,
    soft: Floats,
    vector: Floats,
    out: Floats,
) -> None:
    """Divide by the curvature: `soft` along each group's direction, plus `bend` across it."""
    if len(norms) == len(x):
        for i in range(len(x)):
            out[i] = vector[i] / soft[i]
        return
    along, across = np.empty(len(norms)), np.empty(len(norms))
    group_sums(group_of, x, vector, along)
    for g in range(len(norms)):
        across[g] = 1 / (soft[g] + bend[g])
        share = along[g] / (norms[g] * norms[g]) if norms[g] > 0 else 0.0
        along[g] = share * (1 / soft[g] - across[g])
    for i in range(len(x)):
        out[i] = across[group_of[i]] * vector[i] + along[group_of[i]] * x[i]


@kernel
def _find_direction(
    state: _Lane,
    lane: int,
    penalty: Penalty,
    slope: Floats,
    norms: Floats,
    bend: Floats,
    soft: Floats,
) -> None:
    """The two-loop recursion, kept to the variables that may move."""
    x, direction, group_of = state.x[lane], state.direction[lane], penalty.group_of
    n, n_pairs = len(x), state.n_pairs[lane]
    shares, rest = np.empty(_MEMORY), slope.copy()
    for age in range(min(n_pairs, _MEMORY)):
        slot = (n_pairs - 1 - age) % _MEMORY
        shares[slot] = dot(state.steps[lane, slot], rest) / state.products[lane, slot]
        add_multiple(rest, -shares[slot], state.changes[lane, slot])
    _precondition(group_of, x, norms, bend, soft, rest, direction)
    for age in range(min(n_pairs, _MEMORY) - 1, -1, -1):
        slot = (n_pairs - 1 - age) % _MEMORY
        share = dot(state.changes[lane, slot], direction) / state.products[lane, slot]
        add_multiple(direction, shares[slot] - share, state.steps[lane, slot])

    # A group at 0 may only leave it straight down its slope.
    along, squares = np.empty(len(norms)), np.empty(len(norms))
    group_sums(group_of, slope, direction, along)
    group_sums(group_of, slope, slope, squares)
    for g in range(len(norms)):
        leaving = along[g] / squares[g] if along[g] > 0 else 0.0
        along[g] = leaving if (norms[g] == 0) & (penalty.weight[g] > 0) else -1.0
    for i in range(n):
        held = (slope[i] == 0) & ((x[i] <= penalty.lower[i]) | (x[i] >= penalty.upper[i]))
        own = 0.0 if held else -direction[i]
        direction[i] = own if along[group_of[i]] < 0 else -along[group_of[i]] * slope[i]


@kernel
def _take_step(penalty: Penalty, x: Floats, direction: Floats, length: float, out: Floats) -> None:
    """x + length direction within the bounds, with every group that turned round set to 0."""
    for i in range(len(x)):
        out[i] = min(max(x[i] + length * direction[i], penalty.lower[i]), penalty.upper[i])
    agreement = np.empty(len(penalty.weight))
    group_sums(penalty.group_of, x, out, agreement)
    for i in range(len(x)):
        g = penalty.group_of[i]
        out[i] = 0.0 if (agreement[g] < 0) & (penalty.weight[g] > 0) else out[i]
