"""A user's subclass of `riata.Family` goes through the same solver as the built-in ones."""

import numpy as np
import pytest
from glm.problems import (
    TRUE_COLUMNS,
    assert_same_models,
    fit_model,
    fit_path,
    make_problem,
    path_coefficients,
)
from glm.recordings import coefficients, folds_of, load, problem_of
from glm.reference_cv import splits_of
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy
from sklearn.linear_model import ElasticNet

import riata


class Counts(riata.Family):
    def loss(self, y, eta):
        return xlogy(y, y) - y * eta - y + np.exp(eta)

    def gradient(self, y, eta):
        return np.exp(eta) - y

    def curvature(self, y, eta):
        return np.exp(eta)

    def mean(self, eta):
        return np.exp(eta)


class Logistic(riata.Family):
    def loss(self, y, eta):
        return np.logaddexp(0, eta) - y * eta

    def gradient(self, y, eta):
        return expit(eta) - y

    def curvature(self, y, eta):
        return expit(eta) * expit(-eta)

    def mean(self, eta):
        return expit(eta)


class Squares(riata.Family):
    def loss(self, y, eta):
        return (y - eta) ** 2 / 2

    def gradient(self, y, eta):
        return eta - y

    def curvature(self, y, eta):
        return np.ones_like(y - eta)

    def mean(self, eta):
        return eta


class PseudoHuber(Squares):
    """Its curvature vanishes far from y, where a full Newton step overshoots."""

    def loss(self, y, eta):
        return np.hypot(1, y - eta) - 1

    def gradient(self, y, eta):
        return (eta - y) / np.hypot(1, y - eta)

    def curvature(self, y, eta):
        return np.hypot(1, y - eta) ** -3


class WrongGradient(Squares):
    def gradient(self, y, eta):
        return eta - y + np.sin(1e6 * eta)


@pytest.mark.parametrize("key", [key for key in load("paths") if key.startswith("poisson")])
def test_a_rewritten_poisson_family_matches_glmnet(key):
    problem, recorded = problem_of(key), load("paths")[key]
    path = fit_path(problem, family=Counts(), alphas=recorded["alphas"])
    assert_same_models(problem, path_coefficients(path), coefficients(recorded))
    assert_allclose(path.deviance_ratio, recorded["deviance_ratio"], atol=1e-5)


@pytest.mark.parametrize("scoring", ["deviance", "mse"])
def test_cross_validation_uses_the_loss_and_the_mean(scoring):
    key = "poisson-tall-combined"
    cv, splits = load("cross_validation")[key], splits_of(folds_of(key))
    options = {"family": Counts(), "alphas": cv["alphas"], "cv": splits, "scoring": scoring}
    model = fit_model(problem_of(key), **options)
    assert_allclose(model.cv_results_["mean"], cv["scores"][scoring]["mean"], rtol=1e-5)


def test_a_classifier_takes_a_family_object():
    problem = make_problem("binomial", 80, 8)
    labels = np.array(["no", "yes"])[problem.y]
    own = riata.LassoClassifier(alpha=0.02, family=Logistic()).fit(problem.X, labels)
    built_in = riata.LassoClassifier(alpha=0.02).fit(problem.X, labels)
    assert_allclose(own.predict_proba(problem.X), built_in.predict_proba(problem.X), atol=1e-5)


def test_own_squared_error_solves_the_textbook_elastic_net():
    """Only the built-in Gaussian family divides the ridge term by the spread of y."""
    problem = make_problem("gaussian", 80, 8, l1_ratio=0.4, standardize=False)
    model = fit_model(problem, alpha=0.2, family=Squares())
    expected = ElasticNet(alpha=0.2, l1_ratio=0.4, tol=1e-14).fit(problem.X, problem.y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert_allclose(model.predict(problem.X), expected.predict(problem.X), atol=1e-4)


def test_a_loss_that_is_no_glm_is_minimised():
    problem = make_problem("gaussian", 80, 8)
    X, y = problem.X, 40 + 5 * problem.y
    path = riata.fit_path(X, y, family=PseudoHuber(), alphas=8, standardize=False)
    for alpha, coef, intercept in zip(path.alphas, *path_coefficients(path), strict=True):
        residual = PseudoHuber().gradient(y, X @ coef + intercept) / len(y)
        gradient, active = X.T @ residual, coef != 0
        assert abs(residual.sum()) < 1e-5
        assert np.abs(gradient).max() < alpha + 1e-5
        assert_allclose(gradient[active], -alpha * np.sign(coef[active]), atol=1e-5)


def test_adaptive_lasso_takes_a_family_object():
    model = fit_model(make_problem("poisson", 200, 10), adaptive=True, family=Counts(), alphas=20)
    assert sorted(model.indices_) == TRUE_COLUMNS


def test_a_fit_that_cannot_converge_says_so_once():
    problem = make_problem("gaussian", 30, 4)
    with pytest.warns(riata.RiataWarning, match="converge") as caught:
        model = fit_model(problem, family=WrongGradient(), alphas=[0.8, 0.7], cv=2)
    assert len(caught) == 1
    assert str(caught[0].message) in model.notes_
    assert model.path_.kkt_violation.max() > 1e-5
