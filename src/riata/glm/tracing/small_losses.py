"""The losses of `small.py`, with their gradients and Hessians, for use inside a kernel.

The variables are (outputs, columns), flattened.
"""

from typing import NamedTuple

import numpy as np

from riata.glm.families import Binomial, Multinomial
from riata.glm.families.classes import logistic_terms
from riata.glm.families.cox import PartialLikelihood, RiskSets, cox_terms, risk_set_means
from riata.glm.families.numeric import logarithms, poisson_terms
from riata.glm.pools import ProductPool
from riata.glm.sample import Sample
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import chosen_by_type, kernel
from riata.runtime.matvec import WIDTH, add_rows, dot_rows
from riata.runtime.simd import aligned, round_up
from riata.solvers.softmax import softmax_terms
from riata.solvers.vectors import dot


class Products(NamedTuple):
    gram: Floats
    correlations: Floats
    loss_at_zero: float


class _Rows(NamedTuple):
    """Made up to a multiple of `WIDTH` with rows of zeros, which have no weight."""

    columns: Floats
    numbers: Ints
    """(2, columns): 0, 1, 2 and so on, and room for a choice of them."""
    offset: Floats
    eta: Floats
    """(1, outputs, rows), at the point that was evaluated last."""
    slopes: Floats
    """Likewise, the gradient in eta."""
    scratch: Floats
    """(2, rows)."""


class _OneOutput(NamedTuple):
    rows: _Rows
    y: Floats
    weights: Floats
    is_logistic: bool
    log_y: Floats


class _Classes(NamedTuple):
    rows: _Rows
    y: Floats
    weights: Floats


class _Survival(NamedTuple):
    rows: _Rows
    sets: RiskSets
    eta: Floats
    slopes: Floats
    """Views of the real rows."""


Loss = Products | _OneOutput | _Classes | _Survival


def loss_of(sample: Sample) -> Loss:
    columns, family, n_outputs = sample.usable, sample.problem.family, sample.problem.n_outputs
    if sample.use_products:
        pool = sample.pool(columns)
        assert isinstance(pool, ProductPool)
        blocks = np.zeros((n_outputs, len(columns), n_outputs, len(columns)))
        for k in range(n_outputs):
            blocks[k, :, k] = pool.gram
        gram = blocks.reshape(pool.correlations.size, -1)
        return Products(gram, pool.correlations.flatten(), float(pool.loss_at_zero))
    n_rows, n_columns = len(sample.rows), len(columns)
    room = aligned((n_columns + 4 * n_outputs + 3, round_up(n_rows, WIDTH)))
    room.fill(0)
    values, scratch, weights = room[:n_columns], room[-3:-1], room[-1]
    offset, eta, slopes, y = room[n_columns:-3].reshape(4, n_outputs, -1)
    numbers = np.arange(n_columns)[None].repeat(2, axis=0)
    values[:, :n_rows] = sample.block(columns).dense(numbers[0])
    if sample.offset is not None:
        offset[:, :n_rows] = sample.offset
    rows = _Rows(values, numbers, offset, eta[None], slopes[None], scratch)
    if isinstance(sample.likelihood, PartialLikelihood):
        real = eta[None, :, :n_rows], slopes[None, :, :n_rows]
        return _Survival(rows, sample.likelihood.sets, *real)
    y[:, :n_rows], weights[:n_rows] = sample.y, sample.loss_weights
    if isinstance(family, Multinomial):
        return _Classes(rows, y, weights)
    return _OneOutput(rows, y[0], weights, isinstance(family, Binomial), logarithms(y[0]))


@kernel
def _predict(rows: _Rows, x: Floats) -> None:
    n_columns = len(rows.columns)
    for k in range(len(rows.offset)):
        eta = rows.eta[0, k]
        for i in range(len(eta)):
            eta[i] = rows.offset[k, i]
        own, listed, count = x[k * n_columns :], rows.numbers[1], 0
        for j in range(n_columns):
            listed[count] = j
            count += own[j] != 0
        add_rows(rows.columns, listed[:count], own, eta)


@kernel
def _correlate(rows: _Rows, weights: Floats, gradient: Floats) -> None:
    weighted, n_columns = rows.scratch[1], len(rows.columns)
    for k in range(len(rows.offset)):
        for i in range(len(weighted)):
            weighted[i] = rows.slopes[0, k, i] * weights[i]
        dot_rows(rows.columns, rows.numbers[0], weighted, gradient[k * n_columns :])


@kernel
def _fill_gram(rows: _Rows, out: Floats) -> None:
    """The columns' cross-products, with the first row of the scratch as weights."""
    curvature, weighted = rows.scratch[0], rows.scratch[1]
    for j in range(len(out)):
        for i in range(len(weighted)):
            weighted[i] = curvature[i] * rows.columns[j, i]
        dot_rows(rows.columns, rows.numbers[0, : j + 1], weighted, out[j])
        for k in range(j):
            out[k, j] = out[j, k]


