"""The gradient for every column of X at once, to find those that belong in the pool."""

import threading

import numpy as np
import scipy.sparse as sp

from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.runtime.arrays import Floats, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

_PIECE = 1 << 18
# A single-precision inner product is within this share of the product of the two norms.
_ROUNDING = 2e-6


class Screen:
    """Shared by all folds. Dense X is copied once, standardised and in single precision."""

    def __init__(self, problem: Problem) -> None:
        self._X, self._profile = problem.X, problem.profile
        self._divisor = np.where(problem.profile.constant, 1, problem.profile.scale)
        self._lock = threading.Lock()
        self._pieces: list[tuple[slice, Floats]] = []

    def gradients(self, sample: Sample, residuals: Floats) -> Floats:
        """For (lanes, outputs, rows) residuals, gradients that err only away from 0.

        A column that they wrongly call a violator just joins the pool, where it is seen exactly.
        """
        flat = residuals.reshape(-1, residuals.shape[2])
        norms = np.maximum(np.linalg.norm(flat, axis=1), 1e-300)
        is_sparse = sp.issparse(self._X)
        spread = np.zeros((len(flat), self._X.shape[0]), np.float64 if is_sparse else np.float32)
        spread[:, sample.rows] = flat / norms[:, None]
        scale, centre = sample.scale[:-1], sample.centre[:-1]
        if is_sparse:
            products = np.ascontiguousarray((self._X.T @ spread.T).T)
            factor, shift = 1 / scale, -centre / scale
            slack = 1e-14 * np.sqrt(len(sample.rows)) * (1 + np.abs(shift))
        else:
            products = self._dense_products(spread)
            factor, shift = self._divisor / scale, (self._profile.mean - centre) / scale
            slack = _ROUNDING * np.sqrt(len(sample.rows)) * factor
        result = _standardise(products, norms, flat.sum(axis=1), factor, shift, slack)
        return result.reshape(len(residuals), -1)

    def _dense_products(self, residuals: Floats) -> Floats:
        n_rows, n_columns = self._X.shape
        with self._lock:
            if not self._pieces:
                parts = blocks(n_columns, max(_PIECE // n_rows, 64))
                self._pieces = list(zip(parts, parallel_map(self._copy, parts), strict=True))
        products = np.empty((len(residuals), n_columns), np.float32)
        parallel_map(
            lambda piece: np.matmul(residuals, piece[1], out=products[:, piece[0]]), self._pieces
        )
        return products

    def _copy(self, part: slice) -> Floats:
        centred = self._X[:, part] - self._profile.mean[part]
        centred *= 1 / self._divisor[part]
        # Only rows of weight 0 can be out of range, and those are multiplied by 0.
        return np.clip(centred, -1e30, 1e30, out=np.empty_like(centred, np.float32))


@kernel
def _standardise(
    products: Floats, norms: Floats, totals: Floats, factor: Floats, shift: Floats, slack: Floats
) -> Floats:
    result = np.zeros((len(products), len(factor) + 1))  # the intercept is always in the pool
    for row in range(len(products)):
        for j in range(len(factor)):
            value = products[row, j] * norms[row] * factor[j] + totals[row] * shift[j]
            margin = norms[row] * slack[j]
            result[row, j] = value + margin if value > 0 else value - margin
    return result
