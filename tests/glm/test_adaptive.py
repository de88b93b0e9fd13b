"""Adaptive Lasso: its weights, its honest cross-validation, and what it gains over the Lasso."""

from itertools import product

import numpy as np
import pytest
from glm.problems import (
    MAIN_FAMILIES,
    TRUE_COLUMNS,
    assert_optimal,
    fit_model,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.reference import FAMILIES
from glm.reference_cv import cv_curve, splits_of
from numpy.testing import assert_allclose, assert_array_equal

import riata
from riata.evaluation.generators import make_zou

PILOTS = ["ridge", "ols", "lasso"]


def fit_adaptive(problem, **options):
    return fit_model(
        problem, adaptive=True, **{"alphas": 12, "alpha_min_ratio": 1e-3, "cv": 3} | options
    )


@pytest.mark.parametrize("gamma", [0.5, 1, 2])
def test_weights_are_a_power_of_the_standardised_pilot(gamma):
    problem = make_problem("gaussian", 80, 6)
    problem = problem.but(X=problem.X * [1, 100, 0.01, 1, 5, 1])
    pilot = np.linalg.lstsq(np.c_[np.ones(80), problem.X], problem.y)[0][1:]
    expected = np.abs(pilot * problem.column_sd) ** -gamma
    model = fit_adaptive(problem, pilot="ols", gamma=gamma)
    assert model.gamma_ == gamma
    factors = model.penalty_factor_
    assert_allclose(factors / factors.sum(), expected / expected.sum(), rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "pilot"),
    [*product(FAMILIES, ["ridge", "ols"]), *product(["multi_gaussian", "poisson"], ["lasso"])],
)
def test_the_model_is_a_lasso_with_its_weights_and_finds_the_truth(family, pilot):
    problem = with_weights_and_offset(make_problem(family, 200, 8))
    model = fit_adaptive(problem, pilot=pilot)
    weighted = problem.but(penalty_factor=model.penalty_factor_)
    assert_optimal(weighted, model.alpha_, model.coef_, model.intercept_)
    assert sorted(model.indices_[:3]) == TRUE_COLUMNS
    assert model.penalty_factor_[:3].max() < model.penalty_factor_[3:].min()


@pytest.mark.parametrize("pilot", PILOTS)
@pytest.mark.parametrize("family", MAIN_FAMILIES)
def test_units_do_not_matter(family, pilot):
    problem = make_problem(family, 120, 6)
    units = np.array([1e-3, 1, 1e4, 1e-6, 50, 1])
    options = {"pilot": pilot, "alpha": 0.005}
    model = fit_adaptive(problem, **options)
    rescaled = fit_adaptive(problem.but(X=(problem.X + 3) * units), **options)
    assert sorted(model.indices_[:3]) == TRUE_COLUMNS
    assert_array_equal(rescaled.indices_, model.indices_)
    assert_allclose(rescaled.coef_ * units, model.coef_, atol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_the_pilot_is_refitted_on_each_folds_training_rows(family):
    problem = make_problem(family, 90, 8, strength=0.5)
    splits = splits_of(np.arange(90) % 3)
    alphas = np.geomspace(0.5, 0.005, 6)

    def factors_of(part):
        """The column with the largest pilot coefficient has factor 1."""
        sizes = np.abs(fit_path(part, alphas=[0]).coef.toarray()[0]) * part.column_sd
        return sizes.max() / sizes

    fold_paths = []
    for part in (problem.rows(train) for train, _ in splits):
        # fit_path divides factors by their mean, and the folds divide theirs by the full fit's.
        factors = factors_of(part)
        own_alphas = alphas * factors.mean() / factors_of(problem).mean()
        path = fit_path(part, penalty_factor=factors, alphas=own_alphas)
        fold_paths.append(path_coefficients(path))
    results = fit_adaptive(problem, pilot="ols", alphas=alphas, cv=splits).cv_results_
    expected = cv_curve(problem, splits, fold_paths)
    assert_allclose([results["mean"], results["se"]], expected, rtol=1e-4, atol=1e-4)


def test_pure_noise_has_an_honest_error_and_selects_nothing():
    """A pilot that had seen the held-out rows would report 0.6 and select about 80 features."""
    errors, sizes = [], []
    for seed in range(9):
        problem = make_problem("gaussian", 100, 1000, seed, strength=0)
        model = riata.AdaptiveLasso().fit(problem.X, problem.y)
        errors.append(min(model.cv_results_["mean"]) / problem.y.var())
        sizes.append(len(model.indices_))
    assert 0.93 < np.mean(errors) < 1.1
    assert np.median(sizes) == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_list_of_gammas_is_tuned_by_cv(seed):
    problem = make_problem("gaussian", 60, 20, seed)
    options = {"alpha": "min", "cv": splits_of(np.arange(60) % 4)}
    singles = [fit_adaptive(problem, gamma=gamma, **options) for gamma in (0.25, 1, 3)]
    best = min(singles, key=lambda model: min(model.cv_results_["mean"]))
    tuned = fit_adaptive(problem, gamma=[0.25, 1, 3], **options)
    assert tuned.gamma_ == best.gamma_
    assert_allclose(tuned.coef_, best.coef_, atol=1e-5)


@pytest.mark.parametrize("family", MAIN_FAMILIES)
def test_a_feature_group_has_one_weight_and_enters_whole(family):
    labels = np.array([0, 0, 1, 1, 2, 2, 2, 3, 3, 4])
    problem = make_problem(family, 200, 10, feature_groups=labels)
    model = fit_adaptive(problem)
    factors = model.penalty_factor_
    assert_allclose(factors, factors[np.searchsorted(labels, labels)])
    assert sorted(model.indices_) == [0, 1, 2, 3]
    assert_optimal(problem.but(penalty_factor=factors), model.alpha_, model.coef_, model.intercept_)


def test_an_empty_pilot_gives_the_intercept_only_model():
    problem = make_problem("gaussian", 60, 5)
    design = np.c_[np.ones(60), problem.X]
    unrelated = 4 + problem.y - design @ np.linalg.lstsq(design, problem.y)[0]
    model = fit_adaptive(problem.but(y=unrelated), pilot="lasso")
    assert len(model.indices_) == 0
    assert_allclose(model.predict(problem.X), 4)


@pytest.mark.parametrize(
    ("n", "noise", "published"),
    [
        (60, 9, [0.51, 0.60, 0.70, 0.79]),
        (120, 5, [0.49, 0.69, 0.91, 0.99]),
        (300, 3, [0.52, 0.94, 1.00, 1.00]),
    ],
)
def test_it_finds_the_true_model_where_the_lasso_is_inconsistent(n, noise, published):
    """The share of paths that hold the true model: Lasso, then gamma 0.5, 1 and 2 (500 runs)."""
    runs = 120
    found = []
    for seed in range(runs):
        X, y, true_columns = make_zou(n, noise, seed)
        paths = [riata.fit_path(X, y)] + [
            riata.AdaptiveLasso(pilot="ols", gamma=gamma, alpha="bic").fit(X, y).path_
            for gamma in (0.5, 1, 2)
        ]
        truth = np.isin(np.arange(4), true_columns)
        found.append([((path.coef.toarray() != 0) == truth).all(axis=1).any() for path in paths])
    share = np.clip(published, 0.01, 0.99)
    standard_error = np.sqrt(share * (1 - share) * (1 / runs + 1 / 500))
    assert (np.abs(np.mean(found, axis=0) - published) < 3 * standard_error).all()
