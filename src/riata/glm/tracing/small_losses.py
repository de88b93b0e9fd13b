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
from riata.runtime.arrays import Floats
from riata.runtime.compiled import chosen_by_type, kernel
from riata.solvers.softmax import softmax_terms
from riata.solvers.vectors import add_multiple, dot


class Products(NamedTuple):
    gram: Floats
    correlations: Floats
    loss_at_zero: float


class _Rows(NamedTuple):
    columns: Floats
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


Loss = Products | _OneOutput | _Classes | _Survival


def loss_of(sample: Sample) -> Loss:
    columns, family, n_outputs = sample.usable, sample.problem.family, sample.problem.n_outputs
    if sample.use_products:
        pool = sample.pool(columns)
        assert isinstance(pool, ProductPool)
        gram = np.kron(np.eye(n_outputs), pool.gram) if n_outputs > 1 else pool.gram
        return Products(gram.copy(), pool.correlations.flatten(), float(pool.loss_at_zero))
    shape = n_outputs, len(sample.rows)
    values = sample.block(columns).dense(np.arange(len(columns))).copy()
    offset = np.zeros(shape) if sample.offset is None else sample.offset.copy()
    eta, slopes = np.empty((2, 1, *shape))
    rows = _Rows(values, offset, eta, slopes, np.empty((2, len(sample.rows))))
    if isinstance(sample.likelihood, PartialLikelihood):
        return _Survival(rows, sample.likelihood.sets)
    y = sample.y.astype(np.float64, order="C")
    if isinstance(family, Multinomial):
        return _Classes(rows, y, sample.loss_weights)
    return _OneOutput(
        rows, y[0], sample.loss_weights, isinstance(family, Binomial), logarithms(y[0])
    )


@kernel
def _predict(rows: _Rows, x: Floats) -> None:
    n_columns = len(rows.columns)
    for k in range(len(rows.offset)):
        eta = rows.eta[0, k]
        for i in range(len(eta)):
            eta[i] = rows.offset[k, i]
        for j in range(n_columns):
            if x[k * n_columns + j] != 0:
                add_multiple(eta, x[k * n_columns + j], rows.columns[j])


@kernel
def _correlate(rows: _Rows, weights: Floats, gradient: Floats) -> None:
    weighted, n_columns = rows.scratch[1], len(rows.columns)
    for k in range(len(rows.offset)):
        for i in range(len(weighted)):
            weighted[i] = rows.slopes[0, k, i] * weights[i]
        for j in range(n_columns):
            gradient[k * n_columns + j] = dot(rows.columns[j], weighted)


@kernel
def _fill_gram(rows: _Rows, out: Floats) -> None:
    """The columns' cross-products, with the first row of the scratch as weights."""
    curvature, weighted = rows.scratch[0], rows.scratch[1]
    for j in range(len(out)):
        for i in range(len(weighted)):
            weighted[i] = curvature[i] * rows.columns[j, i]
        for k in range(j + 1):
            out[j, k] = out[k, j] = dot(weighted, rows.columns[k])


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
    rows, sets = loss
    _predict(rows, x)
    value = cox_terms(sets, rows.eta, rows.slopes)[0]
    for j in range(len(x)):
        gradient[j] = dot(rows.columns[j], rows.slopes[0, 0])
    return value


def _hessian_of_survival(loss: _Survival, out: Floats) -> None:
    rows, sets = loss
    for i in range(len(sets.event_weights)):
        rows.scratch[0, i] = max(rows.slopes[0, 0, i] + sets.event_weights[i], 1e-100)
    _fill_gram(rows, out)
    means = risk_set_means(sets, rows.eta[0, 0], rows.columns)
    for j in range(len(out)):
        for k in range(j + 1):
            out[j, k] = out[k, j] = out[j, k] - dot(means[j], means[k])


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
