"""Small problems have a solver of their own. It and the general ones check each other."""

import numpy as np
import pytest
from glm.problems import (
    assert_optimal_path,
    assert_same_models,
    draw_target,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.reference import Problem, kkt_violation

import riata
from riata.glm.tracing import small
from riata.glm.tracing.tracer import Tracer

CHANGES = {
    "plain": {},
    "elastic net": {"l1_ratio": 0.3},
    "ridge": {"l1_ratio": 0.0},
    "no intercept": {"fit_intercept": False, "standardize": False},
    "unpenalised": {"penalty_factor": np.r_[0, 0, np.inf, np.linspace(0.5, 3, 9)]},
    "bounds": {"bounds": (np.full(12, -0.1), np.full(12, 0.2))},
    "groups": {"feature_groups": np.array([0, 1, 1, 2, 0, 3, 3, 3, 3, 4, 5, 5])},
}
CASES = [
    (family, change)
    for family in ["gaussian", "binomial", "poisson", "cox", "multi_gaussian", "multinomial"]
    for change in CHANGES
    if not (family.startswith("multi") and change == "bounds")
]


@pytest.mark.parametrize(("family", "change"), CASES)
def test_both_solvers_give_one_path(family, change, monkeypatch):
    problem = with_weights_and_offset(make_problem(family, 200, 12)).but(**CHANGES[change])
    with monkeypatch.context() as patch:
        patch.delattr(Tracer, "_follow")
        path = fit_path(problem, alphas=20)
    monkeypatch.setattr(small, "MOST_VARIABLES", 0)
    general = fit_path(problem, alphas=20)
    assert_optimal_path(problem, path)
    assert_optimal_path(problem, general)
    np.testing.assert_array_equal(path.n_features, general.n_features)
    np.testing.assert_allclose(path.deviance_ratio, general.deviance_ratio, atol=1e-8)
    assert_same_models(problem, path_coefficients(path), path_coefficients(general), slack=0.01)


def test_the_general_solvers_take_over_where_it_fails(monkeypatch):
    problem, solve = make_problem("binomial", 200, 12), small.SmallPath.solve
    monkeypatch.setattr(small.SmallPath, "solve", lambda self, alphas: solve(self, alphas[:3]))
    path = fit_path(problem, alphas=10, alpha_min_ratio=0.01)
    assert len(path.alphas) == 10
    assert_optimal_path(problem, path)


@pytest.mark.parametrize("family", ["multi_gaussian", "multinomial"])
@pytest.mark.parametrize("seed", range(3))
def test_groups_of_nearly_equal_columns_need_no_other_solver(family, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = 0.1 * rng.standard_normal((300, 30)) + rng.standard_normal((300, 1))
    problem = Problem(X, draw_target(family, X, rng), family)
    monkeypatch.delattr(Tracer, "_follow")
    assert_optimal_path(problem, fit_path(problem))


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox", "multinomial"])
def test_long_forecasts_keep_every_model_exact(family, l1_ratio, monkeypatch):
    problem = make_problem(family, 400, 8).but(l1_ratio=l1_ratio)
    monkeypatch.delattr(Tracer, "_follow")
    path = fit_path(problem, alphas=np.geomspace(1, 1e-7, 400))
    models = zip(path.alphas, *path_coefficients(path), strict=True)
    actual = [kkt_violation(problem, *model) for model in models]
    assert max(actual) < 1e-9
    assert (actual <= path.kkt_violation + 1e-12).all()
    assert path.kkt_violation.max() < 1e-8


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("groups", [None, np.r_[0, 0, 0, 0, np.arange(8) // 2 + 1]])
def test_unpenalised_dummies_do_not_drift_against_the_intercept(family, l1_ratio, groups):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = np.c_[np.eye(4)[rng.integers(0, 4, 300)], rng.standard_normal((300, 8))]
        y = X @ rng.standard_normal(12) / 3 + rng.logistic(size=300)
        y = y > 0 if family == "binomial" else y
        alphas, factors = np.geomspace(1, 1e-5, 100), np.arange(12) >= 4
        path = riata.fit_path(X, y, family, l1_ratio, alphas, factors, feature_groups=groups)
        assert np.abs(path.coef.toarray()).max() < 3


@pytest.mark.filterwarnings("ignore::riata.RiataWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_tiny_group_keeps_its_direction(seed):
    """A copy of a column takes a share of its coefficients that is hardly above rounding."""
    problem = make_problem("multinomial", 60, 6, seed, fit_intercept=False)
    problem.X[:, 3:5] = problem.X[:, :2] * [1, -1]
    assert_optimal_path(problem, fit_path(problem, alphas=6, alpha_min_ratio=0.02))
