"""Products of one vector with some rows of a padded matrix, for use inside kernels.

The vector is as long as a multiple of `WIDTH`, and ends in zeros like the rows.
"""

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import load, splat, store, total

WIDTH = 8


@kernel
def dot_rows(matrix: Floats, rows: Ints, vector: Floats, out: Floats) -> None:
    """Set `out[rows]` to `matrix[rows] @ vector`."""
    stride, last = matrix.shape[1], len(rows) - 1
    for top in range(0, len(rows), 4):
        a, b = rows[top], rows[min(top + 1, last)]
        c, d = rows[min(top + 2, last)], rows[min(top + 3, last)]
        sum_a = sum_b = sum_c = sum_d = splat(0.0, WIDTH)
        for i in range(0, len(vector), WIDTH):
            part = load(vector, i, WIDTH)
            sum_a += load(matrix, a * stride + i, WIDTH) * part
            sum_b += load(matrix, b * stride + i, WIDTH) * part
            sum_c += load(matrix, c * stride + i, WIDTH) * part
            sum_d += load(matrix, d * stride + i, WIDTH) * part
        out[a], out[b], out[c], out[d] = total(sum_a), total(sum_b), total(sum_c), total(sum_d)


@kernel
def add_rows(matrix: Floats, rows: Ints, multiples: Floats, vector: Floats) -> None:
    """Add `multiples[rows] @ matrix[rows]` to the vector."""
    stride, last = matrix.shape[1], len(rows) - 1
    for top in range(0, len(rows), 4):
        a, b = rows[top], rows[min(top + 1, last)]
        c, d = rows[min(top + 2, last)], rows[min(top + 3, last)]
        p, q = multiples[a], multiples[b] * (top + 1 <= last)
        r, s = multiples[c] * (top + 2 <= last), multiples[d] * (top + 3 <= last)
        for i in range(0, len(vector), WIDTH):
            part = load(vector, i, WIDTH) + load(matrix, a * stride + i, WIDTH) * p
            part += load(matrix, b * stride + i, WIDTH) * q
            part += load(matrix, c * stride + i, WIDTH) * r
            store(vector, i, part + load(matrix, d * stride + i, WIDTH) * s)
