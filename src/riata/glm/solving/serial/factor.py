"""The Cholesky factor of the free columns' Hessian, which is itself never held.

The products are taken with the rows' curvatures at an earlier point. Each column is then stretched
so that the diagonal is the current one. That makes up for curvatures that all fall together, and
for a few far rows that decide a column's own.
"""

from typing import NamedTuple

import numpy as np

from riata.glm.solving.serial.columns import products, square
from riata.glm.solving.serial.loss import Data
from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel
from riata.solvers import cholesky
from riata.solvers.active_set import DAMPING, FreeSet, empty_free_set
from riata.solvers.penalty import Penalty


class Factor(NamedTuple):
    free: FreeSet
    curvature: Floats
    """The rows', at the earlier point."""
    ridge: Floats
    """The ridge term's curvature there."""
    diagonal: Floats
    """For each free column, the Hessian's entry there."""
    stretch: Floats


def empty_factor(n_rows: int, n_columns: int, most_free: int) -> Factor:
    free = empty_free_set((most_free, most_free // 16 * 16 + 24), n_columns)
    return Factor(free, np.empty(n_rows), *np.empty((3, n_columns)))


@kernel
def reset(factor: Factor, curvature: Floats, penalty: Penalty, alpha: float) -> None:
    """Fix all columns, and take these curvatures from now on."""
    for i in range(len(factor.curvature)):
        factor.curvature[i] = curvature[i]
    for j in range(len(factor.ridge)):
        factor.ridge[j], factor.free.is_free[j] = alpha * penalty.ridge[j], False


@kernel
def release(factor: Factor, size: int, count: int, data: Data, now: Floats) -> None:
    """Add the queued columns. `now` holds the rows' curvatures, if those have changed."""
    free, curvature, ridge, diagonal, stretch = factor
    every = free.variables[: size + count]
    rows = products(data.columns, every, size, curvature)
    for place in range(count):
        j, source, row = every[size + place], rows[place], free.factor[size + place]
        diagonal[j] = source[size + place] = source[size + place] + ridge[j]
        stretch[j] = own = _stretch(factor, j, data, now) if len(now) > 0 else 1.0
        for position in range(size + place + 1):
            row[position] = source[position] * own * stretch[np.uint64(every[position])]
        free.is_free[j] = True
    cholesky.extend(free.factor, size, count, DAMPING)


@kernel
def restretch(factor: Factor, size: int, data: Data, now: Floats) -> None:
    """Bring the diagonal up to date with the curvatures `now`."""
    for position in range(size):
        j, row = factor.free.variables[position], factor.free.factor[position]
        own = _stretch(factor, j, data, now)
        change, factor.stretch[j] = own / factor.stretch[j], own
        for earlier in range(position + 1):
            row[earlier] *= change


@kernel
def _stretch(factor: Factor, j: int, data: Data, now: Floats) -> float:
    return np.sqrt((square(data.columns, j, now) + factor.ridge[j]) / factor.diagonal[j])
