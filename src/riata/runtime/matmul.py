"""Matrix products that read their operands where they lie.

BLAS copies both operands into a layout of its own at every call. With a dozen rows on one side, as
in nearly all products here, that takes longer than the arithmetic.

A *padded* matrix is C-ordered and aligned, and its rows end in zeros up to a multiple of `PADDING`
bytes. All other matrices need only be C-ordered.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.simd import (
    HAS_WIDE_REGISTERS,
    REGISTER_BYTES,
    add_up,
    address,
    aligned,
    broadcast,
    hint,
    round_up,
)

# A tile of sums takes three quarters of the registers.
TILE_ROWS = 6
_TILE_VECTORS = 4 if HAS_WIDE_REGISTERS else 2
_HALF, _THREE_QUARTERS = _TILE_VECTORS // 2, -(-3 * _TILE_VECTORS // 4)
_VECTORS_A_LINE = 64 // REGISTER_BYTES
PADDING = _TILE_VECTORS * REGISTER_BYTES
# Bytes of a row that are worked on at a time, so that a tile's operands stay in the nearest cache.
_RUN = 2048
GRAM_ROWS = 128


def padded(n_rows: int, length: int, dtype: Any = np.float64) -> Floats:
    """Room for a padded matrix. Whoever fills a row also writes its zeros: the first touch of
    fresh memory is slow, and is best shared among the threads."""
    size = np.dtype(dtype).itemsize
    # With an odd number of cache lines a row, neighbouring rows do not evict each other.
    return aligned((n_rows, (round_up(length * size, PADDING) + 64) // size), dtype)


def gram(n_rows: int, n_columns: int, fill: Callable[[slice, Floats], None]) -> Floats:
    """T'T, for a T that never exists as a whole: `fill` writes some of its rows to a tile."""
    tile, total = padded(min(n_rows, GRAM_ROWS), n_columns), padded(n_columns, n_columns)
    total[:] = tile[:, n_columns:] = 0
    for part in blocks(n_rows, GRAM_ROWS):
        filled = tile[: part.stop - part.start]
        fill(part, filled)
        add_lower_products(filled, filled, n_columns, total)
    mirror_lower(total, n_columns)
    return total[:, :n_columns]


def _sum_tile(
    context: Any, builder: Any, dtype: Any, depth: Any, operands: Any, n_vectors: int
) -> list[list[Any]]:
    """Emit the loop that sums `left[i] * right[j]` over `left, right = operands(step)`."""
    width = REGISTER_BYTES * 8 // dtype.bitwidth
    zero = broadcast(builder, context.get_constant(dtype, 0), width)
    sums = [
        [cgutils.alloca_once_value(builder, zero) for _ in range(n_vectors)]
        for _ in range(TILE_ROWS)
    ]
    with cgutils.for_range(builder, depth) as loop:
        lefts, rights = operands(loop.index, width)
        for row, left in zip(sums, lefts, strict=True):
            for cell, right in zip(row, rights, strict=True):
                product = builder.fmul(left, right, flags=["contract"])
                builder.store(builder.fadd(builder.load(cell), product, flags=["contract"]), cell)
    return [[builder.load(cell) for cell in row] for row in sums]


