"""Changes to the input that must not change the selection."""

import os
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from glm.problems import TRUE_COLUMNS
from glm.reference_cv import splits_of
from numpy.testing import assert_allclose, assert_array_equal
from selectors_under_test import EVERY, FEW, KERNEL, LINEAR, assert_same_selection, for_each

FOLDS = np.arange(200) % 3


@cache
def plain_fit(subject):
    return subject.fit(*subject.data())


def in_other_units(X):
    """Each change of origin or scale meets a true column in one of the two results."""
    for first in (0, 2):
        changed = X.copy()
        columns = (first + np.arange(4)) % 4
        changed[:, columns] = X[:, columns] * [1, 1e-25, 1e25, 1] + [1e9, 0, 0, 1e4]
        yield changed


@for_each(EVERY)
def test_the_true_columns_come_first(subject):
    assert sorted(plain_fit(subject).indices_[:3]) == TRUE_COLUMNS


@for_each(EVERY)
def test_origin_and_scale_of_columns(subject):
    X, y = subject.data()
    for changed in in_other_units(X):
        assert_same_selection(subject.fit(changed, y), plain_fit(subject))


@for_each([s for s in LINEAR if s.method == "lasso" or s.family in ("gaussian", "binomial")])
def test_origin_and_scale_of_sparse_columns(subject):
    X, y = subject.data(200, 12)
    X[:, 1:] *= np.abs(X[:, 1:]) > 0.5
    expected = subject.fit(X, y)
    for changed, layout in zip(in_other_units(X), [sp.csc_array, sp.csr_matrix], strict=True):
        assert_same_selection(subject.fit(layout(changed), y), expected)


@pytest.mark.parametrize("shift", [1e4, 1e9])
@for_each(EVERY, "gaussian", "cox")
def test_origin_of_y(subject, shift):
    X, y = subject.data()
    shifted = y + ([shift, 0] if "cox" in subject.family else shift)
    assert_same_selection(subject.fit(X, shifted), plain_fit(subject))


@pytest.mark.parametrize("factor", [1e-25, 1e25])
@for_each(EVERY, "gaussian", "poisson", "gamma", "cox")
def test_scale_of_y(subject, factor):
    X, y = subject.data()
    scaled = y * ([factor, 1] if "cox" in subject.family else factor)
    assert_same_selection(subject.fit(X, scaled), plain_fit(subject))


@for_each(EVERY)
def test_order_of_rows_and_columns(subject):
    X, y = subject.data()
    rng = np.random.default_rng(1)
    rows, columns = rng.permutation(200), rng.permutation(40)
    expected = subject.fit(X, y, **subject.folds(splits_of(FOLDS)))
    model = subject.fit(X[rows][:, columns], y[rows], **subject.folds(splits_of(FOLDS[rows])))
    assert_same_selection(model, expected, columns)


@for_each(FEW)
def test_number_of_threads(subject):
    one, many = (subject.fit(*subject.data(), n_jobs=n_jobs) for n_jobs in (1, 3))
    assert_array_equal(one.indices_, many.indices_)
    assert_allclose(one.scores_, many.scores_, rtol=1e-9)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@for_each(FEW)
def test_dtype_and_layout(subject):
    X, y = subject.data(150, 6)
    whole = np.clip(np.round(40 * X + 128), 0, 255)
    expected = subject.fit(whole, y)
    for given in [
        whole.astype(np.int64),
        whole.astype(np.uint8),
        whole.astype(np.float32),
        np.asfortranarray(whole),
        np.repeat(whole, 2, axis=1)[:, ::2],
    ]:
        assert_same_selection(subject.fit(given, y), expected)
    assert_same_selection(subject.fit(whole.tolist(), y.tolist()), expected)
    assert_same_selection(subject.fit(read_only(whole), read_only(y)), expected)
    assert_allclose(subject.fit(X > 0, y).scores_, subject.fit(1.0 * (X > 0), y).scores_)


@for_each(EVERY)
def test_the_callers_data_is_never_changed(subject):
    X, y = subject.data(100, 6)
    given = {"X": np.asfortranarray(X), "y": y}
    if subject.linear:
        given["offset"] = np.full((100, 3) if "multi" in subject.family else 100, 0.1)
        given["sample_weight"] = np.linspace(1, 2, 100)
        given["penalty_factor"] = np.array([1, 2, 3, 0, np.inf, 1])
    before = {name: array.copy() for name, array in given.items()}
    subject.fit(**given)
    for name, array in given.items():
        assert_array_equal(array, before[name])
        assert array.flags.writeable


