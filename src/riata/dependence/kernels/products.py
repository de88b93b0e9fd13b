"""Inner products of kernels whose factors lie in one array of rows, a tile against a tile."""

from typing import Any

import numpy as np

from riata.dependence.kernels.factors import TILE
from riata.dependence.kernels.lanes import LANES, WIDE, totals
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import converted, load, splat, store, total

# Sums run in single precision over this many cells, which fit in the nearest cache.
_RUN = 512
_NEGLIGIBLE = 1e-6


@inlined
def sketch_product(rows: Floats, first: int, second: int) -> float:
    """The inner product of the single tiles that start at rows `first` and `second`."""
    eight, ninth = splat(0.0, LANES), 0.0
    for start in range(0, rows.shape[1], _RUN):
        more, one_more = _cross_tiles(rows, first, second, start)
        eight, ninth = eight + more, ninth + one_more
    return total(eight * eight) + ninth * ninth


@kernel
def inner_product(
    rows: Floats, variances: Floats, first: int, first_rank: int, second: int, second_rank: int
) -> float:
    """The inner product of the unit-norm factors that start at rows `first` and `second`."""
    cross = np.zeros(first_rank * second_rank)
    for start in range(0, rows.shape[1], _RUN):
        at = 0
        for a in range(first, first + first_rank, TILE):
            for b in range(second, second + second_rank, TILE):
                # Two tiles add at most the product of their variances.
                if _of_tile(variances, a) * _of_tile(variances, b) > _NEGLIGIBLE:
                    eight, ninth = _cross_tiles(rows, a, b, start)
                    store(cross, at, eight + load(cross, at, LANES))
                    cross[at + LANES] += ninth
                at += TILE * TILE
    result = 0.0
    for at in range(len(cross)):
        result += cross[at] * cross[at]
    return result


@inlined
def _of_tile(variances: Floats, start: int) -> float:
    return variances[start] + variances[start + 1] + variances[start + 2]


@kernel
def pair_products(rows: Floats, variances: Floats, starts: Ints, pairs: Ints, out: Floats) -> None:
    """The inner product of factors `pairs[0, i]` and `pairs[1, i]`, for each i."""
    for i in range(len(out)):
        a, b = pairs[0, i], pairs[1, i]
        ranks = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
        out[i] = inner_product(rows, variances, starts[a], ranks[0], starts[b], ranks[1])


@kernel
def normalise(rows: Floats, starts: Ints) -> Floats:
    """Scale each factor so that its kernel has unit norm. Returns each row's sum of squares."""
    length = rows.shape[1]
    variances = np.empty(len(rows))
    for j in range(len(starts) - 1):
        start, rank = starts[j], starts[j + 1] - starts[j]
        rough_square = 0.0  # the norm's square if the rows were orthogonal, as they nearly are
        for k in range(start, start + rank):
            sums = splat(np.float32(0), LANES)
            for at in range(k * length, (k + 1) * length, LANES):
                sums += load(rows, at, LANES) * load(rows, at, LANES)
            variances[k] = total(sums)
            rough_square += variances[k] ** 2
        for k in range(start, start + rank):
            variances[k] /= np.sqrt(rough_square) if rough_square > 0 else 1.0
        square = inner_product(rows, variances, start, rank, start, rank)
        scale = splat(np.float32(square ** (-0.25) if square > 0 else 0), LANES)
        for at in range(start * length, (start + rank) * length, LANES):
            store(rows, at, scale * load(rows, at, LANES))
    return variances


@inlined
def _cross_tiles(rows: Floats, first: int, second: int, start: int) -> tuple[Any, float]:
    """The nine products of three rows with three rows over one run: eight lanes and one more."""
    length = rows.shape[1]
    a, b = first * length, second * length
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = splat(np.float32(0), WIDE)
    for i in range(start, min(start + _RUN, length), WIDE):
        f0, f1 = load(rows, a + i, WIDE), load(rows, a + length + i, WIDE)
        f2 = load(rows, a + 2 * length + i, WIDE)
        g = load(rows, b + i, WIDE)
        s0, s1, s2 = s0 + f0 * g, s1 + f1 * g, s2 + f2 * g
        g = load(rows, b + length + i, WIDE)
        s3, s4, s5 = s3 + f0 * g, s4 + f1 * g, s5 + f2 * g
        g = load(rows, b + 2 * length + i, WIDE)
        s6, s7, s8 = s6 + f0 * g, s7 + f1 * g, s8 + f2 * g
    return converted(totals((s0, s1, s2, s3, s4, s5, s6, s7)), np.float64), total(s8)
