"""A Cholesky factor that grows and shrinks with an active set.

The factor of a k x k matrix is the lower triangle of `factor[:k, :k]`, in a larger C-ordered array.
"""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel


@kernel
def solve_lower(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector[:size]` with L^-1 times it."""
    first = 0
    while first < size and vector[first] == 0:  # leading zeros stay zeros, and cost nothing
        first += 1
    tail = vector[first:]
    for i in range(size - first):
        row = factor[first + i, first:]
        total = 0.0
        for j in range(i):
            total += row[j] * tail[j]
        tail[i] = (tail[i] - total) / row[i]


@kernel
def solve_upper(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector[:size]` with L'^-1 times it."""
    for i in range(size - 1, -1, -1):
        row = factor[i]
        value = vector[i] / row[i]
        vector[i] = value
        for j in range(i):
            vector[j] -= value * row[j]


@kernel
def append(factor: Floats, size: int, diagonal: float, min_pivot: float) -> bool:
    """Grow the factor by a variable whose products with the others are in `factor[size, :size]`.

    Returns False if at most the share `min_pivot` of the variable lies outside the others' span.
    Either way `factor[size, :size]` then holds L^-1 times those products.
    """
    row = factor[size]
    solve_lower(factor, size, row)
    pivot = diagonal
    for j in range(size):
        pivot -= row[j] * row[j]
    if pivot <= min_pivot * diagonal:
        return False
    row[size] = np.sqrt(pivot)
    return True


@kernel
def remove(factor: Floats, size: int, position: int) -> None:
    """Delete the variable at `position`; those after it move up by one."""
    cosines, sines = np.empty(size), np.empty(size)
    for i in range(position, size - 1):
        source, row = factor[i + 1], factor[i]
        for j in range(position):
            row[j] = source[j]
        carry = source[position]
        for j in range(position, i):
            row[j] = cosines[j] * carry + sines[j] * source[j + 1]
            carry = cosines[j] * source[j + 1] - sines[j] * carry
        row[i] = np.sqrt(carry * carry + source[i + 1] * source[i + 1])
        cosines[i], sines[i] = carry / row[i], source[i + 1] / row[i]
