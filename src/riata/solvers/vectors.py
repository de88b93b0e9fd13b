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
def largest_gap(first: Floats, second: Floats) -> float:
    # Non-negative floats are ordered like their bits, and a maximum of integers vectorises.
    largest = np.int64(0)
    for i in range(len(first)):
        largest = max(largest, np.float64(abs(first[i] - second[i])).view(np.int64))
    return np.int64(largest).view(np.float64)


@kernel
def add_multiple(vector: Floats, multiple: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += multiple * other[i]
