"""Tests for rows that cannot be shuffled: repeated subjects, and what covariates leave.

The HSIC is the squared length of a sum with one term for each independent unit, a subject or a row.
Without dependence each term is as likely to have the other sign, whatever its spread.
"""

import numpy as np

from riata.dependence.kernels.factors import TILE
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.lanes import empty_rows
from riata.dependence.kernels.target import Target
from riata.dependence.significance.tail import Tail
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

# More units than this are dealt into as many heaps, which are as independent as they are.
_MAX_HEAPS = 512
# A factor's components count down to this share of the largest variance, and up to this number.
_SMALLEST, _MAX_COMPONENTS = 0.01, 64
_BLOCK_CELLS = 2**15
# Pairing takes the differences between subjects out of the test, but no more than this.
_MIN_DESIGN_EFFECT = 0.05


class Units:
    """The subjects that `groups` numbers from 0, or else the single rows."""

    def __init__(self, kernels: FeatureKernels, target: Target, groups: Ints | None) -> None:
        self._kernels, self._target = kernels, target
        self._n_rows = n_rows = target.factor.shape[1]
        self._unit_of = np.arange(n_rows) if groups is None else groups
        self._sizes = np.bincount(self._unit_of)
        absorbed = self._sizes / n_rows
        for row in target.covariates:
            absorbed += np.bincount(self._unit_of, row) ** 2 / self._sizes
        # A covariate that singles a subject out leaves the differences within it as they are.
        if groups is not None:
            absorbed[(absorbed > 0.99) & (self._sizes > 1)] = 0
        self._freedom = max(1 - absorbed.mean(), 1 / n_rows)

    def inflation(self, columns: Ints) -> Floats:
        """For each column, how many rows tell as much as one independent row."""
        effects = np.ones(len(columns))
        if self._sizes.max() > 1:
            of_target = self._clustering(self._target.factor, len(self._target.factor))[0]
            mates = (self._sizes @ (self._sizes - 1.0)) / self._n_rows

            def measure(part: slice) -> None:
                rows = empty_rows(TILE * len(columns[part]), self._n_rows)
                self._kernels.write_sketches(columns[part], rows)
                correlation = self._clustering(self._adjusted(rows), TILE) / mates
                effects[part] = np.maximum(1 + correlation * of_target, _MIN_DESIGN_EFFECT)

            parallel_map(measure, self._blocks(len(columns)))
        return effects * (1 - 1 / self._n_rows) / self._freedom

    def p_values(self, columns: Ints) -> Floats:
        """From flipping the signs of the units' terms."""
        heap_of = self._unit_of % _MAX_HEAPS
        n_heaps = min(len(self._sizes), _MAX_HEAPS)
        target = _leading(np.ascontiguousarray(self._target.factor), self._n_rows)
        results = np.empty((len(columns), 7))

        def measure(part: slice) -> None:
            rows, starts = self._kernels.factors(columns[part])
            _flip_moments(self._adjusted(rows), starts, target, heap_of, n_heaps, results[part])

        parallel_map(measure, self._blocks(len(columns)))
        (statistic, mean, variance, third), spectrum = results.T[:4], results.T[4:]
        p_values = np.ones(len(columns))
        varies = variance > 1e-4 * spectrum[0]  # or one unit holds all the evidence
        deviation = np.sqrt(variance[varies])
        tail = Tail(spectrum[:, varies], third[varies] / deviation**3)
        p_values[varies] = tail.beyond((statistic * self._freedom - mean)[varies] / deviation)
        return p_values

    def _blocks(self, n_columns: int) -> list[slice]:
        return list(blocks(n_columns, max(_BLOCK_CELLS // self._n_rows, 1)))

    def _adjusted(self, rows: Floats) -> Floats:
        self._target.remove_covariates(rows)
        return rows

    def _clustering(self, rows: Floats, rank: int) -> Floats:
        """For factors of this rank: the kernel's sum over pairs in one subject, over its trace."""
        squares = np.empty((len(rows), 2))
        _sum_squares(np.ascontiguousarray(rows), self._unit_of, len(self._sizes), squares)
        of_subjects, of_rows = squares.reshape(-1, rank, 2).sum(axis=1).T
        return (of_subjects - of_rows) / np.maximum(of_rows, 1e-300)


@kernel
def _sum_squares(rows: Floats, unit_of: Ints, n_units: int, squares: Floats) -> None:
    """For each row: the sum of the squares of the units' totals, and that of its entries."""
    totals = np.zeros(n_units)
    for k in range(len(rows)):
        of_units = of_entries = 0.0
        for i in range(len(unit_of)):
            totals[np.uint64(unit_of[i])] += rows[k, i]
            of_entries += rows[k, i] * rows[k, i]
        for unit in range(n_units):
            of_units += totals[unit] * totals[unit]
            totals[unit] = 0.0
        squares[k, 0], squares[k, 1] = of_units, of_entries


@kernel
def _leading(factor: Floats, n: int) -> Floats:
    """The components of a factor that matter, as columns, with the largest of unit length."""
    variances, largest = np.zeros(len(factor)), 1e-300
    for k in range(len(factor)):
        variance = 0.0
        for i in range(n):
            variance += factor[k, i] * factor[k, i]
        variances[k], largest = variance, max(largest, variance)
    kept, size = np.zeros(_MAX_COMPONENTS, np.int64), 0
    for k in range(len(factor)):
        if variances[k] > _SMALLEST * largest and size < _MAX_COMPONENTS:
            kept[size] = k
            size += 1
    columns, scale = np.empty((n, max(size, 1)), np.float32), np.float32(min(largest**-0.5, 1e30))
    for k in range(columns.shape[1]):
        for i in range(n):
            columns[i, k] = factor[kept[k], i] * scale
    return columns


@kernel
def _flip_moments(
    rows: Floats, starts: Ints, target: Floats, heap_of: Ints, n_heaps: int, results: Floats
) -> None:
    """For each factor: the statistic, its first three cumulants, and the sums that `Tail` takes."""
    n, target_rank = target.shape
    for j in range(len(results)):
        own = _leading(rows[starts[j] : starts[j + 1]], n)
        width = own.shape[1] * target_rank
        terms = np.zeros((n_heaps, width), np.float32)
        for i in range(n):
            heap, at = np.uint64(heap_of[i]), np.uint64(0)
            for a in range(own.shape[1]):
                for b in range(target_rank):
                    terms[heap, at] += own[i, a] * target[i, b]
                    at += np.uint64(1)

        # The matrix M of the terms' products has the spectrum of the smaller of two Gram matrices.
        tall = n_heaps > width
        gram = terms.T @ terms if tall else terms @ terms.T
        square = gram @ gram
        second = third = fourth = 0.0
        for a in range(len(gram)):
            for b in range(len(gram)):
                second += np.float64(gram[a, b]) * gram[a, b]
                third += np.float64(gram[a, b]) * square[a, b]
                fourth += np.float64(square[a, b]) * square[a, b]
        images = terms @ gram if tall else gram @ terms

        # No flip changes M's diagonal, so it adds to the mean and to nothing else.
        whole = np.zeros(width)
        mean, variance, skew = 0.0, second, third
        for h in range(n_heaps):
            diagonal = of_square = np.float32(0)
            for a in range(width):
                whole[a] += terms[h, a]
                diagonal += terms[h, a] * terms[h, a]
                of_square += terms[h, a] * images[h, a]
            mean += np.float64(diagonal)
            variance -= np.float64(diagonal) ** 2
            skew += diagonal * (2 * np.float64(diagonal) ** 2 - 3 * of_square)
        statistic = 0.0
        for a in range(width):
            statistic += whole[a] * whole[a]
        out = results[j]
        out[0], out[1], out[2], out[3] = statistic, mean, 2 * variance, 8 * skew
        out[4], out[5], out[6] = second, third, fourth
