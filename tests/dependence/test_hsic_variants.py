"""NOCCO Lasso and cKTA against whole kernel matrices."""

import numpy as np
import pytest
from dependence import dense
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riata import CKTA, HSICLasso, NOCCOLasso
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.target import numeric_target
from riata.dependence.relevance.dense import WHITENED_ERROR
from riata.dependence.relevance.survey import survey_columns
from riata.estimators.dependence import hsic_variants
from riata.evaluation.generators import make_data1


def related_columns(n_rows, n_columns, seed=0):
    """Correlated columns, some skewed and some of few values."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns)) + rng.standard_normal((n_rows, 1))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + X[:, 2] + rng.standard_normal(n_rows) / 2
    X[:, 3::5], X[:, 4::5] = np.exp(X[:, 3::5]), np.round(X[:, 4::5])
    return X, y


def with_kernel(y, task):
    if task == "regression":
        return y, dense.gaussian_kernel(y)
    classes = np.digitize(y, np.quantile(y, [0.2, 0.6]))
    return classes, dense.delta_kernel(classes)


TASKS = st.sampled_from(["regression", "classification"])


@settings(max_examples=30)
@given(st.integers(20, 120), st.integers(0, 999), TASKS, st.sampled_from([1e-4, 1e-3, 0.1]))
def test_the_nocco_path_is_optimal(n_rows, seed, task, epsilon):
    X, y = related_columns(n_rows, 40, seed)
    y, kernel = with_kernel(y, task)
    model = NOCCOLasso(12, task, robust=False, epsilon=epsilon).fit(X, y)
    gram, linear = dense.problem(X, kernel, epsilon=epsilon)
    tolerance = 1e-5 + 2e-7 / epsilon
    assert_allclose(model.relevance_, linear, atol=tolerance)
    assert (
        dense.kkt_violation(gram, linear, model.path_.alphas, model.path_.coef.toarray())
        < tolerance
    )


@pytest.mark.parametrize("width", [0.3, 1, 5])
def test_nocco_with_several_outputs_and_batches(width):
    X, y = related_columns(90, 20)
    outputs, batches = np.c_[y, X[:, 5] ** 2], np.arange(90) % 3
    model = NOCCOLasso(8, robust=False, width=width).fit(X, outputs, covariates=batches)
    gram, linear = dense.problem(X, dense.gaussian_kernel(outputs), width, batches, epsilon=1e-3)
    assert_allclose(model.scores_, dense.solve(gram, linear, model.path_.alphas[-1]), atol=2e-4)


@pytest.mark.parametrize("epsilon", [1e-4, 1e-3])
def test_the_whitened_survey_is_within_its_stated_error(epsilon):
    X, y = related_columns(60, 200)
    target = numeric_target(y[None], 1.0, robust=False)
    survey = survey_columns(FeatureKernels(X, 1.0, False, epsilon), target)
    linear = dense.problem(X, dense.gaussian_kernel(y), epsilon=epsilon)[1]
    assert_allclose(survey.relevance, linear, rtol=WHITENED_ERROR)


def test_nocco_neighbours_are_in_its_own_measure():
    X, y = related_columns(80, 10)
    gram = dense.problem(X, dense.gaussian_kernel(y), epsilon=1e-3)[0]
    model = NOCCOLasso(3, robust=False).fit(X, y)
    best = model.indices_[0]
    for found in (model.neighbors(best), model.neighbors(best, X=X)):
        assert len(found) > 0
        assert_allclose(found["similarity"], gram[best, found["index"]], atol=1e-3)


@pytest.mark.parametrize("epsilon", [0, 1e-9, 2, "small"])
def test_an_epsilon_out_of_range(epsilon):
    with pytest.raises(ValueError, match="epsilon"):
        NOCCOLasso(epsilon=epsilon).fit(*related_columns(30, 5))


@settings(max_examples=30)
@given(st.integers(20, 120), st.integers(0, 999), TASKS)
def test_ckta_keeps_the_largest_least_squares_coefficients(n_rows, seed, task):
    X, y = related_columns(n_rows, 60, seed)
    y, kernel = with_kernel(y, task)
    model = CKTA(3, task, robust=False).fit(X, y)
    coef = dense.solve(*dense.problem(X, kernel), alpha=0)
    assert model.path_.alphas[-1] == 0
    assert_allclose(model.path_.coef.toarray()[-1], coef, atol=1e-4)
    assert_array_equal(model.indices_, np.argsort(-coef)[: min(3, np.count_nonzero(coef))])
    assert all(j not in model.neighbors(j)["index"] for j in model.indices_)


def test_ckta_says_when_it_stops_short(monkeypatch):
    monkeypatch.setattr(hsic_variants, "_MAX_ALIGNED", 4)
    X, y = related_columns(100, 60)
    model = CKTA(2).fit(X, y)
    assert any("short of 0" in note for note in model.notes_)
    assert_array_equal(model.indices_, HSICLasso(4).fit(X, y).indices_[:2])


@pytest.mark.parametrize("Selector", [HSICLasso, NOCCOLasso, CKTA])
def test_the_only_device_is_the_cpu(Selector):
    X, y, _ = make_data1(100, 8)
    on_cpu = Selector(3, device="cpu").fit(X, y)
    np.testing.assert_array_equal(on_cpu.scores_, Selector(3).fit(X, y).scores_)
    for device in "cuda", "CPU", None:
        with pytest.raises(ValueError, match=f"CPU only.*got {device!r}"):
            Selector(3, device=device).fit(X, y)
