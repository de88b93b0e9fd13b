"""Each column's HSIC with the target, from one pass over its cells and without its factor."""

import numpy as np

from riata.dependence.kernels.factors import ALL, dot, factor_directions
from riata.dependence.kernels.grid import BIN_WIDTH, BUMPS, WINDOW, bin_moments, bump_covariance
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.sums import N_SUMS, gaussian_sums
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import converted, load, splat, store, total

ERROR = 5e-4
"""A generous bound on the relative error of a relevance or a norm from this pass."""
WHITENED_ERROR = 5e-3
"""The same after whitening, which gives more weight to the components that bend most."""
N_RESULTS = 4 + N_SUMS

# Sums run in single precision over this many rows, and then move to double precision.
_RUN = 2048


def _best_cubics() -> Floats:
    """`BUMPS` cut to four terms, by interpolation at the Chebyshev points of a bin."""
    at_points = np.vander(np.polynomial.chebyshev.chebpts1(4) * BIN_WIDTH / 2, LANES, True)
    return BUMPS @ np.linalg.solve(at_points[:, :4], at_points).T


_CUBICS = _best_cubics()


@kernel
def measure(
    points: Floats, epsilon: float, panels: Floats, n_target_panels: int, results: Floats
) -> None:
    """For each row of `points`: its HSIC with the target, its norm, its norm before covariates,
    its trace, and then its `kernels.sums` before covariates.

    `panels[k, i]` holds eight components for row i of the data: the target's, then the covariates'.
    """
    n = points.shape[1]
    bins, offsets = np.empty(n, np.int32), np.empty(n, np.float32)
    for j in range(len(points)):
        moments = bin_moments(points[j], bins, offsets)
        measure_column(moments, n, bins, offsets, epsilon, panels, n_target_panels, results[j])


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
) -> None:
    """The moments are of `n` cells. If the column is sparse, there are fewer `bins` than that."""
    covariance = bump_covariance(moments, n)
    width = len(covariance)
    directions = covariance[:0]
    if epsilon > 0:  # from here on, the whitened components stand in for the bumps
        directions = factor_directions(covariance, epsilon * n, ALL)
        covariance = _whitened_covariance(directions, epsilon * n)
    whole_norm = norm = np.sqrt(_sum_of_squares(covariance))
    dependence = 0.0
    for k in range(len(panels)):
        cross = _cross_products(bins, offsets, moments, panels[k], width)
        if epsilon > 0:
            cross = _combine(directions, cross)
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
    gaussian_sums(moments, n, epsilon * n, result[4:])


@kernel
def _whitened_covariance(directions: Floats, ridge: float) -> Floats:
    """W C W', given that W (C + ridge I) W' = I but for rows of W that are 0."""
    rank, width = directions.shape
    covariance = np.zeros((rank, -(-rank // LANES) * LANES))
    for u in range(rank):
        for v in range(u + 1):
            covariance[u, v] = covariance[v, u] = -ridge * dot(directions, u * width, directions[v])
        covariance[u, u] += covariance[u, u] < 0
    return covariance


@kernel
def _combine(directions: Floats, cross: Floats) -> Floats:
    """directions @ cross"""
    combined = np.empty((len(directions), LANES))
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
    bins: Ints, offsets: Floats, moments: Floats, panel: Floats, n_nodes: int
) -> Floats:
    """The products of each bump with the eight centred components in `panel`."""
    n_bins = len(moments)
    run, sums = np.zeros(4 * LANES * n_bins, np.float32), np.zeros(4 * LANES * n_bins)
    for start in range(0, len(bins), _RUN):
        for i in range(start, min(start + _RUN, len(bins))):
            row = np.uint64(i)  # unsigned, or Numba checks for a negative index
            at, t = 4 * LANES * bins[row], splat(offsets[row], LANES)
            terms = load(panel, LANES * i, LANES)
            for power in range(4):
                store(run, at + LANES * power, terms + load(run, at + LANES * power, LANES))
                terms = t * terms
        for at in range(0, len(run), LANES):
            precise = converted(load(run, at, LANES), np.float64)
            store(sums, at, load(sums, at, LANES) + precise)
            store(run, at, splat(np.float32(0), LANES))

    # The components sum to 0. Any remainder is rounding, nearly all of it from the fullest bin.
    fullest, remainder = 0, splat(0.0, LANES)
    for b in range(n_bins):
        remainder += load(sums, 4 * LANES * b, LANES)
        fullest = b if moments[b, 0] > moments[fullest, 0] else fullest
    store(sums, 4 * LANES * fullest, load(sums, 4 * LANES * fullest, LANES) - remainder)

    cross = np.zeros((n_nodes, LANES))
    for b in range(n_bins):
        if moments[b, 0] == 0:
            continue
        at = 4 * LANES * b
        s0, s1 = load(sums, at, LANES), load(sums, at + 8, LANES)
        s2, s3 = load(sums, at + 16, LANES), load(sums, at + 24, LANES)
        for u in range(WINDOW):
            at = LANES * (b // 2 + u)
            value = s0 * _CUBICS[b & 1, u, 0] + s1 * _CUBICS[b & 1, u, 1]
            value += s2 * _CUBICS[b & 1, u, 2] + s3 * _CUBICS[b & 1, u, 3]
            store(cross, at, value + load(cross, at, LANES))
    return cross
