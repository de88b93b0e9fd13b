"""`summary()` says why each column is in or out, and points out leaks."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.stats import contingency
from selectors_under_test import FEW, for_each
from sklearn.datasets import load_iris

import riata
from riata.columns.likeness import find_matches

ONE_OF_EACH = [s for s in FEW if s.family in ("gaussian", "binomial", "multinomial")]


def rows_of(model):
    return {row["feature"]: row for row in model.summary().iter_rows(named=True)}


def leaks(X, y, selector=None, **row_data):
    model = (selector or riata.HSICLasso(2)).fit(X, y, **row_data)
    found = [name for name, row in rows_of(model).items() if row["likely_leak"]]
    assert any("Likely leak" in note for note in model.notes_) == bool(found)
    return found


@pytest.mark.parametrize("n_columns", [12, 300], ids=["narrow", "wide"])
@for_each(ONE_OF_EACH)
def test_every_status(subject, n_columns):
    X, y = subject.data(1500, n_columns)
    X[:, 5], X[:, 6] = 3, -X[:, 1]
    X[:, 7] = X[:, 0] + X[:, 7]
    rows = rows_of(subject.fit(X, y, n_features_to_select=3))
    statuses = [rows[f"x{j}"]["status"] for j in range(9)]
    assert statuses == [
        *["selected"] * 3,
        "weak",
        "weak",
        "constant",
        "duplicate",
        "redundant",
        "weak",
    ]
    assert rows["x7"]["redundant_with"] == rows["x7"]["nearest"] == "x0"
    assert rows["x0"]["nearest"] == "x7"
    assert rows["x7"]["redundancy"] == pytest.approx(0.5, abs=0.15)
    assert rows["x8"]["redundant_with"] is rows["x8"]["nearest"] is rows["x8"]["similarity"] is None
    assert not any(row["likely_leak"] or row["n_gaps"] for row in rows.values())


@pytest.mark.parametrize("seed", range(3))
def test_similarity_is_r2_eta2_and_cramers_v2(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(4, size=1000)
    b = np.where(rng.random(1000) < 0.6, a, rng.integers(6, size=1000))
    u = np.array([0, 3, 1, 1])[a] + rng.standard_normal(1000)
    v = 1e9 + u + rng.standard_normal(1000)
    for pair, n_levels, expected in (
        ((1e-25 * u, v), (0, 0), np.corrcoef(u, v)[0, 1] ** 2),
        ((a, u), (4, 0), pd.Series(u).groupby(a).transform("mean").var() / u.var(ddof=1)),
        ((a, b), (4, 6), contingency.association(contingency.crosstab(a, b).count) ** 2),
    ):
        X = np.column_stack(pair).astype(float)
        _, nearest = find_matches(X, np.array(n_levels), np.arange(1000), np.array([0]))
        assert list(nearest.column) == [1, 0]
        assert nearest.similarity == pytest.approx([expected] * 2, abs=0.005)


def test_a_category_and_its_numbering_are_nearest_though_neither_is_selected():
    rng = np.random.default_rng(0)
    years, age = rng.integers(16, size=3000), rng.normal(40, 10, 3000)
    X = pl.DataFrame(
        {
            "id": [f"p{i}" for i in range(3000)],
            "age": np.where(np.arange(3000) < 7, np.nan, age),
            "school": [f"s{7 * k % 16}" for k in years],
            "years": years,
            "books": years + 3 * rng.standard_normal(3000),
            "town": [None] * 5 + [f"t{k}" for k in rng.integers(200, size=2995)],
        }
    )
    model = riata.HSICLasso(1).fit(X, age + rng.normal(0, 10, 3000))
    rows = rows_of(model)
    assert (rows["school"]["nearest"], rows["years"]["nearest"]) == ("years", "school")
    assert [row["status"] for row in rows.values()] == ["identifier", "selected", *["weak"] * 4]
    assert [row["n_gaps"] for row in rows.values()] == [0, 7, 0, 0, 0, 5]
    assert rows["town"]["nearest"] is None
    assert [note for note in model.notes_ if "'id'" in note] == [
        "Columns that only identify the rows were set aside: 'id'."
    ]


def test_a_curved_copy_is_redundant_for_a_kernel():
    X = np.random.default_rng(0).standard_normal((400, 8))
    X[:, 3] = np.abs(X[:, 0])
    rows = rows_of(riata.HSICLasso(1).fit(X, X[:, 3] + X[:, 1] / 4))
    assert (rows["x0"]["status"], rows["x0"]["redundant_with"]) == ("redundant", "x3")


def test_an_excluded_column_is_not_called_weak():
    X = np.random.default_rng(0).standard_normal((100, 3))
    model = riata.Lasso(0.5, penalty_factor=[np.inf, 1, 1]).fit(X, X[:, 0] + X[:, 1])
    assert list(model.summary()["status"]) == ["excluded", "selected", "weak"]


def test_leaks_of_a_survival_time_or_event_in_sparse_columns():
    rng = np.random.default_rng(0)
    X, time, event = rng.random((300, 5)), rng.exponential(size=300), rng.random(300) < 0.5
    X[:, 1], X[:, 3] = np.log(time), event
    selector = riata.Lasso(0.3, family="cox")
    assert leaks(sp.csr_array(X), np.c_[time, event], selector) == ["x1", "x3"]


def test_few_rows_or_one_wild_row_make_nothing_redundant():
    X = np.random.default_rng(0).standard_normal((200, 30))
    X[0] = 1e6
    for rows in slice(1, 15), slice(None):
        statuses = riata.MRMR(3).fit(X[rows], X[rows, 0]).summary()["status"]
        assert set(statuses) == {"selected", "weak"}


@pytest.mark.parametrize("n_columns", [6, 400], ids=["narrow", "wide"])
@for_each(ONE_OF_EACH)
def test_a_curved_leak(subject, n_columns):
    X, y = subject.data(300, n_columns)
    values = y if subject.family == "gaussian" else np.unique(y, return_inverse=True)[1]
    X[:, 4] = np.sign(X[:, 4]) * (values - values.min() + 1 + 0.02 * X[:, 5])
    assert leaks(X, y, subject.estimator()) == ["x4"]


def test_leaks_by_labels_and_by_gaps():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.005
    recorded = y & (rng.random(len(y)) < 0.85)
    X = {
        "noise": rng.standard_normal(len(y)),
        "ward": [f"w{k}" for k in 2 * rng.integers(50, size=len(y)) + y],
        "onset": np.where(recorded, rng.random(len(y)), np.nan),
        "drug": [f"d{i % 30}" if known else None for i, known in enumerate(recorded)],
        "strong": 3 * y + rng.standard_normal(len(y)),
    }
    assert leaks(pl.DataFrame(X), y) == ["ward", "onset", "drug"]


@pytest.mark.filterwarnings("ignore::riata.RiataWarning")
@pytest.mark.parametrize(("n_rows", "n_rare"), [(6, 3), (12, 6), (30, 15), (60, 3), (200, 8)])
def test_chance_is_no_leak(n_rows, n_rare):
    X = np.random.default_rng(n_rows).standard_normal((n_rows, 3000))
    X[:, :500] = X[:, :500] > 1.5
    assert leaks(X, np.arange(n_rows) < n_rare) == leaks(X[:, :-1], X[:, -1]) == []


def test_many_levels_and_good_measurements_are_no_leak():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({f"c{k}": rng.integers(k, size=100).astype(str) for k in (10, 40, 150)})
    assert leaks(X, rng.random(100)) == leaks(X, rng.random(100) < 0.5) == []
    assert leaks(*load_iris(return_X_y=True)) == []


def test_the_traits_of_repeated_subjects_are_no_leak():
    rng = np.random.default_rng(0)
    subjects = np.arange(1000) // 25
    X, y = rng.standard_normal((40, 5))[subjects], (np.arange(40) % 2)[subjects]
    X[:, 3] = y + 0.01 * rng.standard_normal(1000)
    selector = riata.StabilitySelection(riata.MRMR(1), n_subsamples=2)
    assert leaks(X, y, selector, groups=subjects) == ["x3"]


@for_each(ONE_OF_EACH)
def test_no_rows_are_kept(subject):
    X, y = subject.data(2000, 6)
    assert len(pickle.dumps(subject.fit(X, y))) < X[:, 0].nbytes
