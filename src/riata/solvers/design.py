"""Columns as coordinate descent reads them, so that one kernel serves dense and sparse.

A column is walked in *chunks*: a vector of consecutive rows if it is dense, and one stored cell if
it is sparse. The arithmetic is in single precision.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import chosen_by_type, inlined
from riata.runtime.simd import aligned, load, round_up, splat, total
from riata.runtime.threads import parallel_map

_WIDTH = 32


class DenseDesign(NamedTuple):
    values: Floats
    """One row per column."""
    n_rows: int
    """With the zeros that fill the last chunk."""


class SparseDesign(NamedTuple):
    data: Floats
    indices: Ints
    indptr: Ints
    n_rows: int


Design = DenseDesign | SparseDesign


def dense_design(shape: tuple[int, ...], columns: Callable[[slice], Floats]) -> DenseDesign:
    """`columns` gives some of them, as rows."""
    n_columns, n_rows = shape
    values = aligned((n_columns, round_up(n_rows, _WIDTH)), np.float32)

    def copy(part: slice) -> None:
        values[part, :n_rows], values[part, n_rows:] = columns(part), 0

    parallel_map(copy, blocks(n_columns, 1 + (1 << 19) // n_rows))
    return DenseDesign(values, values.shape[1])


def root_design(hessian: Floats) -> DenseDesign:
    """Columns whose cross-products are this matrix, which may be singular."""
    damping = np.diag(1e-9 * hessian.diagonal() + 1e-100)
    try:
        root = np.linalg.cholesky(hessian + damping)
    except np.linalg.LinAlgError:  # rounding has left it indefinite
        values, vectors = np.linalg.eigh(hessian)
        root = vectors * np.sqrt(np.abs(values))
    return dense_design(root.shape, root.__getitem__)


def _either(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that compiles to one of the two, by the type of its design."""
    return chosen_by_type(
        lambda design, *_: dense if design.instance_class is DenseDesign else sparse, inline=True
    )


# The chunks of column j.
chunks = _either(
    lambda design, j: range(j * design.n_rows, (j + 1) * design.n_rows, _WIDTH),
    lambda design, j: range(np.uint64(design.indptr[j]), np.uint64(design.indptr[j + 1])),
)
# A chunk's first row, and its values.
chunk_of = _either(
    lambda design, j, chunk: (chunk - j * design.n_rows, load(design.values, chunk, _WIDTH)),
    lambda design, j, chunk: (
        np.int64(design.indices[chunk]),
        splat(np.float32(design.data[chunk]), 1),
    ),
)
# A chunk's worth of a flat array, from this row on.
read = _either(
    lambda design, array, row: load(array, row, _WIDTH),
    lambda design, array, row: load(array, row, 1),
)
zeros = _either(lambda design: splat(np.float32(0), _WIDTH), lambda design: splat(np.float32(0), 1))


@inlined
def column_product(design: Design, j: int, vector: Floats, offset: int) -> float:
    """The inner product of column j with a flat array, from `offset` on."""
    older = newer = zeros(design)  # two sums in turn, so that neither waits for its last term
    for chunk in chunks(design, j):
        row, values = chunk_of(design, j, chunk)
        older, newer = newer, older + values * read(design, vector, offset + row)
    return total(older + newer)
