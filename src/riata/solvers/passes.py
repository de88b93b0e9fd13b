"""A sweep's two passes over the rows: reading the response, and moving it.

Memory is slower than the arithmetic, so dense columns go four at a time where they can. Slopes and
changes are single-precision arrays of (outputs, columns and lanes), for the columns at hand.
"""

from typing import Any

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined
from riata.runtime.simd import joined, load, prefetch, store, tiled, total, totals
from riata.solvers.bend import Bend
from riata.solvers.design import (
    LANES,
    WIDTH,
    DenseDesign,
    Design,
    by_lane,
    chunk_of,
    chunks,
    either,
    read,
    read_woven,
    zeros,
)

TILE = 4
TILE_LANES = TILE * LANES


@inlined
def find_slopes(design: Design, columns: Ints, response: Floats, out: Floats) -> None:
    """The products of the columns with the response."""
    for c in range(_read_tiles(design, columns, response, out), len(columns)):
        j = columns[np.uint64(c)]
        for k in range(len(out)):
            sums = tiled(zeros(design), LANES)
            for chunk in chunks(design, j):
                row, values = chunk_of(design, j, chunk)
                sums += tiled(values, LANES) * read_woven(design, response, k * design.n_rows + row)
            store(out, k * out.shape[1] + c * LANES, totals(sums, LANES))


@inlined
def move(design: Design, bend: Bend, columns: Ints, changes: Floats, response: Floats) -> None:
    """Add W Z changes to the response."""
    n_outputs, n_rows = len(bend.curvature), design.n_rows
    if len(bend.inverse_totals) > 0:
        for c in range(len(columns)):
            _move_classes(design, bend, columns[c], changes, c, response)
        return
    for c in range(_move_tiles(design, bend, columns, changes, response), len(columns)):
        j = columns[np.uint64(c)]
        for k in range(n_outputs):
            change = _change(design, changes, k, c)
            for chunk in chunks(design, j):
                row, values = chunk_of(design, j, chunk)
                _add(design, bend, k * n_rows, row, tiled(values, LANES) * change, response)


@inlined
def _change(design: Design, changes: Floats, k: int, c: int) -> Any:
    return by_lane(design, load(changes, k * changes.shape[1] + c * LANES, LANES))


@inlined
def _add(design: Design, bend: Bend, offset: int, row: int, added: Any, response: Floats) -> None:
    if len(bend.weights) == design.n_rows:
        weights = tiled(read(design, bend.weights, row), LANES)
    else:
        weights = read_woven(design, bend.weights, offset + row)
    old = read_woven(design, response, offset + row)
    store(response, (offset + row) * LANES, old + weights * added)


@inlined
def _move_classes(
    design: Design, bend: Bend, j: int, changes: Floats, c: int, response: Floats
) -> None:
    n_outputs, n_rows, weights = len(bend.curvature), design.n_rows, bend.weights
    for chunk in chunks(design, j):
        first, values = chunk_of(design, j, chunk)
        mean = tiled(zeros(design), LANES)
        for k in range(n_outputs):
            change = _change(design, changes, k, c)
            mean += read_woven(design, weights, first + k * n_rows) * change
        mean *= read_woven(design, bend.inverse_totals, first)
        for k in range(n_outputs):
            row, change = first + k * n_rows, _change(design, changes, k, c)
            added = tiled(values, LANES) * read_woven(design, weights, row) * (change - mean)
            store(response, row * LANES, read_woven(design, response, row) + added)


@inlined
def _tile(design: DenseDesign, columns: Ints, first: int) -> tuple[Any, ...]:
    """Where four columns begin, the last standing in for any that are missing; and their length."""
    last = len(columns) - 1
    a, b = np.uint64(columns[np.uint64(first)]), np.uint64(columns[np.uint64(first + 1)])
    c = np.uint64(columns[np.uint64(min(first + 2, last))])
    d = np.uint64(columns[np.uint64(min(first + 3, last))])
    lengths, n = design.lengths, design.n_rows
    longest = max(lengths[a], lengths[b], lengths[c], lengths[d])
    return np.int64(a) * n, np.int64(b) * n, np.int64(c) * n, np.int64(d) * n, longest


@inlined
def _chunk(design: DenseDesign, start: int) -> Any:
    return tiled(load(design.values, start, WIDTH), LANES)


def _read_dense(design: DenseDesign, columns: Ints, response: Floats, out: Floats) -> int:
    """Returns how many columns it has done. It may write the slopes of missing ones."""
    first = 0
    while first + 1 < len(columns):
        a, b, c, d, length = _tile(design, columns, first)
        for k in range(len(out)):
            sum_a = sum_b = sum_c = sum_d = tiled(zeros(design), LANES)
            for row in range(0, length, WIDTH):
                own = read_woven(design, response, k * design.n_rows + row)
                sum_a += _chunk(design, a + row) * own
                sum_b += _chunk(design, b + row) * own
                sum_c += _chunk(design, c + row) * own
                sum_d += _chunk(design, d + row) * own
            sums = joined(joined(sum_a, sum_b), joined(sum_c, sum_d))
            store(out, k * out.shape[1] + first * LANES, totals(sums, TILE_LANES))
        first += TILE
    return first


def _move_dense(
    design: DenseDesign, bend: Bend, columns: Ints, changes: Floats, response: Floats
) -> int:
    """Returns how many columns it has done. The changes of missing ones must be 0."""
    first = 0
    while first + 1 < len(columns):
        a, b, c, d, length = _tile(design, columns, first)
        ahead = a + len(columns) * design.n_rows
        for k in range(len(bend.curvature)):
            by_a, by_b = _change(design, changes, k, first), _change(design, changes, k, first + 1)
            by_c = _change(design, changes, k, first + 2)
            by_d = _change(design, changes, k, first + 3)
            for row in range(0, length, WIDTH):
                for line in range(TILE):  # the next columns, as a rule
                    prefetch(design.values, ahead + TILE * row + line * WIDTH)
                added = _chunk(design, a + row) * by_a + _chunk(design, b + row) * by_b
                added = added + _chunk(design, c + row) * by_c + _chunk(design, d + row) * by_d
                _add(design, bend, k * design.n_rows, row, added, response)
        first += TILE
    return first


def _couple_dense(design: DenseDesign, weights: Floats, columns: Ints, out: Floats) -> None:
    a, b, c, d, length = _tile(design, columns, 0)
    ab = ac = ad = bc = bd = cd = zeros(design)
    for row in range(0, length, WIDTH):
        own, second = load(weights, row, WIDTH), load(design.values, b + row, WIDTH)
        third, fourth = load(design.values, c + row, WIDTH), load(design.values, d + row, WIDTH)
        first, last = own * load(design.values, a + row, WIDTH), own * fourth
        ab, ac, ad = ab + first * second, ac + first * third, ad + first * fourth
        bc, bd, cd = bc + own * second * third, bd + last * second, cd + last * third
    none = zeros(design)
    store(out, 0, totals(joined(joined(none, ab), joined(ac, ad)), TILE))
    store(out, TILE, totals(joined(joined(none, none), joined(bc, bd)), TILE))
    out[2, 3] = total(cd)


_read_tiles = either(_read_dense, lambda design, columns, response, out: 0)
_move_tiles = either(_move_dense, lambda design, bend, columns, changes, response: 0)
# Above the diagonal of `out`, the weighted products of two to four dense columns.
find_couplings = either(_couple_dense, lambda design, weights, columns, out: None)
