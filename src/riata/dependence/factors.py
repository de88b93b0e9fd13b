"""Kernel matrices held as low-rank factors, so that no n x n matrix ever exists.

A factor F has a row for each component and stands for K = F'F. The inner product of two kernels
is then the sum of the squares of F G'.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel

TOLERANCE = 1e-6
"""The share of a centred kernel's trace that its factor may leave out."""


@dataclass(frozen=True)
class Factors:
    """The single-precision factors of several kernels, one below the other."""

    rows: Floats
    starts: Ints
    """Factor j is `rows[starts[j] : starts[j + 1]]`."""

    @classmethod
    def stack(cls, factors: Sequence[Floats]) -> "Factors":
        starts = np.cumsum([0, *map(len, factors)])
        return cls(np.concatenate(factors, dtype=np.float32), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, j: int) -> Floats:
        return self.rows[self.starts[j] : self.starts[j + 1]]

    def products(self, other: "Factors") -> Floats:
        """The inner product of each of these kernels with each of the others."""
        products = np.zeros((len(self), len(other)))
        _sum_squares(self.rows @ other.rows.T, self.starts, other.starts, products)
        return products


def delta_factor(codes: Ints) -> Floats:
    """The factor of the kernel that is 1 / (size of the class) within a class and 0 elsewhere."""
    sizes = np.bincount(codes)
    factor = np.zeros((len(sizes), len(codes)), np.float32)
    factor[codes, np.arange(len(codes))] = sizes[codes] ** -0.5
    return factor


def gaussian_factor(points: Floats, max_rank: int) -> tuple[Floats, float]:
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


@kernel
def _sum_squares(cross: Floats, row_starts: Ints, column_starts: Ints, sums: Floats) -> None:
    squares = np.empty(cross.shape[1], np.float32)
    for a in range(len(row_starts) - 1):
        for j in range(len(squares)):
            squares[j] = 0.0
        for i in range(row_starts[a], row_starts[a + 1]):
            row = cross[i]
            for j in range(len(squares)):
                squares[j] += row[j] * row[j]
        for b in range(len(column_starts) - 1):
            total = 0.0
            for j in range(column_starts[b], column_starts[b + 1]):
                total += squares[j]
            sums[a, b] = total
