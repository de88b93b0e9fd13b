"""Ordinary but awkward data, and the right result for it from every selector."""

import re

import numpy as np
import polars as pl
import pytest
from glm import reference
from glm.problems import TRUE_COLUMNS, assert_optimal, make_problem
from numpy.testing import assert_allclose, assert_array_equal
from selectors_under_test import (
    DEPENDENCE,
    EVERY,
    FEW,
    FEW_LINEAR,
    LASSOS,
    LINEAR,
    assert_same_selection,
    for_each,
)

import riata

may_warn = pytest.mark.filterwarnings("ignore::riata.RiataWarning")
LABELS = np.array(["cat", "dog", "emu"])


def fit_with_warning(subject, X, y, match, **options):
    with pytest.warns(riata.RiataWarning, match=match):
        model = subject.fit(X, y, **options)
    assert any(re.search(match, note) for note in model.notes_)
    return model


@for_each(EVERY)
def test_constant_columns_are_reported_and_never_selected(subject):
    X, y = subject.data(200, 12)
    X[:, 5:8] = [0.1, 2, 5]
    model = subject.fit(X, y)
    assert sorted(model.indices_[:3]) == TRUE_COLUMNS
    assert not model.scores_[5:8].any()
    assert list(model.summary()["status"][5:8]) == ["constant"] * 3


@for_each([subject for subject in LASSOS if "cox" not in subject.family])
def test_a_constant_column_cannot_stand_in_for_the_intercept(subject):
    X, y = subject.data(100, 6)
    X[:, 5] = 0.1
    assert not subject.fit(X, y, alpha=1e-3, fit_intercept=False).coef_[..., 5].any()


@for_each(EVERY)
def test_only_constant_columns_give_an_empty_selection(subject):
    _, y = subject.data()
    model = fit_with_warning(subject, np.tile([0.1, 2, 5], (200, 1)), y, "constant")
    assert len(model.indices_) == 0


@for_each(EVERY)
def test_only_the_first_of_duplicate_columns_is_selected(subject):
    X, y = subject.data(200, 12)
    X[:, 7], X[:, 9] = X[:, 0], -X[:, 1]
    model = subject.fit(X, y)
    assert sorted(model.indices_[:3]) == TRUE_COLUMNS
    assert not model.scores_[[7, 9]].any()
    summary = model.summary()
    assert [summary["status"][j] for j in (7, 9)] == ["duplicate"] * 2
    assert [summary["duplicate_of"][j] for j in (7, 9)] == ["x0", "x1"]
    if hasattr(model, "path_"):
        assert not model.path_.coef.toarray()[..., [7, 9]].any()


@for_each(FEW_LINEAR[:3])
def test_of_duplicate_columns_the_least_penalised_is_selected(subject):
    X, y = subject.data(100, 6)
    X[:, 4] = X[:, 0]
    model = subject.fit(X, y, alpha=0.05, penalty_factor=[2, 1, 1, 1, 1, 1])
    assert model.scores_[4] > model.scores_[0] == 0
    assert model.summary()["duplicate_of"][0] == "x4"


def test_a_summary_keeps_its_types_when_a_column_is_all_blank():
    problem = make_problem("gaussian", 50, 4)
    summary = riata.Lasso(alpha=100).fit(problem.X, problem.y).summary()
    assert (summary["rank"].dtype, summary["duplicate_of"].dtype) == (pl.Int64, pl.String)
    assert summary["rank"].null_count() == summary["duplicate_of"].null_count() == 4


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@for_each(LINEAR)
def test_a_ridge_term_shares_equally_between_duplicates(subject, l1_ratio):
    X, y = subject.data(100, 6)
    X[:, 4], X[:, 5] = X[:, 0], -X[:, 1]
    model = subject.fit(X, y, alpha=0.02, l1_ratio=l1_ratio)
    assert model.scores_[[0, 1]].all()
    assert_allclose(model.coef_[..., 4:], model.coef_[..., :2] * [1, -1], atol=1e-5)
    assert model.indices_.tolist().index(0) < model.indices_.tolist().index(4) or l1_ratio > 0


