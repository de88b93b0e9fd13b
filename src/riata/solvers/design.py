"""Columns as coordinate descent reads them, so that one kernel serves dense and sparse.

A column is walked in *chunks*: a vector of consecutive rows if it is dense, and one stored cell if
it is sparse. The arithmetic is in single precision.

The descent solves several alphas at once. Their values for the rows are *woven*: a chunk of each
lane in turn, so that one vector holds a chunk of all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks, read_only
from riata.runtime.compiled import chosen_by_type, inlined, kernel
from riata.runtime.simd import REGISTER_BYTES, aligned, load, repeated, round_up, splat, total
from riata.runtime.threads import parallel_map

LANES = 4
WIDTH = REGISTER_BYTES // 4
_WOVEN = LANES * WIDTH
STEP = 16
"""The length of an array of lanes is a multiple of this, and this is one of the lanes."""


class DenseDesign(NamedTuple):
    values: Floats
    """One row per column."""
    n_rows: int
    """With the zeros that fill the last chunk."""
    lengths: Ints
    """For each column, the rows beyond which it is 0."""


class SparseDesign(NamedTuple):
    data: Floats
    indices: Ints
    indptr: Ints
    n_rows: int


Design = DenseDesign | SparseDesign


def dense_design(shape: tuple[int, ...], columns: Callable[[slice], Floats]) -> DenseDesign:
    """`columns` gives some of them, as rows."""
    n_columns, n_rows = shape
    values = aligned((n_columns, round_up(n_rows, WIDTH)), np.float32)

    def copy(part: slice) -> None:
        values[part, :n_rows], values[part, n_rows:] = columns(part), 0

    parallel_map(copy, blocks(n_columns, 1 + (1 << 19) // n_rows))
    return DenseDesign(values, values.shape[1], np.full(n_columns, n_rows))


def root_design(hessian: Floats) -> DenseDesign:
    """Columns whose cross-products are this matrix, which may be singular."""
    root = _root(hessian)
    lengths = len(root) - np.argmax(root[:, ::-1] != 0, axis=1)
    return dense_design(root.shape, root.__getitem__)._replace(lengths=lengths)


def block_root_design(hessians: Floats) -> SparseDesign:
    """The same for a matrix with these blocks on its diagonal."""
    (n_blocks, size, _), roots = hessians.shape, _root(hessians)
    block, columns, rows = np.nonzero(roots)
    indptr = np.searchsorted(block * size + columns, np.arange(n_blocks * size + 1))
    data, indices = read_only(roots[roots != 0]), read_only((block * size + rows).astype(np.int32))
    return SparseDesign(data, indices, read_only(indptr.astype(np.int32)), n_blocks * size)


def _root(hessians: Floats) -> Floats:
    """As a rule, lower triangles."""
    damping = np.eye(hessians.shape[-1]) * (1e-9 * hessians + 1e-100)
    try:
        return np.linalg.cholesky(hessians + damping)
    except np.linalg.LinAlgError:  # rounding has left it indefinite
        values, vectors = np.linalg.eigh(hessians)
        return vectors * np.sqrt(np.abs(values))[..., None, :]


def chunk_length(design: Design) -> int:
    return WIDTH if isinstance(design, DenseDesign) else 1


def woven(design: Design, values: Floats) -> Floats:
    """From (lanes, ..., rows) to a flat array. The last lane fills any that are left."""
    width = chunk_length(design)
    by_chunk = values.reshape(len(values), -1, width).swapaxes(0, 1)
    result = aligned((len(by_chunk), LANES, width), np.float32)
    result[:, : len(values)], result[:, len(values) :] = by_chunk, by_chunk[:, -1:]
    return result.ravel()


@kernel
def interleave(vectors: Floats, out: Floats, width: int) -> None:
    """Fill a flat array, with `width` lanes as its last axis. The last fills any that are left."""
    for top in range(0, vectors.shape[1], 256):
        for lane in range(width):
            source = vectors[min(lane, len(vectors) - 1), top : top + 256]
            for i in range(len(source)):
                out[np.uint64((top + i) * width + lane)] = source[i]


def either(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that compiles to one of the two, by the type of its design."""
    return chosen_by_type(
        lambda design, *_: dense if design.instance_class is DenseDesign else sparse, inline=True
    )


# The chunks of column j.
chunks = either(
    lambda design, j: range(j * design.n_rows, j * design.n_rows + design.lengths[j], WIDTH),
    lambda design, j: range(np.uint64(design.indptr[j]), np.uint64(design.indptr[j + 1])),
)
# A chunk's first row, and its values.
chunk_of = either(
    lambda design, j, chunk: (chunk - j * design.n_rows, load(design.values, chunk, WIDTH)),
    lambda design, j, chunk: (
        np.int64(design.indices[chunk]),
        splat(np.float32(design.data[chunk]), 1),
    ),
)
# A chunk's worth of a flat array, from this row on.
read = either(
    lambda design, array, row: load(array, row, WIDTH),
    lambda design, array, row: load(array, row, 1),
)
zeros = either(lambda design: splat(np.float32(0), WIDTH), lambda design: splat(np.float32(0), 1))
# The same for a woven array.
read_woven = either(
    lambda design, array, row: load(array, row * LANES, _WOVEN),
    lambda design, array, row: load(array, row * LANES, LANES),
)
# A number for each lane, in the places of that lane in a woven chunk.
by_lane = either(lambda design, numbers: repeated(numbers, WIDTH), lambda design, numbers: numbers)


@inlined
def column_product(design: Design, j: int, vector: Floats) -> float:
    """The inner product of column j with a flat array."""
    older = newer = zeros(design)  # two sums in turn, so that neither waits for its last term
    for chunk in chunks(design, j):
        row, values = chunk_of(design, j, chunk)
        older, newer = newer, older + values * read(design, vector, row)
    return total(older + newer)
