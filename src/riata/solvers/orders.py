"""The orders in which coordinate descent visits the groups.

Where all columns share a factor, sweeps in one order hardly reduce an error that varies slowly
along it. In another order the same error varies fast. Elsewhere one order is quickest. Dense
columns have their factors taken out instead, where that works.
"""

import math

import numpy as np

from riata.runtime.arrays import Ints
from riata.solvers.design import Design
from riata.solvers.groups import grams_of

_N_PAIRS = 200
# Each of these that the columns' mean squared correlation passes, beyond chance, adds an order.
_SHARED = 0.001, 0.2


def scrambling_strides(n_groups: int) -> Ints:
    """Strides that visit every group, in orders unlike each other."""
    strides = [1]
    for share in (0.618, 0.293):
        stride = max(int(share * n_groups), 1)
        while math.gcd(stride, n_groups) > 1:
            stride += 1
        strides.append(stride)
    return np.array(strides)


def count_orders(design: Design, n_columns: int) -> int:
    """How many orders these columns need, judging by some pairs of distant ones."""
    first = np.arange(0, n_columns, n_columns // _N_PAIRS + 1)
    grams = grams_of(design, np.stack([first, (first + n_columns // 3 + 1) % n_columns], axis=1))
    squares = grams[:, 0, 1] ** 2 / (grams[:, 0, 0] * grams[:, 1, 1] + 1e-100)
    return 1 + sum(bool(squares.mean() - 1.4 / design.n_rows > limit) for limit in _SHARED)
