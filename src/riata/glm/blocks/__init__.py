"""Blocks of standardised columns, dense or sparse. The solvers touch X only through these.

The column numbered one past the last of X is the intercept's column of ones.
"""

from typing import Protocol

import numpy as np
import scipy.sparse as sp

from riata.columns import sources
from riata.columns.sources import Source, Stored
from riata.glm.blocks.dense import DenseBlock
from riata.glm.blocks.sparse import SparseBlock
from riata.glm.blocks.streamed import StreamedBlock
from riata.runtime.arrays import Floats, Ints, Matrix
from riata.solvers.design import Design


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

    def kernel(self, weights: Floats) -> Floats:
        """Z diag(weights) Z'."""

    def dense(self, positions: Ints) -> Floats:
        """Z[:, positions]'."""

    def design(self) -> tuple[Design, Floats | None]:
        """Z for coordinate descent, and what is still to be subtracted from each column."""


def make_block(
    X: Matrix,
    rows: Ints,
    columns: Ints,
    centre: Floats,
    scale: Floats,
    fill: Floats,
    old: Block | None = None,
) -> Block:
    """`rows` and `columns` are sorted. `old` may save reading X again.

    `centre`, `scale` and `fill`, which stands for NaN, have an entry for each of the `columns`.
    """
    if sp.issparse(X):
        return SparseBlock(X, rows, columns, centre, scale, fill)
    n_cells = X.shape[0] * (len(columns) - 1)
    if isinstance(X, Source) and 8 * n_cells > sources.BLOCK_BYTES:
        if n_cells * X.dtype.itemsize <= 1.5 * sources.BLOCK_BYTES:  # held in the precision of X
            X, columns = Stored(X.read(columns[columns < X.shape[1]])), np.arange(len(columns))
        return StreamedBlock(X, rows, columns, centre, scale, fill)
    known = old if isinstance(old, DenseBlock) else None
    return DenseBlock(X, rows, columns, centre, scale, fill, known)
