"""Kernel matrices held as low-rank factors, so that no n x n matrix ever exists.

A factor F has a row for each component and stands for K = F'F. The inner product of two kernels
is the sum of the squares of F G', so any of their components give a lower bound on it.
"""

import numpy as np

from riata.dependence.kernels.grid import BUMPS, WINDOW, bin_moments, bump_covariance
from riata.dependence.kernels.lanes import LANES, eight, empty_rows, powers, totals
from riata.runtime.arena import borrow, new_arena
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import converted, load, splat, store, total

TOLERANCE = 1e-6
"""The share of a centred kernel's trace that a whole factor may leave out."""
TILE = 3
"""A column's factor has a multiple of this many rows, and each row is whole vectors."""
USUAL_RANK = 18
"""Enough rows for most whole factors; long tails and narrow kernels need more."""
ALL = 2**30
"""As a rank: no limit."""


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


def column_factors(points: Floats, epsilon: float) -> tuple[Floats, Ints]:
    """The centred Gaussian factor of each row of `points`, largest components first.

    If `epsilon` is above 0, each kernel K is whitened: replaced by K (K + epsilon n I)^-1.
    Returns `rows` and `starts`: factor j is `rows[starts[j] : starts[j + 1]]`.
    """
    starts = np.empty(len(points) + 1, np.int64)
    rows = empty_rows(len(points) * USUAL_RANK, points.shape[1])
    while _write_factors(points, epsilon, ALL, rows, starts, new_arena()) < len(points):
        rows = empty_rows(2 * len(rows), points.shape[1])
    return rows[: starts[-1]], starts


def write_sketches(points: Floats, epsilon: float, rows: Floats) -> None:
    """Share `rows` equally among the first tiles of each of `column_factors`, at less cost."""
    rank = len(rows) // len(points)
    _write_factors(points, epsilon, rank, rows, np.empty(len(points) + 1, np.int64), new_arena())


@kernel
def _write_factors(
    points: Floats, epsilon: float, max_rank: int, rows: Floats, starts: Ints, arena: Ints
) -> int:
    """Returns how many factors had room."""
    n = points.shape[1]
    bins, offsets = np.zeros(n + LANES, np.int32), np.zeros(n + LANES, np.float32)
    starts[0] = 0
    for j in range(len(points)):
        arena[0] = 0
        moments = bin_moments(points[j], bins, offsets, arena)
        covariance = bump_covariance(moments, n, arena)
        directions = factor_directions(covariance, epsilon * n, max_rank, arena)
        starts[j + 1] = starts[j] + len(directions)
        if starts[j + 1] > len(rows):
            return j
        _evaluate(directions, moments, bins, offsets, n, rows[starts[j] : starts[j + 1]], arena)
    return len(points)


@kernel
def factor_directions(covariance: Floats, ridge: float, max_rank: int, arena: Ints) -> Floats:
    """Each row of a column's factor, as weights on the bumps. A `ridge` above 0 whitens it."""
    directions = _leading_directions(covariance, max_rank, arena)
    if ridge > 0:
        _whiten(directions, covariance, ridge, arena)
    return directions


@kernel
def _whiten(directions: Floats, covariance: Floats, ridge: float, arena: Ints) -> None:
    """Make the rows orthonormal under `covariance` + `ridge` I, each against the earlier ones.

    The factor F then becomes L^-1 F with LL' = FF' + ridge I, so its first tile is still a sketch.
    """
    width = len(covariance)
    image, shared = borrow(arena, (width,), np.float64), borrow(arena, (width + TILE,), np.float64)
    for k in range(len(directions)):
        own = k * width
        _multiply(covariance, directions, k, image)
        for v in range(0, width, LANES):
            store(image, v, load(image, v, LANES) + load(directions, own + v, LANES) * ridge)
        square = dot(directions, own, image)
        square -= _deflate(directions, own, image, directions, k, shared)
        scale = splat(1 / np.sqrt(square) if square > 0 else 0.0, LANES)
        for v in range(0, width, LANES):
            store(directions, own + v, scale * load(directions, own + v, LANES))


@inlined
def _deflate(
    array: Floats, start: int, vector: Floats, directions: Floats, rank: int, shared: Floats
) -> float:
    """From the row at `start`, take each direction before `rank` times its product with `vector`.

    Returns the sum of the squares of those products, which are found first so that none waits.
    """
    width, squares = len(vector), 0.0
    for k in range(rank):
        shared[k] = product = dot(directions, k * width, vector)
        squares += product * product
    for v in range(0, width, LANES):
        rest = load(array, start + v, LANES)
        for k in range(rank):
            rest -= load(directions, k * width + v, LANES) * shared[k]
        store(array, start + v, rest)
    return squares


@inlined
def _multiply(covariance: Floats, directions: Floats, k: int, image: Floats) -> None:
    """Set `image` to `covariance` times direction k."""
    width = len(covariance)
    for v in range(0, width, LANES):
        even = odd = splat(0.0, LANES)
        for u in range(0, width, 2):
            weights = directions[k, np.uint64(u)], directions[k, np.uint64(u + 1)]
            even += load(covariance, u * width + v, LANES) * weights[0]
            odd += load(covariance, (u + 1) * width + v, LANES) * weights[1]
        store(image, v, even + odd)