@for_each(LINEAR, "binomial", "gaussian")
def test_an_untidy_sparse_matrix_is_read_right_and_left_alone(subject):
    X, y = subject.data(100, 6)
    rows = np.tile(np.arange(100)[::-1], 12)  # unsorted, and every cell in two halves
    halves = np.tile(X[::-1].T / 2, 2).ravel()
    untidy = sp.csc_array((halves.copy(), rows.copy(), np.arange(7) * 200), shape=X.shape)
    assert_same_selection(subject.fit(untidy, y), subject.fit(X, y))
    assert_array_equal(untidy.data, halves)
    assert_array_equal(untidy.indices, rows)


@pytest.mark.filterwarnings("ignore::riata.RiataWarning")  # a lone 1 may be named as an outlier
@for_each([s for s in EVERY if s.family in ("gaussian", "binomial")])
def test_float32_with_rare_indicators(subject):
    X, y = subject.data(10_000, 50)
    X[:, -2:] = 0
    X[17, -2] = X[[5, 600, 7000], -1] = 1
    X = X.astype(np.float32)
    options = {"alphas": 5} if subject.linear else {}
    single, double = (subject.fit(given, y, **options) for given in (X, X.astype(np.float64)))
    assert_same_selection(single, double)
    if subject.linear:
        assert_allclose(single.cv_results_["mean"], double.cv_results_["mean"], rtol=1e-5)


def assert_weights_act_as_repeats(subject, weights):
    X, y = subject.data(120, 8)
    rows = np.repeat(np.arange(120), weights)
    weighted = subject.fit(X, y, sample_weight=weights, cv=splits_of(FOLDS[:120]))
    repeated = subject.fit(X[rows], y[rows], cv=splits_of(FOLDS[rows]))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)
    assert_allclose(weighted.scores_, repeated.scores_, atol=1e-4)
    for name in ("alpha", "mean", "se"):
        assert_allclose(weighted.cv_results_[name], repeated.cv_results_[name], rtol=1e-3)


@for_each(LINEAR)
def test_zero_weights_delete_rows(subject):
    assert_weights_act_as_repeats(subject, np.random.default_rng(1).binomial(1, 0.8, 120))


# Efron's rule counts tied events, so for it a repeated row is not a heavier one.
@for_each([subject for subject in LINEAR if subject.family != "cox"])
def test_whole_weights_repeat_rows(subject):
    assert_weights_act_as_repeats(subject, np.random.default_rng(1).integers(0, 4, 120))


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@for_each(LINEAR[:1] + LINEAR[3:4])
def test_whole_weights_repeat_rows_for_an_information_criterion(subject, criterion):
    X, y = subject.data(100, 20)
    weights = np.random.default_rng(1).integers(0, 6, 100)
    rows = np.repeat(np.arange(100), weights)
    weighted = subject.fit(X, y, sample_weight=weights, alpha=criterion)
    assert weighted.alpha_ == pytest.approx(subject.fit(X[rows], y[rows], alpha=criterion).alpha_)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@for_each(FEW)
def test_reordered_dataframe_columns_are_never_taken_by_position(subject, library):
    X, y = subject.data(100, 6)
    frame = library.DataFrame(dict(zip("abcdef", X.T, strict=True)))
    model = subject.fit(frame, y)
    methods = ["transform", "predict", "predict_proba", "decision_function"]
    for method in [getattr(model, name) for name in methods if hasattr(model, name)]:
        expected = method(frame)
        try:
            reordered = method(frame[list("fedcba")])
        except ValueError:
            continue
        assert_array_equal(reordered, expected)


@for_each(KERNEL, "gaussian")
def test_any_coding_of_a_batch_removes_its_features(subject):
    batch = np.arange(200) % 3
    effect = np.array([0, 4, -4])[batch]
    leaders = []
    for seed in range(5):
        X, y = subject.data(seed=seed)
        X[:, 10:15] += effect[:, None]
        y = (y.T + effect).T
        assert subject.fit(X, y).indices_[0] in range(10, 15)
        by_text = subject.fit(X, y, covariates=np.array(["a", "b", "c"])[batch])
        for coding in (batch, np.eye(3)[batch]):
            assert_same_selection(subject.fit(X, y, covariates=coding), by_text)
        leaders.extend(by_text.indices_[:3])
    assert np.isin(leaders, TRUE_COLUMNS).mean() > 0.85
    assert np.isin(leaders, range(10, 15)).mean() < 5 / 37  # their share of the noise columns


@for_each(FEW)
def test_a_fit_leaves_no_trace(subject, capfd):
    def global_state():
        _, keys, position, *_ = np.random.get_state()  # noqa: NPY002
        return keys.tolist(), position, dict(os.environ), np.geterr()

    before = global_state()
    subject.fit(*subject.data(100, 6))
    assert global_state() == before
    assert capfd.readouterr() == ("", "")
