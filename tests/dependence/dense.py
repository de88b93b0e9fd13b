"""HSIC Lasso the slow, obvious way: n x n matrices in double precision."""

import numpy as np
from scipy.optimize import nnls


def gaussian_kernel(values, width=1.0):
    points = np.asarray(values, float).reshape(len(values), -1)
    points = (points - np.nanmean(points, axis=0)) / np.nanstd(points, axis=0)
    distances = ((points[:, None] - points) ** 2).sum(axis=2)
    gaps = np.isnan(points).any(axis=1)
    kernel = np.exp(-distances / (2 * width**2 * points.shape[1]))
    return np.where(np.isnan(kernel), np.outer(gaps, gaps), kernel)


def delta_kernel(labels):
    same = np.asarray(labels)[:, None] == np.asarray(labels)
    return same / same.sum(axis=1)


def unit(kernel, batches=None):
    """Centred (within `batches`, if given), of unit norm, and flat."""
    means = delta_kernel(np.zeros(len(kernel)) if batches is None else batches)
    kernel = kernel - means @ kernel
    kernel = kernel - kernel @ means
    return kernel.ravel() / np.linalg.norm(kernel)


def problem(X, target_kernel, width=1.0, batches=None, epsilon=0):
    """The matrix of redundancies and the vector of relevances; NOCCO's if `epsilon` is given."""
    kernels = [gaussian_kernel(column, width) for column in X.T]
    flat = np.array([unit(whitened(k, epsilon) if epsilon else k, batches) for k in kernels])
    return flat @ flat.T, flat @ unit(target_kernel, batches)


def solve(gram, linear, alpha):
    """The non-negative Lasso at one alpha, as non-negative least squares."""
    root = np.linalg.cholesky(gram)
    return nnls(root.T, np.linalg.solve(root, linear - alpha), maxiter=100 * len(linear))[0]


def kkt_violation(gram, linear, alphas, coef):
    """The worst breach of the optimality conditions, at the knots and midway between them."""
    assert (coef >= 0).all()
    alphas = np.r_[alphas, (alphas[1:] + alphas[:-1]) / 2]
    coef = np.r_[coef, (coef[1:] + coef[:-1]) / 2]
    excess = linear - coef @ gram - alphas[:, None]
    return np.where(coef > 0, np.abs(excess), excess).max()


def whitened(kernel, epsilon=1e-3):
    """NOCCO's K (K + epsilon n I)^-1, of the centred kernel."""
    n = len(kernel)
    centred = (np.eye(n) - 1 / n) @ kernel @ (np.eye(n) - 1 / n)
    return centred @ np.linalg.inv(centred + epsilon * n * np.eye(n))
