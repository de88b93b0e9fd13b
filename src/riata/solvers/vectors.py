"""Vector operations for kernels. They take mixed precisions, which BLAS does not."""

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel


@kernel
def dot(first: Floats, second: Floats) -> float:
    """The inner product, over the length of `second`."""
    total = 0.0
    for i in range(len(second)):
        total += np.float64(first[i]) * second[i]
    return total


@kernel
def size_bits(number: float) -> np.int64:
    """Sizes are ordered like their bits, and a maximum of integers vectorises."""
    return np.float64(abs(number)).view(np.int64)


@kernel
def largest_gap(first: Floats, second: Floats) -> float:
    largest = np.int64(0)
    for i in range(len(first)):
        largest = max(largest, size_bits(first[i] - second[i]))
    return np.int64(largest).view(np.float64)


@kernel
def add_multiple(vector: Floats, multiple: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += multiple * other[i]
