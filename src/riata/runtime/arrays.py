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


def some(values: NDArray[Any]) -> bool:
    """`values.any()`, at a quarter of the fixed cost. A small fit asks this dozens of times."""
    return bool(np.count_nonzero(values))


def every(values: NDArray[Any]) -> bool:
    """Likewise `values.all()`."""
    return bool(np.count_nonzero(values) == values.size)


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Likewise `np.unique`, for a vector without NaN."""
    ordered = values.copy()
    ordered.sort()
    return np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))


def appended(values: NDArray[Any], last: Any) -> NDArray[Any]:
    """Likewise `np.append`, for one entry that fits the vector's type."""
    longer = np.empty(len(values) + 1, values.dtype)
    longer[:-1], longer[-1] = values, last
    return longer


def tally(keys: Ints, n_possible: int) -> tuple[Ints, Ints, Ints]:
    """The keys that occur, each key's place among those, and their counts. Keys start at 0."""
    if n_possible > keys.size:  # then sorting is quicker than counting
        held, places, sizes = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
        return held, places.reshape(keys.shape), sizes
    sizes = np.bincount(keys.ravel())
    held = sizes.nonzero()[0]
    return held, ((sizes > 0).cumsum() - 1)[keys], sizes[held]


def positions_in(known: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` stands in the sorted array `known`; -1 if it is not there."""
    places = np.searchsorted(known, wanted)
    return np.where(np.append(known, -1)[places] == wanted, places, -1)


def are_consecutive(numbers: Ints) -> bool:
    """Whether a slice can stand for them."""
    return len(numbers) > 0 and every(numbers[1:] - numbers[:-1] == 1)


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices that cover `range(length)`, whatever the number of threads."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
