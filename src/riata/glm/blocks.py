"""Blocks of standardised columns, dense or sparse. The solvers touch X only through these.

The column numbered one past the last of X is the intercept's column of ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from riata.runtime.arrays import Floats, Ints, Matrix, blocks, read_only
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

# Products are cut into pieces of about this many cells, which the threads share.
_PIECE = 1 << 20


class Block(Protocol):
    """Z = (X[rows][:, columns] - centre) / scale."""

    columns: Ints
    n_stored: int

    def combine(self, coefs: Floats) -> Floats:
        """coefs @ Z', one row per row of coefs."""

    def correlate(self, residuals: Floats) -> Floats:
        """residuals @ Z."""

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        """Z[:, left]' diag(weights) Z[:, right], for positions in the block."""

    def squares(self, weights: Floats) -> Floats:
        """weights @ Z^2, squared cell by cell."""

    def kernel(self, weights: Floats) -> Floats:
        """Z diag(weights) Z'."""

    def dense(self, positions: Ints) -> Floats:
        """Z[:, positions]'."""


def make_block(
    X: Matrix, rows: Ints, columns: Ints, centre: Floats, scale: Floats, old: Block | None = None
) -> Block:
    """`columns` is sorted; `centre` and `scale` are for those. `old` may save reading X again."""
    if sp.issparse(X):
        return SparseBlock(X, rows, columns, centre, scale)
    values = np.empty((len(columns), len(rows)))
    missing = columns < X.shape[1]
    values[~missing] = 1
    if isinstance(old, DenseBlock):
        _, here, there = np.intersect1d(columns, old.columns, True, return_indices=True)
        _copy_rows(old.values, there, values, here)
        missing[here] = False
    positions = np.flatnonzero(missing)
    # Rows of a C-ordered X are read a few at a time, so that their pages stay mapped in the TLB.
    run = 16 if X.flags.c_contiguous else len(rows)
    parallel_map(
        lambda part: _gather(
            read_only(X), rows, columns, centre, scale, positions[part], run, values
        ),
        blocks(len(positions), max(_PIECE // len(rows), 32)),
    )
    return DenseBlock(columns, values, values.size)


@dataclass
class DenseBlock:
    columns: Ints
    values: Floats
    """One row per column."""
    n_stored: int

    @cached_property
    def _row_pieces(self) -> list[slice]:
        return blocks(self.values.shape[1], max(_PIECE // max(len(self.values), 1), 256))

    def combine(self, coefs: Floats) -> Floats:
        eta = np.empty((len(coefs), self.values.shape[1]))
        parallel_map(
            lambda part: np.matmul(coefs, self.values[:, part], out=eta[:, part]), self._row_pieces
        )
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        pieces = parallel_map(
            lambda part: residuals[:, part] @ self.values[:, part].T, self._row_pieces
        )
        return sum(pieces[1:], pieces[0])

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        def product(part: slice) -> Floats:
            first = self.values[left, part]
            if left is not right:
                first *= weights[part]
                return first @ self.values[right, part].T
            first *= np.sqrt(weights[part])
            return first @ first.T

        pieces = parallel_map(product, blocks(len(weights), max(4096, len(weights) // 16)))
        return sum(pieces[1:], pieces[0])

    def squares(self, weights: Floats) -> Floats:
        return np.array([np.einsum("ji,ji,i->j", self.values, self.values, w) for w in weights])

    def kernel(self, weights: Floats) -> Floats:
        scaled = self.values * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    def dense(self, positions: Ints) -> Floats:
        return self.values[positions]


class SparseBlock:
    """The columns stay sparse: they are scaled when stored, and centred in each product."""

    def __init__(self, X: Matrix, rows: Ints, columns: Ints, centre: Floats, scale: Floats) -> None:
        self.columns = columns
        row_number = np.full(X.shape[0], -1, np.int32)
        row_number[rows] = np.arange(len(rows))
        source = read_only(X.data), read_only(X.indices), read_only(X.indptr)
        data, indices, indptr, self._shift = _gather_sparse(
            *source, row_number, len(rows), columns, centre, scale
        )
        self._matrix = sp.csc_array((data, indices, indptr), shape=(len(rows), len(columns)))
        self.n_stored = len(data)

    def combine(self, coefs: Floats) -> Floats:
        return np.subtract((self._matrix @ coefs.T).T, (coefs @ self._shift)[:, None], order="C")

    def correlate(self, residuals: Floats) -> Floats:
        product = (self._matrix.T @ residuals.T).T
        return np.subtract(product, np.outer(residuals.sum(axis=1), self._shift), order="C")

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        first, second = self._matrix[:, left], self._matrix[:, right]
        first.data *= weights[first.indices]
        gram = (first.T @ second).toarray()
        gram -= np.outer(first.sum(axis=0), self._shift[right])
        gram -= np.outer(self._shift[left], weights @ second - weights.sum() * self._shift[right])
        return gram

    def squares(self, weights: Floats) -> Floats:
        squares, sums = weights @ self._matrix.power(2), weights @ self._matrix
        return squares - self._shift * (2 * sums - self._shift * weights.sum(axis=1)[:, None])

    def kernel(self, weights: Floats) -> Floats:
        overlap = self._matrix @ (weights * self._shift)
        product = (self._matrix @ sp.diags_array(weights) @ self._matrix.T).toarray()
        return product - overlap - overlap[:, None] + weights @ self._shift**2

    def dense(self, positions: Ints) -> Floats:
        return self._matrix[:, positions].T.toarray() - self._shift[positions, None]


@kernel
def _copy_rows(source: Floats, there: Ints, target: Floats, here: Ints) -> None:
    for k in range(len(here)):
        old, new = source[there[k]], target[here[k]]
        for i in range(len(new)):
            new[i] = old[i]


@kernel
def _gather(
    X: Floats,
    rows: Ints,
    columns: Ints,
    centre: Floats,
    scale: Floats,
    positions: Ints,
    run: int,
    out: Floats,
) -> None:
    for top in range(0, len(rows), run):
        some_rows = rows[top : top + run]
        for position in positions:
            j, target = np.uint64(columns[position]), out[position, top:]
            shift, factor = centre[position], 1 / scale[position]
            for i in range(len(some_rows)):
                target[i] = (X[np.uint64(some_rows[i]), j] - shift) * factor


@kernel
def _gather_sparse(
    data: Floats,
    indices: Ints,
    indptr: Ints,
    row_number: Ints,
    n_rows: int,
    columns: Ints,
    centre: Floats,
    scale: Floats,
) -> tuple[Floats, Ints, Ints, Floats]:
    """The scaled columns in CSC form, and what remains to be subtracted from each."""
    n_columns, room = len(indptr) - 1, 0
    for j in columns:
        room += indptr[j + 1] - indptr[j] if j < n_columns else 0
    new_data, new_indices = np.empty(room), np.empty(room, np.int32)
    new_indptr, shift = np.zeros(len(columns) + 1, indptr.dtype), np.empty(len(columns))
    end = 0
    for position, j in enumerate(columns):
        start, shift[position] = end, -1.0
        if j < n_columns:
            for entry in range(indptr[j], indptr[j + 1]):
                if row_number[indices[entry]] >= 0:
                    new_data[end], new_indices[end] = data[entry], row_number[indices[entry]]
                    end += 1
            # A column without zeros may have a huge offset, and can be centred for free.
            now = centre[position] if end - start == n_rows else 0.0
            for entry in range(start, end):
                new_data[entry] = (new_data[entry] - now) / scale[position]
            shift[position] = (centre[position] - now) / scale[position]
        new_indptr[position + 1] = end
    return new_data[:end], new_indices[:end], new_indptr, shift
