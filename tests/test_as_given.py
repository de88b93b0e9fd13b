"""Names, labels, masks and units that come with the input are heeded, never silently dropped."""

from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pytest
from every_estimator import ESTIMATORS, table_for
from numpy.testing import assert_allclose, assert_array_equal
from selectors_under_test import FEW, for_each
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

import riata

PREDICTORS = [riata.Lasso(), riata.SpAM(), riata.KernelRidgeRegression(), riata.KernelLasso(0.1, 1)]
CLASSIFIERS = [riata.LassoClassifier(), riata.SpAM(), riata.KernelLogisticRegression()]


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 4))
    return X, 2 * X[:, 0] + X[:, 3] + 0.3 * rng.standard_normal(60)


@pytest.mark.parametrize("model", PREDICTORS, ids=str)
def test_a_failed_fit_leaves_no_model_to_read_past_the_new_columns(model, data):
    X, y = data
    model = clone(model).fit(X, y)
    with pytest.raises(ValueError, match=r"\by\b"):
        model.fit(X[:, :2], np.ones(60))
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])


@pytest.mark.parametrize("model", PREDICTORS, ids=str)
def test_reordered_columns_with_numbers_for_names_are_not_predicted(model, data):
    X, y = data
    frame = pd.DataFrame(X)
    model = clone(model).fit(frame, y)
    assert_allclose(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@for_each(FEW, "multinomial")
def test_reordered_columns_with_numbers_for_names_are_not_transformed(subject):
    X, y = subject.data(60, 6)
    model = subject.fit(pd.DataFrame(X), y)
    with pytest.raises(ValueError, match="same order"):
        model.transform(pd.DataFrame(X).iloc[:, ::-1])


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("penalty_factor", [np.inf, 0, 1, 1]),
        ("feature_groups", ["p", "p", "q", "r"]),
        ("bounds", [0.5, 1, 1, 9]),
    ],
)
def test_a_series_for_the_columns_is_matched_by_name(option, values, data):
    X, y = data

    def fit(given):
        model = riata.Lasso(0.1, **{option: (None, given) if option == "bounds" else given})
        return model.fit(pd.DataFrame(X, columns=list("abcd")), y).coef_

    assert_array_equal(fit(pd.Series(values, list("abcd"))[::-1]), fit(values))
    assert_array_equal(fit(pd.Series(values)), fit(values))
    with pytest.raises(ValueError, match="no entry for the columns 'd'"):
        fit(pd.Series(values, list("abce")))


def test_none_among_bounds_is_no_bound(data):
    coef = riata.Lasso(0.0, bounds=(None, [None, 9, 9, 0.5])).fit(*data).coef_
    assert coef[0] > 1.5
    assert coef[3] == pytest.approx(0.5)


@pytest.mark.parametrize("model", [riata.Lasso(), riata.HSICLasso(2), riata.SpAM()], ids=str)
def test_masked_cells_are_gaps(model, data):
    X, y = map(np.ma.array, data)
    assert clone(model).fit(X, y).indices_[0] == 0
    X[7, 2] = y[9] = np.ma.masked
    if model.__sklearn_tags__().input_tags.allow_nan:
        expected = clone(model).fit(X.filled(np.nan), data[1])
        assert clone(model).fit(X, data[1]).notes_ == expected.notes_
        assert any("gap" in note.lower() for note in expected.notes_)
    with pytest.raises(ValueError, match=r"missing value .* y, at row 9"):
        clone(model).fit(data[0], y)


@pytest.mark.parametrize("model", CLASSIFIERS, ids=str)
@pytest.mark.parametrize(
    "labels", [np.array([3, 7]), 2**60 + np.arange(2), np.array([False, True], object)], ids=str
)
def test_labels_keep_their_type_and_every_digit(model, labels, data):
    X, y = data
    given = labels[(y > 0).astype(int)]
    predicted = clone(model).fit(X, given).predict(X)
    assert type(predicted.tolist()[0]) is type(given.tolist()[0])
    assert np.mean(predicted == given) > 0.8


def test_long_identifiers_stay_apart_as_strata(data):
    X, y = data
    survival, strata = np.c_[np.exp(-y), np.ones(60)], np.arange(60) % 3
    short, long = (
        riata.Lasso(0.05, family="cox").fit(X, survival, strata=strata + first).coef_
        for first in (0, 2**60)
    )
    assert_array_equal(short, long)


@pytest.mark.parametrize("unit", ["h", "s", "ns"])
def test_durations_mean_the_same_in_any_unit(unit, data):
    X, y = data
    days = np.ceil(30 * np.exp(-y / 2))
    durations = days.astype("m8[D]").astype(f"m8[{unit}]")
    plain, timed = (
        riata.Lasso(0.05, family="cox").fit(X, pd.DataFrame({"time": time, "event": True}))
        for time in (days, durations)
    )
    expected = plain.predict_survival(X, [30])[1]
    assert np.ptp(expected) > 0.5
    assert_allclose(timed.predict_survival(X, pd.to_timedelta([30], "D"))[1], expected)
    assert_allclose(timed.predict_survival(X, [30])[1], expected)


