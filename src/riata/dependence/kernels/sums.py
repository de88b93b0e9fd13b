"""The nine sums of a centred kernel matrix K that fix its part in a permutation test.

With d the diagonal of K less its mean, they are: the traces of K, K^2, K^3 and K^4; the sums of
d^2 and of d^3; d'Kd; d' diag(K^2); and the sum of the cubes of K's entries.
"""

import numpy as np

from riata.dependence.kernels.grid import BIN_WIDTH
from riata.dependence.kernels.lanes import LANES
from riata.runtime.arena import borrow
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import clipped, load, splat, store, total

N_SUMS = 9
DEGREES = np.array([1, 2, 3, 4, 2, 3, 3, 3, 3])
"""Each sum grows with this power of the kernel's scale."""

# A column's bins are merged into about this many cells, though no cell spans more bins than this.
_CELLS, _MAX_SPAN = 5, 4
# The cubes of a factor's kernel are summed over its heaviest rows and a sample of the rest.
_HEAVY_ROWS, _SAMPLED_ROWS = 64, 128
_BLOCK_ROWS = 8192


@kernel
def level_sums(sizes: Floats, sums: Floats) -> None:
    """Fill `sums` for the delta kernel on levels of these sizes."""
    n = squares = cubes = entries = 0.0
    for size in sizes:
        n += size
    for size in sizes:
        d = 1 / size - len(sizes) / n
        squares += size * d * d
        cubes += size * d * d * d
        entries += size * size * (1 / size - 1 / n) ** 3 - size * (n - size) / n**3
    sums[0] = sums[1] = sums[2] = sums[3] = len(sizes) - 1
    sums[4] = sums[6] = sums[7] = squares
    sums[5], sums[8] = cubes, entries


