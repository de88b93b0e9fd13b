"""The gradient for every column of X at once, to find those that belong in the pool."""

import threading

import numpy as np
import scipy.sparse as sp

from riata.glm.blocks.sparse import Compressed
from riata.glm.gaps import gap_indicator, with_gaps_as
from riata.glm.problem import Problem
from riata.glm.sample import Sample
from riata.runtime.arrays import Bools, Floats, Ints, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.matmul import multiply, padded
from riata.runtime.simd import prefetch, round_up
from riata.runtime.threads import parallel_map
from riata.solvers.penalty import Penalty, to_entry_alphas

_PIECE = 1 << 20
# A single-precision inner product is within this share of the product of the two norms.
ROUNDING = 2e-6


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
        is_sparse, root = sp.issparse(self._X), np.sqrt(len(sample.rows))
        dtype = np.float64 if is_sparse else np.float32
        spread, by_row = unit_residuals(residuals, sample.rows, self._X.shape[0], dtype)
        products, in_gaps = self._products(spread)
        if is_sparse:
            factor, shift = 1 / sample.scale[:-1], -sample.centre[:-1] / sample.scale[:-1]
            slack = 1e-14 * root * (1 + np.abs(shift))
        else:
            factor, shift = self._conversion(sample)
            slack = ROUNDING * root * factor
        if in_gaps is not None:
            products[:, self._gappy] += self._gap_step(sample, factor)[self._gappy] * in_gaps
        return rank_products(products, by_row, (factor, shift, slack), penalty, alphas, outside)

    def _conversion(self, sample: Sample) -> tuple[Floats, Floats]:
        """The factor and the shift from columns standardised on all rows to the sample's."""
        scale = sample.scale[:-1]
        return self._divisor / scale, (self._profile.mean - sample.centre[:-1]) / scale

    def _gap_step(self, sample: Sample, factor: Floats) -> Floats:
        """From the mean of all rows to that of the sample's, in the units of the products."""
        return (sample.mean[:-1] - self._profile.mean) / sample.scale[:-1] / factor

    def _products(self, residuals: Floats) -> tuple[Floats, Floats | None]:
        """With all columns, and with the marks of the gaps in those that have some."""
        self._find_gaps()
        if sp.issparse(self._X):
            products = Compressed.of(self._X).correlate(residuals, np.arange(self._X.shape[1]))
        else:
            products = self._dense_products(residuals)
        if self._gaps is None:
            return products, None
        return products, self._gaps.correlate(residuals.astype(np.float64), self._gappy)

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
        parallel_map(lambda tile: standardise(X, mean, factor, tile, run, (0, 0), copy), bounds)
        return copy


def unit_residuals(
    residuals: Floats, rows: Ints, n_rows: int, dtype: type
) -> tuple[Floats, tuple[Floats, Floats]]:
    """Each lane and output as a unit vector over all rows of X; also their norms and sums."""
    flat = residuals.reshape(-1, residuals.shape[2])
    norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", flat, flat)), 1e-300)
    spread: Floats = np.zeros((len(flat), n_rows), dtype)
    for lanes in blocks(len(flat), _PIECE // n_rows + 1):
        spread[lanes, rows] = flat[lanes] / norms[lanes, None]
    return spread, (norms, flat.sum(axis=1))


@kernel
def standardise(
    X: Floats,
    mean: Floats,
    factor: Floats,
    tile: tuple[int, ...],
    run: int,
    corner: tuple[int, int],
    out: Floats,
) -> None:
    """`out` begins at this `corner` of X."""
    top, bottom, first, last = tile
    up, back = corner[0], np.uint64(corner[1])
    for left in range(first, last, run):
        for i in range(top, bottom):
            if X.strides[1] == X.itemsize and run < X.shape[1]:  # the next rows lie far apart
                for line in range(left, min(left + run, last), 64 // X.itemsize):
                    prefetch(X, (i + 4) * X.shape[1] + line)
            for j in range(np.uint64(left), np.uint64(min(left + run, last))):
                # Only rows of weight 0 can be out of range, and those are multiplied by 0.
                cell = (X[i, j] - mean[j]) * factor[j]
                out[i - up, j - back] = 0.0 if np.isnan(cell) else min(max(cell, -1e30), 1e30)
    for i in range(top, bottom if last == len(mean) else top):
        out[i - up, last - corner[1] :].fill(0)


@kernel
def rank_products(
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
