"""The grid, the path object, and the predictions of a fitted model."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from glm import reference
from glm.problems import (
    MAIN_FAMILIES,
    assert_optimal,
    assert_same_models,
    draw_target,
    fit_model,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.recordings import problem_of
from glm.reference import FAMILIES, Problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import riata


def columns_in_use(coef):
    return np.count_nonzero(np.atleast_2d(coef).any(axis=0))


@pytest.mark.parametrize("grouped", [False, True], ids=["columns", "groups"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_grid_starts_where_the_first_feature_enters(family, grouped):
    groups = np.arange(9) // 3 if grouped else None
    problem = with_weights_and_offset(make_problem(family, 60, 9, feature_groups=groups))
    path = fit_path(problem, alphas=5, alpha_min_ratio=0.1)
    assert_allclose(path.alphas, path.alphas[0] * np.geomspace(1, 0.1, 5))
    assert path.n_features[0] == 0
    assert path.coef_at(0.999 * path.alphas[0])[0].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "cox"])
def test_the_grid_starts_from_the_exact_fit_of_the_unpenalised_columns(family):
    problem = problem_of(f"{family}-tall-combined")
    path = fit_path(problem, alphas=2, alpha_min_ratio=0.5)
    null = path.coef_at(path.alphas[0])
    assert reference.kkt_violation(problem, path.alphas[0], *null) < 1e-7
    assert reference.kkt_violation(problem, path.alphas[0] * (1 - 1e-5), *null) > 1e-7


@pytest.mark.parametrize(("p", "ratio"), [(19, 1e-4), (20, 1e-4), (21, 1e-2)])
def test_the_grid_is_shorter_with_more_columns_than_rows(p, ratio):
    alphas = fit_path(make_problem("gaussian", 20, p)).alphas
    assert alphas[1] / alphas[0] == pytest.approx(ratio ** (1 / 99))


def test_an_automatic_path_ends_once_nearly_all_is_explained():
    X = make_problem("gaussian").X
    path = riata.fit_path(X, X[:, 0] - X[:, 1])
    assert path.deviance_ratio[-2] <= 0.999 < path.deviance_ratio[-1]


def test_a_given_grid_is_sorted_and_solved_to_its_end():
    X = make_problem("gaussian").X
    alphas = np.geomspace(1e-6, 10, 30)
    assert_allclose(riata.fit_path(X, X[:, 0] - X[:, 1], alphas=alphas).alphas, alphas[::-1])


def test_the_first_ridge_point_is_a_true_solution():
    problem = make_problem("gaussian", l1_ratio=0)
    path = fit_path(problem)
    Z, y = (problem.X - problem.X.mean(axis=0)) / problem.column_sd, problem.y
    penalty = path.alphas[0] / y.std() * np.eye(40)
    expected = np.linalg.solve(Z.T @ Z / len(y) + penalty, Z.T @ y / len(y))
    assert_allclose(path.coef.toarray()[0] * problem.column_sd, expected, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_any_alpha_is_solved_and_not_interpolated(family):
    problem = with_weights_and_offset(make_problem(family, 80, 8, strength=0.6, l1_ratio=0.8))
    path = fit_path(problem, alphas=3, alpha_min_ratio=0.05)
    for alpha in path.alphas[0] * np.array([3, 0.5, 0.1, 0.004, 0]):
        coef, intercept = path.coef_at(alpha)
        assert_optimal(problem, alpha, coef, intercept)
        eta = path.predict(problem.X, alpha=alpha, offset=problem.offset)
        assert_allclose(reference.as_columns(eta), problem.eta(coef, intercept), atol=1e-5)
        model = fit_model(problem, alpha=alpha)
        assert model.alpha_ == alpha
        assert_optimal(problem, alpha, model.coef_, model.intercept_)


@pytest.mark.parametrize("adaptive", [False, True], ids=["lasso", "adaptive"])
@pytest.mark.parametrize("family", ["gaussian", "multinomial", "cox"])
def test_the_path_of_a_fitted_model_is_solved_at_any_alpha(family, adaptive):
    problem = with_weights_and_offset(make_problem(family, 80, 8))
    model = fit_model(problem, adaptive=adaptive, alphas=3, alpha_min_ratio=0.1, cv=3)
    problem = problem.but(penalty_factor=getattr(model, "penalty_factor_", None))
    alpha = 0.2 * model.path_.alphas[0]
    coef, intercept = model.path_.coef_at(alpha)
    assert_optimal(problem, alpha, coef, intercept)
    eta = model.path_.predict(problem.X, alpha, problem.offset)
    assert_allclose(reference.as_columns(eta), problem.eta(coef, intercept), atol=1e-9)


@pytest.mark.parametrize(
    "change", [lambda X: X + 1, lambda X: np.roll(X, 1, 0)], ids=["values", "order"]
)
def test_a_path_refuses_to_solve_on_an_x_that_has_changed(change):
    X = np.array([[0.0, 1], [1, 0], [1, 1], [0, 0]] * 4)
    path = riata.fit_path(X, X[:, 0] + np.arange(16), alphas=[0.5, 0.1])
    before = path.coef_at(0.1)[0]
    X[:] = change(X)
    assert_array_equal(path.coef_at(0.1)[0], before)
    with pytest.raises(ValueError, match="X has changed"):
        path.coef_at(0.3)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("family", MAIN_FAMILIES)
def test_a_path_predicts_at_every_alpha(family, layout):
    problem = with_weights_and_offset(make_problem(family, 50, 8))
    path = fit_path(problem, alphas=4, alpha_min_ratio=0.1)
    coefs, intercepts = path_coefficients(path)
    expected = np.stack([problem.eta(*point) for point in zip(coefs, intercepts, strict=True)], 1)
    expected = expected if family.startswith("multi") else expected[:, :, 0]
    assert_allclose(path.predict(layout(problem.X), offset=problem.offset), expected, atol=1e-10)
    assert_array_equal(path.n_features, [columns_in_use(coef) for coef in coefs])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_predicts_the_mean(family):
    problem = with_weights_and_offset(make_problem(family, 50, 8))
    model = fit_model(problem, alpha=0.03)
    eta = problem.eta(model.coef_, model.intercept_)
    mean = reference.mean(problem, eta)
    predicted = model.predict(problem.X, offset=problem.offset)
    if not problem.has_classes:
        assert_allclose(predicted, mean.squeeze())
        return
    probabilities = np.c_[1 - mean, mean] if family == "binomial" else mean
    assert model.coef_.shape == (eta.shape[1], 8)
    assert_allclose(model.decision_function(problem.X, offset=problem.offset), eta.squeeze())
    assert_allclose(model.predict_proba(problem.X, offset=problem.offset), probabilities)
    assert_array_equal(predicted, probabilities.argmax(axis=1))


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_classifier_takes_its_family_from_the_classes(family):
    problem = make_problem(family, 60, 8)
    model = riata.LassoClassifier(alpha=0.05).fit(problem.X, problem.y)
    assert (model.family_, model.task_) == (family, "classification")
    assert_optimal(problem, 0.05, model.coef_, model.intercept_)


@pytest.mark.parametrize("family", ["cox", "cox_breslow"])
def test_survival_curves_follow_the_tie_rule_of_the_fit(family):
    problem = with_weights_and_offset(make_problem(family, 60, 5))
    problem = problem.but(strata=np.array(["north", "south", "west"] * 20))
    model = fit_model(problem, alpha=0.05)
    times, curves = model.predict_survival(problem.X, offset=problem.offset, strata=problem.strata)
    assert set(times) >= set(problem.y[problem.y[:, 1] == 1, 0])
    assert_allclose(curves, reference.survival(problem, model.coef_, range(60), times), atol=1e-9)


def test_summaries_report_the_fit():
    problem = make_problem("gaussian", 60, 8)
    problem = problem.but(X=problem.X * np.arange(1, 9))
    path = fit_path(problem, alphas=6)
    squared_error = ((path.predict(problem.X).T - problem.y) ** 2).mean(axis=1)
    summary = path.summary()
    assert_allclose(summary["alpha"], path.alphas)
    assert_array_equal(summary["n_features"], path.n_features)
    assert_allclose(summary["rmse"], np.sqrt(squared_error), atol=1e-7)
    for name in ("r2", "deviance_ratio"):
        assert_allclose(summary[name], 1 - squared_error / problem.y.var(), atol=1e-7)

    model = fit_model(problem, alpha=0.1)
    assert_allclose(model.scores_, np.abs(model.coef_) * problem.column_sd)
    assert_array_equal(model.indices_, np.argsort(-model.scores_)[: columns_in_use(model.coef_)])
    assert_allclose(model.summary()["score"], model.scores_)
    assert model.r2_ == pytest.approx(model.score(problem.X, problem.y))
    assert model.deviance_ratio_ == pytest.approx(model.r2_)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_deviance_ratio_of_a_model_is_its_own_when_relaxed(family):
    problem = with_weights_and_offset(make_problem(family, 80, 3))
    unpenalised = fit_path(problem, alphas=[0.05, 0]).deviance_ratio
    for relax, expected in zip([False, 0.0], unpenalised, strict=True):
        model = fit_model(problem, alpha=0.05, relax=relax)
        assert model.deviance_ratio_ == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "multi_gaussian"])
def test_r2_is_against_the_mean_of_y_whatever_the_null_model(family):
    problem = with_weights_and_offset(make_problem(family, 60, 5, fit_intercept=False))
    model = fit_model(problem, alpha=0.1)
    predicted = model.predict(problem.X, offset=problem.offset)
    options = {"sample_weight": problem.weights, "multioutput": "variance_weighted"}
    expected = r2_score(problem.y, predicted, **options)
    assert model.r2_ == pytest.approx(expected)
    assert model.path_.summary()["r2"][0] == pytest.approx(expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_max_features_ends_the_path_before_a_larger_model(family):
    problem = make_problem(family, 80, 20)
    grid = {"alphas": 20, "alpha_min_ratio": 0.02}
    full, capped = fit_path(problem, **grid), fit_path(problem, max_features=6, **grid)
    length = np.argmax(full.n_features > 6)
    assert_allclose(capped.alphas, full.alphas[:length])
    expected = tuple(part[:length] for part in path_coefficients(full))
    assert_same_models(problem, path_coefficients(capped), expected)
    assert len(fit_model(problem, alpha="min", cv=3, max_features=2, **grid).indices_) <= 2


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_number_of_features_is_met_even_between_grid_points(family, count):
    problem = make_problem(family, 80, 20)
    model = fit_model(problem, n_features_to_select=count, alphas=6)
    assert len(model.indices_) == columns_in_use(model.coef_) == count
    assert_optimal(problem, model.alpha_, model.coef_, model.intercept_)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_sparse_input_is_never_made_dense(family):
    n = 6000
    rng = np.random.default_rng(0)
    signal = rng.standard_normal((n, 3))
    noise = sp.coo_array((np.ones(20 * n), rng.integers(0, n, (2, 20 * n))), shape=(n, n))
    X = sp.hstack([sp.coo_array(signal), noise], "csr")
    problem = Problem(X, draw_target(family, signal, rng), family)
    options = {"alphas": [0.3, 0.1, 0.05], "cv": 3}
    fit_model(problem, **options)  # the compiler's memory does not count
    tracemalloc.start()
    try:
        model = fit_model(problem, **options)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert set(model.indices_[:3]) == {0, 1, 2}
    assert peak < n * n  # an eighth of the dense matrix