@for_each(FEW_LINEAR)
def test_a_linear_model_names_a_wild_cell_of_x(subject):
    X, y = subject.data(200, 8)
    X[17, 1] = 1e6
    fit_with_warning(subject, X, y, r"(?i)(?=.*column 1\b)(?=.*row 17\b)")


@for_each(LINEAR, "gaussian", "poisson", "gamma")
def test_a_linear_model_names_a_wild_cell_of_y(subject):
    X, y = subject.data(200, 8)
    reference.as_columns(y)[17, -1] = 1e6
    fit_with_warning(subject, X, y, r"(?=.*\by\b)(?=.*row 17\b)")


@for_each(DEPENDENCE)
def test_a_nonlinear_method_sees_past_a_wild_cell(subject):
    # Four bins of 200 rows can miss the weakest true column even in clean data.
    X, y = subject.data(300 if subject.method in ("fvm", "mrmr") else 200)
    X[17, 1] = 1e6
    if "gaussian" in subject.family:
        reference.as_columns(y)[40, -1] = 1e6
    assert sorted(subject.fit(X, y).indices_[:3]) == TRUE_COLUMNS


@for_each(EVERY)
def test_a_single_column(subject):
    X, y = subject.data()
    assert_array_equal(subject.fit(X[:, :1], y).indices_, [0])


@may_warn
@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
@for_each(EVERY)
def test_very_few_rows_fit_or_are_counted(subject, n_rows):
    X, y = subject.data(n_rows, 5)
    if "nomial" in subject.family:
        y = np.arange(n_rows) % 2
    if subject.family == "poisson":  # so few counts could all be equal
        y = np.arange(n_rows)
    options = {"cv": 10, "alphas": 3, "alpha_min_ratio": 0.2} if subject.linear else {}
    try:
        outcome = subject.fit(X, y, **options).scores_
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert re.search(r"\d+ (\w+ )?(rows|samples)", outcome)
    else:
        assert np.isfinite(outcome).all()


@may_warn
@pytest.mark.parametrize(("shape", "asked"), [((200, 6), 6), ((200, 6), 11), ((15, 40), 39)])
@for_each(FEW)
def test_a_shortfall_of_features_is_explained(subject, shape, asked):
    model = subject.fit(*subject.data(*shape), n_features_to_select=asked)
    assert 3 <= len(model.indices_) <= min(asked, shape[1])
    assert_array_equal(np.sort(model.indices_), np.flatnonzero(model.scores_ > 0))
    assert len(model.indices_) == asked or any(str(asked) in note for note in model.notes_)


@for_each(EVERY, "nomial")
def test_text_labels_in_sorted_rows(subject):
    X, y = subject.data()
    X, y = X[np.argsort(y)], np.sort(y)
    model, by_code = subject.fit(X, LABELS[y]), subject.fit(X, y)
    assert_array_equal(model.classes_, LABELS[: y.max() + 1])
    assert sorted(model.indices_[:3]) == TRUE_COLUMNS
    assert_same_selection(model, by_code)
    if subject.linear:
        assert_array_equal(model.predict(X), LABELS[by_code.predict(X)])


@for_each(EVERY, "nomial")
def test_a_class_of_two_rows_is_named(subject):
    X, y = subject.data(100, 6)
    labels = LABELS[y] if "multi" in subject.family else np.full(100, "cat")
    labels[[10, 11]] = "yak"
    model = fit_with_warning(subject, X, labels, "yak", **subject.folds(10))
    assert "yak" in model.classes_
    assert np.isfinite(model.scores_).all()


@may_warn
@for_each(LINEAR, "nomial")
def test_separable_classes_give_a_finite_path(subject):
    X, _ = subject.data(60, 5)
    y = np.digitize(X[:, 0], [-0.4, 0.4] if "multi" in subject.family else [0])
    X[:, 0] += y
    model = subject.fit(X, y, alphas=30, alpha_min_ratio=None)
    assert np.isfinite(model.path_.coef.toarray()).all()
    assert np.isfinite(model.cv_results_["mean"]).all()
    assert model.path_.kkt_violation.max() < 1e-4
    assert_array_equal(model.predict(X), y)


