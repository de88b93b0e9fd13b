"""What each selector should select for classes, from its definition and without riata."""

from functools import cache, partial

import numpy as np
from scipy import linalg, optimize, special, stats
from sklearn.linear_model import lars_path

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


def _kernel_lasso(job: Job, epsilon: float = 0) -> list[int]:
    kernels, target = _kernel_problem(job, epsilon)
    # lars_path divides by the number of rows and stops at small values, so scale the target up.
    options = {"method": "lasso", "positive": True, "max_iter": 2 * job.n_select, "copy_X": False}
    knots = lars_path(kernels, target * len(target), **options)[2]
    first_too_large = np.flatnonzero(np.count_nonzero(knots > 1e-9, axis=0) > job.n_select)[0]
    return np.flatnonzero(knots[:, first_too_large - 1] > 1e-9).tolist()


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
    """Bisect for the least alpha with few enough features. Tied columns defeat lars_path."""
    relevance, redundancy = _information_problem(job)
    coef, gradient = np.zeros(len(relevance)), relevance.copy()

    def support(alpha):
        """Coordinate descent from the last solution, on the worst coordinate each time."""
        while True:
            excess = np.where(coef, abs(gradient - alpha * np.sign(coef)), abs(gradient) - alpha)
            j = excess.round(12).argmax()
            if excess[j] < 1e-10:
                return np.flatnonzero(abs(coef) > 1e-8).tolist()
            pull = gradient[j] + redundancy(j)[j] * coef[j]
            new = np.sign(pull) * max(abs(pull) - alpha, 0) / redundancy(j)[j]
            gradient[:] -= (new - coef[j]) * redundancy(j)
            coef[j] = new

    low = relevance.max()
    while len(support(low)) <= job.n_select:
        high, low = low, 0.8 * low
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (low, middle) if len(support(middle)) <= job.n_select else (middle, high)
    return support(high)


BY_TASK = {
    "hsic": _kernel_lasso,
    "compare": _kernel_lasso,  # its peer makes one selection
    "stability": _kernel_lasso,
    "nocco": partial(_kernel_lasso, epsilon=1e-3),
    "ckta": _alignment,
    "mrmr": _mrmr,
    "fvm": _fvm,
}
