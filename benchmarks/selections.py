"""What each selector should select for classes, from its definition and without riata."""

from functools import cache, partial

import numpy as np
from scipy import linalg, optimize, special, stats
from sklearn.linear_model import lars_path, lars_path_gram

from benchmarks.job import Job


def _kernel_problem(job: Job, epsilon: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Whole float64 kernel matrices as unit vectors: a column a feature, and the target."""
    n = len(job.y)
    upper = np.triu_indices(n)
    multiplicity = np.where(upper[0] == upper[1], 1, np.sqrt(2))

    def unit_vector(kernel, epsilon=0):
        kernel = kernel - kernel.mean(axis=0)
        kernel -= kernel.mean(axis=1, keepdims=True)
        if epsilon:
            kernel = np.linalg.solve(kernel + epsilon * n * np.eye(n), kernel)
        vector = kernel[upper] * multiplicity
        return vector / linalg.norm(vector)

    kernels = np.empty((job.X.shape[1], len(multiplicity)))
    for j, column in enumerate(job.X.T / job.X.std(axis=0)[:, None]):
        kernels[j] = unit_vector(np.exp(-(np.subtract.outer(column, column) ** 2) / 2), epsilon)
    same_class = job.y[:, None] == job.y
    return kernels.T, unit_vector(same_class / same_class.sum(axis=0))


def _last_knot(knots: np.ndarray, n_select: int) -> int:
    """The knot at which one feature too many is about to enter."""
    return np.flatnonzero(np.count_nonzero(abs(knots) > 1e-9, axis=0) > n_select)[0] - 1


def _kernel_lasso(job: Job, epsilon: float = 0) -> list[int]:
    kernels, target = _kernel_problem(job, epsilon)
    # lars_path divides by the number of rows and stops at small values, so scale the target up.
    options = {"method": "lasso", "positive": True, "max_iter": 2 * job.n_select, "copy_X": False}
    knots = lars_path(kernels, target * len(target), **options)[2]
    return np.flatnonzero(knots[:, _last_knot(knots, job.n_select)] > 1e-9).tolist()


def _alignment(job: Job) -> list[int]:
    """Non-negative least squares, on a growing set of columns until no other would help."""
    kernels, target = _kernel_problem(job)
    columns, gradient = np.empty(0, int), target @ kernels
    while gradient.max() > 1e-9:
        columns = np.union1d(columns, np.argsort(-gradient)[:100])
        coef = optimize.nnls(kernels[:, columns], target)[0]
        columns, coef = columns[coef > 0], coef[coef > 0]
        gradient = (target - kernels[:, columns] @ coef) @ kernels
    return columns[np.argsort(-coef)[: job.n_select]].tolist()


def _information_problem(job: Job):
    """Each column's mutual information with y, and a function for that with another column."""
    n, p = job.X.shape
    n_bins = int(np.ceil(np.log2(n) / 2))
    bins = ((2 * stats.rankdata(job.X, axis=0) - 1) * n_bins // (2 * n)).astype(int)
    for j, column in enumerate(job.X.T):
        levels, codes = np.unique(column, return_inverse=True)
        if len(levels) <= n_bins:
            bins[:, j] = codes

    def information(other):
        joint = np.zeros((p, n_bins, other.max() + 1))
        np.add.at(joint, (np.arange(p), bins, other[:, None]), 1 / n)
        independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
        return special.rel_entr(joint, independent).sum(axis=(1, 2))

    return information(job.y.astype(int)), cache(lambda j: information(bins[:, j]))


def _mrmr(job: Job) -> list[int]:
    relevance, redundancy = _information_problem(job)
    chosen = []
    while len(chosen) < job.n_select:
        merit = relevance - sum(map(redundancy, chosen)) / max(len(chosen), 1)
        merit[chosen] = -np.inf
        chosen.append(int(merit.round(12).argmax()))
    return chosen


def _fvm(job: Job) -> list[int]:
    """The path on a growing set of columns, until no other would enter before its last knot."""
    relevance, redundancy = _information_problem(job)
    columns = np.argsort(-relevance)[: 2 * job.n_select]
    while True:
        products = np.array([redundancy(j) for j in columns])
        alphas, _, knots = lars_path_gram(
            relevance[columns], products[:, columns], n_samples=1, method="lasso"
        )
        last = _last_knot(knots, job.n_select)
        excess = abs(relevance - knots[:, last] @ products) - alphas[last]
        if excess.max() < 1e-9:
            return columns[abs(knots[:, last]) > 1e-9].tolist()
        columns = np.union1d(columns, np.argsort(-excess)[:20])


BY_TASK = {
    "hsic": _kernel_lasso,
    "compare": _kernel_lasso,  # its peer makes one selection
    "nocco": partial(_kernel_lasso, epsilon=1e-3),
    "ckta": _alignment,
    "mrmr": _mrmr,
    "fvm": _fvm,
}
