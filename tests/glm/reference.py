"""The penalised problem of every family, written out slowly and plainly. It imports no riata.

Inside, every linear predictor has a column for each output, and coefficients have a row for each.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

FAMILIES = [
    "gaussian",
    "multi_gaussian",
    "multi_gaussian_scaled",
    "binomial",
    "multinomial",
    "multinomial_ungrouped",
    "poisson",
    "gamma",
    "cox",
    "cox_breslow",
]


@dataclass(frozen=True)
class Problem:
    """Data and options, under the names that `fit_path` gives them. Classes are 0, 1, ..."""

    X: np.ndarray
    y: np.ndarray
    family: str = "gaussian"
    l1_ratio: float = 1.0
    penalty_factor: np.ndarray | None = None
    feature_groups: np.ndarray | None = None
    bounds: tuple | None = None
    fit_intercept: bool = True
    standardize: bool = True
    sample_weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    strata: np.ndarray | None = None

    def but(self, **changes):
        return replace(self, **changes)

    def rows(self, index):
        names = ["X", "y", "sample_weight", "offset", "strata"]
        given = [name for name in names if getattr(self, name) is not None]
        return self.but(**{name: getattr(self, name)[index] for name in given})

    @property
    def is_cox(self):
        return self.family.startswith("cox")

    @property
    def has_classes(self):
        return "nomial" in self.family

    @property
    def weights(self):
        return np.ones(len(self.X)) if self.sample_weight is None else self.sample_weight

    @property
    def offsets(self):
        return np.zeros((len(self.X), 1)) if self.offset is None else as_columns(self.offset)

    @property
    def column_sd(self):
        return weighted_sd(self.X, self.weights)

    def eta(self, coef, intercept):
        return self.X @ np.atleast_2d(coef).T + intercept + self.offsets


def as_columns(values):
    return np.reshape(values, (len(values), -1))


def weighted_sd(values, weights, centred=True):
    centre = np.average(values, axis=0, weights=weights) if centred else 0
    return np.sqrt(np.average((values - centre) ** 2, axis=0, weights=weights))


def targets(problem, eta):
    """y in the shape of `eta`."""
    if problem.family.startswith("multinomial"):
        return np.eye(eta.shape[1])[problem.y]
    return as_columns(problem.y)


def mean(problem, eta):
    if "gaussian" in problem.family:
        return eta
    if problem.family == "binomial":
        return expit(eta)
    return softmax(eta, axis=1) if problem.has_classes else np.exp(eta)


def unit_deviance(problem, eta):
    """One value a row, for every family but Cox."""
    y, mu = targets(problem, eta), mean(problem, eta)
    if "gaussian" in problem.family:
        terms = (y - mu) ** 2
    elif problem.family == "binomial":
        terms = 2 * (np.logaddexp(0, eta) - y * eta)
    elif problem.has_classes:
        terms = 2 * y * (logsumexp(eta, axis=1, keepdims=True) - eta)
    elif problem.family == "poisson":
        terms = 2 * (xlogy(y, y / mu) - (y - mu))
    else:
        terms = 2 * (y / mu - np.log(y / mu) - 1)
    return terms.sum(axis=1)


def risk_sets(problem):
    """The terms of the partial likelihood: (stratum, time, weight, each row's share at risk)."""
    stop, event = problem.y[:, -2], (problem.y[:, -1] > 0) & (problem.weights > 0)
    start = problem.y[:, 0] if problem.y.shape[1] == 3 else -np.inf
    strata = np.zeros(len(stop)) if problem.strata is None else problem.strata
    for stratum, time in sorted(set(zip(strata[event], stop[event], strict=True))):
        at_risk = (strata == stratum) & (start < time) & (time <= stop)
        tied = at_risk & event & (stop == time)
        for k in range(tied.sum()):
            gone = 0 if problem.family == "cox_breslow" else k / tied.sum()
            yield stratum, time, problem.weights[tied].mean(), at_risk - gone * tied


def cox_deviance(problem, eta):
    weights, event = problem.weights, problem.y[:, -1]
    risk = weights * np.exp(eta[:, 0])
    fitted, saturated = weights * event @ eta[:, 0], 0
    for _, time, weight, share in risk_sets(problem):
        fitted -= weight * np.log(share @ risk)
        # At best, the tied events hold all the risk.
        saturated -= weight * np.log(share @ (weights * event * (problem.y[:, -2] == time)))
    return 2 * (saturated - fitted)


def deviance(problem, eta):
    """The total, with the weights as given."""
    if problem.is_cox:
        return cox_deviance(problem, eta)
    return problem.weights @ unit_deviance(problem, eta)


def survival(problem, coef, rows, times):
    """The survival curves of some of the training rows."""
    relative_risk = np.exp(problem.eta(coef, 0)[:, 0])
    strata = np.zeros(len(problem.X)) if problem.strata is None else problem.strata
    hazard = np.zeros((len(rows), len(times)))
    for stratum, time, weight, share in risk_sets(problem):
        step = weight / (share @ (problem.weights * relative_risk))
        hazard += step * np.outer(strata[rows] == stratum, time <= np.asarray(times))
    return np.exp(-hazard * relative_risk[rows, None])


def loss_gradient(problem, eta):
    """The derivative of half the mean deviance by each entry of `eta`."""
    weights = problem.weights / problem.weights.sum()
    if problem.is_cox:
        with np.errstate(divide="ignore"):
            terms = [
                (w, np.log(share * weights) + eta[:, 0]) for *_, w, share in risk_sets(problem)
            ]
        expected = sum(w * softmax(logs) for w, logs in terms)
        return as_columns(expected / problem.weights.sum() - weights * problem.y[:, -1])
    y, mu = targets(problem, eta), mean(problem, eta)
    return weights[:, None] * (1 - y / mu if problem.family == "gamma" else mu - y)


def rescaled_factors(problem):
    """The finite factors have mean 1."""
    given = problem.penalty_factor
    factors = np.ones(problem.X.shape[1]) if given is None else np.asarray(given, float)
    return factors / factors[np.isfinite(factors)].mean()


def penalty_blocks(problem, n_outputs):
    """Each set of coefficients that shares a norm: (outputs, columns)."""
    labels = problem.feature_groups
    labels = np.arange(problem.X.shape[1]) if labels is None else np.asarray(labels)
    varies = np.ptp(problem.X[problem.weights > 0], axis=0) > 0
    usable = varies & np.isfinite(rescaled_factors(problem))
    outputs = np.arange(n_outputs)
    for label in np.unique(labels[usable]):
        for together in outputs[:, None] if "ungrouped" in problem.family else [outputs]:
            yield together, np.flatnonzero((labels == label) & usable)


def kkt_violation(problem, alpha, coef, intercept):
    """How far a model is from optimal, as a gradient on the standardised scale; 0 at the optimum.

    It is infinite if the model breaks a bound or uses a coefficient that it may not use.
    """
    coef = np.atleast_2d(coef)
    residual = loss_gradient(problem, problem.eta(coef, intercept))
    has_intercept = problem.fit_intercept and not problem.is_cox
    centre = np.average(problem.X, axis=0, weights=problem.weights) if has_intercept else 0
    x_scale = problem.column_sd if problem.standardize else np.ones(coef.shape[1])
    y_scale, ridge_divisor = np.ones((len(coef), 1)), 1
    if problem.family == "gaussian":
        shifted = problem.y - problem.offsets[:, 0]
        ridge_divisor = weighted_sd(shifted, problem.weights, centred=has_intercept)
    if problem.family == "multi_gaussian_scaled":
        y_scale = weighted_sd(problem.y - problem.offsets, problem.weights)[:, None]

    lower, upper = (np.broadcast_to(b, coef.shape) for b in problem.bounds or (-np.inf, np.inf))
    at_lower, at_upper = (np.isclose(coef, b, rtol=1e-8, atol=0) for b in (lower, upper))
    if ((coef < lower) & ~at_lower).any() or ((coef > upper) & ~at_upper).any():
        return np.inf
    if not has_intercept and np.any(intercept):
        return np.inf

    violations = [np.abs(residual.sum(axis=0) / y_scale[:, 0]).max() if has_intercept else 0]
    gradient = residual.T @ (problem.X - centre) / y_scale
    factors, unchecked = rescaled_factors(problem), coef.copy()
    for outputs, columns in penalty_blocks(problem, len(coef)):
        block = np.ix_(outputs, columns)
        unchecked[block] = 0
        b = (coef * x_scale / y_scale)[block]
        strength = alpha * factors[columns[0]]
        threshold = strength * problem.l1_ratio * np.sqrt(len(columns))
        slope = gradient[block] / x_scale[columns]
        slope += strength * (1 - problem.l1_ratio) / ridge_divisor * b
        if b.any():
            slope += threshold * b / np.linalg.norm(b)
        slope[(at_lower[block] & (slope > 0)) | (at_upper[block] & (slope < 0))] = 0
        violations.append(np.linalg.norm(slope) - (0 if b.any() else threshold))
    return np.inf if unchecked.any() else np.max(violations)


def worst_violation(problem, alphas, coefs, intercepts):
    points = zip(alphas, coefs, intercepts, strict=True)
    return np.max([kkt_violation(problem, *point) for point in points])
