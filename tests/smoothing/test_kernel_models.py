"""The kernel models against scikit-learn's solvers on a whole kernel matrix."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import riata

QUICK = [
    partial(riata.KernelLogisticRegression, width=(1, 2)),
    partial(riata.KernelRidgeRegression, width=(1, 2)),
    partial(riata.KernelLasso, "min", width=1, alphas=10, cv=3),
]
each_model = pytest.mark.parametrize("make", QUICK, ids=lambda make: make.func.__name__)


def data(n_rows=100, seed=0, n_classes=0):
    X, y, _ = riata.make_data1(n_rows, 4, seed)
    return X, np.digitize(
        y, np.quantile(y, np.arange(1, n_classes) / n_classes)
    ) if n_classes else y


def data_for(make, *arguments):
    return data(*arguments, n_classes=3 * is_classifier(make()))


def output(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def kernel(X, new, width):
    """Between the new rows and those of X."""
    mean, scale = X.mean(axis=0), X.std(axis=0)
    return rbf_kernel((new - mean) / scale, (X - mean) / scale, gamma=0.5 / width**2 / X.shape[1])


def kernel_features(X, new, width):
    """Features of X and of the new rows, whose inner products are the kernel."""
    values, vectors = np.linalg.eigh(kernel(X, X, width))
    whiten = vectors[:, values > 1e-11] / np.sqrt(values[values > 1e-11])
    return kernel(X, X, width) @ whiten, kernel(X, new, width) @ whiten


def logistic(alpha, n_classes):
    # For two classes scikit-learn penalises the difference of the two functions.
    return LogisticRegression(C=(1 + (n_classes == 2)) / alpha, solver="newton-cholesky", tol=1e-10)


@settings(max_examples=15)
@given(st.integers(0, 99), st.integers(2, 4), st.sampled_from([10, 0.1, 1e-3]), st.floats(0.3, 2))
def test_logistic_regression_is_its_definition(seed, n_classes, alpha, width):
    (X, y), new = data(40, seed, n_classes), data(20, 100)[0]
    model = riata.KernelLogisticRegression(alpha, width).fit(X, y)
    seen, unseen = kernel_features(X, new, width)
    expected = logistic(alpha, n_classes).fit(seen, y).predict_proba(unseen)
    assert_allclose(model.predict_proba(new), expected, atol=1e-4)


@pytest.mark.parametrize("alpha", [10, 1e-3])
def test_ridge_regression_is_its_definition(alpha):
    (X, y), new = data(), data(20, 1)[0]
    seen, unseen = kernel_features(X, new, 0.7)
    predicted = riata.KernelRidgeRegression(alpha, 0.7).fit(X, y).predict(new)
    assert_allclose(predicted, Ridge(alpha).fit(seen, y).predict(unseen), atol=1e-5)


def test_kernel_lasso_is_its_definition():
    (X, y), new = data(), data(20, 1)[0]
    model = riata.KernelLasso(0.02, 0.5).fit(X, y)
    expected = Lasso(0.02, tol=1e-12, max_iter=10**5).fit(kernel(X, X, 0.5), y)
    order = np.argsort(-np.abs(expected.coef_))[: np.count_nonzero(expected.coef_)]
    assert_array_equal(model.support_, order)
    assert_allclose(model.dual_coef_, expected.coef_[order], atol=1e-5)
    assert_allclose(model.predict(new), expected.predict(kernel(X, new, 0.5)), atol=1e-5)


def test_kernel_lasso_folds_have_no_kernels_around_held_out_rows():
    X, y = data(60)
    model = riata.KernelLasso("min", 0.5, alphas=[0.02], cv=KFold(3)).fit(X, y)
    K, errors = kernel(X, X, 0.5), []
    for train, test in KFold(3).split(X):
        fold = Lasso(0.02, tol=1e-12, max_iter=10**5).fit(K[train][:, train], y[train])
        errors.extend((fold.predict(K[test][:, train]) - y[test]) ** 2)
    assert model.cv_results_["mean"][0] == pytest.approx(np.mean(errors), rel=1e-5)


def test_tuning_takes_the_smoothest_model_within_one_error_of_the_best():
    (X, y), widths, alphas = data(90, n_classes=3), [4, 1, 0.3], [10, 1, 0.3]
    model = riata.KernelLogisticRegression(alphas, widths, KFold(3)).fit(X, y)
    losses = np.empty((3, 3, 90))
    for i, j in np.ndindex(3, 3):
        features = kernel_features(X, X, widths[i])[0]
        for train, test in KFold(3).split(X):
            fold = logistic(alphas[j], 3).fit(features[train], y[train])
            losses[i, j, test] = -fold.predict_log_proba(features[test])[range(30), y[test]]
    assert_allclose(model.cv_results_["mean"], losses.mean(axis=2), rtol=0.01)
    excess = losses - losses.reshape(9, 90)[losses.mean(axis=2).argmin()]
    i, j = np.argwhere(excess.mean(axis=2) <= excess.std(axis=2) / np.sqrt(90))[0]
    assert (model.width_, model.alpha_) == (widths[i], alphas[j])


@each_model
def test_many_rows_take_few_centres_and_still_learn(make):
    (X, y), (new, truth) = data_for(make, 4000), data_for(make, 1000, 1)
    model = make(max_centers=100).fit(X, y)
    assert len(model.support_) <= 100
    linear = (LogisticRegression() if is_classifier(model) else Ridge()).fit(X, y)
    assert model.score(new, truth) > linear.score(new, truth) + 0.1


@pytest.mark.parametrize("max_centers", [500, 40])
@each_model
def test_units_order_threads_and_constants_change_nothing(make, max_centers):
    X, y = data_for(make)
    folds, rows = np.arange(100) % 3, np.random.default_rng(0).permutation(100)

    def fit(X, y, folds, **options):
        cv = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(3)]
        return output(make(cv=cv, max_centers=max_centers, **options).fit(X, y), X)

    expected = fit(X, y, folds, n_jobs=1)
    changed = np.c_[X * [1, 1e-25, 1e25, -1] + [1e9, 0, 0, 0], np.full(100, 0.1)][rows, ::-1]
    changed.flags.writeable = False
    assert_allclose(fit(changed, y[rows], folds[rows], n_jobs=3), expected[rows], atol=2e-3)
    assert_allclose(fit(X.astype(np.float32), y.tolist(), folds), expected, atol=2e-3)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-25), (0, 1e25)])
@pytest.mark.parametrize("make", QUICK[1:], ids=["ridge", "lasso"])
def test_origin_and_scale_of_y(make, shift, factor):
    X, y = data()
    predicted = make().fit(X, shift + factor * y).predict(X)
    assert_allclose((predicted - shift) / factor, make().fit(X, y).predict(X), atol=2e-3)


@pytest.mark.filterwarnings("ignore:Wild values of y")
@each_model
def test_wild_cells_hardly_matter(make):
    (X, y), new = data_for(make, 200), data_for(make, 500, 1)
    clean = make().fit(X, y).score(*new)
    X[17, 1] = 1e6
    if not is_classifier(make()):
        y[40] = 1e6
    assert make().fit(X, y).score(*new) > clean - 0.15


@each_model
def test_only_constant_columns_give_a_constant(make):
    X, y = data_for(make)
    with pytest.warns(riata.RiataWarning, match="constant"):
        model = make().fit(np.ones_like(X), y)
    expected = np.bincount(y) / len(y) if is_classifier(model) else y.mean()
    assert_allclose(output(model, X) - expected, 0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:Rare classes")
@each_model
def test_bad_input_is_named(make):
    X, y = data_for(make)
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="feature names"):
        make().fit(frame, y).predict(frame[list("dcba")])
    with pytest.raises(ValueError, match=r"\by\b"):
        make().fit(X, np.ones(100))
    with pytest.raises(ValueError, match="width"):
        make(width=[1, 0]).fit(X, y)
    with pytest.raises(ValueError, match="3 rows"):
        make().fit(X[:2], [0, 1])
    frame.loc[3, "c"] = np.inf
    with pytest.raises(ValueError, match="column 'c'"):
        make().fit(frame, y)


def test_sorted_text_labels_with_a_rare_class_and_a_clean_gap():
    X = np.r_[np.linspace(0, 1, 30), np.linspace(3, 4, 30), 9, 9.1][:, None]
    labels = np.repeat(["cat", "dog", "yak"], [30, 30, 2])
    with pytest.warns(riata.RiataWarning, match="yak"):
        model = riata.KernelLogisticRegression().fit(X, labels)
    assert_array_equal(model.predict(X), labels)
    assert np.isfinite(model.decision_function(X)).all()


def test_kernel_lasso_keeps_no_row_of_noise_unless_patients_leak():
    X, y = np.split(np.random.default_rng(0).standard_normal((40, 6)), [5], 1)
    y, patients = y[:, 0], np.tile(np.arange(40), 4)
    model = riata.KernelLasso(width=0.5, alphas=10)
    assert len(model.fit(X[patients], y[patients], groups=patients).support_) == 0
    assert_allclose(model.predict(X), y.mean())
    assert len(model.fit(X[patients], y[patients]).support_) > 10


@pytest.mark.filterwarnings("ignore::riata.RiataWarning")
@parametrize_with_checks([make() for make in QUICK])
def test_estimator_checks(estimator, check):
    check(estimator)