@pytest.mark.parametrize("family", ["poisson", "gamma", "cox"])
def test_an_exposure_in_place_of_its_logarithm(family, data):
    X, y = data
    y = np.c_[np.exp(y), np.ones(60)] if family == "cox" else np.exp(y)
    with pytest.raises(ValueError, match=r"from 1 to 2000.*logarithm"):
        riata.Lasso(family=family).fit(X, y, offset=np.linspace(1, 2000, 60))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": np.arange(60) % 5}, "PredefinedSplit"),
        ({"cv": [(np.arange(40), np.arange(40, 70))]}, "does not fit the 60 rows"),
        ({"cv": [(np.arange(60) // 2, np.arange(40, 60))]}, "lists a row twice"),
        ({"cv": [(np.arange(40), [])]}, "needs test rows"),
        ({"random_state": "a"}, "random_state"),
        ({"random_state": -1}, "random_state"),
        ({"penalty_factor": list("abcd")}, "penalty_factor must hold numbers"),
        ({"bounds": ("a", 1)}, "bounds must hold numbers"),
        ({"feature_groups": [[0], [1, 2, 3]]}, "one entry for each of the 4 columns"),
        ({"family": riata.Gaussian(standardize_response="no")}, "standardize_response"),
    ],
)
def test_an_option_in_the_wrong_form_is_named(options, message, data):
    with pytest.raises(ValueError, match=message):
        riata.Lasso(**options).fit(*data)


def test_a_y_too_small_to_square(data):
    with pytest.raises(ValueError, match="too small"):
        riata.Lasso().fit(data[0], data[1] * 1e-200)


@pytest.mark.parametrize("n_rows", [3, 4, 5, 6, 7])
def test_a_perfect_fit_has_an_error_of_zero(n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 8))
    path = riata.fit_path(X, 2 * X[:, 0] + X[:, 7], alphas=[0])
    assert 0 <= path.summary()["rmse"][0] < 1e-6


def test_compare_lets_adaptive_lasso_tune_its_gamma(data):
    selector = riata.AdaptiveLasso(gamma=[1, 2])
    table = riata.compare(selector, *data, 2, n_splits=2, model=LinearRegression())
    assert table["n_selected"][0] == 2
    assert table["correlation"][0] > 0.9


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_pandas_rows_in_another_order_are_refused(estimator):
    X, y = table_for(estimator)
    X, y = pd.DataFrame(X), pd.Series(y)
    takes = signature(estimator.fit).parameters
    for name in {"y", "groups", "covariates", "sample_weight", "offset", "strata"} & set(takes):
        with pytest.raises(ValueError, match=f"X and {name} have the same index in different"):
            clone(estimator).fit(X, **{"y": y, name: y[::-1]})


@pytest.mark.parametrize("call", [riata.fit_path, partial(riata.compare, riata.HSICLasso())])
def test_functions_refuse_pandas_rows_in_another_order(call, data):
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        call(pd.DataFrame(data[0]), pd.Series(data[1])[::-1])


def test_an_unrelated_index_is_matched_by_position(data):
    X = pd.DataFrame(data[0], index=range(100, 160))
    assert riata.Lasso().fit(X, pd.Series(data[1])).indices_.tolist() == [0, 3]


@pytest.mark.parametrize("selector", [riata.Lasso(), riata.HSICLasso(1)], ids=str)
def test_columns_named_by_numbers_keep_their_names(selector, data):
    X = pd.DataFrame(data[0], columns=[7157, 0, 1, 672])
    fitted = clone(selector).set_output(transform="pandas").fit(X, data[1])
    assert fitted.summary()["feature"].tolist() == ["7157", "0", "1", "672"]
    assert fitted.get_feature_names_out()[0] == fitted.transform(X).columns[0] == "7157"


@pytest.mark.parametrize("selector", [riata.Lasso(), riata.HSICLasso(2), riata.MRMR(2)], ids=str)
@pytest.mark.parametrize("kind", [Decimal, lambda days: date(2020, 1, 1) + timedelta(days)])
def test_a_target_of_decimals_or_dates_is_numbers(selector, kind, data):
    X, y = data[0], np.round(100 * data[1])
    given = clone(selector).fit(X, pd.Series([kind(int(value)) for value in y]))
    assert_allclose(given.scores_, clone(selector).fit(X, y).scores_, atol=1e-5)


def test_a_code_that_lost_its_leading_zeros_is_the_same_level(data):
    codes = np.where(data[1] > 0, 2134, 501)
    X = pd.DataFrame({"zip": [f"{code:05}" for code in codes]})
    model = riata.Lasso(0.1).fit(X, data[1])
    assert_array_equal(model.predict(X.assign(zip=codes)), model.predict(X))


def test_what_is_no_eager_dataframe_says_so(data):
    with pytest.raises(ValueError, match=r"X\.collect\(\)"):
        riata.Lasso().fit(pl.DataFrame(data[0]).lazy(), data[1])
    with pytest.raises(ValueError, match="Only a dataframe may hold text"):
        riata.Lasso().fit(np.array([[1.5, "a"]] * 60, object), data[1])