def factor_sums(factor: Floats) -> Floats:
    """The sums of any centred kernel, from its factor. Only the last is an estimate."""
    n = factor.shape[1]
    diagonal = np.einsum("ki,ki->i", factor, factor).astype(np.float64)
    d = diagonal - diagonal.mean()
    gram, weighted = np.zeros((2, len(factor), len(factor)))
    for part in blocks(n, _BLOCK_ROWS):
        rows = factor[:, part].astype(np.float64)
        gram += rows @ rows.T
        weighted += (rows * d[part]) @ rows.T
    square = gram @ gram

    order = np.argsort(-diagonal)
    sampled = order[_HEAVY_ROWS :: -(-n // _SAMPLED_ROWS)]
    chosen = np.concatenate([order[:_HEAVY_ROWS], sampled])
    weights = np.ones(len(chosen))
    weights[_HEAVY_ROWS:] = (n - _HEAVY_ROWS) / max(len(sampled), 1)
    entries = (factor[:, chosen].T @ factor[:, chosen]).astype(np.float64)
    np.fill_diagonal(entries, 0)
    return np.array(
        [
            *(gram.trace(), square.trace(), np.vdot(square, gram), np.vdot(square, square)),
            *(d @ d, (d * d) @ d, np.square(factor @ d.astype(factor.dtype)).sum()),
            np.vdot(weighted, gram),
            weights @ (entries * entries * entries) @ weights + (diagonal * diagonal) @ diagonal,
        ]
    )


@kernel
def gaussian_sums(moments: Floats, n: int, ridge: float, sums: Floats, arena: Ints) -> None:
    """Fill `sums` for a column with these `bin_moments`. A `ridge` above 0 whitens its kernel.

    A dozen weighted points stand in for the column.
    """
    span = min(-(-len(moments) // _CELLS), _MAX_SPAN)
    room = -(-2 * -(-len(moments) // span) // LANES) * LANES
    work = borrow(arena, (room * (room + 5),), np.float64)
    _sums_of_points(work, room, _place_points(moments, span, work, room), n, ridge, sums)


@inlined
def _place_points(moments: Floats, span: int, work: Floats, room: int) -> int:
    """Two points for each cell, with its first three moments. Returns how many there are.

    Their places go to the first `room` entries of `work`, and their weights to the next.
    """
    size = 0
    for first in range(0, len(moments), span):
        m0 = m1 = m2 = m3 = 0.0
        for b in range(first, min(first + span, len(moments))):
            shift, own = (b - first) * BIN_WIDTH, np.uint64(b)
            s0, s1, s2, s3 = moments[own, 0], moments[own, 1], moments[own, 2], moments[own, 3]
            m0 += s0
            m1 += s1 + shift * s0
            m2 += s2 + shift * (2 * s1 + shift * s0)
            m3 += s3 + shift * (3 * s2 + shift * (3 * s1 + shift * s0))
        if m0 == 0:
            continue
        mean = m1 / m0
        variance = m2 / m0 - mean * mean
        work[size], work[room + size] = first * BIN_WIDTH + mean, m0
        if variance > 1e-9:
            lean = (m3 / m0 - mean * (3 * variance + mean * mean)) / (2 * variance)
            half = np.sqrt(lean * lean + variance)
            upper = m0 * (half - lean) / (2 * half)
            work[size + 1], work[room + size + 1] = work[size] + lean + half, upper
            work[size], work[room + size] = work[size] + lean - half, m0 - upper
            size += 1
        size += 1
    return size


@inlined
def _sums_of_points(work: Floats, room: int, size: int, n: int, ridge: float, sums: Floats) -> None:
    """`work` holds five vectors and then the matrix K W, with the weights on W's diagonal."""
    weights, means, d, inverses, matrix = room, 2 * room, 3 * room, 4 * room, 5 * room
    zero, one = splat(0.0, LANES), splat(1.0, LANES)
    width = -(-size // LANES) * LANES
    grand_mean = 0.0
    for v in range(0, width, LANES):
        store(
            work,
            inverses + v,
            one / clipped(load(work, weights + v, LANES), one * 1e-9, one * 1e18),
        )
        places, sum_of_rows = load(work, v, LANES), zero
        for a in range(size):
            apart = places - splat(work[np.uint64(a)], LANES)
            # exp(-apart^2 / 2), as the 32nd power of a cubic
            u = clipped(apart * apart * (1 / 64), zero, one)
            entries = one - u * (one - u * (one * 0.5 - u * (1 / 6)))
            for _ in range(5):
                entries = entries * entries
            store(work, matrix + a * width + v, entries)
            sum_of_rows += entries * work[np.uint64(weights + a)]
        store(work, means + v, sum_of_rows * (1 / n))
        grand_mean += total(sum_of_rows * load(work, weights + v, LANES)) / (1.0 * n * n)
    for a in range(size):
        shift = splat(grand_mean - work[np.uint64(means + a)], LANES)
        for v in range(0, width, LANES):
            at = matrix + a * width + v
            centred = load(work, at, LANES) - load(work, means + v, LANES) + shift
            store(work, at, centred * load(work, weights + v, LANES))
    if ridge > 0:
        _whiten(work, matrix, size, width, ridge)

    trace = squares = cubes = 0.0
    for a in range(size):
        trace += work[np.uint64(matrix + a * width + a)]
    second = third = fourth = both_sides = one_side = entries = zero
    for a in range(size):
        weight, row = work[np.uint64(weights + a)], matrix + a * width
        own = work[np.uint64(row + a)] * work[np.uint64(inverses + a)] - trace / n
        work[np.uint64(d + a)] = own
        squares += weight * own * own
        cubes += weight * own * own * own
    for v in range(0, width, LANES):
        inverse = load(work, inverses + v, LANES)
        for a in range(size):
            weight, own, row = work[np.uint64(weights + a)], work[np.uint64(d + a)], a * width
            square = zero
            for b in range(size):
                factor = work[np.uint64(matrix + row + b)]
                square += load(work, matrix + b * width + v, LANES) * factor
            weighted = load(work, matrix + row + v, LANES) * weight
            plain = load(work, matrix + row + v, LANES) * inverse
            second += weighted * plain
            third += square * plain * weight
            fourth += square * square * inverse * weight
            both_sides += weighted * load(work, d + v, LANES) * own
            one_side += weighted * plain * own
            entries += weighted * plain * plain
    sums[0], sums[1], sums[2], sums[3] = trace, total(second), total(third), total(fourth)
    sums[4], sums[5], sums[6] = squares, cubes, total(both_sides)
    sums[7], sums[8] = total(one_side), total(entries)


@inlined
def _whiten(work: Floats, matrix: int, size: int, width: int, ridge: float) -> None:
    """Replace the matrix A by I - ridge (A + ridge I)^-1, by Gauss-Jordan elimination."""
    for a in range(size):
        row = matrix + a * width
        inverse = 1 / (work[row + a] + ridge)
        work[row + a] = 1.0
        for v in range(0, width, LANES):
            store(work, row + v, load(work, row + v, LANES) * inverse)
        for other in range(matrix, matrix + size * width, width):
            if other != row:
                factor, work[other + a] = work[other + a], 0.0
                for v in range(0, width, LANES):
                    rest = load(work, other + v, LANES) - load(work, row + v, LANES) * factor
                    store(work, other + v, rest)
    for at in range(matrix, matrix + size * width, LANES):
        store(work, at, load(work, at, LANES) * -ridge)
    for a in range(size):
        work[matrix + a * width + a] += 1.0
