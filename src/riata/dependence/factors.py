"""Kernel matrices held as low-rank factors, so that no n x n matrix ever exists.

A factor F has a row for each component and stands for K = F'F. The inner product of two kernels
is the sum of the squares of F G', so any of their components give a lower bound on it.
"""

import numpy as np

from riata.dependence.grid import BUMPS, WINDOW, bin_moments, bump_covariance
from riata.dependence.lanes import (
    LANES,
    add,
    empty_rows,
    fma,
    load,
    multiply,
    narrow,
    powers,
    splat,
    store,
    total,
    totals,
    widen,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel

TOLERANCE = 1e-6
"""The share of a centred kernel's trace that a whole factor may leave out."""
TILE = 3
"""A column's factor has a multiple of this many rows, and each row is whole vectors."""
USUAL_RANK = 18
"""Enough rows for most whole factors; long tails and narrow kernels need more."""

# Sums run in single precision over this many cells, and then move to double precision.
_RUN = 1024


def delta_factor(codes: Ints) -> Floats:
    """The factor of the kernel that is 1 / (size of the class) within a class and 0 elsewhere."""
    sizes = np.bincount(codes)
    factor = np.zeros((len(sizes), len(codes)), np.float32)
    factor[codes, np.arange(len(codes))] = sizes[codes] ** -0.5
    return factor


def joint_factor(points: Floats, max_rank: int) -> tuple[Floats, float]:
    """Factor exp(-distance^2 / 2) between the columns of `points`, by pivoted Cholesky.

    Also returns the share of the centred trace that `max_rank` components leave out.
    """
    n_points = points.shape[1]
    factor = np.empty((min(max_rank, n_points), n_points))
    residual = np.ones(n_points)
    centred_trace = float(n_points)
    rank = 0
    while rank < len(factor) and residual.sum() > TOLERANCE * centred_trace:
        pivot = residual.argmax()
        row = np.exp(-0.5 * np.square(points - points[:, [pivot]]).sum(axis=0))
        row -= factor[:rank, pivot] @ factor[:rank]
        factor[rank] = row = row / np.sqrt(residual[pivot])
        residual -= row * row
        centred_trace -= row.sum() ** 2 / n_points
        rank += 1
    return factor[:rank], residual.sum() / centred_trace


def column_factors(points: Floats, max_rank: int | None = None) -> tuple[Floats, Ints]:
    """The centred Gaussian factor of each row of `points`, largest components first.

    Returns `rows` and `starts`: factor j is `rows[starts[j] : starts[j + 1]]`.
    """
    starts = np.empty(len(points) + 1, np.int64)
    rows = empty_rows(len(points) * (max_rank or USUAL_RANK), points.shape[1])
    while _write_factors(points, max_rank or 2**30, rows, starts) < len(points):
        rows = empty_rows(2 * len(rows), points.shape[1])
    return rows[: starts[-1]], starts


@kernel
def _write_factors(points: Floats, max_rank: int, rows: Floats, starts: Ints) -> int:
    """Returns how many factors had room."""
    n = points.shape[1]
    bins, offsets = np.zeros(n + LANES, np.int32), np.zeros(n + LANES, np.float32)
    starts[0] = 0
    for j in range(len(points)):
        moments = bin_moments(points[j], bins, offsets)
        directions = _leading_directions(bump_covariance(moments, n), max_rank)
        starts[j + 1] = starts[j] + len(directions)
        if starts[j + 1] > len(rows):
            return j
        _evaluate(directions, moments, bins, offsets, n, rows[starts[j] : starts[j + 1]])
    return len(points)


@kernel
def _leading_directions(covariance: Floats, max_rank: int) -> Floats:
    """Orthonormal rows near the top eigenvectors. Being orthonormal is all that exactness needs."""
    width = len(covariance)
    directions = np.empty((min(max_rank, width + TILE), width))
    left, image = np.empty(width), np.empty(width)  # `left`: each bump's unexplained variance
    trace = 0.0
    for u in range(width):
        left[u] = covariance[u, u]
        trace += left[u]

    rank, explained = 0, 0.0
    while rank < min(max_rank, width) and explained < (1 - TOLERANCE) * trace:
        direction, pivot = directions[rank], 0
        for u in range(width):
            image[u] = 0.0
            pivot = u if left[u] > left[pivot] else pivot
        image[pivot] = 1.0
        for turn in range(4):  # power iteration from the pivot, outside the earlier directions
            if turn > 0:
                scale = splat(1 / np.sqrt(_dot(image, image)))
                for v in range(0, width, LANES):
                    store(direction, v, multiply(scale, load(image, v)))
                _apply(covariance, direction, image)
            for earlier in range(rank):
                other = directions[earlier]
                shared = _dot(other, image)
                for v in range(0, width, LANES):
                    store(image, v, fma(-shared, load(other, v), load(image, v)))
        variance = _dot(direction, image)
        if not variance > 0.05 * TOLERANCE * trace:
            break
        for u in range(width):
            left[u] -= direction[u] * (2 * image[u] - variance * direction[u])
        explained += variance
        rank += 1

    while rank % TILE or rank == 0:
        for u in range(width):
            directions[rank, u] = 0.0
        rank += 1
    return directions[:rank]


@kernel
def _dot(a: Floats, b: Floats) -> float:
    sums = splat(0.0)
    for at in range(0, len(a), LANES):
        sums = fma(load(a, at), load(b, at), sums)
    return total(sums)


@kernel
def _apply(symmetric: Floats, vector: Floats, image: Floats) -> None:
    width = len(vector)
    for v in range(0, width, LANES):
        even = odd = splat(0.0)
        for u in range(width // 2):
            even = fma(vector[2 * u], load(symmetric, 2 * u * width + v), even)
            odd = fma(vector[2 * u + 1], load(symmetric, (2 * u + 1) * width + v), odd)
        store(image, v, add(even, odd))


@kernel
def _evaluate(
    directions: Floats, moments: Floats, bins: Ints, offsets: Floats, n: int, rows: Floats
) -> None:
    """Each direction is a polynomial in each bin. Write its centred value at each point."""
    n_bins, length = len(moments), rows.shape[1]
    precise, table = np.zeros((n_bins, LANES)), np.empty((len(rows), n_bins, LANES), np.float32)
    for k in range(len(rows)):
        sums = splat(0.0)
        for b in range(n_bins):
            weights, terms = directions[k, b // 2 :], splat(0.0)
            for u in range(WINDOW):
                terms = fma(weights[u], load(BUMPS, LANES * (WINDOW * (b & 1) + u)), terms)
            store(precise, LANES * b, terms)
            sums = fma(terms, load(moments, LANES * b), sums)
        centring = multiply(splat(-total(sums) / n), powers(0.0))
        for b in range(n_bins):
            store(table, LANES * (k * n_bins + b), narrow(add(load(precise, LANES * b), centring)))

    for i in range(0, n, LANES):
        t, at = offsets[i:], bins[i:]
        p0, p1, p2, p3 = powers(t[0]), powers(t[1]), powers(t[2]), powers(t[3])
        p4, p5, p6, p7 = powers(t[4]), powers(t[5]), powers(t[6]), powers(t[7])
        b0, b1, b2, b3, b4, b5, b6, b7 = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
        for k in range(len(rows)):
            own = table[k]
            cells = (
                multiply(p0, load(own, LANES * b0)),
                multiply(p1, load(own, LANES * b1)),
                multiply(p2, load(own, LANES * b2)),
                multiply(p3, load(own, LANES * b3)),
                multiply(p4, load(own, LANES * b4)),
                multiply(p5, load(own, LANES * b5)),
                multiply(p6, load(own, LANES * b6)),
                multiply(p7, load(own, LANES * b7)),
            )
            store(rows, k * length + i, totals(cells))
    for k in range(len(rows)):
        for i in range(n, length):
            rows[k, i] = 0.0


@kernel
def inner_product(first: Floats, second: Floats) -> float:
    """The inner product of the kernels that two factors stand for."""
    length = first.shape[1]
    result = 0.0
    for a in range(0, first.size, TILE * length):
        for b in range(0, second.size, TILE * length):
            eight, ninth = splat(0.0), 0.0
            for start in range(0, length, _RUN):
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = splat(np.float32(0))
                for i in range(start, min(start + _RUN, length), LANES):
                    f0, f1 = load(first, a + i), load(first, a + length + i)
                    f2, g = load(first, a + 2 * length + i), load(second, b + i)
                    s0, s1, s2 = fma(f0, g, s0), fma(f1, g, s1), fma(f2, g, s2)
                    g = load(second, b + length + i)
                    s3, s4, s5 = fma(f0, g, s3), fma(f1, g, s4), fma(f2, g, s5)
                    g = load(second, b + 2 * length + i)
                    s6, s7, s8 = fma(f0, g, s6), fma(f1, g, s7), fma(f2, g, s8)
                eight = add(eight, widen(totals((s0, s1, s2, s3, s4, s5, s6, s7))))
                ninth += total(s8)
            result += total(multiply(eight, eight)) + ninth * ninth
    return result


@kernel
def normalise(rows: Floats, starts: Ints) -> None:
    """Scale each factor so that its kernel has unit Frobenius norm."""
    for j in range(len(starts) - 1):
        factor = rows[starts[j] : starts[j + 1]]
        square = inner_product(factor, factor)
        scale = splat(np.float32(square**-0.25 if square > 0 else 0))
        for at in range(0, factor.size, LANES):
            store(factor, at, multiply(scale, load(factor, at)))
