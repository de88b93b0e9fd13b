"""Coordinate descent, and the Newton steps that finish it, against the KKT conditions."""

import numpy as np
import pytest
import scipy.sparse as sp

from riata.runtime.arrays import read_only
from riata.solvers.bend import RowCurvature
from riata.solvers.coordinate import CoordinateDescent
from riata.solvers.design import SparseDesign, dense_design
from riata.solvers.factors import find_factors
from riata.solvers.group_step import refine
from riata.solvers.penalty import Penalty, violations


def make_penalty(rng, sizes, n_outputs=1, tied=True, bounded=False):
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    weight = rng.uniform(0.5, 1.5, len(sizes)) * (np.arange(len(sizes)) > 0)
    group_of = (labels + len(sizes) * (not tied) * np.arange(n_outputs)[:, None]).ravel()
    limit = np.tile(np.where(bounded & (labels % 2 == 1), 0.05, np.inf), n_outputs)
    weight = weight if tied else np.tile(weight, n_outputs)
    return Penalty(group_of, weight, np.full(len(limit), 0.1), -limit, limit)


@pytest.mark.parametrize("seed", range(48))
def test_any_mix_of_groups_rows_and_lanes_reaches_its_minimum(seed):
    rng = np.random.default_rng(seed)
    kind, layout = (
        ["shared", "own", "competing"][seed % 3],
        ["plain", "factors", "sparse"][seed // 3 % 3],
    )
    n_outputs, n_lanes, n_rows = rng.integers(1 + (kind == "competing"), 5), rng.integers(1, 10), 75
    sizes = rng.choice([1, 1, 1, 1, 2, 3, 4, 5, 9], 24)
    penalty = make_penalty(rng, sizes, n_outputs, seed % 4 > 0, seed % 5 == 0)
    Z = rng.standard_normal((sizes.sum(), n_rows))
    if layout == "factors":
        Z = 0.3 * Z + rng.standard_normal((len(Z), 3)) @ rng.standard_normal((3, n_rows))
    if layout == "sparse":
        Z = (stored := sp.csr_array(Z * (rng.random(Z.shape) < 0.3))).toarray()
        design = SparseDesign(*map(read_only, (stored.data, stored.indices, stored.indptr)), n_rows)
    else:
        design = dense_design(Z.shape, Z.__getitem__)
        assert (find_factors(design, n_outputs) is not None) == (layout == "factors")
    shape = n_lanes, n_outputs, n_rows
    weights = rng.uniform(0.2, 2, n_rows if kind == "shared" else shape) / n_rows
    target, alphas = rng.standard_normal(shape[1:]), np.geomspace(0.3, 0.1, n_lanes)

    def gradients(x):
        residuals = x.reshape(n_lanes, n_outputs, -1) @ Z - target
        if kind == "competing":
            residuals -= (weights * residuals).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        return (weights * residuals @ Z.T).reshape(x.shape)

    solver = CoordinateDescent(design, penalty, n_outputs, 10.0)
    x, rows = np.zeros((n_lanes, len(penalty.ridge))), RowCurvature(weights, kind == "competing")
    for _ in range(4):
        x = solver.minimise(alphas, x, gradients(x), rows, (1e-10, 1e-3))[0]
    assert 0 < np.count_nonzero(x) < x.size
    assert (np.abs(x) <= penalty.upper).all()
    assert violations(penalty, alphas, x, gradients(x)).max() < 1e-8


@pytest.mark.parametrize("seed", range(6))
def test_newton_steps_meet_bounds_and_drop_groups(seed):
    rng = np.random.default_rng(seed)
    penalty = make_penalty(rng, np.full(12, 3), bounded=True)
    Z = rng.standard_normal((200, 36))
    hessian, pull, alpha = Z.T @ Z / 200, 0.2 * rng.standard_normal(36), 0.25

    def objective(x):
        norms = np.sqrt(np.bincount(penalty.group_of, x * x))
        return x @ (hessian @ x / 2 - pull) + alpha * (penalty.weight @ norms + 0.05 * x @ x)

    start = (pull / 20).clip(-0.04, 0.04)
    x = start.copy()
    refine(hessian, penalty, alpha, x, hessian @ x - pull, 1e-12)
    assert objective(x) < objective(start)
    assert (np.abs(x) <= penalty.upper).all()
    assert (np.abs(x) == penalty.upper).any()
    assert (x == 0).any()
    free = np.flatnonzero((x != 0) & (np.abs(x) < penalty.upper))
    slopes = [objective(x + step) - objective(x - step) for step in 1e-7 * np.eye(36)[free]]
    assert np.abs(slopes).max() / 2e-7 < 1e-7
