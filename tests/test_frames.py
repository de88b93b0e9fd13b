"""Dataframes of mixed columns become one matrix, with a column for each of theirs."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from riata.columns.profile import find_duplicates
from riata.estimators.inputs.frames import read_features
from riata.estimators.inputs.validation import profile_features

LIBRARIES = pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
NAN = np.nan


@LIBRARIES
def test_each_kind_of_column(Frame):
    day = dt.datetime(1970, 1, 3, 12)
    columns = {
        "number": ([1.5, None, 3.0, 4.0], [1.5, NAN, 3, 4]),
        "text": (["b", "a", None, "b"], [1, 0, 2, 1]),
        "truth": ([True, False, None, True], [1, 0, NAN, 1]),
        "date": ([dt.date(1970, 1, 2), None, *[dt.date(1969, 12, 31)] * 2], [1, NAN, -1, -1]),
        "moment": ([day, day, None, day], [2.5, 2.5, NAN, 2.5]),
        "zoned": ([day.replace(tzinfo=dt.UTC)] * 3 + [None], [2.5, 2.5, 2.5, NAN]),
        "wait": ([dt.timedelta(hours=6)] * 3 + [None], [0.25, 0.25, 0.25, NAN]),
        "clock": ([dt.time(6), dt.time(12), None, dt.time(6)], [0.25, 0.5, NAN, 0.25]),
        "money": ([Decimal("1.5")] * 3 + [None], [1.5, 1.5, 1.5, NAN]),
        "written": (["1.5", "NA", " 2", "3"], [1.5, NAN, 2, 3]),
        "written date": (["1970-01-02", "1970-01-03 12:00", None, ""], [1, 2.5, NAN, NAN]),
        "written clock": (["06:00", "1 days 12:00:00", "NaT", "0:45"], [0.25, 1.5, NAN, 1 / 32]),
        "written month": (["1970-01", "1970-02", None, "1971-01"], [0, 31, NAN, 365]),
        "empty": ([None] * 4, [NAN] * 4),
        "name": (["Ann", "Bo", "Cy", "Di"], [0] * 4),
    }
    frame = Frame({name: cells for name, (cells, _) in columns.items()})
    matrix, schema = read_features(frame)
    np.testing.assert_array_equal(matrix.T, [numbers for _, numbers in columns.values()])
    assert schema.levels == {1: ["a", "b", None]}
    assert np.flatnonzero(schema.identifier).tolist() == [14]
    np.testing.assert_array_equal(schema.encode(frame), matrix)


@LIBRARIES
@settings(max_examples=30, derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(["a", "B", "é", "a b", None]), min_size=9, max_size=20)] * 2)
def test_new_rows_get_the_codes_of_the_fit(Frame, seen, new):
    _, schema = read_features(Frame({"x": [*seen, "a"]}))
    levels = schema.levels[0]
    expected = [levels.index(cell) if cell in levels else -1 for cell in new]
    assert schema.encode(Frame({"x": new}))[:, 0].tolist() == expected


def test_codes_match_whatever_type_holds_them():
    _, schema = read_features(pd.DataFrame({"x": pd.Categorical([10, 2, 2, 10, 3, 3])}))
    assert schema.notes == []
    for new in pd.DataFrame({"x": [2, 3, None]}), pl.DataFrame({"x": ["2", "3", "4"]}):
        assert schema.encode(new)[:, 0].tolist() == [1, 2, -1]
    with pytest.raises(ValueError, match="dataframe"):
        schema.encode(np.ones((2, 1)))


@LIBRARIES
def test_a_stray_word_among_numbers_is_never_silently_a_category(Frame):
    cells = [str(k / 2) for k in range(300)]
    cells[7] = "<0.1"
    with pytest.raises(ValueError, match=r"column 'dose'.*row 7.*'<0.1'"):
        read_features(Frame({"dose": cells}))
    _, schema = read_features(Frame({"children": ["0", "1", "2", "3+"] * 5}))
    assert "'children'" in schema.notes[0]
    _, schema = read_features(Frame({"dose": [1.0, 2.0]}))
    with pytest.raises(ValueError, match=r"column 'dose'.*'high'"):
        schema.encode(Frame({"dose": ["1", "high"]}))


@LIBRARIES
def test_which_columns_are_identifiers(Frame):
    rng = np.random.default_rng(0)
    scattered = rng.choice(10**6, 100, replace=False)
    identifiers = {
        "patient_id": scattered.astype(float),
        "PassengerId": scattered,
        "Kennung": rng.permutation(100) + 1000,
        "label": [f"S{k}" for k in range(100)],
        "barcode": [f"{k:07}" for k in scattered],
    }
    features = {
        "year": np.arange(1900, 2000),
        "income": scattered,
        "lipid": scattered,
        "position": np.arange(100.0),
        "site_id": np.arange(100) % 5,
        "town": [f"T{k % 40}" for k in range(100)],
    }
    matrix, schema = read_features(Frame(identifiers | features))
    assert schema.identifier.tolist() == [True] * 5 + [False] * 6
    assert not matrix[:, :5].any()
    ranks = {f"gene {j}": rng.permutation(100) for j in range(8)}
    assert not read_features(Frame(ranks))[1].identifier.any()


def test_setting_an_identifier_aside_leaves_the_frame_alone():
    frame = pd.DataFrame(np.arange(60.0).reshape(30, 2), columns=["id", "size"])
    assert not read_features(frame)[0][:, 0].any()
    assert frame["id"].iloc[-1] == 58


@LIBRARIES
def test_a_column_of_lists_is_refused(Frame):
    with pytest.raises(ValueError, match="column 'tags'"):
        read_features(Frame({"tags": [[1], [2, 3]]}))


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sp.csc_array])
def test_the_profile_skips_gaps(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 7)) + 1e4
    X[rng.random(X.shape) < 0.3] = NAN
    X[:, 1], X[:, 2] = 5 - 2 * X[:, 0], np.nan_to_num(X[:, 0], nan=np.nanmean(X[:, 0]))
    X[:, 3], X[:, 4] = X[:, 3] * 0 + 0.1, NAN
    profile = profile_features(form(X), None)
    varying = [0, 1, 2, 5, 6]
    np.testing.assert_allclose(profile.mean[varying], np.nanmean(X[:, varying], axis=0))
    np.testing.assert_allclose(profile.scale[varying], np.nanstd(X[:, varying], axis=0))
    np.testing.assert_array_equal(profile.n_gaps, np.isnan(X).sum(axis=0))
    assert np.flatnonzero(profile.constant).tolist() == [4]
    assert find_duplicates(form(X), profile).tolist() == [-1, 0, -1, -1, -1, -1, -1]
    X[9, 5] = np.inf
    with pytest.raises(ValueError, match=r"infinite .* column 5 of X, at row 9"):
        profile_features(form(X), None)


def test_categories_are_duplicates_whatever_their_levels_are_called():
    codes = np.arange(30.0) % 3
    X = np.c_[codes, (codes + 1) % 3, codes, np.arange(30) // 10]
    found = find_duplicates(X, profile_features(X, None), n_levels=np.array([3, 3, 0, 3]))
    assert found.tolist() == [-1, 0, -1, -1]


def test_periods_are_the_dates_on_which_they_start():
    matrix, schema = read_features(
        pd.DataFrame({"q": pd.period_range("1970Q1", periods=3, freq="Q")})
    )
    assert (matrix[:, 0].tolist(), schema.dates) == ([0, 90, 181], [0])


@pytest.mark.parametrize(("name", "is_measured"), [("Rank", True), ("age", True), ("page", False)])
def test_a_column_named_as_a_measurement_may_count_through_its_range(name, is_measured):
    schema = read_features(pl.DataFrame({name: np.arange(30), "other": np.ones(30)}))[1]
    assert schema.identifier[0] != is_measured


def test_renamed_categories_are_found_far_apart_in_a_wide_table():
    X = np.random.default_rng(0).integers(4, size=(200, 500)).astype(float)
    X[:, 499], X[:, 300] = np.array([2, 0, 3, 1])[X[:, 3].astype(int)], X[:, 299]
    X[0, 300] = (X[0, 300] + 1) % 4
    profile, n_levels = profile_features(X, None), np.full(500, 4)
    found = find_duplicates(X, profile, n_levels=n_levels)
    assert {j: k for j, k in enumerate(found) if k >= 0} == {499: 3}
    found = find_duplicates(X, profile, np.arange(200.0), n_levels)
    assert {j: k for j, k in enumerate(found) if k >= 0} == {300: 299, 499: 3}
