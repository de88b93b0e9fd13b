"""Stability selection: its halves, its frequencies and its bound."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from selectors_under_test import ADDITIVE, FEW_LINEAR, KERNEL, for_each
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectFromModel, SelectKBest, SelectorMixin, f_regression
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import riata
from riata import StabilitySelection
from riata.estimators.halves import false_selection_bound


def linear_data(seed=0, n=200, p=40, signal=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, signal * (X[:, :3] @ [1, 1.5, 2]) + rng.standard_normal(n)


def record_fits(X, y, **arguments):
    """What the selector is given for each half. Column 0 of X numbers the rows."""
    calls = []

    class Spy(SelectorMixin, BaseEstimator):
        def fit(self, X, y, groups=None, **row_data):
            calls.append({"rows": X[:, 0].astype(int), "y": y, "groups": groups, **row_data})
            self.mask_ = X.mean(axis=0) > 0
            return self

        def _get_support_mask(self):
            return self.mask_

    X[:, 0] = np.arange(len(X))
    return StabilitySelection(Spy(), n_subsamples=10).fit(X, y, **arguments), calls[1:]


def test_pairs_are_complementary_and_stratified_and_frequencies_count_them():
    X, _ = linear_data(n=60)
    y = np.repeat(["a", "b", "c"], [48, 10, 2])
    model, calls = record_fits(X, y)
    for first, second in zip(calls[::2], calls[1::2], strict=True):
        assert sorted([*first["rows"], *second["rows"]]) == list(range(60))
        assert_array_equal(np.unique(first["y"], return_counts=True)[1], [24, 5, 1])
    assert len({tuple(call["rows"]) for call in calls}) == 10
    expected = np.mean([X[call["rows"]].mean(axis=0) > 0 for call in calls], axis=0)
    assert_allclose(model.frequencies_, expected)
    assert_allclose(model.summary()["frequency"], expected)
    assert_allclose(model.scores_, np.where(expected >= model.threshold_, expected, 0))


def test_groups_stay_whole_and_row_data_follows_its_rows():
    X, y = linear_data(n=60)
    groups = np.random.default_rng(1).choice(list("abcdefghijk"), 60)
    weights = np.arange(60) % 7
    _, calls = record_fits(X, y, groups=groups, sample_weight=weights, offset=list(-y))
    for first, second in zip(calls[::2], calls[1::2], strict=True):
        assert not set(first["groups"]) & set(second["groups"])
        assert sorted([*first["rows"], *second["rows"]]) == list(np.flatnonzero(weights))
    for call in calls:
        assert_array_equal(call["groups"], groups[call["rows"]])
        assert_array_equal(call["sample_weight"], weights[call["rows"]])
        assert_array_equal(call["offset"], -y[call["rows"]])


@for_each(FEW_LINEAR + KERNEL[:3] + ADDITIVE[:1])
def test_it_keeps_the_true_features_on_any_number_of_threads(subject):
    X, y = subject.data(400, 20)
    selector = subject.estimator(n_features_to_select=3)
    one, three = (StabilitySelection(selector, n_subsamples=6, n_jobs=n).fit(X, y) for n in (1, 3))
    assert sorted(one.indices_) == [0, 1, 2]
    assert_array_equal(one.frequencies_, three.frequencies_)
    assert_array_equal(pickle.loads(pickle.dumps(one)).transform(X), X[:, :3])


def test_ties_are_ranked_by_their_places_in_the_halves():
    model = StabilitySelection(riata.Lasso(alpha=0.5), n_subsamples=6)
    X, y = linear_data()
    assert list(model.fit(sp.csr_array(X), y).indices_) == [2, 1, 0]


def test_an_unseeded_selector_gives_one_answer_and_leaves_the_global_generator():
    X, y = linear_data()
    model = StabilitySelection(SelectFromModel(ExtraTreeRegressor()), n_subsamples=4)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert_array_equal(model.fit(X, y).frequencies_, model.fit(X, y).frequencies_)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_an_automatic_size_is_settled_on_all_the_rows():
    X, y = linear_data(n=160, p=300)
    model = StabilitySelection(n_subsamples=20).fit(X, y)
    n_found = len(model.selector_.indices_)
    assert {1, 2} <= set(model.indices_) <= {0, 1, 2}
    assert model.frequencies_.sum() == pytest.approx(2 * n_found)
    noise = StabilitySelection(n_subsamples=20).fit(X[:, 3:], y)
    assert len(noise.indices_) == 0
    assert "picked nothing in" in noise.notes_[-1]


def test_an_empty_answer_says_why():
    model = StabilitySelection(riata.Lasso(alpha=0.25), n_subsamples=10)
    model.fit(*linear_data(signal=0))
    assert len(model.indices_) == 0
    assert "picked nothing in" in model.notes_[-1]
    assert f"Most often picked: {model.frequencies_.argmax()} (" in model.notes_[-1]


@pytest.mark.parametrize("threshold", [0.6, 0.7, 0.75, 0.8, 0.9, 1.0])
def test_the_bound_covers_the_worst_unimodal_distribution(threshold):
    """A linear programme for each mode, over the share of pairs that pick a column twice."""
    n_pairs, size, n_columns = 20, 10, 100
    shares = np.arange(n_pairs + 1) / n_pairs
    rises = np.diff(np.eye(n_pairs + 1), axis=0)
    worst = 0
    for mode in range(3):
        shape = rises * np.where(np.arange(n_pairs) < mode, -1, 1)[:, None]
        limits = np.vstack([shape, shares]), np.r_[np.zeros(n_pairs), (size / n_columns) ** 2]
        tail = 1.0 * (shares >= 2 * threshold - 1 - 1e-9)
        worst = max(worst, -(linprog(-tail, *limits, np.ones((1, n_pairs + 1)), 1).fun or 0))
    bound = false_selection_bound(threshold, n_pairs, size, n_columns)
    assert bound == pytest.approx(worst * n_columns, rel=1e-6)


def test_false_selections_stay_under_the_bound():
    model = StabilitySelection(SelectKBest(f_regression, k=8), n_subsamples=20, threshold=0.6)
    counts = [len(model.fit(*linear_data(seed, 60, 100, 0)).indices_) for seed in range(12)]
    assert 0 < np.mean(counts) < model.false_selections_bound_ < 2.2


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"selector": riata.HSICLasso}, None, "must be a scikit-learn selector"),
        ({"n_subsamples": 5}, None, "must be even"),
        ({"threshold": 0.5}, None, "above 0.5"),
        ({"threshold": "atuo"}, None, "Did you mean 'auto'"),
        ({"selector": riata.Lasso(0.1)}, np.zeros(200), "at least 2 groups"),
        ({"selector": riata.Lasso(0.1)}, np.arange(200) == 0, "a half of 1 could not be fitted"),
    ],
)
def test_bad_input(options, groups, message):
    with pytest.raises(ValueError, match=message):
        StabilitySelection(**options).fit(*linear_data(), groups=groups)


@pytest.mark.filterwarnings("ignore::riata.RiataWarning", "ignore:No features were selected")
@parametrize_with_checks([StabilitySelection(riata.HSICLasso(1), n_subsamples=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_survival_records_are_halved_as_their_columns_are():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))
    time, event = rng.exponential(np.exp(X[:, 0])), np.arange(60) % 5 == 0
    selection = StabilitySelection(riata.Lasso(alpha=0.05, family="cox"), n_subsamples=10)
    expected = selection.fit(X, np.c_[time, event]).frequencies_
    records = np.rec.fromarrays([event, time], names=["event", "time"])
    assert_array_equal(selection.fit(X, records).frequencies_, expected)


def test_strong_columns_that_share_their_picks_are_not_called_weak():
    X, y = linear_data(p=6, signal=0)
    y = 3 * X[:, 0] + y
    X[:, :3] = X[:, :1] + 0.05 * X[:, 3:]
    stable = StabilitySelection(riata.Lasso(n_features_to_select=1), threshold=0.95).fit(X, y)
    assert stable.summary()["status"].to_list() == ["unstable"] * 3 + ["weak"] * 3
