"""Information criteria: choosing alpha without cross-validation."""

import numpy as np
from scipy.special import gammaln

from riata.glm.pools import RowPool
from riata.glm.problem import Solutions
from riata.glm.sample import Sample
from riata.runtime.arrays import Floats, Ints

CRITERIA = ("aic", "bic", "ebic")
EBIC_GAMMA = 0.5


def criterion_values(name: str, sample: Sample, solutions: Solutions) -> Floats:
    """One value a model; smaller is better. It is infinite for a model too large to judge."""
    problem = sample.problem
    n_rows = problem.count(sample.rows)
    df = _degrees_of_freedom(sample, solutions)
    fit = n_rows * solutions.deviance
    n_values = n_rows * problem.n_outputs
    if problem.family.has_dispersion:
        fit = n_values * np.log(np.maximum(solutions.deviance / problem.n_outputs, 1e-300))
    values = fit + df * (2 if name == "aic" else np.log(n_rows))
    if name == "ebic":
        p = np.count_nonzero(np.isfinite(problem.by_feature(problem.factors)))
        k = solutions.n_features
        values += 2 * EBIC_GAMMA * (gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1))
    if sample.n_free >= n_rows:
        # As a model nears interpolation its deviance vanishes, and it would always win.
        values[df > n_values / 2] = np.inf
    return values


def _degrees_of_freedom(sample: Sample, solutions: Solutions) -> Floats:
    """The non-zero coefficients, less what the ridge term takes from them."""
    df = np.count_nonzero(solutions.coef, axis=(1, 2)).astype(np.float64)
    problem = sample.problem
    if problem.l1_ratio == 1 and problem.layout is not None:  # a category has one level to spare
        return ((solutions.coef != 0) @ np.asarray(sample.degrees)[solutions.columns]).sum(axis=1)
    if problem.l1_ratio == 1:
        return df
    ridge = sample.penalty(problem.l1_ratio).ridge
    spectrum: Floats = np.empty(0)
    last_support = None
    for index, alpha in enumerate(solutions.alphas):
        columns, coef = sample.from_solution(solutions, index)
        shrunk = (coef != 0) & (ridge[columns] > 0)
        if alpha == 0 or not shrunk.any():
            continue
        # Only a Gaussian spectrum stays the same for as long as the support does.
        support = columns.tobytes(), shrunk.tobytes()
        if not problem.is_gaussian or support != last_support:
            inverse_ridge = shrunk / np.maximum(ridge[columns], 1e-300)
            spectrum, last_support = _spectrum(sample, columns, coef, inverse_ridge), support
        df[index] += np.sum(spectrum / (spectrum + alpha)) - np.count_nonzero(shrunk)
    return df


def _spectrum(sample: Sample, columns: Ints, coef: Floats, inverse_ridge: Floats) -> Floats:
    """The eigenvalues of each output's Hessian, relative to the ridge term."""
    pool, values = sample.pool(columns), []
    weights = np.tile(sample.weights, (len(coef), 1))
    if isinstance(pool, RowPool):
        weights = sample.likelihood.diagonal(pool.predictors(coef.reshape(1, -1))[0])
    for row_weights, column_weights in zip(weights, inverse_ridge, strict=True):
        if isinstance(pool, RowPool) and len(columns) > len(sample.rows):
            matrix, roots = pool.block.kernel(column_weights), np.sqrt(row_weights)
        else:
            matrix = pool.column_gram(row_weights, np.arange(len(columns)))
            roots = np.sqrt(column_weights)
        values.append(np.linalg.eigvalsh(matrix * roots * roots[:, None]))
    return np.maximum(np.concatenate(values), 0)
