"""Vector operations for kernels. They take mixed precisions, which BLAS does not."""

from riata.runtime.arrays import Floats
from riata.runtime.compiled import kernel


@kernel
def dot(first: Floats, second: Floats) -> float:
    """The inner product, over the length of `second`."""
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total


@kernel
def add_multiple(vector: Floats, multiple: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += multiple * other[i]
