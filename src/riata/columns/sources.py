"""X that is not a float array in memory, and so is read a block at a time.

The functions here also take X that is in memory, dense or sparse, as a single block.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, Literal, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from riata.runtime.arrays import Floats, Ints, Matrix, are_consecutive, blocks
from riata.runtime.lockstep import together
from riata.runtime.threads import parallel_map

Result = TypeVar("Result")
Whole = Literal["columns", "rows", None]
"""What a block must hold the whole of."""

BLOCK_BYTES = 2**28
_COPY_CELLS = 2**20
# A copy of this size stays in the cache, and the allocator uses its pages again for the next.
_SLAB_BYTES = 24 * 2**20
_MIN_SLAB_COLUMNS = 512


class ByColumn:
    """Named arrays with an entry for each column, of which a block is given its own part."""

    def __init__(self, **arrays: Any) -> None:
        self._arrays = arrays
        self.sent: dict[Any, Any] = {}
        """The parts that workers already hold."""

    def part(self, columns: Ints | slice) -> dict[str, Any]:
        return {name: values[columns] for name, values in self._arrays.items()}


class Source(ABC):
    """A matrix whose blocks are contiguous arrays of `dtype`, float32 or float64."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    is_remote = False

    @abstractmethod
    def map(
        self,
        function: Callable[..., Result],
        whole: Whole = None,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> list[Result]:
        """`function(block, its rows, its columns, *its extras)` over the sorted `columns`.

        The blocks come in the order of their rows, then of their columns. `function` may run in
        another process: it must not hold X, or change anything.
        """

    @abstractmethod
    def total(
        self,
        function: Callable[..., Floats],
        whole: Whole,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> Floats:
        """The sum of the new arrays that `map` would list, without holding them all."""

    @abstractmethod
    def read(self, columns: Ints) -> Floats:
        """A few columns."""

    @abstractmethod
    def take_rows(self, rows: Ints) -> "Source":
        """Nothing is read yet."""

    @abstractmethod
    def take_columns(self, columns: Ints, levels: Floats | None = None) -> "Source":
        """Where `levels` is not NaN, the new column is 1 if the old one has that value, else 0."""

    def uncut(self) -> "Source":
        """As one block, if that copies nothing. For a function that cuts up its block itself."""
        return self

    def read_shared(self, columns: Ints) -> tuple[Floats, Ints]:
        """At least these columns, and which, in order. Calls in lockstep are read as one."""
        return together(self._read_union, columns, cost=1)

    def _read_union(self, requests: list[Ints]) -> list[tuple[Floats, Ints]]:
        union = np.unique(np.concatenate(requests))
        return [(self.read(union), union)] * len(requests)

    @property
    def is_tall(self) -> bool:
        return self.shape[0] >= self.shape[1]

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """All of it, for a method that cannot stream."""
        return np.asarray(self.read(np.arange(self.shape[1])), dtype)


class Stored(Source):
    """An array of any numeric type and order, usually mapped from a file."""

    def __init__(self, array: NDArray[Any], rows: Ints | None = None) -> None:
        self._array, self._rows = np.asarray(array), rows
        self.shape = len(array if rows is None else rows), array.shape[1]
        self.dtype = float_type(array.dtype)
        self._by_row = abs(array.strides[0]) >= abs(array.strides[1])

    def map(
        self,
        function: Callable[..., Result],
        whole: Whole = None,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> list[Result]:
        return list(self._each(function, whole, columns, extras))

    def total(
        self,
        function: Callable[..., Floats],
        whole: Whole,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> Floats:
        return reduce(operator.iadd, self._each(function, whole, columns, extras))

    def _each(
        self,
        function: Callable[..., Result],
        whole: Whole,
        columns: Ints | None,
        extras: tuple[ByColumn, ...],
    ) -> Iterator[Result]:
        columns = np.arange(self.shape[1]) if columns is None else columns
        for rows, own in self._tiles(whole, columns) if len(columns) > 0 else []:
            which = slice(None) if len(own) == self.shape[1] else own
            yield function(self._block(rows, own), rows, own, *(e.part(which) for e in extras))

    def _tiles(self, whole: Whole, columns: Ints) -> list[tuple[slice, Ints]]:
        n_rows, n_cells = len(self), BLOCK_BYTES // self.dtype.itemsize
        if whole == "rows" or (whole is None and self._by_row):
            return [(rows, columns) for rows in blocks(n_rows, max(n_cells // len(columns), 1))]
        slab = max(_SLAB_BYTES // self.dtype.itemsize // n_rows, _MIN_SLAB_COLUMNS)
        parts = blocks(len(columns), max(min(n_cells // n_rows, slab), 1))
        return [(slice(0, n_rows), columns[part]) for part in parts]

    def read(self, columns: Ints) -> Floats:
        return self._block(slice(0, len(self)), columns)

    def take_rows(self, rows: Ints) -> "Stored":
        return Stored(self._array, rows if self._rows is None else self._rows[rows])

    def take_columns(self, columns: Ints, levels: Floats | None = None) -> "Stored":
        return _Derived(self, columns, levels)

    def uncut(self) -> "Stored":
        is_ready = self._array.dtype == self.dtype and self._array.flags.forc
        return _Uncut(self._array) if is_ready and self._rows is None else self

    def _block(self, rows: slice, columns: Ints) -> Floats:
        is_run = are_consecutive(columns)
        array = self._array[:, columns[0] : columns[-1] + 1] if is_run else self._array
        array, chosen = (array[rows], None) if self._rows is None else (array, self._rows[rows])
        if is_run and chosen is None and array.dtype == self.dtype and array.flags.forc:
            return array
        shape = rows.stop - rows.start, len(columns)
        block = np.empty(shape, self.dtype, order="C" if self._by_row else "F")

        def copy_rows(part: slice) -> None:
            if chosen is None or is_run:
                cells = array[part if chosen is None else chosen[part]]
                if not is_run:  # `take` goes row by row, but would first copy a strided array
                    cells = (
                        cells.take(columns, 1) if cells.flags.c_contiguous else cells[:, columns]
                    )
                block[part] = cells
            else:
                block[part] = array[np.ix_(chosen[part], columns)]

        def copy_columns(part: slice) -> None:
            cells = array[:, part if is_run else columns[part]]
            block[:, part] = cells if chosen is None else cells.T.take(chosen, axis=1).T

        if self._by_row:
            parallel_map(copy_rows, blocks(shape[0], _COPY_CELLS // max(shape[1], 1) + 1))
        else:
            parallel_map(copy_columns, blocks(shape[1], _COPY_CELLS // len(array) + 1))
        return block


class _Derived(Stored):
    """What `take_columns` makes of a stored array, a block at a time."""

    def __init__(self, origin: Stored, columns: Ints, levels: Floats | None) -> None:
        self._origin, self._columns, self._levels = origin, columns, levels
        self.shape, self.dtype = (len(origin), len(columns)), origin.dtype
        self._by_row = origin._by_row

    def take_rows(self, rows: Ints) -> "Stored":
        return _Derived(self._origin.take_rows(rows), self._columns, self._levels)

    def uncut(self) -> "Stored":
        return self

    def _block(self, rows: slice, columns: Ints) -> Floats:
        block = self._origin._block(rows, self._columns[columns])
        if self._levels is None or np.isnan(levels := self._levels[columns]).all():
            return block
        block = block if block.flags.owndata else block.copy(order="K")
        return np.equal(block, levels, out=block, where=~np.isnan(levels))


class _Uncut(Stored):
    def _tiles(self, whole: Whole, columns: Ints) -> list[tuple[slice, Ints]]:
        if len(columns) < self.shape[1]:
            return super()._tiles(whole, columns)
        return [(slice(0, len(self)), columns)]


def float_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The smaller float that holds every value of the type."""
    return np.dtype(np.float32 if np.can_cast(stored, np.float32) else np.float64)


def dense_columns(X: Matrix, columns: Ints | list[int]) -> Floats:
    """A few columns, as a float64 array."""
    block: Matrix = (
        X.read(np.asarray(columns, np.int64)) if isinstance(X, Source) else X[:, columns]
    )
    return np.asarray(block.toarray() if sp.issparse(block) else block, dtype=np.float64)


def take_rows(X: Matrix, rows: Ints) -> Matrix:
    return X.take_rows(rows) if isinstance(X, Source) else X[rows]


def sample_rows(X: Matrix, most: int) -> Matrix:
    """Evenly spaced rows, no more than `most`. An array's are a view."""
    step = -(-X.shape[0] // most)
    if step == 1:
        return X
    return X.take_rows(np.arange(0, len(X), step)) if isinstance(X, Source) else X[::step]


def column_sums(X: Source, function: Callable[..., Floats], *extras: ByColumn) -> Floats:
    """Sums over all rows, given a block's as an array whose last axis is its columns."""
    if X.is_tall:
        return X.total(function, "rows", None, *extras)
    return np.concatenate(X.map(function, "columns", None, *extras), axis=-1)


def map_columns(
    function: Callable[[Matrix, Ints, Ints], Result], X: Matrix, columns: Ints
) -> list[Result]:
    """`function(block, places, numbers)` over the sorted `columns`, which may not be empty.

    The columns at `places` in the block are those with these `numbers` in X.
    """
    if not isinstance(X, Source):
        return [function(X, columns, columns)]
    return (X if X.is_tall else X.uncut()).map(
        lambda block, _, own: function(block, np.arange(len(own)), own), "columns", columns
    )
