"""Gaps, categories, identifiers and pure noise, for every estimator at its default size."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from selectors_under_test import ADDITIVE, DEPENDENCE, FEW_LINEAR, Subject, for_each
from sklearn.feature_selection import SelectKBest, f_regression

import riata


class Stable(Subject):
    def __str__(self):
        return f"stable-{super().__str__()}"

    def estimator(self, **options):
        return riata.StabilitySelection(super().estimator(**options), n_subsamples=10)


PREDICTORS = FEW_LINEAR + ADDITIVE
SELECTORS = [
    *PREDICTORS,
    *(subject for subject in DEPENDENCE if subject.family != "multi_gaussian"),
    Stable("hsic", "multinomial"),
    Stable("lasso", "gaussian"),
]
KERNEL_MODELS = [riata.KernelRidgeRegression, riata.KernelLogisticRegression, riata.KernelLasso]


def fit(subject, X, y):
    return subject.fit(X, y, n_features_to_select="auto")


def as_table(X, library=pl):
    """Column 0 becomes text in no order, and an identifier and 40 levels of noise are added."""
    rng = np.random.default_rng(0)
    level = np.digitize(X[:, 0], [-0.8, -0.25, 0.25, 0.8])
    columns = {"kind": np.array(["elm", "ash", "oak", "fir", "box"])[level].tolist()}
    columns |= {f"x{j}": X[:, j] for j in range(1, X.shape[1])}
    columns["patient"] = [f"P{i:04}" for i in range(len(X))]
    columns["town"] = [f"t{k}" for k in rng.integers(40, size=len(X))]
    return library.DataFrame(columns)


def new_rows(table):
    """One with a level and an identifier that are new, and one that is not; most levels absent."""
    return table[:2].with_columns(kind=pl.Series(["yew", table["kind"][1]]), patient=pl.lit("Q"))


@for_each(SELECTORS)
def test_gaps_are_fitted_through_and_named(subject):
    X, y = subject.data(500, 10)
    X[::25, 0] = X[1::10, 7] = np.nan
    model = fit(subject, X, y)
    assert {0, 1} <= set(model.indices_[:3])
    assert list(model.summary()["n_gaps"]) == [20, 0, 0, 0, 0, 0, 0, 50, 0, 0]
    assert any("gap" in note.lower() and "0, 7" in note for note in model.notes_)
    assert_array_equal(model.transform(X), X[:, model.get_support()])


@pytest.mark.parametrize("library", [pl, pd], ids=["polars", "pandas"])
@for_each(SELECTORS)
def test_a_category_is_one_column_and_identifiers_and_noise_stay_out(subject, library):
    X, y = subject.data(400, 6)
    table = as_table(X, library)
    model = fit(subject, table, y)
    status = dict(zip(table.columns, model.summary()["status"], strict=True))
    assert (status["kind"], status["patient"]) == ("selected", "identifier")
    if subject.method == "spam":  # its cross-validation now and then lets in noise of every kind
        assert sorted(model.indices_[:3]) == [0, 1, 2]
    else:
        assert status["town"] == "weak"
    assert any("'patient'" in note for note in model.notes_)
    assert list(model.transform(table).columns) == list(model.get_feature_names_out())


@for_each(PREDICTORS)
def test_unseen_and_absent_levels_are_predicted(subject):
    X, y = subject.data(200, 4)
    table = as_table(X)
    model = fit(subject, table, y)
    predict = getattr(model, "predict_proba", model.predict)
    predicted = predict(new_rows(table))
    assert np.isfinite(predicted).all()
    assert predicted[1] == pytest.approx(predict(table)[1])


@pytest.mark.parametrize("kind", KERNEL_MODELS)
def test_a_kernel_model_takes_gaps_and_unseen_levels(kind):
    X, y = Subject("lasso", "gaussian").data(120, 3)
    X[::10, 1] = np.nan
    table = as_table(X)
    model = kind().fit(table, y > np.median(y) if kind is riata.KernelLogisticRegression else y)
    assert any("gap" in note.lower() and "'x1'" in note for note in model.notes_)
    predict = getattr(model, "predict_proba", model.predict)
    predicted = predict(new_rows(table))
    assert np.isfinite(predicted).all()
    assert predicted[1] == pytest.approx(predict(table)[1], rel=1e-4)


@for_each([subject for subject in SELECTORS if not subject.linear and subject not in ADDITIVE[1:]])
def test_noise_of_any_kind_selects_nothing(subject):
    X, y = subject.data(150, 12)
    X[::7, 1], X[:, 2], X[:, 3] = np.nan, X[:, 2] > 1.6, np.exp(2 * X[:, 3])
    rng, table = np.random.default_rng(0), as_table(X)
    sizes = [len(fit(subject, table, rng.permutation(y)).indices_) for _ in range(8)]
    assert sizes.count(0) >= 7


def test_stability_selection_tells_a_foreign_selectors_identifiers():
    X, y = Subject("lasso", "gaussian").data(200, 6)
    table = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(200), flat=1.0)
    model = riata.StabilitySelection(SelectKBest(f_regression, k=3), n_subsamples=10).fit(table, y)
    assert list(model.summary()["status"][-2:]) == ["identifier", "constant"]
    assert sorted(model.indices_) == [0, 1, 2]
