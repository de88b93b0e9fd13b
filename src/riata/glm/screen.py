"""The gradient for every column of X at once, to find those that belong in the pool."""

import threading

import numpy as np
import scipy.sparse as sp

from riata.glm.blocks.sparse import Compressed
from riata.glm.gaps import gap_indicator, with_gaps_as
from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.runtime.arrays import Bools, Floats, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.matmul import multiply, padded
from riata.runtime.simd import round_up
from riata.runtime.threads import parallel_map
from riata.solvers.penalty import Penalty, to_entry_alphas

_PIECE = 1 << 20
# A single-precision inner product is within this share of the product of the two norms.
_ROUNDING = 2e-6


class Screen:
    """Shared by all folds. Dense X is copied once, standardised and in single precision."""

    def __init__(self, problem: Problem) -> None:
        self._X, self._profile = problem.X, problem.profile
        self._divisor = np.where(problem.profile.constant, 1, problem.profile.scale)
        self._lock = threading.Lock()
        self._copy: Floats | None = None
        self._gappy = problem.gappy
        self._gaps: Compressed | None = None

    def rank(
        self, sample: Sample, penalty: Penalty, residuals: Floats, alphas: Floats, outside: Bools
    ) -> tuple[Bools, Floats, Floats]:
        """Check lanes against the columns `outside` the pool.

        `residuals` is (lanes, outputs, rows), with a forecast after the lanes of `alphas`. Returns
        which lanes fail, each column's worst ratio of entry alpha to alpha among those, and its
        entry alpha in the forecast. Gradients err only away from 0: a column that is wrongly called
        a violator just joins the pool, where it is seen exactly.
        """
        flat = residuals.reshape(-1, residuals.shape[2])
        norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", flat, flat)), 1e-300)
        is_sparse = sp.issparse(self._X)
        self._find_gaps()
        spread: Floats = np.zeros(
            (len(flat), self._X.shape[0]), np.float64 if is_sparse else np.float32
        )
        spread[:, sample.rows] = flat / norms[:, None]
        scale, centre = sample.scale[:-1], sample.centre[:-1]
        if is_sparse:
            products = Compressed.of(self._X).correlate(spread, np.arange(len(scale)))
            factor, shift = 1 / scale, -centre / scale
            slack = 1e-14 * np.sqrt(len(sample.rows)) * (1 + np.abs(shift))
        else:
            products = self._dense_products(spread)
            factor, shift = self._divisor / scale, (self._profile.mean - centre) / scale
            slack = _ROUNDING * np.sqrt(len(sample.rows)) * factor
        if self._gaps is not None:  # from the mean of all rows to that of the sample's
            step = ((sample.mean[:-1] - self._profile.mean) / scale / factor)[self._gappy]
            in_gaps = self._gaps.correlate(spread.astype(np.float64), self._gappy)
            products[:, self._gappy] += step * in_gaps
        by_row, by_column = (norms, flat.sum(axis=1)), (factor, shift, slack)
        return _rank(products, by_row, by_column, penalty, alphas, outside)

    def _find_gaps(self) -> None:
        with self._lock:
            if self._gaps is None and len(self._gappy) > 0:
                self._gaps = Compressed.of(sp.csc_array(gap_indicator(self._X), dtype=np.float64))
                if sp.issparse(self._X):
                    self._X = with_gaps_as(self._X, self._profile.mean)

    def _dense_products(self, residuals: Floats) -> Floats:
        n_rows, n_columns = self._X.shape
        parts = blocks(n_columns, round_up(_PIECE // n_rows + 1, 256))
        with self._lock:
            if self._copy is None:
                self._copy = self._standardised(parts)
        copy, products = self._copy, np.empty((len(residuals), n_columns), np.float32)
        parallel_map(lambda part: multiply(residuals, copy, part.start, part.stop, products), parts)
        return products

    def _standardised(self, parts: list[slice]) -> Floats:
        X, mean, factor = read_only(self._X), self._profile.mean, 1 / self._divisor
        copy = padded(len(X), len(mean), np.float32)
        if X.flags.c_contiguous:
            tiles = [
                (rows, slice(0, len(mean))) for rows in blocks(len(X), len(X) // len(parts) + 1)
            ]
        else:
            tiles = [(slice(0, len(X)), part) for part in parts]
        run = len(mean) if X.flags.c_contiguous else 16  # columns copied at a time
        bounds = [(rows.start, rows.stop, part.start, part.stop) for rows, part in tiles]
        parallel_map(lambda tile: _standardise(X, mean, factor, tile, run, copy), bounds)
        return copy


@kernel
def _standardise(
    X: Floats, mean: Floats, factor: Floats, tile: tuple[int, ...], run: int, out: Floats
) -> None:
    top, bottom, first, last = tile
    for left in range(first, last, run):
        for i in range(top, bottom):
            for j in range(np.uint64(left), np.uint64(min(left + run, last))):
                # Only rows of weight 0 can be out of range, and those are multiplied by 0.
                cell = (X[i, j] - mean[j]) * factor[j]
                out[i, j] = 0.0 if np.isnan(cell) else min(max(cell, -1e30), 1e30)
    for i in range(top, bottom if last == len(mean) else top):
        out[i, last:].fill(0)


@kernel
def _rank(
    products: Floats,
    by_row: tuple[Floats, Floats],
    by_column: tuple[Floats, Floats, Floats],
    penalty: Penalty,
    alphas: Floats,
    outside: Bools,
) -> tuple[Bools, Floats, Floats]:
    (norms, totals), (factor, shift, slack) = by_row, by_column
    n_columns, n_outputs = len(outside), len(products) // (len(alphas) + 1)
    failed, excess = np.zeros(len(alphas), np.bool_), np.zeros(n_columns)
    entries = np.zeros((n_outputs, n_columns))
    entry = entries[0]
    for lane in range(len(alphas) + 1):
        for k in range(n_outputs):
            row, gradient = products[lane * n_outputs + k], entries[k]
            norm, total = norms[lane * n_outputs + k], totals[lane * n_outputs + k]
            for j in range(len(factor)):
                value, margin = row[j] * norm * factor[j] + total * shift[j], norm * slack[j]
                gradient[j] = value + margin if value > 0 else value - margin
            gradient[-1] = 0.0  # the intercept is always in the pool
        to_entry_alphas(penalty, entries.reshape(-1))
        for k in range(1, n_outputs):
            for j in range(n_columns):
                entry[j] = max(entry[j], entries[k, j])
        if lane == len(alphas):
            break
        alpha, n_violators = alphas[lane], 0
        for j in range(n_columns):
            n_violators += outside[j] & (entry[j] > alpha)
        failed[lane] = n_violators > 0
        for j in range(n_columns if n_violators else 0):
            excess[j] = max(excess[j], entry[j] / max(alpha, 1e-200) if outside[j] else 0.0)
    return failed, excess, entry
