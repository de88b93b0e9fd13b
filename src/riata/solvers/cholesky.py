"""A Cholesky factor that grows and shrinks with an active set.

The factor of a k x k matrix is the lower triangle of `factor[:k, :k]`, in a larger C-ordered array.
"""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import inlined, kernel
from riata.runtime.matmul import aligned_zeros
from riata.runtime.simd import REGISTER_BYTES, load, splat, store, total

# The solves take four rows at a time, and their columns in vectors of this many.
_WIDTH = 8
# `extend` solves for this many new rows at once, each in one entry of a vector.
_PANEL = REGISTER_BYTES // 4
_FEW = 3  # or it takes them one by one


@kernel
def solve_lower(factor: Floats, size: int, vector: Floats, n_solved: int = 0) -> None:
    """Overwrite `vector[:size]` with L^-1 times it. Its first `n_solved` entries already are."""
    first, stride = 0, factor.shape[1]
    while first < size and vector[first] == 0:  # leading zeros stay zeros, and cost nothing
        first += 1
    left = first - first % _WIDTH
    for top in range(max(first, n_solved), size, 4):
        right, last = top - top % _WIDTH, size - 1
        a, b = top * stride, min(top + 1, last) * stride
        c, d = min(top + 2, last) * stride, min(top + 3, last) * stride
        sum_a = sum_b = sum_c = sum_d = splat(0.0, _WIDTH)
        for j in range(left, right, _WIDTH):
            known = load(vector, j, _WIDTH)
            sum_a += load(factor, a + j, _WIDTH) * known
            sum_b += load(factor, b + j, _WIDTH) * known
            sum_c += load(factor, c + j, _WIDTH) * known
            sum_d += load(factor, d + j, _WIDTH) * known
        sums = total(sum_a), total(sum_b), total(sum_c), total(sum_d)
        for i in range(np.uint64(top), np.uint64(min(top + 4, size))):
            value = vector[i] - sums[np.int64(i) - top]
            for k in range(np.uint64(right), i):
                value -= factor[i, k] * vector[k]
            vector[i] = value / factor[i, i]


