"""The path against dense kernels, on the kinds of column that strain each shortcut."""

import numpy as np
import pytest
from dependence import dense
from hypothesis import given, settings
from hypothesis import strategies as st

from riata import HSICLasso
from riata.dependence.lasso import screening, store

COLUMNS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "three-valued": lambda rng, shape: rng.integers(3, size=shape) * 1.0,
    "rare": lambda rng, shape: 1.0 * (rng.random(shape).argsort(axis=0) < 2),
    "zero-inflated": lambda rng, shape: (
        rng.exponential(size=shape) * (rng.random(shape).argsort(axis=0) < 5)
    ),
    "correlated": lambda rng, shape: rng.normal(size=(shape[0], 1)) + 0.2 * rng.normal(size=shape),
    "walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
}


def make(kind, n=90, p=150, seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    X = COLUMNS[kind](rng, (n, p))
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, signal * (np.sin(2 * Z[:, 0]) + Z[:, p // 2] ** 2 + Z[:, -1]) + rng.normal(size=n)


def assert_exact(model, gram, linear, tolerance=1e-5):
    alphas, coef = model.path_.alphas, model.path_.coef.toarray()
    assert (np.diff(alphas) < 0).all()
    assert alphas[0] == pytest.approx(linear.max(), abs=tolerance)
    assert dense.kkt_violation(gram, linear, alphas, coef) < tolerance
    np.testing.assert_allclose(model.relevance_, linear, rtol=5e-4, atol=1e-6)
    np.testing.assert_array_equal(model.scores_, coef[-1])
    # The path goes on until alpha is 0 or one more feature is about to enter.
    gradient = (linear - gram @ model.scores_)[model.scores_ == 0]
    assert alphas[-1] == 0 or gradient.max() > alphas[-1] - tolerance


@pytest.mark.parametrize("signal", [1.0, 0.0])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_knot_is_optimal(kind, signal):
    X, y = make(kind, signal=signal)
    model = HSICLasso(25, robust=False).fit(X, y)
    assert_exact(model, *dense.problem(X, dense.gaussian_kernel(y)))
    assert len(model.indices_) == 25 or model.path_.alphas[-1] == 0


@pytest.mark.parametrize("kind", ["normal", "cauchy", "three-valued", "correlated", "walk"])
def test_coefficients_match_a_dense_solver(kind):
    X, y = make(kind)
    model = HSICLasso(20, robust=False).fit(X, y)
    gram, linear = dense.problem(X, dense.gaussian_kernel(y))
    expected = dense.solve(gram, linear, model.path_.alphas[-1])
    np.testing.assert_allclose(model.scores_, expected, atol=1e-4)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(sorted(COLUMNS)),
    n=st.integers(12, 70),
    p=st.integers(1, 40),
    k=st.integers(1, 45),
    width=st.sampled_from([0.1, 0.5, 1.0, 3.0, 100.0]),
    seed=st.integers(0, 1000),
)
def test_any_small_problem_is_solved(kind, n, p, k, width, seed):
    X, y = make(kind, n, p, seed)
    model = HSICLasso(k, robust=False, width=width, output_width=0.7).fit(X, y)
    gram, linear = dense.problem(X, dense.gaussian_kernel(y, 0.7), width)
    if kind == "rare":  # such columns tie exactly, and a tie for the last place is broken
        alphas, coef = model.path_.alphas, model.path_.coef.toarray()
        open_knots = max(np.count_nonzero((coef > 0).sum(axis=1) < k), 1)
        assert dense.kkt_violation(gram, linear, alphas[:open_knots], coef[:open_knots]) < 1e-5
    else:
        assert_exact(model, gram, linear)
    assert 0 < len(model.indices_) <= k


@pytest.mark.parametrize("n_classes", [2, 9, 40])
def test_classes_get_the_delta_kernel(n_classes):
    X, y = make("normal", n=160, p=60)
    labels = y.argsort().argsort() * n_classes // len(y)
    model = HSICLasso(10, robust=False).fit(X, labels)
    assert model.task_ == "classification"
    assert_exact(model, *dense.problem(X, dense.delta_kernel(labels)))


def test_the_output_kernel_can_be_chosen():
    X, y = make("normal", p=30)
    labels = np.digitize(y, [0, 1, 2])
    model = HSICLasso(10, robust=False, output_kernel="gaussian").fit(X, labels)
    assert_exact(model, *dense.problem(X, dense.gaussian_kernel(labels)))


def test_several_outputs_share_one_kernel_and_are_each_scaled():
    X, y = make("normal", p=40)
    Y = np.c_[y, np.abs(X[:, 3]), X[:, 4]]
    model = HSICLasso(10, robust=False).fit(X, Y * [1e-6, 1, 1e6] + [0, 100, 0])
    assert_exact(model, *dense.problem(X, dense.gaussian_kernel(Y)))


def test_covariates_are_removed_from_every_kernel():
    X, y = make("normal", p=60)
    batches = np.arange(len(y)) % 11
    X[:, 10:30] += batches[:, None] / 3
    model = HSICLasso(15, robust=False).fit(X, y + batches, covariates=batches)
    assert_exact(model, *dense.problem(X, dense.gaussian_kernel(y + batches), batches=batches))


@pytest.mark.parametrize("noise", [1e-2, 1e-3, 1e-4, 1e-5])
def test_near_copies_neither_stall_nor_derail_the_path(noise):
    X, y = make("normal", p=12)
    X = np.repeat(X, 6, axis=1) + noise * np.random.default_rng(1).normal(size=(len(X), 72))
    model = HSICLasso(72, robust=False).fit(X, y)
    assert_exact(model, *dense.problem(X, dense.gaussian_kernel(y)), tolerance=1e-4)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_ties_for_the_last_places_go_to_the_first_columns(k):
    labels = np.arange(60) % 4
    model = HSICLasso(k).fit(np.eye(4)[labels], labels)
    assert sorted(model.indices_) == list(range(k))


@pytest.mark.parametrize("n", [20, 90, 2000])
def test_a_target_that_is_a_column_selects_only_that_column(n):
    for seed in range(10):
        X, _ = make("normal", n, seed=seed)
        model = HSICLasso(10, robust=False).fit(X, X[:, 7])
        assert model.indices_.tolist() == [7]
        assert model.scores_[7] == pytest.approx(1, abs=1e-5)


def test_a_column_that_is_balanced_against_the_target_is_not_selected():
    rows = np.arange(64)
    model = HSICLasso(10).fit(np.c_[rows % 2, rows // 2 % 4], rows // 8 % 2)
    assert len(model.indices_) == 0


@pytest.mark.parametrize("kind", ["correlated", "cauchy"])
def test_a_small_memory_budget_changes_nothing(kind, monkeypatch):
    X, y = make(kind)
    roomy = HSICLasso(25, robust=False, width=0.3).fit(X, y)
    monkeypatch.setattr(store, "_MIN_BUDGET", 0)
    monkeypatch.setattr(screening, "_SCAN_CELLS", 500)
    tight = HSICLasso(25, robust=False, width=0.3).fit(X, y)
    np.testing.assert_allclose(tight.scores_, roomy.scores_, atol=1e-5)


def test_rare_columns_stay_exact_among_many_sorted_rows():
    """For two-valued variables the measure is the squared correlation."""
    n = 200_000
    labels = np.arange(n) >= n // 3
    X = np.column_stack([np.arange(n) < count for count in (1, 30, 5000, n // 2)])
    expected = np.corrcoef(X.T, labels)[-1, :-1] ** 2
    np.testing.assert_allclose(HSICLasso(1).fit(X, labels).relevance_, expected, rtol=5e-4)
