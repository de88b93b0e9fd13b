"""What the serial kernels do with a pool's columns, be they dense or sparse."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from riata.glm.blocks.sparse import BUNDLE, Compressed, correlate_bundle
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import chosen_by_type
from riata.runtime.matmul import aligned_zeros, inner_products
from riata.runtime.matvec import add_rows, dot_rows

# A padded matrix with one row per column, or sparse columns.
Columns = Any


def _sparse_dots(columns: Compressed, which: Ints, vector: Floats, out: Floats) -> None:
    data, indices, indptr = columns
    for j in which:
        total = 0.0
        for entry in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            total += data[entry] * vector[np.uint32(indices[entry])]
        out[j] = total


def _add_sparse(columns: Compressed, which: Ints, multiples: Floats, vector: Floats) -> None:
    data, indices, indptr = columns
    for j in which:
        multiple = multiples[j]
        for entry in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
            vector[np.uint32(indices[entry])] += multiple * data[entry]


def _dense_square(columns: Floats, j: int, weights: Floats) -> float:
    column, total = columns[j], 0.0
    for i in range(len(weights)):
        total += weights[i] * column[i] * column[i]
    return total


def _sparse_square(columns: Compressed, j: int, weights: Floats) -> float:
    (data, indices, indptr), total = columns, 0.0
    for entry in range(np.uint64(indptr[j]), np.uint64(indptr[j + 1])):
        total += weights[np.uint32(indices[entry])] * data[entry] * data[entry]
    return total


def _dense_products(columns: Floats, which: Ints, first: int, weights: Floats) -> Floats:
    rows = 0, len(weights)
    return inner_products(columns, which[first:], weights, columns, which, rows, first == 0)


def _sparse_products(columns: Compressed, which: Ints, first: int, weights: Floats) -> Floats:
    data, indices, indptr = columns
    bundle = aligned_zeros(len(weights), BUNDLE, weights)
    result = np.empty((len(which) - first, len(which)))
    for top in range(first, len(which), BUNDLE):
        stop = min(top + BUNDLE, len(which))
        for share in 1.0, 0.0:  # write these columns into the bundle, and wipe them out after
            for place in range(top, stop):
                for entry in range(indptr[which[place]], indptr[which[place] + 1]):
                    i = indices[entry]
                    bundle[i, place - top] = share * weights[i] * data[entry]
            if share > 0:
                out = result[top - first : stop - first]
                correlate_bundle(columns, bundle, which, out, (0, stop))
    return result


def _either(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    return chosen_by_type(
        lambda columns, *_: dense if isinstance(columns, types.Array) else sparse, inline=False
    )


# (columns, which, vector, out): set `out[which]` to those columns' products with the vector.
dot_columns = _either(dot_rows, _sparse_dots)
# (columns, which, multiples, vector): add `multiples[which]` of those columns to the vector.
add_columns = _either(add_rows, _add_sparse)
# (columns, j, weights): the weighted sum of squares of one column.
square = _either(_dense_square, _sparse_square)
# (columns, which, first, weights): the weighted products of `which[first:]` with `which`. Those of
# a column with the ones after it may be missing.
products = _either(_dense_products, _sparse_products)
