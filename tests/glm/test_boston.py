"""Converged glmnet on the Boston housing table."""

import numpy as np
import pytest
from glm.recordings import FIXTURES
from glm.reference_cv import splits_of
from numpy.testing import assert_allclose

import riata
from riata.evaluation.datasets import load_boston

X, y, NAMES = load_boston()
NAMES = list(NAMES)
SPLITS = splits_of(np.loadtxt(FIXTURES / "boston_folds.csv", skiprows=1))
NOX_IN_THOUSANDS = X / np.where(np.array(NAMES) == "nox", 1000, 1)


def dropped(model):
    return {name for name, kept in zip(NAMES, model.get_support(), strict=True) if not kept}


def ridge_coef(X):
    return riata.Lasso(alpha=0.7438466508, l1_ratio=0).fit(X, y).coef_


def test_automatic_grid():
    alphas = riata.fit_path(X, y).alphas
    assert alphas[0] == pytest.approx(6.777653645, rel=1e-9)
    assert len(alphas) == 76


def test_converged_coefficients():
    model = riata.Lasso(alpha=0.02118501942).fit(X, y)
    expected = {
        "crim": -0.1010445,
        "zn": 0.04257532,
        "indus": 0,
        "chas": 2.691756,
        "nox": -16.57655,
        "rm": 3.849168,
        "age": 0,
        "dis": -1.420431,
        "rad": 0.2653059,
        "tax": -0.01034939,
        "ptratio": -0.9343323,
        "black": 0.009092994,
        "lstat": -0.5224992,
    }
    assert_allclose(model.coef_, [expected[name] for name in NAMES], rtol=2e-6)
    assert model.intercept_ == pytest.approx(34.925919, rel=1e-6)


def test_training_error():
    model = riata.Lasso(alpha=0.41587054295).fit(X, y)
    assert len(model.indices_) == 8
    assert (model.rmse_, model.r2_) == pytest.approx((5.0295, 0.7004), abs=5e-5)


def test_cross_validation():
    model = riata.Lasso(cv=SPLITS).fit(X, y)
    assert model.alpha_min_ == pytest.approx(0.02551743, rel=1e-6)
    assert model.alpha_1se_ == pytest.approx(0.4564174, rel=1e-6)
    assert min(model.cv_results_["mean"]) == pytest.approx(23.366314, abs=2e-6)


def test_penalty_factors_reproduce_the_usual_adaptive_recipe():
    model = riata.Lasso(alpha=0.2393232828, penalty_factor=1 / np.abs(ridge_coef(X))).fit(X, y)
    assert dropped(model) == {"age", "tax"}
    # Both stages are glmnet's at thresh=1e-24. The ridge stage is slow to converge.
    assert model.intercept_ == pytest.approx(38.596151115, rel=1e-7)
    assert model.coef_[NAMES.index("nox")] == pytest.approx(-20.560692111, rel=1e-7)
    assert model.coef_[NAMES.index("rm")] == pytest.approx(3.948262698, rel=1e-7)


def test_the_usual_adaptive_recipe_depends_on_units():
    def tuned(X):
        factors = 1 / np.abs(ridge_coef(X))
        grid = riata.fit_path(X, y, penalty_factor=factors).alphas
        return riata.Lasso(alpha="min", alphas=grid, cv=SPLITS, penalty_factor=factors).fit(X, y)

    assert round(min(tuned(X).cv_results_["mean"])) == 24
    rescaled = tuned(NOX_IN_THOUSANDS)
    assert round(min(rescaled.cv_results_["mean"])) == 69
    assert dropped(rescaled) == set(NAMES) - {"nox"}


@pytest.mark.parametrize("X", [X, NOX_IN_THOUSANDS], ids=["as given", "rescaled"])
def test_standardised_weights_drop_indus_and_age_in_any_units(X):
    factors = 1 / np.abs(ridge_coef(X) * X.std(axis=0))
    by_hand = riata.Lasso(alpha="min", cv=SPLITS, penalty_factor=factors).fit(X, y)
    assert dropped(by_hand) == {"indus", "age"}
    assert dropped(riata.AdaptiveLasso(alpha="min", cv=SPLITS).fit(X, y)) == {"indus", "age"}
