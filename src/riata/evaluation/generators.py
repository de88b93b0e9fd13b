"""Synthetic problems with a known answer. Each returns X, y and the indices of the true features.

Data1 and Data2 are from Yamada et al., "High-Dimensional Feature Selection by Feature-Wise
Kernelized Lasso" (2014). Their features and noise are independent and standard normal.
"""

from typing import TypeAlias

import numpy as np

from riata.estimators.inputs.validation import check_count, check_number
from riata.runtime.arrays import Floats, Ints

Seed: TypeAlias = int | np.random.Generator | None
Problem: TypeAlias = tuple[Floats, Floats, Ints]


def make_data1(n_samples: int, n_features: int = 256, random_state: Seed = 0) -> Problem:
    """An additive nonlinear problem: y = -2 sin(2 x0) + x1^2 + x2 + exp(-x3) + noise.

    Parameters
    ----------
    n_samples, n_features : int
        The rows and columns of X, which is standard normal.
    random_state : int, Generator or None
        Seeds X and the noise.

    Returns
    -------
    X, y, true : ndarray
        The last holds the indices of the true features.
    """
    X, noise = _standard_normal(n_samples, n_features, random_state, n_true=4)
    y = -2 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + X[:, 2] + np.exp(-X[:, 3]) + noise
    return X, y, np.arange(4)


def make_data2(n_samples: int, n_features: int = 1000, random_state: Seed = 0) -> Problem:
    """A nonlinear problem with an interaction: y = x0 exp(2 x1) + x2^2 + noise.

    Parameters
    ----------
    n_samples, n_features : int
        The rows and columns of X, which is standard normal.
    random_state : int, Generator or None
        Seeds X and the noise.

    Returns
    -------
    X, y, true : ndarray
        The last holds the indices of the true features.
    """
    X, noise = _standard_normal(n_samples, n_features, random_state, n_true=3)
    y = X[:, 0] * np.exp(2 * X[:, 1]) + X[:, 2] ** 2 + noise
    return X, y, np.arange(3)


def make_zou(n_samples: int, noise: float = 3.0, random_state: Seed = 0) -> Problem:
    """The design of Zou (2006) on which the Lasso is inconsistent: y = 5.6 (x0 + x1 + x2) + noise.

    The true features have correlation -0.39 with each other and 0.23 with the decoy x3.

    Parameters
    ----------
    n_samples : int
        The rows of X.
    noise : float
        The standard deviation of the noise.
    random_state : int, Generator or None
        Seeds X and the noise.

    Returns
    -------
    X, y, true : ndarray
        The last holds the indices of the true features.
    """
    check_number("noise", noise)
    independent, errors = _standard_normal(n_samples, 4, random_state, n_true=3)
    correlation = np.full((4, 4), -0.39)
    correlation[3, :] = correlation[:, 3] = 0.23
    np.fill_diagonal(correlation, 1)
    X = independent @ np.linalg.cholesky(correlation).T
    return X, 5.6 * X[:, :3].sum(axis=1) + noise * errors, np.arange(3)


def _standard_normal(
    n_samples: int, n_features: int, random_state: Seed, *, n_true: int
) -> tuple[Floats, Floats]:
    """X, and one value of noise a row."""
    check_count("n_samples", n_samples)
    check_count("n_features", n_features)
    if n_features < n_true:
        raise ValueError(f"This problem needs at least {n_true} features; got {n_features}.")
    rng = np.random.default_rng(random_state)
    return rng.standard_normal((n_samples, n_features)), rng.standard_normal(n_samples)
