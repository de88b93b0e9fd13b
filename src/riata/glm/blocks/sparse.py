"""A block of columns of a sparse X, and the products with sparse columns."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.runtime.arrays import Floats, Ints, Matrix, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.simd import aligned, load, prefetch, splat, store
from riata.runtime.threads import parallel_map
from riata.solvers.design import Design, SparseDesign, interleave

# So many dense vectors lie interleaved, and each stored cell meets them all in one instruction.
BUNDLE = 8
_AHEAD = np.uint64(32)
# Work is cut into pieces of about this many stored cells, which the threads share.
_PIECE = 1 << 18


class Compressed(NamedTuple):
    """The arrays of a CSC matrix."""

    data: Floats
    indices: Ints
    indptr: Ints

    @staticmethod
    def of(X: Matrix) -> "Compressed":
        return Compressed(read_only(X.data), read_only(X.indices), read_only(X.indptr))

    def correlate(self, residuals: Floats, columns: Ints) -> Floats:
        """residuals @ X[:, columns]."""
        result = np.empty((len(residuals), len(columns)))
        bundle = aligned((residuals.shape[1], BUNDLE))
        parts = blocks(len(columns), _PIECE * len(self.indptr) // (len(self.data) + 1) + 1)
        for first in range(0, len(residuals), BUNDLE):
            interleave(residuals[first : first + BUNDLE], bundle.ravel(), BUNDLE)
            correlate = partial(
                correlate_bundle, self, bundle, columns, result[first : first + BUNDLE]
            )
            parallel_map(correlate, [(part.start, part.stop) for part in parts])
        return result


class SparseBlock:
    """The columns stay sparse: they are scaled when stored, and centred in each product."""

    def __init__(
        self, X: Matrix, rows: Ints, columns: Ints, centre: Floats, scale: Floats, fill: Floats
    ) -> None:
        self.columns, self._n_rows = columns, len(rows)
        row_number = np.full(X.shape[0], -1, np.int32)
        row_number[rows] = np.arange(len(rows))
        data, indices, indptr, self.shift = _gather(
            Compressed.of(X), row_number, len(rows), columns, centre, scale, fill
        )
        if indptr[-1] <= np.iinfo(np.int32).max:  # as in X itself, which saves a compilation
            indptr = indptr.astype(np.int32)
        self.matrix = Compressed(*map(read_only, (data, indices, indptr)))
        self.n_stored = len(data)

    def combine(self, coefs: Floats) -> Floats:
        coefs, eta = np.ascontiguousarray(coefs), np.empty((len(coefs), self._n_rows))

        def combine(lanes: slice) -> None:
            bundle = aligned((self._n_rows, BUNDLE))
            _combine(self.matrix, self.shift, coefs[lanes], bundle, eta[lanes])

        parallel_map(combine, blocks(len(coefs), BUNDLE if self.n_stored > _PIECE else 1 << 30))
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        return self._correlate(np.ascontiguousarray(residuals), np.arange(len(self.columns)))

    def _correlate(self, residuals: Floats, positions: Ints) -> Floats:
        product = self.matrix.correlate(residuals, positions)
        product -= residuals.sum(axis=1, keepdims=True) * self.shift[positions]
        return product

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        result = np.empty((len(left), len(right)))
        for part in blocks(len(left), BUNDLE * (1 + _PIECE // 8 // self._n_rows)):
            result[part] = self._correlate(self.dense(left[part]) * weights, right)
        return result

    def kernel(self, weights: Floats) -> Floats:
        matrix = sp.csc_array(tuple(self.matrix), shape=(self._n_rows, len(self.columns)))
        overlap = matrix @ (weights * self.shift)
        product = (matrix @ sp.diags_array(weights) @ matrix.T).toarray()
        return product - overlap - overlap[:, None] + weights @ self.shift**2

    def dense(self, positions: Ints) -> Floats:
        return _dense(self.matrix, self.shift, positions, self._n_rows)

    def design(self) -> tuple[Design, Floats]:
        return SparseDesign(*self.matrix, self._n_rows), self.shift


@kernel
def correlate_bundle(
    matrix: Compressed, bundle: Floats, columns: Ints, out: Floats, part: tuple[int, int]
) -> None:
    """Set `out[:, part]` to the products of the interleaved vectors with `columns[part]`."""
    data, indices, indptr = matrix
    sums, last = np.empty(BUNDLE), np.uint64(max(len(indices) - 1, 0))
    for position in range(*part):
        total, j = splat(0.0, BUNDLE), columns[position]
        for entry in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            prefetch(bundle, indices[min(entry + _AHEAD, last)] * BUNDLE)
            total += load(bundle, indices[entry] * BUNDLE, BUNDLE) * data[entry]
        store(sums, 0, total)
        for lane in range(len(out)):
            out[lane, position] = sums[lane]


@kernel
def _combine(matrix: Compressed, shift: Floats, coefs: Floats, bundle: Floats, out: Floats) -> None:
    data, indices, indptr = matrix
    last = np.uint64(max(len(indices) - 1, 0))
    for first in range(0, len(coefs), BUNDLE):
        n_lanes = min(BUNDLE, len(coefs) - first)
        own, shifts = np.zeros(BUNDLE), np.zeros(BUNDLE)
        bundle.fill(0.0)
        for j in range(len(shift)):
            used = False
            for lane in range(n_lanes):
                own[lane] = coefs[first + lane, j]
                used |= own[lane] != 0
            if not used:
                continue
            vector = load(own, 0, BUNDLE)
            store(shifts, 0, load(shifts, 0, BUNDLE) + vector * shift[j])
            for entry in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
                prefetch(bundle, indices[min(entry + _AHEAD, last)] * BUNDLE)
                place = indices[entry] * BUNDLE
                store(bundle, place, load(bundle, place, BUNDLE) + vector * data[entry])
        for i in range(len(bundle)):
            for lane in range(n_lanes):
                out[first + lane, i] = bundle[i, lane] - shifts[lane]


@kernel
def _dense(matrix: Compressed, shift: Floats, positions: Ints, n_rows: int) -> Floats:
    result = np.empty((len(positions), n_rows))
    for row, j in enumerate(positions):
        result[row].fill(-shift[j])
        for entry in range(matrix.indptr[j], matrix.indptr[j + 1]):
            result[row, matrix.indices[entry]] += matrix.data[entry]
    return result


@kernel
def _gather(
    X: Compressed,
    row_number: Ints,
    n_rows: int,
    columns: Ints,
    centre: Floats,
    scale: Floats,
    fill: Floats,
) -> tuple[Floats, Ints, Ints, Floats]:
    """The scaled columns in CSC form, and what remains to be subtracted from each."""
    data, indices, indptr = X
    n_columns, room = len(indptr) - 1, 1
    for j in columns:
        room += indptr[j + 1] - indptr[j] if j < n_columns else n_rows
    new_data, new_indices = np.empty(room), np.empty(room, np.int32)
    new_indptr, shift = np.zeros(len(columns) + 1, np.int64), np.zeros(len(columns))
    end = 0
    for position, j in enumerate(columns):
        start = end
        if j == n_columns:
            for i in range(n_rows):
                new_data[start + i], new_indices[start + i] = 1.0, i
            end += n_rows
        else:
            for entry in range(indptr[j], indptr[j + 1]):
                new_data[end], new_indices[end] = data[entry], row_number[indices[entry]]
                end += new_indices[end] >= 0
            # A column without zeros may have a huge offset, and can be centred for free.
            now = centre[position] if end - start == n_rows else 0.0
            for entry in range(start, end):
                cell = fill[position] if np.isnan(new_data[entry]) else new_data[entry]
                new_data[entry] = (cell - now) / scale[position]
            shift[position] = (centre[position] - now) / scale[position]
        new_indptr[position + 1] = end
    return new_data[:end], new_indices[:end], new_indptr, shift
