"""Models too large for a Hessian, which coordinate descent solves from the rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from glm import reference
from glm.problems import (
    MAIN_FAMILIES,
    assert_optimal_path,
    assert_same_models,
    draw_target,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.reference import Problem
from numpy.testing import assert_array_equal

GRID = {"alphas": 20, "alpha_min_ratio": 0.03}


def word_counts(family, **options):
    """Columns from common to rare, with 0 for most cells."""
    rng = np.random.default_rng(0)
    X = rng.poisson(np.geomspace(0.7, 0.02, 900), (300, 900)).astype(float)
    return Problem(X, draw_target(family, X - 0.7, rng), family, **options)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "multinomial", "cox"])
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 0.3, "bounds": (-0.2, 0.4)}, {"fit_intercept": False, "standardize": False}],
    ids=["plain", "bounded-net", "raw"],
)
def test_sparse_columns_give_the_dense_solution(family, options):
    problem = with_weights_and_offset(word_counts(family, **options))
    path = fit_path(problem.but(X=sp.csc_array(problem.X)), **GRID)
    assert path.n_features.max() > 60
    assert_optimal_path(problem, path)
    expected = path_coefficients(fit_path(problem, **GRID))
    assert_same_models(problem, path_coefficients(path), expected, slack=2)


def test_many_sparse_rows():
    rng = np.random.default_rng(0)
    X = sp.random_array((9000, 500), density=0.004, rng=rng, format="csc")
    problem = Problem(X.toarray(), draw_target("binomial", 5 * X[:, :3].toarray(), rng), "binomial")
    path = fit_path(problem.but(X=X), **GRID)
    assert path.n_features.max() > 200
    assert_optimal_path(problem, path)


@pytest.mark.parametrize("family", ["gaussian", "multi_gaussian", "poisson", "multinomial", "cox"])
@pytest.mark.parametrize("shape", [(90, 700), (3000, 60)], ids=["wide", "tall"])
def test_scattered_groups_of_nearly_equal_columns(family, shape):
    problem = make_problem(family, *shape)
    groups = np.random.default_rng(1).integers(shape[1] // 4, size=shape[1])
    first = np.argmax(groups == groups[:, None], axis=1)
    problem = problem.but(X=problem.X[:, first] + 0.05 * problem.X, feature_groups=groups)
    path = fit_path(problem, **GRID)
    assert reference.worst_violation(problem, path.alphas, *path_coefficients(path)) < 3e-6


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("layout", ["grouped", "sparse"])
def test_dependent_indicators_converge_at_tiny_alphas(family, layout):
    """Each factor's indicators sum to 1, and the last factor merges levels of the first."""
    rng = np.random.default_rng(0)
    levels = np.minimum(rng.geometric(0.12, (4, 2500)), 30) - 1
    X = np.hstack([np.eye(codes.max() + 1)[codes] for codes in (*levels, levels[0] // 3)])
    problem = Problem(X, draw_target(family, 2 * X, rng), family)
    if layout == "grouped":
        problem = problem.but(feature_groups=np.arange(X.shape[1]) // 2)
    given = problem.but(X=sp.csc_array(X)) if layout == "sparse" else problem
    alphas = fit_path(given, alphas=1).alphas[0] * np.geomspace(1, 1e-4, 25)
    assert_optimal_path(problem, fit_path(given, alphas=alphas))


@pytest.mark.parametrize("family", ["multi_gaussian", "multinomial"])
def test_columns_that_share_a_factor(family):
    problem = make_problem(family, 100, 900)
    problem = problem.but(X=problem.X + 2 * problem.X[:, -1:])
    path = fit_path(problem, **GRID)
    assert reference.worst_violation(problem, path.alphas, *path_coefficients(path)) < 3e-6


@pytest.mark.parametrize("family", ["gaussian", "multi_gaussian", "multinomial", "cox"])
@pytest.mark.parametrize(("rank", "noise"), [(1, 0), (3, 0), (10, 1e-3)])
def test_columns_that_are_nothing_but_factors(family, rank, noise):
    rng = np.random.default_rng(rank)
    X = rng.standard_normal((150, rank)) @ rng.standard_normal((rank, 360))
    X = X / X.std(axis=0) + noise * rng.standard_normal(X.shape)
    problem = Problem(X, draw_target(family, X, rng), family, feature_groups=np.arange(360) // 3)
    path = fit_path(problem, **GRID)
    assert reference.worst_violation(problem, path.alphas, *path_coefficients(path)) < 3e-6


@pytest.mark.parametrize("spread", [0.3, 2.0], ids=["overlapping", "in-clusters"])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.0}, {"fit_intercept": False}])
def test_many_classes_on_many_rows(spread, options):
    rng = np.random.default_rng(0)
    y = rng.integers(14, size=900)
    X = rng.standard_normal((900, 12)) + spread * rng.standard_normal((7, 12))[y // 2]
    problem = Problem(X, y, "multinomial", sample_weight=rng.uniform(0.5, 2, 900), **options)
    path = fit_path(problem, alphas=20, alpha_min_ratio=1e-3)
    assert reference.worst_violation(problem, path.alphas, *path_coefficients(path)) < 1e-7


@pytest.mark.parametrize("family", MAIN_FAMILIES)
@pytest.mark.parametrize("plain", [True, False])
def test_wide_ridge(family, plain):
    problem = make_problem(family, 50, 300, l1_ratio=0.0)
    if not plain:
        factors = np.r_[0, np.inf, np.linspace(0.2, 3, 298)]
        problem = with_weights_and_offset(problem).but(penalty_factor=factors, standardize=False)
    assert_optimal_path(problem, fit_path(problem, **GRID))
    with pytest.raises(ValueError, match="keeps more than 2 features"):
        fit_path(problem, max_features=2)


def test_groups_of_one_column_keep_their_own_factors():
    groups, factors = np.array([3, 2, 1, 0, 4, 4]), np.array([0.1, 1, 3, 9, np.inf, np.inf])
    problem = make_problem("binomial", 80, 6, feature_groups=groups, penalty_factor=factors)
    assert_optimal_path(problem, fit_path(problem, **GRID))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_number_of_threads_changes_nothing(family):
    problem = word_counts(family)
    problem = problem.but(X=sp.csc_array(problem.X))
    one, several = (fit_path(problem, n_jobs=n_jobs, **GRID).coef.toarray() for n_jobs in (1, 3))
    assert_array_equal(one, several)


@pytest.mark.parametrize("n_strata", [1, 2])
def test_cox_with_risks_whose_squares_underflow(n_strata):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 3))
    X[:, 0] = np.arange(120)  # it orders the deaths perfectly
    y = np.c_[200 - X[:, 0], rng.random(120) < 0.8]
    problem = Problem(X, y, "cox", strata=np.arange(120) % n_strata)
    path = fit_path(problem, alphas=np.geomspace(0.5, 1e-6, 30))
    assert np.ptp(X @ path.coef.toarray()[-1]) > 600
    assert reference.worst_violation(problem, path.alphas, *path_coefficients(path)) < 1e-8


@pytest.mark.parametrize("shared", [0, 1], ids=["swept", "factored"])
def test_hundreds_of_columns_on_many_rows(shared):
    problem = make_problem("gaussian", 1450, 1700)
    X = problem.X + shared * np.random.default_rng(1).standard_normal((1450, 1))
    path = fit_path(problem.but(X=X), alphas=40, alpha_min_ratio=0.004)
    assert path.n_features[-12] > 400
    coef, intercept = path.coef.toarray(), np.ravel(path.intercept)
    slopes = (problem.y - coef @ X.T - intercept[:, None]) @ X / len(X) / X.std(axis=0)
    pull = path.alphas[:, None]
    excess = np.where(coef != 0, np.abs(slopes - pull * np.sign(coef)), np.abs(slopes) - pull)
    assert excess.max() < 1e-6