def _evaluate_products(loss: Products, x: Floats, gradient: Floats) -> float:
    for j in range(len(x)):
        gradient[j] = dot(loss.gram[j], x) - loss.correlations[j]
    return max(loss.loss_at_zero + (dot(x, gradient) - dot(x, loss.correlations)) / 2, 0.0)


def _hessian_of_products(loss: Products, out: Floats) -> None:
    for j in range(len(out)):
        for k in range(len(out)):
            out[j, k] = loss.gram[j, k]


def _evaluate_one_output(loss: _OneOutput, x: Floats, gradient: Floats) -> float:
    rows, y, weights, is_logistic, _ = loss
    _predict(rows, x)
    if is_logistic:
        logistic_terms(y, rows.eta[0], rows.scratch, rows.slopes[0])
    else:
        poisson_terms(y, loss.log_y, rows.eta[0], rows.scratch, rows.slopes[0])
    _correlate(rows, weights, gradient)
    return dot(rows.scratch[0], weights)


def _hessian_of_one_output(loss: _OneOutput, out: Floats) -> None:
    rows, y, weights, is_logistic, _ = loss
    for i in range(len(y)):
        slope = rows.slopes[0, 0, i]
        other = (1 - y[i]) - slope if is_logistic else 1.0
        rows.scratch[0, i] = weights[i] * max((y[i] + slope) * other, 1e-100)
    _fill_gram(rows, out)


def _evaluate_classes(loss: _Classes, x: Floats, gradient: Floats) -> float:
    rows, y, weights = loss
    _predict(rows, x)
    softmax_terms(y, rows.eta, rows.scratch.reshape(2, 1, -1), rows.slopes)
    _correlate(rows, weights, gradient)
    return dot(rows.scratch[0], weights)


def _hessian_of_classes(loss: _Classes, out: Floats) -> None:
    """A term for each pair of classes, and some curvature along what all classes share.

    The loss is blind to that, and the norms keep it at 0, so no step goes that way.
    """
    rows, y, weights = loss
    n, slopes = len(rows.columns), rows.slopes[0]
    gram, shared = np.empty((n, n)), np.zeros(n)
    out.fill(0.0)
    for k in range(len(y)):
        for m in range(k):
            for i in range(len(weights)):
                both = (y[k, i] + slopes[k, i]) * (y[m, i] + slopes[m, i])
                rows.scratch[0, i] = weights[i] * max(both, 1e-100)
            _fill_gram(rows, gram)
            for a in range(n):
                shared[a] += 2 * gram[a, a] / len(y) ** 2 / (len(y) - 1)
                for b in range(n):
                    out[k * n + a, m * n + b] = out[m * n + a, k * n + b] = -gram[a, b]
                    out[k * n + a, k * n + b] += gram[a, b]
                    out[m * n + a, m * n + b] += gram[a, b]
    for i in range(len(out)):
        for k in range(len(y)):
            out[i, k * n + i % n] += shared[i % n]


def _evaluate_survival(loss: _Survival, x: Floats, gradient: Floats) -> float:
    rows, sets, eta, slopes = loss
    _predict(rows, x)
    value = cox_terms(sets, eta, slopes)[0]
    dot_rows(rows.columns, rows.numbers[0], rows.slopes[0, 0], gradient)
    return value


def _hessian_of_survival(loss: _Survival, out: Floats) -> None:
    rows, sets, eta, _ = loss
    for i in range(len(sets.event_weights)):
        rows.scratch[0, i] = max(rows.slopes[0, 0, i] + sets.event_weights[i], 1e-100)
    _fill_gram(rows, out)
    means = risk_set_means(sets, eta[0, 0], rows.columns)
    for j in range(len(out)):
        for k in range(j + 1):
            out[j, k] = out[k, j] = out[j, k] - dot(means[j], means[k])


def _centre_classes(loss: _Classes, x: Floats) -> None:
    n_classes, n = len(loss.y), len(loss.rows.columns)
    for j in range(n):
        mean = 0.0
        for k in range(n_classes):
            mean += x[k * n + j] / n_classes
        for k in range(n_classes):
            x[k * n + j] -= mean


_BY_TYPE = {
    Products: (_evaluate_products, _hessian_of_products),
    _OneOutput: (_evaluate_one_output, _hessian_of_one_output),
    _Classes: (_evaluate_classes, _hessian_of_classes),
    _Survival: (_evaluate_survival, _hessian_of_survival),
}
# (loss, x, gradient): return the loss at x, and fill its gradient.
evaluate = chosen_by_type(lambda loss, *_: _BY_TYPE[loss.instance_class][0], inline=False)
# (loss, out): fill the Hessian at the point that was evaluated last.
fill_hessian = chosen_by_type(lambda loss, _: _BY_TYPE[loss.instance_class][1], inline=False)
# (loss, x): remove from x what all classes share. No step would, so forecasts would build it up.
centre = chosen_by_type(
    lambda loss, _: _centre_classes if loss.instance_class is _Classes else lambda loss, x: None,
    inline=False,
)