@intrinsic(prefer_literal=True)
def _outer_tile(
    _: Any, A: Any, a: Any, B: Any, b: Any, C: Any, c: Any, n_rows: Any, depth: Any, size: Any
) -> Any:
    """Add a tile of A @ B to C, as wide as the constant `size` in vectors.

    `a` is (start, row step, depth step), `b` is (start, depth step, distance to prefetch), and `c`
    is (start, row step).
    """
    n_vectors = size.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (a0, a_row, a_step), (b0, b_step, ahead), (c0, c_row) = (
            cgutils.unpack_tuple(builder, args[k]) for k in (1, 3, 5)
        )
        index, last = a0.type, builder.sub(args[6], a0.type(1))
        # Rows past the end repeat the last one, and are not stored.
        rows = [
            builder.select(builder.icmp_signed("<", index(i), last), index(i), last)
            for i in range(TILE_ROWS)
        ]
        starts = [builder.add(a0, builder.mul(row, a_row)) for row in rows]
        data = context.make_array(A)(context, builder, args[0]).data

        def vectors(kind: Any, array: Any, start: Any, width: int) -> list[Any]:
            places = (builder.add(start, index(j * width)) for j in range(n_vectors))
            return [address(context, builder, kind, array, place, width) for place in places]

        def operands(step: Any, width: int) -> tuple[Any, Any]:
            start = builder.add(b0, builder.mul(step, b_step))
            rights = [builder.load(place, align=4) for place in vectors(B, args[2], start, width)]
            later = builder.add(start, ahead)
            for j in range(0, n_vectors, _VECTORS_A_LINE):
                hint(context, builder, B, args[2], builder.add(later, index(j * width)))
            offset = builder.mul(step, a_step)
            numbers = (builder.load(builder.gep(data, [builder.add(s, offset)])) for s in starts)
            return (broadcast(builder, number, width) for number in numbers), rights

        for i, row in enumerate(_sum_tile(context, builder, B.dtype, args[7], operands, n_vectors)):
            with builder.if_then(builder.icmp_signed("<=", index(i), last), likely=True):
                start = builder.add(c0, builder.mul(index(i), c_row))
                places = vectors(C, args[4], start, row[0].type.count)
                for place, value in zip(places, row, strict=True):
                    builder.store(builder.fadd(builder.load(place, align=4), value), place, align=4)

    return types.void(A, a, B, b, C, c, types.intp, types.intp, size), emit


@intrinsic
def _inner_tile(_: Any, A: Any, a: Any, B: Any, starts: Any, depth: Any, out: Any) -> Any:
    """Fill `out` with the inner products of a tile's rows of A and the rows of B at `starts`.

    `a` is (start, row step, distance to prefetch in B), and `depth` counts vectors.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a0, a_row, ahead = cgutils.unpack_tuple(builder, args[1])
        index = a0.type
        listed = context.make_array(starts)(context, builder, args[3]).data
        a_starts = [builder.add(a0, builder.mul(index(i), a_row)) for i in range(TILE_ROWS)]
        b_starts = [builder.load(builder.gep(listed, [index(j)])) for j in range(_TILE_VECTORS)]

        def operands(step: Any, width: int) -> tuple[Any, Any]:
            offset = builder.mul(step, index(width))

            def vector(kind: Any, array: Any, start: Any) -> Any:
                return address(context, builder, kind, array, builder.add(start, offset), width)

            rights = [builder.load(vector(B, args[2], start), align=4) for start in b_starts]
            for start in b_starts:
                hint(context, builder, B, args[2], builder.add(builder.add(start, ahead), offset))
            return (builder.load(vector(A, args[0], start), align=4) for start in a_starts), rights

        cells = context.make_array(out)(context, builder, args[5]).data
        sums = _sum_tile(context, builder, B.dtype, args[4], operands, _TILE_VECTORS)
        for k, value in enumerate(cell for row in sums for cell in row):
            builder.store(add_up(builder, value), builder.gep(cells, [index(k)]))

    return types.void(A, a, B, starts, types.intp, out), emit


@kernel
def aligned_zeros(n_rows: int, length: int, like: Floats) -> Floats:
    """For kernels: a matrix that starts on a cache line."""
    memory = np.zeros(n_rows * length + 16, like.dtype)
    skip = -(memory.ctypes.data // like.itemsize) % (64 // like.itemsize)
    return memory[np.int64(skip) :][: n_rows * length].reshape(n_rows, length)


@kernel
def multiply(A: Floats, B: Floats, start: int, stop: int, out: Floats) -> None:
    """Set `out[:, start:stop]` to `A @ B[:, start:stop]`.

    B is padded, and `start` is a multiple of its padding.
    """
    (n_rows, depth), length = A.shape, B.shape[1]
    width, run = PADDING // B.itemsize, _RUN // B.itemsize
    # The processor prefetches only so many rows of a long matrix at once.
    n_streams = 16 if length > 4 * run else 128
    sums = aligned_zeros(n_rows, run, B)
    for left in range(start, stop, run):
        n = min(run, stop - left)
        for k in range(0, depth, n_streams):
            for j in range(0, n, width):
                # Two tiles on, which at the end of the run is in the next rows.
                ahead = 2 * width + (0 if j + 2 * width < n else n_streams * length - n)
                for i in range(0, n_rows, TILE_ROWS):
                    a, b, c = (i * depth + k, depth, 1), k * length + left + j, i * run + j
                    steps = min(n_streams, depth - k)
                    _outer_tile(
                        A,
                        a,
                        B,
                        (b, length, ahead),
                        sums,
                        (c, run),
                        n_rows - i,
                        steps,
                        _TILE_VECTORS,
                    )
        for i in range(n_rows):
            source, target = sums[i], out[i, left:]
            for j in range(n):
                target[j], source[j] = source[j], 0


@kernel
def add_lower_products(S: Floats, T: Floats, n_columns: int, out: Floats) -> None:
    """Add at least the lower triangle of S'T to `out`. All three are padded alike."""
    length, width = T.shape[1], PADDING // T.itemsize
    for j in range(0, n_columns, width):
        for i in range(j, n_columns, TILE_ROWS):
            a, b, c = (i, 1, length), (j, length, 0), (i * length + j, length)
            # Near the diagonal, part of a tile would lie above it.
            n_rows, n_quarters = (
                n_columns - i,
                4 * (min(i + TILE_ROWS, n_columns) - j - 1) // width + 1,
            )
            if n_quarters <= 2:
                _outer_tile(S, a, T, b, out, c, n_rows, len(T), _HALF)
            elif n_quarters == 3:
                _outer_tile(S, a, T, b, out, c, n_rows, len(T), _THREE_QUARTERS)
            else:
                _outer_tile(S, a, T, b, out, c, n_rows, len(T), _TILE_VECTORS)


