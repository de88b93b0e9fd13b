"""Makes problems of any family, and hands them to riata."""

import numpy as np
from glm import reference
from glm.reference import Problem
from numpy.testing import assert_allclose
from scipy.special import expit

import riata

TRUE_COLUMNS = [0, 1, 2]
# One of each kind of target, for tests that the variants of a family cannot affect.
MAIN_FAMILIES = ["gaussian", "multi_gaussian", "binomial", "multinomial", "poisson", "gamma", "cox"]

_OPTIONS = [
    "l1_ratio",
    "penalty_factor",
    "feature_groups",
    "bounds",
    "fit_intercept",
    "standardize",
]
_ROW_DATA = ["sample_weight", "offset", "strata"]


def draw_target(family, X, rng, strength=1.0):
    """A y that depends on the first three columns of X, which should have about unit scale."""
    n = len(X)
    signals = strength * X[:, :3] @ [[1.2, -1.0, 0.0], [-1.0, 0.0, 1.2], [0.9, 1.0, -1.0]]
    signal = signals[:, 0]
    if family == "gaussian":
        return 1 + signal + rng.standard_normal(n)
    if "gaussian" in family:
        return (1 + signals + rng.standard_normal((n, 3))) * [1, 2, 0.5]
    if family == "binomial":
        return rng.binomial(1, expit(1.5 * signal))
    if "multinomial" in family:
        return np.argmax(signals + rng.gumbel(size=(n, 3)), axis=1)
    if family == "poisson":
        return rng.poisson(np.exp(1 + 0.3 * signal)).astype(float)
    if family == "gamma":
        return rng.gamma(4, np.exp(0.3 * signal) / 4)
    tied_times = np.ceil(10 * rng.exponential(np.exp(-0.7 * signal)))
    return np.c_[tied_times, rng.random(n) < 0.8]


def make_problem(family, n=200, p=40, seed=0, strength=1.0, **options):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return Problem(X, draw_target(family, X, rng, strength), family, **options)


def with_weights_and_offset(problem, seed=1):
    rng = np.random.default_rng(seed)
    n = len(problem.X)
    offset = rng.normal(0, 0.3, (n, 3) if problem.family.startswith("multi") else n)
    return problem.but(sample_weight=rng.uniform(0.5, 2, n), offset=offset)


def riata_family(name):
    match name:
        case "multi_gaussian":
            return "gaussian"
        case "multi_gaussian_scaled":
            return riata.Gaussian(standardize_response=True)
        case "multinomial_ungrouped":
            return riata.Multinomial(grouped=False)
        case "cox_breslow":
            return riata.Cox(ties="breslow")
    return name


def _fields(problem, names):
    return {name: getattr(problem, name) for name in names}


def fit_path(problem, **options):
    given = {"family": riata_family(problem.family), **_fields(problem, _OPTIONS + _ROW_DATA)}
    return riata.fit_path(problem.X, problem.y, **given | options)


def estimator_for(problem, adaptive=False, **options):
    name = ("Adaptive" if adaptive else "") + "Lasso" + ("Classifier" * problem.has_classes)
    given = {"family": riata_family(problem.family), **_fields(problem, _OPTIONS)}
    return getattr(riata, name)(**given | options)


def fit_model(problem, groups=None, **options):
    model = estimator_for(problem, **options)
    return model.fit(problem.X, problem.y, groups=groups, **_fields(problem, _ROW_DATA))


def path_coefficients(path):
    return path.coef.toarray(), path.intercept


def tolerance(problem):
    return 1e-6 if "gaussian" in problem.family else 1e-5


def assert_optimal(problem, alpha, coef, intercept):
    assert reference.kkt_violation(problem, alpha, coef, intercept) < tolerance(problem)


def assert_optimal_path(problem, path):
    violation = reference.worst_violation(problem, path.alphas, *path_coefficients(path))
    assert violation < tolerance(problem)


def assert_same_models(problem, actual, expected, slack=1):
    """Compare two (coef, intercept) pairs, of one model or a path, on the standardised scale."""

    def standardized(coef, intercept):
        coef = np.reshape(coef, np.shape(expected[0]))
        intercept = np.reshape(intercept, coef.shape[:-1])
        if problem.fit_intercept and not problem.is_cox:
            intercept = intercept + coef @ np.average(problem.X, axis=0, weights=problem.weights)
        if problem.family.startswith("multinomial"):
            # A shift of all classes changes nothing, unless a penalty sees it.
            free = reference.rescaled_factors(problem) == 0
            coef = coef - free * coef.mean(axis=-2, keepdims=True)
            intercept = intercept - intercept.mean(axis=-1, keepdims=True)
        return coef * problem.column_sd, intercept

    for ours, theirs in zip(standardized(*actual), standardized(*expected), strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=slack * tolerance(problem))
