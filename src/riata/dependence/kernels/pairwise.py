"""HSIC from the kernels' own entries, for variables whose kernels have no low rank.

It takes time quadratic in the rows, but holds only a strip of each kernel.
"""

from collections.abc import Callable

import numpy as np

from riata.runtime.arrays import Floats, blocks

Strips = Callable[[slice], Floats]
"""Gives some rows of a kernel matrix."""

_STRIP_CELLS = 2**21


def gaussian_strips(points: Floats) -> Strips:
    """Of exp(-distance^2 / 2) between the columns of `points`."""
    halves = np.square(points).sum(axis=0) / 2
    return lambda part: np.exp(points[:, part].T @ points - halves[part, None] - halves)


def factor_strips(factor: Floats) -> Strips:
    precise = factor.astype(np.float64)
    return lambda part: precise[:, part].T @ precise


def pairwise_hsic(first: Strips, second: Strips, n_rows: int) -> float:
    """The normalised inner product of the two kernels, once centred."""
    products, row_sums = np.zeros((2, 2)), np.empty((2, n_rows))
    for part in blocks(n_rows, max(_STRIP_CELLS // n_rows, 1)):
        strips = np.array([first(part), second(part)])
        row_sums[:, part] = strips.sum(axis=2)
        # Centring each row now spares the sums below most of their cancellation.
        cells = (strips - row_sums[:, part, None] / n_rows).reshape(2, -1)
        products += cells @ cells.T
    # What is left to remove is each column's mean, which symmetry gives from the rows' sums.
    row_sums -= row_sums.mean(axis=1, keepdims=True)
    products -= row_sums @ row_sums.T / n_rows
    return float(products[0, 1] / np.sqrt(products[0, 0] * products[1, 1]))
