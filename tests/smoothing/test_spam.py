"""SpAM against backfitting on SciPy's natural splines."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.linalg import orth
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import riata
from riata.smoothing.splines import spline_design


def natural_basis(x, n_basis=4):
    """Centred, with the identity as its covariance."""
    knots = np.quantile(np.unique(x), np.linspace(0.05, 0.95, n_basis + 1))
    spline, inside = (
        CubicSpline(knots, np.eye(len(knots)), bc_type="natural"),
        x.clip(*knots[[0, -1]]),
    )
    values = spline(inside) + spline(inside, 1) * (x - inside)[:, None]
    return orth(values - values.mean(axis=0), rcond=1e-9) * np.sqrt(len(x))


def backfit(X, Y, alpha, mean=lambda eta: eta, step=1):
    """Ravikumar's algorithm: smooth each feature's partial residual, and soft-threshold it."""
    bases = [natural_basis(x) for x in X.T]
    curves, intercept = np.zeros((len(bases), *Y.shape)), np.zeros(Y.shape[1])
    for _ in range(5000):
        before = curves.copy()
        for j, basis in enumerate(bases):
            intercept += step * (Y - mean(intercept + curves.sum(axis=0))).mean(axis=0)
            partial = curves[j] + step * (Y - mean(intercept + curves.sum(axis=0)))
            smooth = basis @ (basis.T @ partial) / len(X)
            size = np.sqrt((smooth**2).sum() / len(X))
            curves[j] = smooth * max(1 - step * alpha * np.sqrt(basis.shape[1]) / size, 0)
        if np.abs(curves - before).max() < 1e-8:
            return intercept + curves.sum(axis=0), curves
    raise AssertionError("The reference did not converge.")


def mixed_data(seed=0):
    """Continuous, skewed, two-valued and three-valued columns."""
    X, y, _ = riata.make_data1(150, 8, seed)
    X[:, 2], X[:, 3], X[:, 5] = X[:, 2] > 0, np.digitize(X[:, 3], [-1, 0]), np.exp(X[:, 5])
    return X, y


@pytest.mark.parametrize("alpha", [0.2, 0.02])
def test_regression_is_backfitting(alpha):
    X, y = mixed_data()
    model, (fitted, curves) = riata.SpAM(alpha=alpha).fit(X, y), backfit(X, y[:, None], alpha)
    assert_allclose(model.predict(X), fitted[:, 0], atol=1e-5)
    assert_allclose(model.scores_, curves.std(axis=(1, 2)), atol=1e-5)
    for j in range(8):
        assert_allclose(model.curve(j, X[:, j])["effect"], curves[j, :, 0], atol=1e-5)


@pytest.mark.parametrize("edges", [[2], [1, 3]], ids=["binomial", "multinomial"])
def test_classification_is_backfitting(edges):
    X, y = mixed_data()
    labels = np.array(["a", "b", "c"])[np.digitize(y, edges)]
    model = riata.SpAM(alpha=0.03).fit(X, labels)
    Y = 1.0 * (labels[:, None] == model.classes_)
    if len(edges) == 1:
        eta = np.c_[0 * y, backfit(X, Y[:, 1:], 0.03, lambda e: 1 / (1 + np.exp(-e)), 4)[0]]
    else:
        eta = backfit(X, Y, 0.03, lambda e: softmax(e, axis=1), 2)[0]
        assert model.curve("x0").columns == ["value", "effect_a", "effect_b", "effect_c"]
    assert_allclose(model.predict_proba(X), softmax(eta, axis=1), atol=1e-5)
    assert_array_equal(model.predict(X), model.classes_[eta.argmax(axis=1)])


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(3, 60), st.sampled_from([0.3, 1, 1e6]), st.integers(1, 7))
def test_the_basis_spans_the_natural_splines_evenly(seed, n_rows, fineness, n_basis):
    x = np.round(np.random.default_rng(seed).uniform(0, 5, n_rows) * fineness)
    x[:2] = 0, np.ceil(5 * fineness)
    splines, design = spline_design(x[:, None], n_basis)
    expected = natural_basis(x, n_basis)
    assert_allclose(
        design @ design.T / n_basis, expected @ expected.T / expected.shape[1], atol=1e-6
    )
    assert_allclose(splines.at(0, x).T, design, atol=1e-6)


def test_defaults_find_the_curves_of_data1():
    X, y, true = riata.make_data1(400, 30)
    model = riata.SpAM().fit(pd.DataFrame(X).add_prefix("g"), y)
    assert sorted(model.indices_[:4]) == list(true)
    curve = model.curve("g1", np.linspace(-2, 2, 9))
    assert np.corrcoef(curve["effect"], curve["value"] ** 2)[0, 1] > 0.97
    assert model.curve("g1", [50, 1e30])["effect"].nunique() == 1  # level beyond the data
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("size", range(1, 8))
def test_a_size_counts_features_however_few_their_values(size):
    assert len(riata.SpAM(size).fit(*mixed_data()).indices_) == size


def test_a_size_counts_features_in_a_balanced_design():
    X = np.array(np.meshgrid(*[[-1.0, 0, 1]] * 4)).reshape(4, -1).T
    assert_array_equal(riata.SpAM(2, "regression").fit(X, X @ [4, 3, 2, 1]).indices_, [0, 1])


def test_noise_selects_nothing_and_groups_keep_it_so():
    sizes, patients = [], np.tile(np.arange(40), 4)
    for seed in range(3):
        X, y = np.split(np.random.default_rng(seed).standard_normal((40, 21))[patients], [20], 1)
        fits = [riata.SpAM(alphas=10).fit(X, y[:, 0], groups) for groups in (patients, None)]
        sizes.append([len(fit.indices_) for fit in fits])
    grouped, leaky = np.median(sizes, axis=0)
    assert grouped == 0 < leaky


def test_chance_in_the_folds_selects_no_noise_for_classes():
    n_passed_the_folds = 0
    for seed in range(12):
        X, y = np.random.default_rng(seed).standard_normal((40, 12)), np.arange(40) % 2
        if len((tests := riata.HSICLasso().fit(X, y)).indices_) > 0:
            continue  # as in one run of 40
        model = riata.SpAM(alphas=8).fit(X, y)
        mean, se = model.cv_results_["mean"], model.cv_results_["se"]
        n_passed_the_folds += mean[0] > mean.min() + se[mean.argmin()]
        assert len(model.indices_) == 0
        np.testing.assert_allclose(model.predict_proba(X), 0.5)
        nearest = tests.nearest_[0]
        assert any("Nothing" in note and f"needed: 'x{nearest}'" in note for note in model.notes_)
    assert n_passed_the_folds > 0


def test_many_weak_features_count_if_they_predict_well_together():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 120))
    y = X.sum(axis=1) + rng.standard_normal(500)
    X = X[:, riata.HSICLasso().fit(X, y).p_values_ > 1e-3]
    assert len(riata.HSICLasso().fit(X, y).indices_) == 0
    assert len(riata.SpAM(n_basis=1, alphas=10).fit(X, y).indices_) > X.shape[1] / 2


def test_wild_cells_do_not_hide_the_true_features():
    X, y, true = riata.make_data1(200, 40)
    X[17, 1] = y[40] = 1e6
    with pytest.warns(riata.RiataWarning, match="1e.06 at row 40"):
        assert sorted(riata.SpAM().fit(X, y).indices_[:4]) == list(true)
    unclipped = riata.SpAM(alpha=1e6, clip_y=False).fit(X, y)
    assert unclipped.predict(X[:1]) == pytest.approx(y.mean())


@pytest.mark.parametrize(
    "options",
    [
        {"task": "regresion"},
        {"alpha": "bic"},
        {"alpha": 0},
        {"n_basis": 21},
        {"clip_y": "no"},
        {"alpha": 1, "n_features_to_select": 2},
    ],
    ids=str,
)
def test_a_bad_option(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        riata.SpAM(**options).fit(*mixed_data())


@pytest.mark.filterwarnings("ignore::riata.RiataWarning", "ignore:No features were selected")
@parametrize_with_checks(
    [riata.SpAM(2, task, alphas=5) for task in ("auto", "regression", "classification")]
)
def test_estimator_checks(estimator, check):
    check(estimator)
