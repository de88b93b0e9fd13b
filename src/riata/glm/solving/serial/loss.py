"""The loss on a pool of columns, as the serial kernels evaluate it."""

from typing import NamedTuple

import numpy as np

from riata.glm.families import Binomial, Gamma, Gaussian, Poisson
from riata.glm.families.classes import logistic_terms
from riata.glm.families.numeric import gamma_terms, logarithms, poisson_terms
from riata.glm.sample import Sample
from riata.glm.solving.serial.columns import Columns, add_columns, dot_columns, square
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.matmul import aligned_zeros
from riata.runtime.matvec import WIDTH
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import dot

FAMILIES = Gaussian, Binomial, Poisson, Gamma
GAUSSIAN, BINOMIAL, POISSON, GAMMA = range(len(FAMILIES))


class Data(NamedTuple):
    columns: Columns
    family: int
    y: Floats
    log_y: Floats
    weights: Floats
    offset: Floats


def data_of(sample: Sample, columns: Columns) -> Data:
    offset = np.zeros(len(sample.rows)) if sample.offset is None else sample.offset[0].copy()
    family, y = FAMILIES.index(type(sample.problem.family)), sample.y[0].astype(np.float64)
    return Data(columns, family, y, logarithms(y), sample.loss_weights, offset)


class State(NamedTuple):
    """At the point that was evaluated last."""

    eta: Floats
    residual: Floats
    """The gradient in eta."""
    curvature: Floats
    gradient: Floats
    """Up to date only where it matters: see `correlate`."""
    ceiling: Floats
    """For each column, a bound on the size of its true gradient."""
    norms: Floats
    """Weighted."""
    listed: Ints
    """Room for a list of columns."""
    scratch: Floats


@kernel
def new_state(data: Data, n_columns: int) -> State:
    length = -(-len(data.y) // WIDTH) * WIDTH
    by_row, by_column = aligned_zeros(3, length, data.y), np.zeros((3, n_columns))
    gradient, ceiling, norms = by_column[0], by_column[1], by_column[2]
    for j in range(n_columns):
        ceiling[j], norms[j] = np.inf, np.sqrt(square(data.columns, j, data.weights))
    listed, scratch = np.empty(n_columns, np.int64), np.empty((2, len(data.y)))
    return State(by_row[0], by_row[1], by_row[2], gradient, ceiling, norms, listed, scratch)


@kernel
def predict(data: Data, x: Floats, listed: Ints, eta: Floats) -> None:
    """Fill `eta`, and use `listed` for notes."""
    for i in range(len(data.offset)):
        eta[i] = data.offset[i]
    count = 0
    for j in range(len(x)):
        listed[count] = j
        count += x[j] != 0
    add_columns(data.columns, listed[:count], x, eta)


@kernel
def evaluate(data: Data, state: State) -> float:
    """The loss at `state.eta`. Brings the residual, the curvature and the ceilings up to date."""
    _, family, y, log_y, weights, _ = data
    eta, losses, slopes = state.eta.reshape(1, -1), state.scratch[0], state.scratch[1]
    if family == BINOMIAL:
        logistic_terms(y, eta, state.scratch[:1], state.scratch[1:])
    elif family == POISSON:
        poisson_terms(y, log_y, eta, state.scratch[:1], state.scratch[1:])
    elif family == GAMMA:
        gamma_terms(log_y, eta, state.scratch[:1], state.scratch[1:])
    else:
        for i in range(len(y)):
            slopes[i] = eta[0, i] - y[i]
            losses[i] = 0.5 * slopes[i] ** 2
    residual, curvature, moved = state.residual, state.curvature, 0.0
    for i in range(len(y)):
        slope = slopes[i]
        moved += (weights[i] * slope - residual[i]) ** 2 / weights[i]
        residual[i] = weights[i] * slope
        bend = 1.0 if family == GAUSSIAN else 1 - slope if family == GAMMA else y[i] + slope
        bend *= (1 - y[i]) - slope if family == BINOMIAL else 1.0
        curvature[i] = weights[i] * max(bend, 1e-100)
    ceiling, norms, distance = state.ceiling, state.norms, np.sqrt(moved)
    for j in range(len(ceiling)):
        ceiling[j] += norms[j] * distance
    return dot(losses, weights)


@kernel
def correlate(data: Data, penalty: Penalty, alpha: float, x: Floats, state: State) -> Ints:
    """Compute the gradients of the columns that are off 0 or might leave it, and list those."""
    listed, ceiling, gradient, count = state.listed, state.ceiling, state.gradient, 0
    for j in range(len(x)):
        listed[count] = j
        count += (x[j] != 0) | (not ceiling[j] < alpha * penalty.weight[j])
    dot_columns(data.columns, listed[:count], state.residual, gradient)
    for place in range(count):
        column = np.uint64(listed[place])
        ceiling[column] = abs(gradient[column])
    return listed[:count]