@kernel
def inner_products(
    A: Floats,
    a_rows: Ints,
    weights: Floats,
    B: Floats,
    b_rows: Ints,
    part: tuple[int, int],
    mirror: bool,
) -> Floats:
    """`(A[a_rows] * weights) @ B[b_rows].T` over the columns from `part[0]` to `part[1]`.

    B is padded, and the part starts at a multiple of its padding. Empty weights stand for ones.
    With `mirror` the result is known to be symmetric.
    """
    width, run = REGISTER_BYTES // B.itemsize, _RUN // B.itemsize
    result = np.zeros((len(a_rows), len(b_rows)), B.dtype)
    height = min(-(-len(a_rows) // TILE_ROWS), 8) * TILE_ROWS
    stride = run + width  # a power of two would map all rows to the same cache sets
    copies, starts = aligned_zeros(height, stride, B), np.empty(_TILE_VECTORS, np.int64)
    tile = np.empty((TILE_ROWS, _TILE_VECTORS), B.dtype)
    for left in range(part[0], part[1], run):
        n = min(run, part[1] - left)
        depth = -(-n // width)
        for top in range(0, len(a_rows), max(height, 1)):
            n_rows = min(height, len(a_rows) - top)
            for i in range(n_rows):
                source, target, scale = A[a_rows[top + i], left:], copies[i], weights[left:]
                for k in range(n):
                    target[k] = source[k]
                for k in range(min(n, len(scale))):
                    target[k] *= scale[k]
                for k in range(n, depth * width):
                    target[k] = 0
            n_columns = top + n_rows if mirror else len(b_rows)
            for j in range(0, n_columns, _TILE_VECTORS):
                for k in range(_TILE_VECTORS):
                    starts[k] = b_rows[min(j + k, n_columns - 1)] * B.shape[1] + left
                ahead = (b_rows[min(j + _TILE_VECTORS, n_columns - 1)] - b_rows[j]) * B.shape[1]
                for i in range(0, n_rows, TILE_ROWS):
                    _inner_tile(copies, (i * stride, stride, ahead), B, starts, depth, tile)
                    for row in range(min(TILE_ROWS, n_rows - i)):
                        for k in range(min(_TILE_VECTORS, n_columns - j)):
                            result[top + i + row, j + k] += tile[row, k]
    if mirror:
        mirror_lower(result, len(result))
    return result


@kernel
def mirror_lower(matrix: Floats, size: int) -> None:
    """Copy the lower triangle of the top left `size` x `size` to the upper."""
    for top in range(0, size, 16):
        for j in range(min(top + 16, size)):
            for i in range(max(top, j + 1), min(top + 16, size)):
                matrix[j, i] = matrix[i, j]
