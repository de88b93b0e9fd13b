"""Each column's HSIC with the target, from one pass over its cells and without its factor."""

from typing import Any

import numpy as np

from riata.dependence.kernels.factors import ALL, dot, factor_directions
from riata.dependence.kernels.grid import BIN_WIDTH, BUMPS, WINDOW, bin_moments, bump_covariance
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.sums import N_SUMS, gaussian_sums
from riata.runtime.arena import borrow, new_arena
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import converted, load, splat, store, total

ERROR = 5e-4
"""A generous bound on the relative error of a relevance or a norm from this pass."""
WHITENED_ERROR = 5e-3
"""The same after whitening, which gives more weight to the components that bend most."""
N_RESULTS = 4 + N_SUMS

# Sums run in single precision over this many rows, and then move to double precision.
_RUN = 2048
_BIN_SUMS = 4 * LANES


def _best_cubics() -> Floats:
    """`BUMPS` cut to four terms, by interpolation at the Chebyshev points of a bin."""
    at_points = np.vander(np.polynomial.chebyshev.chebpts1(4) * BIN_WIDTH / 2, LANES, True)
    return BUMPS @ np.linalg.solve(at_points[:, :4], at_points).T


_CUBICS = _best_cubics()


def point_sums(points: Floats) -> Floats:
    """The `kernels.sums` of one row of `points`. This way they need no kernel of their own."""
    results, no_panels = np.empty((1, N_RESULTS)), np.empty((0, 0, LANES), np.float32)
    measure(points, 0.0, no_panels, 0, results, new_arena())
    return results[0, 4:]


@kernel
def measure(
    points: Floats,
    epsilon: float,
    panels: Floats,
    n_target_panels: int,
    results: Floats,
    arena: Ints,
) -> None:
    """For each row of `points`: its HSIC with the target, its norm, its norm before covariates,
    its trace, and then its `kernels.sums` before covariates.

    `panels[k, i]` holds eight components for row i of the data: the target's, then the covariates'.
    """
    n = points.shape[1]
    bins, offsets = np.empty(n, np.int32), np.empty(n, np.float32)
    for j in range(len(points)):
        arena[0] = 0
        moments = bin_moments(points[j], bins, offsets, arena)
        measure_column(
            moments, n, bins, offsets, epsilon, panels, n_target_panels, results[j], arena
        )


@kernel
def measure_column(
    moments: Floats,
    n: int,
    bins: Ints,
    offsets: Floats,
    epsilon: float,
    panels: Floats,
    n_target_panels: int,
    result: Floats,
    arena: Ints,
) -> None:
    """The moments are of `n` cells. If the column is sparse, there are fewer `bins` than that."""
    covariance = bump_covariance(moments, n, arena)
    width = len(covariance)
    directions = covariance[:0]
    if epsilon > 0:  # from here on, the whitened components stand in for the bumps
        directions = factor_directions(covariance, epsilon * n, ALL, arena)
        covariance = _whitened_covariance(directions, epsilon * n, arena)
    whole_norm = norm = np.sqrt(_sum_of_squares(covariance))
    dependence, lent = 0.0, arena[0]
    for k in range(len(panels)):
        arena[0] = lent
        cross = _cross_products(bins, offsets, moments, panels[k], width, arena)
        if epsilon > 0:
            cross = _combine(directions, cross, arena)
        if k < n_target_panels:
            dependence += _sum_of_squares(cross)
            continue
        for u in range(len(cross)):
            for v in range(len(cross)):
                for lane in range(LANES):
                    covariance[u, v] -= cross[u, lane] * cross[v, lane]
        norm = np.sqrt(_sum_of_squares(covariance))
    result[0], result[1], result[2] = dependence, norm, whole_norm
    result[3] = 0.0
    for u in range(len(covariance)):
        result[3] += covariance[u, u]
    gaussian_sums(moments, n, epsilon * n, result[4:], arena)


@kernel
def _whitened_covariance(directions: Floats, ridge: float, arena: Ints) -> Floats:
    """W C W', given that W (C + ridge I) W' = I but for rows of W that are 0."""
    rank, width = directions.shape
    covariance = borrow(arena, (rank, -(-rank // LANES) * LANES), np.float64)
    for u in range(rank):
        for v in range(u + 1):
            covariance[u, v] = covariance[v, u] = -ridge * dot(directions, u * width, directions[v])
        covariance[u, u] += covariance[u, u] < 0
    return covariance


@kernel
def _combine(directions: Floats, cross: Floats, arena: Ints) -> Floats:
    """directions @ cross"""
    combined = borrow(arena, (len(directions), LANES), np.float64)
    for k in range(len(directions)):
        sums = splat(0.0, LANES)
        for u in range(len(cross)):
            sums += load(cross, LANES * u, LANES) * directions[k, u]
        store(combined, LANES * k, sums)
    return combined


@kernel
def _sum_of_squares(matrix: Floats) -> float:
    sums = splat(0.0, LANES)
    for at in range(0, matrix.size, LANES):
        sums += load(matrix, at, LANES) * load(matrix, at, LANES)
    return total(sums)


@kernel
def _cross_products(
    bins: Ints, offsets: Floats, moments: Floats, panel: Floats, n_nodes: int, arena: Ints
) -> Floats:
    """The products of each bump with the eight centred components in `panel`."""
    n_nodes_met = (len(moments) + 1) // 2  # two bins are reached by the same bumps
    run = borrow(arena, (2 * _BIN_SUMS * n_nodes_met,), np.float32)
    cross = borrow(arena, (n_nodes, LANES), np.float64)
    remainder = splat(0.0, LANES)
    for start in range(0, len(bins), _RUN):
        for i in range(start, min(start + _RUN, len(bins))):
            row = np.uint64(i)  # unsigned, or Numba checks for a negative index
            at, t = _BIN_SUMS * bins[row], splat(offsets[row], LANES)
            terms = load(panel, LANES * i, LANES)
            for power in range(4):
                store(run, at + LANES * power, terms + load(run, at + LANES * power, LANES))
                terms = t * terms
        for node in range(n_nodes_met):
            s0, s1, s2, s3 = _drain(run, 2 * node)
            s4, s5, s6, s7 = _drain(run, 2 * node + 1)
            remainder += s0 + s4
            for u in range(WINDOW):
                at, even, odd = LANES * (node + u), _CUBICS[0, u], _CUBICS[1, u]
                value = s0 * even[0] + s1 * even[1] + s2 * even[2] + s3 * even[3]
                value = value + s4 * odd[0] + s5 * odd[1] + s6 * odd[2] + s7 * odd[3]
                store(cross, at, value + load(cross, at, LANES))

    # The components sum to 0. Any remainder is rounding, nearly all of it from the fullest bin.
    fullest, most = 0, 0.0
    for b in range(len(moments)):
        fullest, most = b if moments[b, 0] > most else fullest, max(moments[b, 0], most)
    for u in range(WINDOW):
        at = LANES * (fullest // 2 + u)
        store(cross, at, load(cross, at, LANES) - remainder * _CUBICS[fullest & 1, u, 0])
    return cross


@inlined
def _drain(run: Floats, b: int) -> tuple[Any, Any, Any, Any]:
    """The four sums of bin b, in double precision. They start again from 0."""
    at = _BIN_SUMS * b
    sums = (
        converted(load(run, at, LANES), np.float64),
        converted(load(run, at + LANES, LANES), np.float64),
        converted(load(run, at + 2 * LANES, LANES), np.float64),
        converted(load(run, at + 3 * LANES, LANES), np.float64),
    )
    store(run, at, splat(np.float32(0), _BIN_SUMS))
    return sums
