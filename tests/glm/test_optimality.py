"""Every path satisfies the KKT conditions, on awkward designs and with any mix of options."""

import numpy as np
import pytest
import scipy.sparse as sp
from glm.problems import (
    assert_optimal,
    assert_optimal_path,
    draw_target,
    fit_path,
    make_problem,
    tolerance,
    with_weights_and_offset,
)
from glm.recordings import problem_of
from glm.reference import FAMILIES, Problem
from hypothesis import given, settings
from hypothesis import strategies as st

DESIGNS = ["independent", "correlated", "discrete", "duplicates", "collinear", "mostly zero"]


def make_design(kind, n, p, rng):
    X = rng.standard_normal((n, p))
    if kind == "correlated":
        X = 0.15 * X + rng.standard_normal((n, 1))
    if kind == "discrete":
        X = rng.integers(0, 3, (n, p)) - 1.0
    if kind == "mostly zero":
        X *= rng.random((n, p)) < 0.3
    X[:2] = [[1], [0]]  # no column is constant
    if kind == "duplicates":
        X[:, 3], X[:, 4] = X[:, 0], -X[:, 1]
    if kind == "collinear":
        X[:, 3], X[:, 4] = (X[:, 0] + X[:, 1]) / 2, X[:, 0] - X[:, 2]
    return X


@st.composite
def problems(draw, family):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, p = draw(st.sampled_from([(60, 6), (40, 15), (30, 30), (25, 50)]))
    X = make_design(draw(st.sampled_from(DESIGNS)), n, p, rng)
    y = draw_target(family, X, rng, strength=0.7)
    if "nomial" in family:  # no class is rare
        y[:9] = np.arange(9) % (2 if family == "binomial" else 3)
    units = rng.choice([0.2, 1, 5], p)
    problem = Problem(X * units, y, family, draw(st.sampled_from([1, 1, 0.9, 0.3, 0])))

    def sometimes():
        return draw(st.sampled_from([False, False, True]))

    changes = {"standardize": not sometimes()}
    extras = with_weights_and_offset(problem, seed=n)
    if sometimes():
        changes["sample_weight"] = extras.sample_weight * (np.arange(n) < n - 2)
    if sometimes():
        changes["offset"] = extras.offset
    labels = np.arange(p)
    if sometimes():
        # The last column stays alone: an unpenalised group could fit so few rows perfectly.
        labels = changes["feature_groups"] = np.r_[rng.integers(0, p // 2, p - 1), p - 1]
    if sometimes():
        factors = rng.choice([0.3, 1, 2, 10], p)
        factors[-1] = draw(st.sampled_from([0, 1, np.inf]))
        changes["penalty_factor"] = factors[labels]
    if sometimes():
        changes["bounds"] = -rng.choice([0, 0.1, np.inf], p), rng.choice([0, 0.2, np.inf], p)
    if problem.is_cox:
        if sometimes():
            changes["strata"] = np.arange(n) % 2
        if sometimes():
            changes["y"] = np.c_[np.floor(y[:, 0] * rng.random(n) ** 3), y]
    else:
        changes["fit_intercept"] = not sometimes()
    return problem.but(**changes)


# A heavy-tailed draw may be reported as an outlier. A fit that stopped short fails the check.
@pytest.mark.filterwarnings("ignore::riata.RiataWarning")
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=25)
@given(data=st.data(), layout=st.sampled_from([np.asarray, sp.csc_array, sp.csr_matrix]))
def test_any_path_is_optimal(family, data, layout):
    problem = data.draw(problems(family))
    ratio = 1e-4 if problem.l1_ratio == 0 else 0.02
    path = fit_path(problem.but(X=layout(problem.X)), alphas=6, alpha_min_ratio=ratio)
    assert_optimal_path(problem, path)
    assert path.kkt_violation.max() < 10 * tolerance(problem)


@pytest.mark.parametrize(
    "key",
    [
        "multi_gaussian-tall-bounds",
        "multi_gaussian-wide-bounds",
        "multi_gaussian_scaled-tall-bounds",
        "multi_gaussian_scaled-wide-bounds",
        "cox_strata_intervals-wide-lasso",
        "cox_strata_intervals-wide-combined",
    ],
)
def test_problems_that_glmnet_does_not_solve(key):
    problem = problem_of(key)
    assert_optimal_path(problem, fit_path(problem, alphas=10, alpha_min_ratio=0.05))


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("shape", [(1500, 30), (50, 1200)], ids=["tall", "wide"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_default_path_on_larger_correlated_data(family, shape, l1_ratio):
    """Large enough for working sets and screening to matter."""
    problem = make_problem(family, *shape, l1_ratio=l1_ratio)
    problem = problem.but(X=problem.X + problem.X[:, [-1]])
    path = fit_path(problem)
    coef = path.coef.toarray()
    for k in (len(coef) // 2, -1):
        assert_optimal(problem, path.alphas[k], coef[k], path.intercept[k])


@pytest.mark.parametrize("family", [name for name in FAMILIES if "ungrouped" not in name])
def test_the_columns_of_a_group_enter_together(family):
    labels = np.array(list("abcabcddddef"))
    problem = make_problem(family, 80, 12, feature_groups=labels)
    path = fit_path(problem, alphas=12, alpha_min_ratio=0.02)
    assert_optimal_path(problem, path)
    active = path.coef.toarray().reshape(len(path.alphas), -1, 12).any(axis=1)
    assert not active[0].any()
    assert active[1].any()
    for label in set(labels):
        members = active[:, labels == label]
        assert (members == members[:, :1]).all()
