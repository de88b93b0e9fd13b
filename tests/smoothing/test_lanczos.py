"""Lanczos's method against direct solves."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from riata import KernelRidgeRegression
from riata.smoothing.lanczos import ShiftedSystem

ALPHAS = 100, 1, 1e-4, 0.1


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("size", "rank"), [(0, 0), (1, 1), (2, 2), (30, 0), (30, 3), (90, 90)])
def test_each_alpha_is_solved(rng, size, rank):
    root = rng.normal(size=(size, rank))
    for b in rng.normal(size=size), np.zeros(size):
        system = ShiftedSystem(root @ root.T, b)
        for alpha in ALPHAS:
            expected = np.linalg.solve(root @ root.T + alpha * np.eye(size), b)
            np.testing.assert_allclose(system.solve(alpha, 1e-12), expected, rtol=1e-6, atol=1e-9)


def test_validation_losses_are_those_of_whole_kernels(rng):
    X = rng.normal(size=(70, 3))
    y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(size=70) / 10
    train, test = np.arange(20, 65), np.arange(15)
    alphas, widths = [1, 0.1, 0.01], [4, 1, 0.3]
    model = KernelRidgeRegression(alphas, widths, [(train, test)]).fit(X, y)
    for losses, width in zip(model.cv_results_["mean"], widths, strict=True):
        kernel = rbf_kernel(X / X.std(axis=0), gamma=1 / (6 * width**2))[:, train]
        design = np.c_[kernel, np.ones(70)]
        for loss, alpha in zip(losses[~np.isnan(losses)], alphas, strict=False):
            system = np.r_[design[train], [[1] * len(train) + [0]]]
            system[:-1, :-1] += alpha * np.eye(len(train))
            fitted = design[test] @ np.linalg.solve(system, np.r_[y[train], 0])
            assert loss == pytest.approx(np.mean((fitted - y[test]) ** 2), rel=1e-5)
