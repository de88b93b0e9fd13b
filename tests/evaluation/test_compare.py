"""`compare` against scikit-learn's pipelines, and its measures against their definitions."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import (
    RFE,
    SelectFromModel,
    SelectKBest,
    VarianceThreshold,
    f_classif,
    f_regression,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import riata
from riata.evaluation.measures import stability

X, Y, _ = riata.make_data1(100, 12)
LABELS = np.where(Y > 2, "high", "low")
CV = KFold(4, shuffle=True, random_state=0)
LINEAR = {"model": LinearRegression(), "cv": CV, "baselines": False}


@pytest.mark.parametrize(
    ("selector", "parameter"),
    [
        (SelectKBest(f_regression), "k"),
        (RFE(LinearRegression()), "n_features_to_select"),
        (SelectFromModel(LinearRegression(), threshold=-np.inf), "max_features"),
        (riata.MRMR(), "n_features_to_select"),
    ],
    ids=["ranked", "unranked", "from a model", "riata"],
)
def test_errors_are_those_of_a_pipeline(selector, parameter):
    table = riata.compare(selector, X, Y, [2, 5], **LINEAR)
    assert table["m"].to_list() == table["n_selected"].to_list() == [2, 5]
    for row in table.iter_rows(named=True):
        pipeline = make_pipeline(selector.set_params(**{parameter: row["m"]}), LinearRegression())
        errors = -cross_val_score(pipeline, X, Y, cv=CV, scoring="neg_mean_squared_error")
        assert row["mse"] == pytest.approx(errors.mean())
        assert row["mse_se"] == pytest.approx(np.sqrt((1 / 4 + 25 / 75) * errors.var(ddof=1)))


def test_each_split_has_its_correlation_and_redundancy():
    table = riata.compare(SelectKBest(f_regression), X, Y, 3, per_split=True, **LINEAR)
    for row, (train, test) in zip(table.iter_rows(named=True), CV.split(X), strict=True):
        top = SelectKBest(f_regression, k=3).fit(X[train], Y[train]).transform(X)
        predicted = LinearRegression().fit(top[train], Y[train]).predict(top[test])
        pairs = [abs(np.corrcoef(a, b)[0, 1]) for a, b in combinations(top[train].T, 2)]
        assert row["correlation"] == pytest.approx(np.corrcoef(predicted, Y[test])[0, 1])
        assert row["redundancy"] == pytest.approx(np.mean(pairs))


def test_the_default_model_and_the_baselines():
    table = riata.compare({"best": SelectKBest()}, pd.DataFrame(X), LABELS, 3, cv=CV)
    assert list(table["method"]) == ["best", "random features", "all features"]
    assert list(table["m"]) == [3, 3, 12]
    model = riata.KernelLogisticRegression()
    for row, estimator in (0, make_pipeline(SelectKBest(k=3), model)), (2, model):
        expected = cross_val_score(estimator, X, LABELS, cv=CV).mean()
        assert table["accuracy"][row] == pytest.approx(expected)
    assert list(table["seconds"].isna()) == [False, True, True]


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(3, 8))
def test_stability_is_nogueiras_with_a_jackknife_error(seed, n_splits):
    chosen = np.random.default_rng(seed).random((n_splits, 9)) < np.linspace(0, 1, 9)

    def definition(chosen):
        return 1 - chosen.var(axis=0, ddof=1).mean() / (chosen.mean() * (1 - chosen.mean()))

    without = [definition(np.delete(chosen, split, axis=0)) for split in range(n_splits)]
    expected = definition(chosen), np.sqrt((n_splits - 1) * np.var(without))
    assert_allclose(stability(list(map(np.flatnonzero, chosen)), 9), expected, atol=1e-12)


def test_noise_scores_at_chance():
    noise, y = np.random.default_rng(0).standard_normal((100, 2000)), np.arange(100) % 2
    table = riata.compare(riata.HSICLasso(), noise, y, 20, n_splits=10)
    assert ((table["accuracy"] - 0.5).abs() < 2.5 * table["accuracy_se"]).all()
    assert table["accuracy"].max() < 0.62
    # Selecting before splitting is the leak that this guards against.
    leaked = riata.HSICLasso(20).fit_transform(noise, y)
    assert cross_val_score(riata.KernelLogisticRegression(), leaked, y).mean() > 0.8


def test_groups_stay_on_one_side():
    patients = np.tile(np.arange(100), 3)
    rows = X[patients], patients % 2
    options = {"model": KNeighborsClassifier(1), "n_splits": 5, "baselines": False}
    assert riata.compare(SelectKBest(), *rows, 5, **options)["accuracy"][0] > 0.9
    assert riata.compare(SelectKBest(), *rows, 5, groups=patients, **options)["accuracy"][0] < 0.7
    with pytest.raises(ValueError, match="both sides"):
        riata.compare(SelectKBest(), *rows, groups=patients, cv=KFold(3))


def test_a_selector_that_sets_its_own_size_keeps_it():
    selectors = [
        VarianceThreshold(),
        riata.Lasso(alpha=1e3),
        riata.Lasso(l1_ratio=0),
        riata.Lasso(),
    ]
    table = riata.compare(selectors, X, Y, 3, **LINEAR)
    assert table["method"].to_list() == ["VarianceThreshold", "Lasso", "Lasso 2", "Lasso 3"]
    assert table["m"].to_list() == [None, 3, 3, 3]
    assert table["n_selected"].to_list() == [12, 0, 3, 3]
    of_the_mean = np.mean([np.mean((Y[b] - Y[a].mean()) ** 2) for a, b in CV.split(X)])
    assert (table["mse"][1], table["correlation"][1]) == (pytest.approx(of_the_mean), 0)


def test_sparse_x_and_threads_change_nothing():
    thinned, selectors = X * (np.abs(X) > 0.5), [riata.HSICLasso(), SelectKBest(f_classif)]
    dense, sparse = (
        riata.compare(selectors, given, LABELS, 3, n_splits=2, n_jobs=n_jobs)
        for given, n_jobs in ((thinned, 1), (sp.csr_array(thinned), 3))
    )
    figures = pl.col("accuracy", "redundancy", "stability")
    assert_allclose(dense.select(figures), sparse.select(figures))


def test_unseeded_estimators_repeat_and_leave_no_trace(capfd):
    selector, before = SelectFromModel(ExtraTreesRegressor(3)), np.random.get_state()  # noqa: NPY002
    first, second = (riata.compare(selector, X, Y, 4, **LINEAR)["mse"][0] for _ in range(2))
    assert first == second
    assert np.random.get_state()[2] == before[2]  # noqa: NPY002
    assert not hasattr(selector, "estimator_")
    assert capfd.readouterr() == ("", "")
    riata.compare(selector, X, Y, 4, progress=True, **LINEAR)
    assert "100%" in capfd.readouterr().err


def test_a_warning_comes_once_and_counts_the_callers_rows():
    wild = X.copy()
    wild[77, 1] = 1e6
    with pytest.warns(riata.RiataWarning, match="^Lasso: .* column 1 of X, row 77") as caught:
        riata.compare(riata.Lasso(), wild, Y, 3, **LINEAR)
    assert len(caught) == 1


def test_the_warnings_of_another_thread_are_left_alone():
    wild = X.copy()
    wild[77, 1] = 1e6

    def score_while_another_thread_fits(X, y):
        with ThreadPoolExecutor() as pool:
            pool.submit(riata.Lasso(0.1).fit, wild, Y).result()
        return f_regression(X, y)

    with pytest.warns(riata.RiataWarning) as caught:
        riata.compare(SelectKBest(score_while_another_thread_fits), X, Y, 3, **LINEAR)
    assert all(str(warning.message).startswith("A single cell") for warning in caught)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"selectors": []}, "empty"),
        ({"selectors": riata.HSICLasso}, "get_support"),
        ({"selectors": {"all features": SelectKBest()}}, "baseline"),
        ({"selectors": riata.HSICLasso(width=-1)}, "HSICLasso failed on 80 training rows. width"),
        ({"n_features": [3, 0]}, "n_features"),
        ({"n_splits": 0}, "n_splits"),
        ({"model": "boost"}, "Did you mean 'boosting'"),
        ({"model": LogisticRegression()}, "task is regression"),
        ({"task": "classification"}, "fractional"),
        ({"y": LABELS, "task": "regression"}, "holds text"),
        ({"y": np.c_[Y, Y]}, "one column"),
        ({"X": X[:5], "y": Y[:5]}, "10 rows"),
        ({"X": np.where(X.max() == X, np.inf, X)}, f"row {X.argmax() // 12} "),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        riata.compare(**{"selectors": riata.HSICLasso(), "X": X, "y": Y} | change)
