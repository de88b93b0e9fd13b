"""Choosing alpha: cross-validation, its folds and its grid, and the information criteria."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from glm import reference
from glm.problems import (
    assert_optimal,
    fit_model,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.reference import FAMILIES
from glm.reference_cv import best_and_1se, cv_curve, scorings, splits_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammaln
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from riata.glm.choosing.criteria import criterion_values
from riata.glm.choosing.workspace import Workspace


def refit_each_fold(problem, splits, alphas):
    return [path_coefficients(fit_path(problem.rows(rows), alphas=alphas)) for rows, _ in splits]


def assert_cv_matches(model, problem, splits, fold_paths, scoring="deviance"):
    mean, se = cv_curve(problem, splits, fold_paths, scoring)
    results = model.cv_results_
    assert_allclose([results["mean"], results["se"]], [mean, se], rtol=1e-5, atol=1e-5)
    best, within_1se = best_and_1se(np.round(results["mean"], 12), results["se"], scoring)
    assert model.alpha_min_ == results["alpha"][best]
    assert model.alpha_1se_ == results["alpha"][within_1se]


@pytest.mark.parametrize("design", ["tall", "wide", "sparse groups"])
@pytest.mark.parametrize("family", FAMILIES)
def test_cv_equals_a_refit_for_each_fold(family, design):
    n, p = (45, 60) if design == "wide" else (90, 9)
    problem = with_weights_and_offset(make_problem(family, n, p, l1_ratio=0.7))
    if design == "sparse groups":
        X = np.where(problem.X > -0.3, problem.X, 0)
        problem = problem.but(X=X, feature_groups=np.arange(p) // 3, bounds=(-0.4, np.inf))
    if problem.is_cox:
        problem = problem.but(strata=np.arange(n) % 2)
    given = problem.but(X=sp.csr_array(problem.X)) if design == "sparse groups" else problem
    splits = splits_of(np.arange(n) % 4 % 3)  # of unequal size
    alphas = fit_path(problem, alphas=5, alpha_min_ratio=0.1).alphas
    fold_paths = refit_each_fold(problem, splits, alphas)
    for scoring in scorings(family) if design == "tall" else ["deviance"]:
        model = fit_model(given, alpha="min", alphas=alphas, cv=splits, scoring=scoring)
        assert_cv_matches(model, problem, splits, fold_paths, scoring)
        assert_array_equal(model.cv_results_["n_features"], model.path_.n_features)
        assert model.alpha_ == model.alpha_min_
        assert_optimal(problem, model.alpha_, model.coef_, model.intercept_)


@pytest.mark.parametrize("shape", [(120, 10), (40, 80)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "splitter",
    [
        KFold(4),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(3, train_size=0.6, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_any_splitter_is_followed_on_the_reported_grid(family, splitter, shape):
    """The last two do not train on all the rows that they leave untested."""
    problem = make_problem(family, *shape)
    model = fit_model(problem, cv=splitter, alphas=6, alpha_min_ratio=0.05)
    splits = list(splitter.split(problem.X))
    fold_paths = refit_each_fold(problem, splits, model.cv_results_["alpha"])
    assert_cv_matches(model, problem, splits, fold_paths)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_column_that_is_constant_or_a_copy_in_one_fold_only(family):
    problem = make_problem(family, 60, 6)
    splits = splits_of(np.arange(60) % 3)
    train = splits[0][0]
    problem.X[train, 4] = 7.3
    problem.X[train[1:], 5] = problem.X[train[1:], 0]
    problem.X[train[0], [0, 5]] = 0
    alphas = np.geomspace(0.2, 0.005, 6)
    model = fit_model(problem.but(l1_ratio=0.9), alphas=alphas, cv=splits)
    fold_paths = refit_each_fold(problem.but(l1_ratio=0.9), splits, alphas)
    assert_cv_matches(model, problem, splits, fold_paths)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
def test_default_folds_are_stratified(family):
    """The empty model scores the same on every fold only if each has the same mix of rows."""
    kinds = np.repeat([0, 1, 2 if family == "multinomial" else 1], [20, 30, 50])
    y = np.c_[2 - kinds, kinds] if family == "cox" else kinds
    model = fit_model(make_problem(family, 100, 5).but(y=y), alphas=[100, 50])
    assert_allclose(model.cv_results_["se"], 0, atol=1e-7)


def test_default_folds_are_shuffled_by_random_state():
    problem = make_problem("gaussian", 100, 5)
    problem = problem.rows(np.argsort(problem.y))

    def errors(**options):
        return np.asarray(fit_model(problem, alphas=[100, 0.1], **options).cv_results_["mean"])

    assert errors(cv=2)[0] < 1.2 * problem.y.var() < errors(cv=KFold(2))[0]
    assert_array_equal(errors(), errors(random_state=0))
    assert (errors() != errors(random_state=1)).all()


@pytest.mark.parametrize("cv", [4, GroupKFold(4)], ids=["count", "splitter"])
def test_groups_decide_the_folds(cv):
    """Four groups go into four folds in one way only."""
    problem = make_problem("gaussian", 80, 6)
    groups = np.array(["ann", "bo", "cy", "di"])[np.arange(80) % 4]
    model = fit_model(problem, groups=groups, cv=cv, alphas=[0.5, 0.1, 0.02])
    splits = splits_of(groups)
    assert_cv_matches(model, problem, splits, refit_each_fold(problem, splits, [0.5, 0.1, 0.02]))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_grid_is_extended_past_a_best_alpha_at_its_end(family):
    """Ridge starts so high that on wide data its usual grid ends far too soon."""
    problem = make_problem(family, 50, 6, strength=2, l1_ratio=0)
    copies = np.tile(problem.X, 10) + np.random.default_rng(1).normal(0, 0.05, (50, 60))
    problem = problem.but(X=copies)
    splits = splits_of(np.arange(50) % 5)
    usual = fit_path(problem, alphas=20).alphas
    on_usual = fit_model(problem, alphas=usual, cv=splits)
    assert on_usual.alpha_min_ == pytest.approx(usual[-1])
    assert len(on_usual.cv_results_["alpha"]) == len(usual)

    model = fit_model(problem, alphas=20, cv=splits)
    alphas, mean = np.asarray(model.cv_results_["alpha"]), np.asarray(model.cv_results_["mean"])
    assert_allclose(alphas[: len(usual)], usual)
    assert_allclose(model.path_.alphas, alphas)
    assert model.alpha_min_ < usual[-1]
    assert mean.argmin() < len(mean) - 1 or mean[-2] - mean[-1] < 0.01 * mean[-1]
    assert_cv_matches(model, problem, splits, refit_each_fold(problem, splits, alphas))


def misfit_and_df(problem, path):
    coefs, intercepts = path_coefficients(path)
    points = zip(coefs, intercepts, strict=True)
    misfit = np.array([reference.deviance(problem, problem.eta(*point)) for point in points])
    if problem.family == "gaussian":
        misfit = len(problem.X) * np.log(misfit / len(problem.X))
    return misfit, np.count_nonzero(coefs.reshape(len(coefs), -1), axis=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial_ungrouped", "poisson"])
def test_aic_and_bic(family, criterion, seed):
    problem = make_problem(family, 150, 15, seed, strength=0.5)
    model = fit_model(problem, alpha=criterion, alphas=40)
    misfit, df = misfit_and_df(problem, model.path_)
    price = 2 if criterion == "aic" else np.log(150)
    assert model.alpha_ == model.path_.alphas[np.argmin(misfit + price * df)]
    assert_optimal(problem, model.alpha_, model.coef_, model.intercept_)


def test_aic_of_a_cox_model():
    problem = make_problem("cox", 80, 15, strength=0.5)
    model = fit_model(problem, alpha="aic", alphas=30)
    misfit, df = misfit_and_df(problem, model.path_)
    assert model.alpha_ == model.path_.alphas[np.argmin(misfit + 2 * df)]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_ebic_adds_the_log_of_the_number_of_models_of_that_size(family):
    n, p = 100, 300
    problem = make_problem(family, n, p, strength=0.6)
    options = {"alphas": 30, "alpha_min_ratio": 0.2}
    path = fit_path(problem, **options)
    misfit, df = misfit_and_df(problem, path)
    log_models = gammaln(p + 1) - gammaln(df + 1) - gammaln(p - df + 1)
    expected = np.where(df > n / 2, np.inf, misfit + np.log(n) * df + log_models)
    assert_allclose(criterion_of(path, "ebic"), expected, atol=1e-3)
    assert fit_model(problem, alpha="ebic", **options).alpha_ == path.alphas[np.argmin(expected)]


def criterion_of(path, name):
    """The values are not public, and the chosen alpha alone would not pin a formula."""
    problem, given_x = path._training
    problem = replace(problem, X=given_x())
    return criterion_values(name, Workspace(problem).sample(problem, problem.rows), path._solutions)


@pytest.mark.parametrize("l1_ratio", [0, 0.4])
@pytest.mark.parametrize("shape", [(80, 10), (30, 45)], ids=["tall", "wide"])
def test_a_ridge_term_lowers_the_degrees_of_freedom_to_the_trace_of_the_hat_matrix(shape, l1_ratio):
    problem = make_problem("gaussian", *shape, l1_ratio=l1_ratio)
    path = fit_path(problem, alphas=np.geomspace(3, 0.02, 12))
    n, Z = len(problem.X), (problem.X - problem.X.mean(axis=0)) / problem.column_sd
    df = []
    for alpha, coef in zip(path.alphas, path.coef.toarray(), strict=True):
        squares = np.linalg.svd(Z[:, coef != 0], compute_uv=False) ** 2 / n
        df.append(np.sum(squares / (squares + alpha * (1 - l1_ratio) / problem.y.std())))
    expected = misfit_and_df(problem, path)[0] + 2 * np.array(df)
    expected[np.array(df) > n / 2] = np.inf
    assert_allclose(criterion_of(path, "aic"), expected, atol=1e-3)
