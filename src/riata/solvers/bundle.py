"""One sweep of coordinate descent over sparse columns, for a *bundle* of lanes at once.

With the lanes interleaved, one instruction serves a stored cell for all of them. This takes one
output and no groups.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats
from riata.runtime.compiled import kernel
from riata.runtime.simd import clipped, converted, load, prefetch, splat, store, total
from riata.solvers.design import SparseDesign
from riata.solvers.penalty import Penalty
from riata.solvers.sweep import IDLE

# A bundle has half as many lanes where its rows would not fit in the cache.
BUNDLE_LANES = 16
_AHEAD = np.uint64(48)


class Bundle(NamedTuple):
    """Like `Lane`, with a last axis for the lanes in every array, flattened."""

    width: tuple[int, ...]  # one entry a lane: a tuple's length is a constant to the compiler
    alphas: Floats
    x: Floats
    gradient: Floats
    rows: Floats  # for each row its weights, then room for its response, so one fetch gets both
    curvature: Floats  # filled as needed
    response: Floats
    idle: Bools  # per column


@kernel
def sweep_bundle(
    design: SparseDesign, penalty: Penalty, lane: Bundle, stride: int, visit_all: bool
) -> None:
    """Minimise over each column in turn, going `stride` columns on each time."""
    data, indices, indptr = design.data, design.indices, design.indptr
    width, alphas, x, gradient, rows, curvature, response, idle = lane
    alpha, n_lanes, zero = load(alphas, 0, width), len(width), splat(0.0, width)
    last = np.uint64(max(len(indices) - 1, 0))
    pair, responses = 2 * n_lanes, rows[n_lanes:]
    for i in range(design.n_rows):
        store(responses, i * pair, load(response, i * n_lanes, width))
    j = -1
    for _ in range(len(idle)):
        j += stride if j + stride < len(idle) else stride - len(idle)
        old = load(x, j * n_lanes, width)
        is_zero = total(old * old) == 0
        if is_zero and idle[j] and not visit_all:
            continue
        entries = range(np.uint64(indptr[j]), np.uint64(indptr[j + 1]))
        length = np.uint64(indptr[j + 1] - indptr[j])
        older = newer = splat(np.float32(0), width)
        for entry in entries:
            if n_lanes < BUNDLE_LANES:
                prefetch(rows, indices[min(entry + _AHEAD, last)] * pair)
            older, newer = (
                newer,
                older + load(responses, indices[entry] * pair, width) * data[entry],
            )
        slope = load(gradient, j * n_lanes, width) + converted(older + newer, np.float64)
        pull = alpha * penalty.weight[j]
        if is_zero:
            excess = slope - clipped(slope, zero - pull * IDLE, pull * IDLE)
            idle[j] = total(excess * excess) == 0
            if idle[j]:
                continue

        if curvature[j * n_lanes] == 0:
            squares = splat(np.float32(1e-30), width)
            for entry in entries:
                squares += load(rows, indices[entry] * pair, width) * data[entry] ** 2
            store(curvature, j * n_lanes, squares)
        bend = converted(load(curvature, j * n_lanes, width), np.float64)
        target = bend * old - slope
        new = (target - clipped(target, zero - pull, pull)) / (bend + alpha * penalty.ridge[j])
        new = clipped(new, zero + penalty.lower[j], zero + penalty.upper[j])
        store(x, j * n_lanes, new)
        change = converted(new - old, np.float32)
        for entry in entries:
            if n_lanes < BUNDLE_LANES:
                prefetch(rows, indices[min(entry + length, last)] * pair)
            row = indices[entry] * pair
            added = load(rows, row, width) * (change * data[entry])
            store(responses, row, load(responses, row, width) + added)
    for i in range(design.n_rows):
        store(response, i * n_lanes, load(responses, i * pair, width))
