"""The one feature map that all columns share, and a column's moments in it.

With bumps f_u(z) = c exp(-(z - node_u)^2) at evenly spaced nodes, exp(-(z - z')^2 / 2) is the sum
of f_u(z) f_u(z') to within 2e-6, wherever z and z' lie. Within a narrow bin of z each bump is a
polynomial. So sums over the rows need only each bin's moments, and no exponential is ever taken.
"""

import numpy as np

from riata.dependence.kernels.lanes import LANES, powers
from riata.runtime.arena import borrow
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import load, splat, store

BIN_WIDTH = 0.3
"""Nodes are two bins apart."""
WINDOW = 12
"""Bin b is reached by this many bumps, from number b // 2 on."""

_HEIGHT = (2 * BIN_WIDTH * np.sqrt(2 / np.pi)) ** 0.5
# Points this many bins apart do not interact, so a longer run of empty bins is cut down to it.
_REACH = 24


def _taylor(distances: Floats, sharpness: float) -> Floats:
    """The coefficients in t of exp(-sharpness (distance + t)^2), along a new last axis."""
    terms = [np.zeros_like(distances), np.exp(-sharpness * distances**2)]
    for power in range(1, LANES):
        terms.append(-2 * sharpness * (distances * terms[-1] + terms[-2]) / power)
    return np.stack(terms[1:], axis=-1)


def _bumps(n_nodes: int) -> Floats:
    """Indexed by the parity of a bin, a node near it, and a power of the offset in the bin."""
    bins_away = np.arange(2)[:, None] + n_nodes - 1.5 - 2 * np.arange(n_nodes)
    return _HEIGHT * _taylor(BIN_WIDTH * bins_away, 1)


BUMPS = _bumps(WINDOW)
# A mostly-constant column's variance is a small difference of large sums: they need long tails.
_LONG_BUMPS = _bumps(WINDOW + 4).transpose(0, 2, 1).copy()
# f_u f_v is `_OVERLAP` at u - v times a narrower bump midway between the two nodes.
_MIDWAY = _HEIGHT**2 * _taylor(BIN_WIDTH * (11.5 - np.arange(_REACH)), 2).T.copy()
_APART = np.arange(-_REACH, _REACH)
_OVERLAP = np.exp(-2 * (BIN_WIDTH * _APART) ** 2) * (abs(_APART) < 16)


@kernel
def bin_moments(points: Floats, bins: Ints, offsets: Floats, arena: Ints) -> Floats:
    """Fill in each point's bin and offset from its centre. Returns each bin's sums of powers."""
    n = len(points)
    low = high = np.int32(np.rint(points[0] * (1 / BIN_WIDTH)))
    for i in range(n):
        nearest = np.rint(points[i] * (1 / BIN_WIDTH))
        offsets[i] = points[i] - nearest * BIN_WIDTH
        bins[i] = place = np.int32(nearest)
        low, high = min(low, place), max(high, place)
    for i in range(n):
        bins[i] -= low
    n_bins = high - low + 1

    if n_bins > 2 * _REACH:
        renumbered = borrow(arena, (n_bins,), np.int32)
        for i in range(n):
            renumbered[bins[i]] = 1
        previous = 0
        renumbered[0] = 0
        for b in range(1, n_bins):
            if renumbered[b]:
                renumbered[b] = renumbered[previous] + min(b - previous, _REACH)
                previous = b
        for i in range(n):
            bins[i] = renumbered[bins[i]]
        n_bins = renumbered[previous] + 1

    moments = borrow(arena, (n_bins, LANES), np.float64)
    for i in range(n):
        at = LANES * bins[i]
        store(moments, at, load(moments, at, LANES) + powers(np.float64(offsets[i])))
    return moments


@kernel
def bump_covariance(moments: Floats, n_points: int, arena: Ints) -> Floats:
    """The centred cross-products of the bumps, in rows of whole vectors.

    This small matrix has the eigenvalues of the column's centred n x n kernel.
    """
    n_nodes = (len(moments) - 1) // 2 + WINDOW
    width = -(-n_nodes // LANES) * LANES
    sums = borrow(arena, (width + 4,), np.float64)
    midway = borrow(arena, (2 * width + 2,), np.float64)
    for b in range(len(moments)):
        if moments[b, 0] == 0:
            continue
        s0, s1 = load(sums, b // 2, LANES), load(sums, b // 2 + 8, LANES)
        m0 = m1 = m2 = splat(0.0, LANES)
        for power in range(LANES):
            moment, at = moments[b, power], 16 * (LANES * (b % 2) + power)
            s0 += load(_LONG_BUMPS, at, LANES) * moment
            s1 += load(_LONG_BUMPS, at + 8, LANES) * moment
            m0 += load(_MIDWAY, _REACH * power, LANES) * moment
            m1 += load(_MIDWAY, _REACH * power + 8, LANES) * moment
            m2 += load(_MIDWAY, _REACH * power + 16, LANES) * moment
        store(sums, b // 2, s0)
        store(sums, b // 2 + 8, s1)
        store(midway, b, m0 + load(midway, b, LANES))
        store(midway, b + 8, m1 + load(midway, b + 8, LANES))
        store(midway, b + 16, m2 + load(midway, b + 16, LANES))

    covariance = borrow(arena, (width, width), np.float64)
    for u in range(width):
        minus_mean = -sums[u + 2] / n_points
        for v in range(0, width, LANES):
            overlap = load(_OVERLAP, _REACH + min(max(v - u, -_REACH), _REACH - LANES), LANES)
            products = overlap * load(midway, u + v + 1, LANES)
            store(covariance, u * width + v, products + load(sums, v + 2, LANES) * minus_mean)
    return covariance
