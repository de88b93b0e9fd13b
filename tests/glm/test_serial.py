"""Pools that fit the cache have solvers of their own. They and Newton check each other."""

import numpy as np
import pytest
import scipy.sparse as sp
from glm.problems import (
    assert_optimal_path,
    assert_same_models,
    draw_target,
    fit_path,
    make_problem,
    path_coefficients,
    with_weights_and_offset,
)
from glm.reference import Problem
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import riata
from riata.glm.solving.serial import solver
from riata.glm.tracing.working_set import WorkingSet

FAMILIES = ["gaussian", "binomial", "poisson", "gamma"]
P = 900
FACTORS = np.r_[0, 0, np.inf, np.geomspace(0.5, 3, P - 3)]
CHANGES = {
    "lasso": {},
    "net": {"l1_ratio": 0.6},
    "crowded": {"l1_ratio": 0.05},
    "raw": {"fit_intercept": False, "standardize": False},
    "unpenalised": {"penalty_factor": FACTORS},
    "crowded and unpenalised": {"l1_ratio": 0.05, "penalty_factor": FACTORS},
    "bounds": {"bounds": (-0.1, 0.2)},
    "crowded and bounds": {"l1_ratio": 0.05, "bounds": (0, 0.03)},
}


def serial_path(problem, monkeypatch, **options):
    with monkeypatch.context() as patch:
        patch.setattr(WorkingSet, "_newton", lambda *_: pytest.fail("A kernel gave up."))
        return fit_path(problem, **options)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("family", FAMILIES)
def test_both_solvers_give_one_path(family, change, monkeypatch):
    problem = with_weights_and_offset(make_problem(family, 61, P)).but(**CHANGES[change])
    path = serial_path(problem, monkeypatch, alphas=40)
    assert_optimal_path(problem, path)
    assert path.n_features.max() > (2 * 61 if "crowded" in change else 20)
    monkeypatch.setattr(solver.Serial, "suits", lambda *_: False)
    expected = fit_path(problem, alphas=path.alphas)
    assert_same_models(problem, path_coefficients(path), path_coefficients(expected))
    np.testing.assert_allclose(path.deviance_ratio, expected.deviance_ratio, atol=1e-5)


@pytest.mark.parametrize("change", ["lasso", "net", "raw", "unpenalised", "bounds"])
@pytest.mark.parametrize("family", FAMILIES)
def test_sparse_columns_give_the_dense_path(family, change, monkeypatch):
    problem = with_weights_and_offset(make_problem(family, 61, P)).but(**CHANGES[change])
    problem = problem.but(X=problem.X * (np.linspace(-3, 1, P) < problem.X))
    path = serial_path(problem.but(X=sp.csc_array(problem.X)), monkeypatch, alphas=40)
    assert_optimal_path(problem, path)
    expected = fit_path(problem, alphas=path.alphas)
    assert_same_models(problem, path_coefficients(path), path_coefficients(expected))
    assert path.kkt_violation.max() < 1e-5


@pytest.mark.parametrize("kernel", ["solve_by_columns", "solve_by_rows"])
@pytest.mark.parametrize("n_solved", [0, 2])
def test_the_path_goes_on_where_a_kernel_gives_up(kernel, n_solved, monkeypatch):
    whole = getattr(solver, kernel)
    monkeypatch.setattr(solver, kernel, lambda *task: min(whole(*task), n_solved))
    for shape in (50, P), (600, 150):
        problem = make_problem("poisson", *shape, l1_ratio=0.05)
        assert_optimal_path(problem, fit_path(problem, alphas=60))


@pytest.mark.parametrize("seed", range(3))
def test_separated_classes_without_a_penalty_do_not_pass_for_solved(seed):
    X = np.random.default_rng(seed).standard_normal((200, 150))
    with pytest.warns(riata.RiataWarning, match="did not converge"):
        riata.fit_path(X, X[:, :3].sum(axis=1) > 0, "binomial", l1_ratio=0, alphas=[0])


def test_two_halves_of_a_long_stretch_do_not_depend_on_the_threads(monkeypatch):
    problem = make_problem("binomial", 900, 120)
    one, two = (serial_path(problem, monkeypatch, n_jobs=n) for n in (1, 2))
    assert len(one.alphas) > 50
    assert_optimal_path(problem, one)
    assert_array_equal(one.coef.toarray(), two.coef.toarray())


@pytest.mark.filterwarnings("ignore:A single cell dwarfs")
@settings(max_examples=40)
@given(
    st.sampled_from(FAMILIES),
    st.sampled_from([(12, 150), (45, 850), (130, 120), (400, 110)]),
    st.sampled_from(["tails", "shared", "binary", "sums"]),
    st.sampled_from([1.0, 0.999, 0.5, 0.02]),
    st.integers(0, 2**16),
)
def test_awkward_columns(family, shape, kind, l1_ratio, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1.5, shape) if kind == "tails" else rng.standard_normal(shape)
    if kind == "shared":
        X = 0.1 * X + rng.standard_normal((shape[0], 1))
    elif kind == "binary":
        X = (X > 0.8) + 0.0
    elif kind == "sums":
        X[:, 50:100] = X[:, :50] + X[:, 1:51]
    y = draw_target(family, X.clip(-3, 3), rng)
    y[:4] = [0, 1, 0, 1] if family == "binomial" else y[:4]
    problem = Problem(X, y, family, l1_ratio=l1_ratio)
    assert_optimal_path(problem, fit_path(problem, alphas=25))
