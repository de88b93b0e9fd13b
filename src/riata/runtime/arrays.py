"""Array type names, and the normal form in which arrays reach compiled kernels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
# A NumPy array or a SciPy sparse matrix, rows by columns.
Matrix: TypeAlias = Any


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Numba compiles once per flag, so the caller's data always carries it."""
    view = array.view()
    view.flags.writeable = False
    return view


def positions_in(known: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` stands in the sorted array `known`; -1 if it is not there."""
    places = np.searchsorted(known, wanted)
    return np.where(np.append(known, -1)[places] == wanted, places, -1)


def are_consecutive(numbers: Ints) -> bool:
    """Whether a slice can stand for them."""
    return len(numbers) > 0 and bool((np.diff(numbers) == 1).all())


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices that cover `range(length)`, whatever the number of threads."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