@kernel
def _leading_directions(covariance: Floats, max_rank: int, arena: Ints) -> Floats:
    """Orthonormal rows near the top eigenvectors. Being orthonormal is all that exactness needs."""
    width = len(covariance)
    directions = borrow(arena, (min(max_rank, width + TILE), width), np.float64)
    images = borrow(arena, directions.shape, np.float64)  # `covariance` times each direction
    left = borrow(arena, (width,), np.float64)  # each bump's unexplained variance
    image, shared = borrow(arena, (width,), np.float64), borrow(arena, (width,), np.float64)
    trace = 0.0
    for u in range(width):
        left[u] = covariance[u, u]
        trace += left[u]

    rank, explained = 0, 0.0
    while rank < min(max_rank, width) and explained < (1 - TOLERANCE) * trace:
        pivot, largest, own = 0, left[0], rank * width
        for u in range(width):
            pivot, largest = u if left[u] > largest else pivot, max(left[u], largest)
        # One step of power iteration from the pivot, outside the earlier directions.
        for v in range(0, width, LANES):
            rest = load(covariance, pivot * width + v, LANES)
            for k in range(rank):
                rest -= load(images, k * width + v, LANES) * directions[k, np.uint64(pivot)]
            store(image, v, rest)
        _deflate(image, 0, image, directions, rank, shared)
        scale = splat(1 / np.sqrt(dot(image, 0, image)), LANES)
        for v in range(0, width, LANES):
            store(directions, own + v, scale * load(image, v, LANES))
        _multiply(covariance, directions, rank, image)
        _deflate(image, 0, image, directions, rank, shared)
        variance = dot(directions, own, image)
        if not variance > 0.05 * TOLERANCE * trace:
            break
        for v in range(0, width, LANES):
            direction = load(directions, own + v, LANES)
            change = load(image, v, LANES) * -2.0 + direction * variance
            store(left, v, load(left, v, LANES) + direction * change)
            store(images, own + v, load(image, v, LANES))
        explained += variance
        rank += 1

    while rank % TILE or rank < (TILE if max_rank == ALL else max_rank):
        for u in range(width):
            directions[rank, u] = 0.0
        rank += 1
    return directions[:rank]


@inlined
def dot(array: Floats, start: int, vector: Floats) -> float:
    """The product of `vector` with as many numbers of `array`, from `start` on."""
    sums = splat(0.0, LANES)
    for at in range(0, len(vector), LANES):
        sums += load(array, start + at, LANES) * load(vector, at, LANES)
    return total(sums)


@kernel
def _evaluate(
    directions: Floats,
    moments: Floats,
    bins: Ints,
    offsets: Floats,
    n: int,
    rows: Floats,
    arena: Ints,
) -> None:
    """Each direction is a polynomial in each bin. Write its centred value at each point."""
    n_bins, length = len(moments), rows.shape[1]
    precise = borrow(arena, (n_bins, LANES), np.float64)
    table = borrow(arena, (len(rows), n_bins, LANES), np.float32)
    for k in range(len(rows)):
        sums = splat(0.0, LANES)
        for b in range(n_bins):
            terms = splat(0.0, LANES)
            for u in range(WINDOW):
                weight = directions[k, np.uint64(b // 2 + u)]
                terms += load(BUMPS, LANES * (WINDOW * (b & 1) + u), LANES) * weight
            store(precise, LANES * b, terms)
            sums += terms * load(moments, LANES * b, LANES)
        centring = powers(0.0) * (-total(sums) / n)
        for b in range(n_bins):
            centred = load(precise, LANES * b, LANES) + centring
            store(table, LANES * (k * n_bins + b), converted(centred, np.float32))

    for i in range(0, n, LANES):
        t, at = eight(offsets, i), eight(bins, i)
        p0, p1, p2, p3 = powers(t[0]), powers(t[1]), powers(t[2]), powers(t[3])
        p4, p5, p6, p7 = powers(t[4]), powers(t[5]), powers(t[6]), powers(t[7])
        for k in range(len(rows)):
            own = k * n_bins
            cells = (
                p0 * load(table, LANES * (own + at[0]), LANES),
                p1 * load(table, LANES * (own + at[1]), LANES),
                p2 * load(table, LANES * (own + at[2]), LANES),
                p3 * load(table, LANES * (own + at[3]), LANES),
                p4 * load(table, LANES * (own + at[4]), LANES),
                p5 * load(table, LANES * (own + at[5]), LANES),
                p6 * load(table, LANES * (own + at[6]), LANES),
                p7 * load(table, LANES * (own + at[7]), LANES),
            )
            store(rows, k * length + i, totals(cells))
    for k in range(len(rows)):
        for i in range(n, length):
            rows[k, i] = 0.0