@for_each(LINEAR)
def test_a_factor_of_zero_keeps_a_column_and_infinity_deletes_it(subject):
    X, y = subject.data(200, 8)
    factors = np.array([1, 2, 1, np.inf, 1, 0, 3, 1])
    X[:, 3] = X[:, 0] + X[:, 2]  # it would be the first to enter
    model = subject.fit(X, y, penalty_factor=factors)
    used = model.path_.coef.toarray().reshape(len(model.path_.alphas), -1, 8).any(axis=1)
    assert used[:, 5].all()
    assert not used[:, 3].any()
    deleted = subject.fit(np.delete(X, 3, axis=1), y, penalty_factor=np.delete(factors, 3))
    assert model.alpha_ == pytest.approx(deleted.alpha_, rel=1e-4)
    assert_allclose(np.delete(model.scores_, 3), deleted.scores_, atol=1e-4)


@may_warn
@for_each(LINEAR)
def test_only_infinite_factors_give_the_intercept_only_model(subject):
    problem = make_problem(subject.family, 100, 5)
    model = subject.fit(problem.X, problem.y, penalty_factor=np.full(5, np.inf))
    assert len(model.indices_) == 0
    assert_optimal(problem, 100, model.coef_, model.intercept_)


@for_each(LASSOS)
def test_unpenalised_columns_give_the_same_grid_under_cv(subject):
    factors = np.array([0, 1, 1, 0, 1, 1])
    problem = make_problem(subject.family, 100, 6, penalty_factor=factors)
    grid = subject.fit(problem.X, problem.y, penalty_factor=factors, alpha="aic").path_.alphas
    model = subject.fit(problem.X, problem.y, penalty_factor=factors)
    assert_allclose(model.cv_results_["alpha"][: len(grid)], grid, rtol=1e-6)


@for_each(FEW_LINEAR)
def test_pure_noise_selects_nothing_in_most_runs(subject):
    draws = [subject.data(seed=seed, strength=0) for seed in range(3)]
    models = [subject.fit(X, y, cv=5, alphas=6, alpha_min_ratio=0.2) for X, y in draws]
    assert np.median([len(model.indices_) for model in models]) == 0


def repeated_patients(subject, seed=0):
    """Noise, with each patient in four rows. A split within a patient looks like a good fit."""
    X, y = subject.data(40, 35, seed=seed, strength=0)
    patients = np.tile(np.arange(40), 4)
    return X[patients], y[patients], patients


@for_each(FEW_LINEAR)
def test_groups_keep_a_patient_on_one_side_of_each_split(subject):
    X, y, patients = repeated_patients(subject)

    def gain(**groups):
        errors = subject.fit(X, y, alphas=np.geomspace(2, 0.02, 5), **groups).cv_results_["mean"]
        return errors[0] - errors[-1]

    assert gain(groups=patients) < 0 < gain()


@for_each([s for s in LINEAR if s.method == "adaptive" and s.family in ("gaussian", "binomial")])
def test_groups_also_hold_while_the_pilot_is_tuned(subject):
    """On noise an honest pilot is shrunk hard. One that recognises patients interpolates."""
    likeness_to_marginal, kept_by_lasso = [], []
    for seed in range(3):
        X, y, patients = repeated_patients(subject, seed)
        options = {"groups": patients, "alpha": 1}
        ridge = subject.fit(X, y, pilot="ridge", **options).penalty_factor_
        marginal = np.abs(np.corrcoef(y, X.T)[0, 1:])
        likeness_to_marginal.append(np.corrcoef(1 / ridge, marginal)[0, 1])
        lasso = subject.fit(X, y, pilot="lasso", **options).penalty_factor_
        kept_by_lasso.append(np.isfinite(lasso).sum())
    assert np.median(likeness_to_marginal) > 0.8
    assert np.median(kept_by_lasso) < 15
