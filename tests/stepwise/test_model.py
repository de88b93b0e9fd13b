"""The low-rank model against a Gaussian process on dense n x n matrices."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from riata.dependence.kernels.features import FeatureKernels
from riata.stepwise import pairs
from riata.stepwise.columns import LINE, MEDIUM, NARROW, WIDE, Columns
from riata.stepwise.model import Change, Model
from riata.stepwise.response import numeric_response
from riata.stepwise.terms import Factors

N = 60
WIDTHS = {WIDE: 2.4, MEDIUM: 1.2, NARROW: 0.6}
INTERCEPT = 100
BEND, SLOPE, PRODUCT = ((0, MEDIUM),), ((1, LINE),), ((1, WIDE), (2, LINE))
each_problem = given(st.integers(0, 10**6), st.integers(1, 3), st.booleans())
quick = settings(max_examples=12, derandomize=True, deadline=None)


def columns_of(X, n_levels=None):
    kernels = FeatureKernels(X, 1.0, True, n_levels=n_levels)
    return Columns(kernels, np.arange(X.shape[1]), np.isnan(X).any(axis=0))


def make(seed, n_outputs=1, weighted=False, terms=(BEND, SLOPE, PRODUCT)):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(N, 4))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    effects = np.array([np.cos(2 * X[:, 0]), X[:, 1], X[:, 1] * X[:, 2], X[:, 3]])
    outputs = rng.normal(size=(n_outputs, 4)) @ effects + rng.normal(size=(n_outputs, N))
    response = numeric_response(outputs, rng.uniform(0.2, 1, N) if weighted else np.ones(N))
    return X, Model(Factors(columns_of(X)), response, dict.fromkeys(terms, 1.0))


def normalised(kernel):
    centring = np.eye(len(kernel)) - 1 / len(kernel)
    kernel = centring @ kernel @ centring
    return kernel / kernel.diagonal().mean()


def gaussian(x, shape):
    return np.exp(-0.5 * (np.subtract.outer(x, x) / WIDTHS[shape]) ** 2)


def term_kernel(X, term):
    kernel = np.ones((N, N))
    for column, shape in term:
        x = X[:, column]
        if shape == LINE:
            kernel *= np.outer(x, x)
        else:  # its constant part, and its centred part
            whole = gaussian(x, shape)
            kernel *= whole - whole.mean(axis=0) - whole.mean(axis=1)[:, None] + 2 * whole.mean()
    return normalised(kernel)


def covariance(X, response, amplitudes):
    signal = INTERCEPT + sum(size * term_kernel(X, term) for term, size in amplitudes.items())
    return np.eye(N) + signal * np.outer(response.root_weights, response.root_weights)


def dense_evidence(X, response, amplitudes):
    matrix, values = covariance(X, response, amplitudes), response.values
    scatter = values @ np.linalg.solve(matrix, values.T) + response.floor * np.eye(len(values))
    return (
        -(len(values) * np.linalg.slogdet(matrix)[1] + (N - 1) * np.linalg.slogdet(scatter)[1]) / 2
    )


@quick
@each_problem
def test_the_evidence_is_the_dense_marginal_likelihood(seed, n_outputs, weighted):
    X, model = make(seed, n_outputs, weighted)
    expected = dense_evidence(X, model.response, model.amplitudes)
    assert model.evidence == pytest.approx(expected, abs=0.05)


def test_a_gain_in_evidence_is_a_ratio_of_normal_densities_at_their_best_noise():
    X, model = make(3)
    empty = Model(model.factors, model.response, {})

    def density(fit):
        matrix, y = covariance(X, fit.response, fit.amplitudes), fit.response.values[0]
        # The intercept takes one degree of freedom, which the prior on the noise gives back.
        return max(
            multivariate_normal.logpdf(y, cov=noise * matrix) + np.log(noise) / 2
            for noise in np.geomspace(0.02, 2, 100)
        )

    assert model.evidence - empty.evidence == pytest.approx(
        density(model) - density(empty), abs=0.1
    )


@quick
@each_problem
def test_a_trial_is_the_dense_evidence_after_the_change(seed, n_outputs, weighted):
    X, model = make(seed, n_outputs, weighted)
    new = ((3, WIDE),)
    for change in Change((), new), Change((BEND,), ()), Change((SLOPE, PRODUCT), new):
        evidence, amplitude = model.trial(change)
        sizes = {term: model.amplitudes.get(term, amplitude) for term in model.terms_after(change)}
        assert evidence == pytest.approx(dense_evidence(X, model.response, sizes), abs=0.05)


@quick
@each_problem
def test_no_amplitude_is_far_from_its_best(seed, n_outputs, weighted):
    X, model = make(seed, n_outputs, weighted)
    for term, size in model.amplitudes.items():
        for factor in 0.25, 4:
            other = model.amplitudes | {term: size * factor}
            assert dense_evidence(X, model.response, other) < model.evidence + 1


@pytest.mark.parametrize("weighted", [False, True])
def test_left_out_errors_are_those_of_refitting_without_each_row(weighted):
    X, model = make(0, 2, weighted)
    matrix, values = covariance(X, model.response, model.amplitudes), model.response.values
    errors, variances = model.left_out_errors()
    for row in range(N):
        rest = np.arange(N) != row
        pull = np.linalg.solve(matrix[rest][:, rest], matrix[rest, row])
        assert errors[:, row] == pytest.approx(values[:, row] - values[:, rest] @ pull, abs=5e-3)
        assert variances[row] == pytest.approx(matrix[row, row] - matrix[row, rest] @ pull, 1e-2)


def test_a_category_has_the_delta_kernel():
    codes = np.random.default_rng(0).integers(5, size=(N, 1)).astype(float)
    rows = Factors(columns_of(codes, np.array([5]))).of_term(BEND).rows
    np.testing.assert_allclose(rows.T @ rows, normalised(1.0 * (codes == codes.T)), atol=1e-9)


def test_a_gap_is_like_other_gaps_and_no_number():
    x = np.random.default_rng(0).uniform(size=N)
    x[:9] = np.nan
    gap = np.isnan(x)
    kernel = np.nan_to_num(gaussian((x - np.nanmean(x)) / np.nanstd(x), MEDIUM)) + np.outer(
        gap, gap
    )
    rows = Factors(columns_of(x[:, None])).of_term(BEND).rows
    np.testing.assert_allclose(rows.T @ rows, normalised(kernel), atol=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_pair_is_that_of_an_exhaustive_search(monkeypatch, seed):
    monkeypatch.setattr(pairs, "_TILE", 7)
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(size=(N, 30)), rng.normal(size=N)
    columns, z = columns_of(X), (X - X.mean(axis=0)) / X.std(axis=0)
    empty = Model(Factors(columns), numeric_response(y[None], np.ones(N)), {})
    best = max(
        combinations(range(30), 2), key=lambda pair: abs(z[:, pair].prod(1) @ (y - y.mean()))
    )
    assert pairs.best_pairs(columns, empty, np.zeros(30), 3)[0] == best
