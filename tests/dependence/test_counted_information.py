"""mRMR and FVM on mixed columns, their p-values, and how many features they take."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import contingency, false_discovery_control
from sklearn.metrics import mutual_info_score

from riata import FVM, MRMR
from riata.dependence.information.counted_tests import CountTest
from riata.dependence.information.mutual import CountedInformation

BOTH = pytest.mark.parametrize("selector", [MRMR, FVM])


@pytest.mark.parametrize("information", ["bins", "counts", "parzen"])
def test_a_level_or_a_gap_is_counted_as_it_is(information):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    town = (y + rng.integers(12, size=300)) % 14
    dose = rng.integers(3, size=300)
    dose[rng.random(300) < y / 4] = -1
    X = {
        "town": [f"t{k}" if k else None for k in town],
        "dose": np.where(dose < 0, np.nan, dose),
        "blank": np.full(300, np.nan),
    }
    model = MRMR(1, information=information).fit(pl.DataFrame(X), y)
    assert_allclose(model.relevance_, [mutual_info_score(town, y), mutual_info_score(dose, y), 0])


def test_numbers_are_binned_without_their_gaps():
    rng = np.random.default_rng(0)
    x, y = rng.permutation(250).astype(float), rng.integers(2, size=250)
    model = MRMR(1).fit(np.where(x < 200, x, np.nan)[:, None], y)
    assert_allclose(model.relevance_, mutual_info_score(x // 50, y))


@BOTH
@pytest.mark.parametrize("seed", range(4))
def test_noise_of_many_levels_loses_to_weaker_counts(selector, seed):
    rng = np.random.default_rng(seed)
    numbers = rng.standard_normal((2, 200))
    X = {f"c{j}": rng.integers(40, size=200).astype(str) for j in range(20)}
    X = pl.DataFrame({"a": numbers[0], "b": numbers[1]} | X)
    model = selector(2).fit(X, numbers.sum(axis=0) + rng.standard_normal(200))
    assert model.relevance_[2:].max() > model.relevance_[:2].max()
    assert sorted(model.indices_) == [0, 1]


def test_p_values_are_those_of_the_g_test_when_counts_are_large():
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(5000, 8)), rng.integers(3, size=5000)
    summary = MRMR().fit(X, y).summary()
    tables = (contingency.crosstab(column, y).count for column in X.T)
    expected = [contingency.chi2_contingency(t, lambda_="log-likelihood").pvalue for t in tables]
    assert_allclose(summary["p_value"], expected, rtol=0.01)
    assert_allclose(summary["q_value"], false_discovery_control(summary["p_value"]))


@pytest.mark.parametrize(("n_values", "rare"), [(2, 0.5), (8, 0.1), (40, 0.5), (40, 0.05)])
def test_the_mean_by_chance_is_that_of_permutations(n_values, rare):
    rng = np.random.default_rng(0)
    column = rng.integers(n_values, size=200).astype(float)
    X = np.ascontiguousarray(rng.permuted(np.tile(column, (4000, 1)), axis=1).T)
    test = CountTest.of(CountedInformation(X, 40), 1 * (np.arange(200) < rare * 200))
    assert test.mean[0] == pytest.approx(test.information.mean(), rel=0.06)
    assert test.passing(0.01).mean() < 0.016


@pytest.mark.parametrize("kind", ["normal", "rare", "gaps", "levels"])
def test_auto_selects_nothing_from_noise(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 12))
    X = {
        "normal": X,
        "rare": X > 1.8,
        "gaps": np.where(X > 1, np.nan, X),
        "levels": pl.DataFrame(rng.integers([3, 8, 40] * 4, size=X.shape)).cast(pl.String),
    }[kind]
    sizes = [len(MRMR(n_jobs=1).fit(X, rng.standard_normal(200)).indices_) for _ in range(100)]
    assert sizes.count(0) >= 93


@BOTH
@pytest.mark.parametrize("n_rows", [500, 5000])
def test_auto_leaves_out_noisy_copies(selector, n_rows):
    rng = np.random.default_rng(0)
    true = rng.standard_normal((n_rows, 3))
    X = np.c_[true, np.tile(true, 10) + 0.5 * rng.standard_normal((n_rows, 30))]
    y = true.sum(axis=1) + 0.5 * rng.standard_normal(n_rows)
    assert sorted(selector().fit(X, y).indices_ % 3) == [0, 1, 2]


@BOTH
def test_auto_keeps_correlated_features_that_each_add_something(selector):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 6))
    X[:, 1] = 0.6 * X[:, 0] + 0.8 * X[:, 1]
    y = X[:, 0] + X[:, 1] + 2 * rng.standard_normal(5000)
    assert sorted(selector().fit(X, y).indices_) == [0, 1]


@pytest.mark.parametrize("n_alone", [30, 100, 190])
def test_classes_of_one_row_leave_the_test_calibrated(n_alone):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4000))
    test = CountTest.of(
        CountedInformation(X, 4), np.r_[np.arange(200 - n_alone) % 3, 3 : 3 + n_alone]
    )
    assert test.mean[0] == pytest.approx(test.information.mean(), rel=0.01)
    assert test.passing(0.01).mean() < 0.016


@pytest.mark.parametrize("n_taken", [1, 64, 150])
def test_some_columns_measure_as_they_do_among_all(n_taken):
    rng = np.random.default_rng(n_taken)
    X = np.round(rng.normal(size=(90, 300)) * rng.uniform(0, 3, 300))
    codes, columns = rng.integers(3, size=90), np.sort(rng.permutation(300)[:n_taken])
    some, alone = CountedInformation(X, 5).take(columns), CountedInformation(X[:, columns], 5)
    np.testing.assert_array_equal(some.with_classes(codes), alone.with_classes(codes))
    np.testing.assert_array_equal(some.with_column(0), alone.with_column(0))
    np.testing.assert_array_equal(some.n_filled, alone.n_filled)


def test_auto_on_a_wide_table_does_not_depend_on_narrowing(monkeypatch):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(600, 4))
    X = causes[:, rng.integers(4, size=1500)] + rng.normal(size=(600, 1500)) * rng.random(1500) * 4
    y = causes.sum(axis=1)
    selected = MRMR().fit(X, y).indices_
    monkeypatch.setattr("riata.runtime.scratch.MOST_BYTES_IN_MEMORY", 0)
    assert len(selected) >= 4
    np.testing.assert_array_equal(selected, MRMR().fit(X, y).indices_)
