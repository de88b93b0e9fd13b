"""The distribution of a normalised HSIC when the rows of one variable are shuffled.

A centred kernel is the sum of three orthogonal parts: a constant, one that follows its diagonal,
and one with a zero diagonal and zero row sums. The first gives the mean. The other two give the
variance and the third moment, exactly, as sums over the ways in which pairs of rows can overlap.
"""

from typing import NamedTuple

import numpy as np

from riata.dependence.kernels.sums import DEGREES
from riata.dependence.significance.tail import Tail
from riata.runtime.arrays import Bools, Floats

MIN_ROWS = 6
"""Three pairs of rows must fit side by side."""

# Where both variables have rare values, the statistic moves in steps: one for each row where they
# meet. A smooth tail passes through the middle of each, so it is read this much of a step earlier.
_CONTINUITY = 0.4
# The share of its mean by which a relevance may be off. A statistic that no shuffle changes would
# otherwise be judged by its rounding.
_ROUNDING = 5e-4


class _Parts(NamedTuple):
    """Sums over the centred diagonal d, and over the part A that has none."""

    d2: Floats
    d3: Floats
    a2: Floats
    """Of the squares of A's entries."""
    a3: Floats
    triangles: Floats
    """tr(A^3)"""
    dad: Floats
    """d'Ad"""
    daa: Floats
    """d' diag(A^2)"""


def unit_sums(sums: Floats) -> Floats:
    """The `sums` of kernels, a row for each, as columns and as if each had unit norm."""
    return np.atleast_2d(sums).T / np.atleast_2d(sums)[:, 1] ** (DEGREES[:, None] / 2)


def _parts(sums: Floats, n: float) -> _Parts:
    trace, second, third, _, d2, d3, dkd, dkk, cubes = sums
    # Take the constant part away.
    level = trace / (n - 1)
    third = third - 3 * level * second + 2 * level**2 * trace
    cubes = cubes + 3 * level * (second / n - d2) + level**3 * (1 / n - n)
    second, dkd, dkk = second - level * trace, dkd - level * d2, dkk - 2 * level * d2
    # Then the diagonal's.
    g, c = 1 / (n - 2), n / (n - 2)
    daa = dkk + 2 * g * dkd + (g - c) * c * d3
    a3 = cubes + 6 * g * (dkk + g * dkd) + (2 * g * g - c * c) * c * d3
    triangles = third + 3 * c * (g * dkd - daa) - c**3 * d3
    return _Parts(d2, d3, np.maximum(second - c * d2, 0), a3, triangles, dkd - c * d3, daa)


def central_moments(
    first: Floats, second: Floats, n_rows: int, repeats: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The variance and third central moment of tr(KL), from the `unit_sums` of K and L.

    With `repeats` above 1, they are about those of data with as many times fewer rows.
    """
    k, m, r = _parts(first, n_rows), _parts(second, n_rows), repeats
    n = np.maximum(n_rows / r, MIN_ROWS)
    c, pairs = n / (n - 2), 2 / (n * (n - 3))
    variance = pairs * k.a2 * m.a2 + (c * r) ** 2 * k.d2 * m.d2 / (n - 1)

    # One over the ways to pick 2, 3, ... 6 rows in order.
    w2 = 1 / (n * (n - 1))
    w3 = w2 / (n - 2)
    w4 = w3 / (n - 3)
    w5 = w4 / (n - 4)
    w6 = w5 / (n - 5)
    u, t, v, s = r * k.a3, k.triangles, r * m.a3, m.triangles
    third = (
        u * v * (4 * w2 + 24 * w3 + 56 * w4)
        + 8 * w3 * t * s
        + 24 * w4 * (u - t) * (v - s)
        + (48 * w5 + 64 * w6) * (2 * u - t) * (2 * v - s)
        + 3 * c * r**2 * k.daa * m.daa * (4 * w2 + 20 * w3 + 52 * w4 + 64 * w5)
        + 3 * (c * r) ** 2 * pairs * k.dad * m.dad
        + c**3 * r**4 * n**2 * w3 * k.d3 * m.d3
    )
    return variance, third


def _is_projection(sums: Floats) -> Bools:
    """Whether all eigenvalues are equal, as for categories and for numbers with two values."""
    return sums[0] * sums[2] < 1.001


def _squared_step(sums: Floats, n: int, counted: Floats) -> Floats:
    """How far a kernel's factor moves when a row takes a rare value: one over their count.

    The sum of the kernel's cubes is about that. Its diagonal matters less the more components
    there are, as a row on its own meets no other. In a table of counts, common values step too.
    """
    third, apart = sums[2], _parts(sums, n).a3
    return np.maximum(apart + third * (sums[-1] - apart + counted * 4 / n), 0)


class PermutationNull:
    """The null distribution of the relevance of each of some columns.

    `mean` is theirs for independent rows. `inflation` is how many rows tell as much as one such.
    """

    def __init__(
        self, columns: Floats, target: Floats, n_rows: int, mean: Floats, inflation: Floats
    ) -> None:
        columns, target = unit_sums(columns), unit_sums(target)
        repeats = np.clip(inflation, 1, n_rows / MIN_ROWS)
        variance, third = central_moments(columns, target, n_rows, repeats)
        variance += (_ROUNDING * mean * repeats) ** 2
        spectrum = columns[1:4] * target[1:4]
        self._tail = Tail(spectrum, third / variance**1.5)
        self._mean, self._deviation = mean * inflation, np.sqrt(variance) * inflation / repeats
        # Two projections make a table of counts, whose steps blur as its cells grow in number.
        counted = (_is_projection(columns) & _is_projection(target)) * np.sqrt(spectrum[1])
        steps = _squared_step(columns, n_rows, counted) * _squared_step(target, n_rows, counted)
        self._shift = _CONTINUITY * np.sqrt(steps * repeats * inflation)

    def p_values(self, relevance: Floats) -> Floats:
        excess = relevance - self._mean
        shifted = np.maximum(np.sqrt(np.abs(excess)) - self._shift, 0) ** 2
        return self._tail.beyond(np.minimum(excess, shifted) / self._deviation)

    def critical(self, chance: float) -> Floats:
        """The relevance whose p-value is `chance`."""
        excess = np.maximum(self._tail.deviations(chance), 0) * self._deviation
        return self._mean + (np.sqrt(excess) + self._shift) ** 2