@kernel
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector[:size]` with L'^-1 times it."""
    stride = factor.shape[1]
    for top in range((size - 1) // 4 * 4, -1, -4):
        bottom = min(top + 4, size)
        right = top - top % _WIDTH if bottom == top + 4 else 0
        for row in range(bottom - 1, top - 1, -1):
            i = np.uint64(row)
            vector[i] = value = vector[i] / factor[i, i]
            for k in range(np.uint64(right), i):
                vector[k] -= value * factor[i, k]
        if right > 0:
            a, b, c, d = vector[top], vector[top + 1], vector[top + 2], vector[top + 3]
            for j in range(0, right, _WIDTH):
                at = top * stride + j
                upper = load(factor, at, _WIDTH) * a + load(factor, at + stride, _WIDTH) * b
                at += 2 * stride
                lower = load(factor, at, _WIDTH) * c + load(factor, at + stride, _WIDTH) * d
                store(vector, j, load(vector, j, _WIDTH) - upper - lower)


@kernel
def append(factor: Floats, size: int, diagonal: float, min_pivot: float) -> bool:
    """Grow the factor by a variable whose products with the others are in `factor[size, :size]`.

    Returns False if at most the share `min_pivot` of the variable lies outside the others' span.
    Either way `factor[size, :size]` then holds L^-1 times those products.
    """
    row = factor[size]
    solve_lower(factor, size, row, 0)
    pivot = diagonal
    for j in range(size):
        pivot -= row[j] * row[j]
    if pivot <= min_pivot * diagonal:
        return False
    row[size] = np.sqrt(pivot)
    return True


@kernel
def extend(factor: Floats, size: int, count: int, damping: float) -> None:
    """Grow the factor by `count` variables, whose part of the matrix is in its next rows.

    Each diagonal entry gains the share `damping` of itself, and no pivot is less than that.
    """
    if count <= _FEW:
        for i in range(size, size + count):
            diagonal = factor[i, i]
            if not append(factor, i, diagonal * (1 + damping), damping):
                factor[i, i] = np.sqrt(damping * diagonal)
        return
    scratch = aligned_zeros(size + count + 4, _PANEL, factor)
    sums, panel = scratch[:4], scratch[4:]
    for first in range(size, size + count, _PANEL):
        stop = min(first + _PANEL, size + count)
        for r in range(stop - first):
            row = factor[first + r]
            for j in range(first + r + 1):
                panel[j, r] = row[j]
        for top in range(0, stop, 4):
            a, b = factor[top], factor[min(top + 1, stop - 1)]
            c, d = factor[min(top + 2, stop - 1)], factor[min(top + 3, stop - 1)]
            sum_a = sum_b = sum_c = sum_d = splat(0.0, _PANEL)
            for j in range(top):
                known = load(panel, j * _PANEL, _PANEL)
                sum_a += known * a[j]
                sum_b += known * b[j]
                sum_c += known * c[j]
                sum_d += known * d[j]
            store(sums, 0, sum_a)
            store(sums, _PANEL, sum_b)
            store(sums, 2 * _PANEL, sum_c)
            store(sums, 3 * _PANEL, sum_d)
            for i in range(top, min(top + 4, stop)):
                row = factor[i]
                value = load(panel, i * _PANEL, _PANEL) - load(sums, (i - top) * _PANEL, _PANEL)
                for j in range(top, i):
                    value -= load(panel, j * _PANEL, _PANEL) * row[j]
                if i >= first:
                    store(panel, i * _PANEL, value)
                    row[i] = np.sqrt(max(panel[i, i - first], 0.0) + damping * row[i])
                store(panel, i * _PANEL, value * (1 / row[i]))
                for later in range(np.uint64(max(i + 1, first)), np.uint64(stop)):
                    factor[later, i] = panel[i, later - np.uint64(first)]


@kernel
def remove(factor: Floats, size: int, position: int) -> None:
    """Delete the variable at `position`; those after it move up by one."""
    cosines, sines, carries = np.empty(size), np.empty(size), np.empty(4)
    start, one = np.uint64(position), np.uint64(1)
    for top in range(position, size - 1, 4):
        n_rows, done = min(4, size - 1 - top), position
        for r in range(n_rows):
            source, row = factor[top + r + 1], factor[top + r]
            carries[r] = source[position]
            for k in range(position):
                row[k] = source[k]
        if n_rows == 4:  # a row's rotations wait for each other, so four rows share the wait
            a, b, c, d = carries[0], carries[1], carries[2], carries[3]
            r0, r1, r2, r3, r4 = (
                factor[top], factor[top + 1], factor[top + 2], factor[top + 3], factor[top + 4]
            )  # fmt: skip
            for j in range(start, np.uint64(top)):
                r0[j], a = _rotate(cosines[j], sines[j], a, r1[j + one])
                r1[j], b = _rotate(cosines[j], sines[j], b, r2[j + one])
                r2[j], c = _rotate(cosines[j], sines[j], c, r3[j + one])
                r3[j], d = _rotate(cosines[j], sines[j], d, r4[j + one])
            carries[0], carries[1], carries[2], carries[3], done = a, b, c, d, top
        for i in range(top, top + n_rows):
            source, row, carry = factor[i + 1], factor[i], carries[i - top]
            for j in range(np.uint64(done), np.uint64(i)):
                row[j], carry = _rotate(cosines[j], sines[j], carry, source[j + one])
            row[i] = np.sqrt(carry * carry + source[i + 1] * source[i + 1])
            cosines[i], sines[i] = carry / row[i], source[i + 1] / row[i]


@inlined
def _rotate(cosine: float, sine: float, first: float, second: float) -> tuple[float, float]:
    return cosine * first + sine * second, cosine * second - sine * first
