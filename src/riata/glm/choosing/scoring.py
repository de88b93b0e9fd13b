"""How well models predict held-out rows."""

from typing import NamedTuple

import numpy as np

from riata.glm.blocks import make_block
from riata.glm.choosing.concordance import concordance
from riata.glm.choosing.workspace import Fold
from riata.glm.moments import Moments, Products
from riata.glm.problem import Problem, Solutions
from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.threads import parallel_map

LARGER_IS_BETTER = ("auc", "c-index")
_CELLS = 1 << 18
_LEAST_PROBABILITY = 1e-5


class Scores(NamedTuple):
    """One fold's result, one entry a model."""

    mean: Floats
    weight: float
    """0 if the score is not defined on this fold."""
    row_variance: Floats | None = None


def scorings_for(problem: Problem) -> tuple[str, ...]:
    if problem.family.name == "cox":
        return "deviance", "c-index"
    if not problem.has_classes:
        return "deviance", "mse", "mae"
    return ("deviance", "mse", "mae", "misclassification", *(["auc"] * (problem.n_outputs == 1)))


def linear_predictors(X: Matrix, rows: Ints, solutions: Solutions, fill: Floats) -> Floats:
    """(models, outputs, rows), without the offset. `fill` has a value for each column's gaps."""
    n_models, n_outputs, n_used = solutions.coef.shape
    coef = solutions.coef.reshape(n_models * n_outputs, n_used)
    eta = np.empty((len(coef), len(rows)))
    units = np.zeros(n_used), np.ones(n_used), fill[solutions.columns]

    def combine(part: slice) -> None:
        eta[:, part] = make_block(X, rows[part], solutions.columns, *units).combine(coef)

    in_pieces = isinstance(X, np.ndarray)
    parallel_map(
        combine, blocks(len(rows), 64 + _CELLS // (n_used + 1) if in_pieces else len(rows))
    )
    eta += solutions.intercept.reshape(-1, 1)
    return eta.reshape(n_models, n_outputs, len(rows))


def predictors(problem: Problem, rows: Ints, solutions: Solutions, fill: Floats) -> Floats:
    eta = linear_predictors(problem.X, rows, solutions, fill)
    return eta if problem.offset is None else eta + problem.offset[:, rows]


def score_fold(
    moments: Moments, fold: Fold, solutions: Solutions, fill: Floats, scoring: str, by_row: bool
) -> Scores:
    """`fill` is the training rows' means. With `by_row`, also the score's variance over rows."""
    problem, (train, test) = fold
    weights, family = problem.weights[test], problem.family.name
    total = float(weights.sum())
    if moments.use_products and scoring in ("deviance", "mse") and not by_row:
        return Scores(_squared_error(moments.products(test, fill), solutions), total)
    if family == "cox" and scoring == "deviance":
        # A small fold has too few rows for risk sets, so it is scored by what it adds to the rest.
        rows = np.sort(np.r_[train, test])
        eta = predictors(problem, rows, solutions, fill)
        known = eta.take(np.searchsorted(rows, train), axis=2)
        added = deviance(problem, rows, eta) - deviance(problem, train, known)
        return Scores(added / total, total)

    eta, y = predictors(problem, test, solutions, fill), problem.y.take(test, axis=1)
    if scoring in LARGER_IS_BETTER:
        if scoring == "auc":  # a positive row is an event that every negative row outlives
            y = np.array([np.full(len(test), -np.inf), 1 - y[0], y[0]])
        shares = concordance(y, weights, eta[:, 0])
        return Scores(np.nan_to_num(shares), 0.0 if np.isnan(shares[0]) else total)
    with np.errstate(over="ignore", invalid="ignore"):  # a wild prediction is just a bad score
        losses = _row_losses(problem, y, eta, scoring)
        mean = losses @ weights / total
        variance = (losses - mean[:, None]) ** 2 @ weights / total if by_row else None
    return Scores(mean, total, variance)


def deviance(problem: Problem, rows: Ints, eta: Floats) -> Floats:
    """The total over these rows, for each model."""
    strata = None if problem.strata is None else problem.strata[rows]
    return (
        2 * problem.family.bind(problem.y[:, rows], problem.weights[rows], strata).evaluate(eta)[0]
    )


def _row_losses(problem: Problem, y: Floats, eta: Floats, scoring: str) -> Floats:
    family = problem.family
    if scoring == "deviance":
        losses = family.loss(y, eta).sum(axis=1)
        if problem.has_classes:
            losses = np.clip(losses, -np.log1p(-_LEAST_PROBABILITY), -np.log(_LEAST_PROBABILITY))
        return 2 * losses
    if scoring == "misclassification":
        if len(y) == 1:
            return ((family.mean(eta[:, 0]) > 0.5) != y[0]).astype(np.float64)
        return (eta.argmax(axis=1) != y.argmax(axis=0)).astype(np.float64)
    errors = np.abs(family.mean(eta) - y) ** (2 if scoring == "mse" else 1)
    is_binary = problem.has_classes and len(y) == 1  # both classes count, as in glmnet
    return errors.sum(axis=1) * (2 if is_binary else 1)


def _squared_error(products: Products, solutions: Solutions) -> Floats:
    """From the rows' cross-products, without reading X."""
    mean, covariance = products
    n_models, n_outputs, n_used = solutions.coef.shape
    used = np.concatenate((solutions.columns, np.arange(len(mean) - n_outputs, len(mean))))
    contrasts = np.zeros((n_models * n_outputs, len(used)))
    contrasts[:, :n_used] = solutions.coef.reshape(len(contrasts), n_used)
    for k in range(n_outputs):
        contrasts[k::n_outputs, n_used + k] = -1
    variance = np.vecdot(contrasts @ covariance.take(used, 0).take(used, 1), contrasts)
    bias = contrasts @ mean[used] + solutions.intercept.ravel()
    return (np.maximum(variance, 0) + bias**2).reshape(n_models, n_outputs).sum(axis=1)
