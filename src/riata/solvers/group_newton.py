"""Newton's method on the groups that are not 0, where their norms are smooth.

It finishes what coordinate descent cannot: the nearly flat directions between dependent groups.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from riata.runtime.arrays import Floats
from riata.solvers.penalty import Penalty

_MAX_STEPS = 40
_DAMPING = 1e-12


def refine(
    hessian: Floats, penalty: Penalty, alpha: float, x: Floats, slope: Floats, tolerance: float
) -> Floats:
    """Lower a quadratic with this Hessian, and this slope at x, plus alpha times the penalty."""
    group_of, pull = penalty.group_of, alpha * penalty.weight
    hessian = hessian + np.diag(alpha * penalty.ridge)
    slope = slope + alpha * penalty.ridge * x

    def by_group(values: Floats) -> Floats:
        return np.bincount(group_of, values, len(pull)).astype(float)

    for _ in range(_MAX_STEPS):
        squares = by_group(x * x)
        norms = np.sqrt(squares)
        direction = _direction(hessian, penalty, pull, norms, x, slope)
        # A step ends where the first group would turn round, or a variable meet its bound.
        with np.errstate(divide="ignore", invalid="ignore"):
            inward = -by_group(x * direction)
            to_zero = np.where((inward > 0) & (pull > 0), squares / inward, np.inf)
            edge = np.where(direction > 0, penalty.upper, penalty.lower)
            to_edge = np.where(direction != 0, (edge - x) / direction, np.inf)
        longest = min(1.0, to_zero.min(), to_edge.min())
        for length in longest * 0.3 ** np.arange(12):
            trial = np.where(to_edge <= length, edge, x + length * direction)
            trial[(to_zero <= length)[group_of]] = 0
            step = trial - x
            bend = hessian @ step
            both = norms + np.sqrt(by_group(trial * trial))
            growth = by_group(step * (x + trial)) / np.where(both > 0, both, 1)
            if step @ (slope + bend / 2) + pull @ growth < 0:
                break
        else:
            break
        x, slope = trial, slope + bend
        if length == 1 and np.abs(step).max() <= tolerance:
            break
    return x


def _direction(
    hessian: Floats, penalty: Penalty, pull: Floats, norms: Floats, x: Floats, slope: Floats
) -> Floats:
    smooth = ((norms > 0) | (pull == 0))[penalty.group_of]
    free = np.flatnonzero(smooth & (penalty.lower < x) & (x < penalty.upper))
    groups, direction = penalty.group_of[free], np.zeros(len(x))
    lengths = np.where(norms > 0, norms, 1)[groups]
    unit, across = x[free] / lengths, pull[groups] / lengths
    matrix = hessian[np.ix_(free, free)]
    damping = _DAMPING * (matrix.diagonal() + across)
    matrix += np.diag(across + damping) - (groups[:, None] == groups) * np.outer(
        across * unit, unit
    )
    with suppress(LinAlgError):
        direction[free] = -cho_solve(cho_factor(matrix), slope[free] + pull[groups] * unit)
    return direction
