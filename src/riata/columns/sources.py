"""X that is not a float array in memory, and so is read a block at a time.

The functions here also take X that is in memory, dense or sparse, as a single block.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.threads import parallel_map

Result = TypeVar("Result")
Whole = Literal["columns", "rows", None]
"""What a block must hold the whole of."""

BLOCK_BYTES = 2**28
_COPY_CELLS = 2**20


class Source(ABC):
    """A matrix whose blocks are contiguous arrays of `dtype`, float32 or float64."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    is_remote = False

    @abstractmethod
    def map(
        self,
        function: Callable[[Floats, slice, Ints], Result],
        whole: Whole = None,
        columns: Ints | None = None,
    ) -> list[Result]:
        """`function(block, its rows, its columns)` for blocks that cover the sorted `columns`.

        The blocks come in the order of their rows, then of their columns. `function` may run in
        another process: it must not hold X, or change anything.
        """

    @abstractmethod
    def read(self, columns: Ints) -> Floats:
        """A few columns."""

    @abstractmethod
    def take_rows(self, rows: Ints) -> "Source":
        """Nothing is read yet."""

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
        function: Callable[[Floats, slice, Ints], Result],
        whole: Whole = None,
        columns: Ints | None = None,
    ) -> list[Result]:
        columns = np.arange(self.shape[1]) if columns is None else columns
        n_rows, n_cells = len(self), BLOCK_BYTES // self.dtype.itemsize
        if whole == "rows" or (whole is None and self._by_row):
            size = max(n_cells // max(len(columns), 1), 1)
            tiles = [(rows, columns) for rows in blocks(n_rows, size)]
        else:
            parts = blocks(len(columns), max(n_cells // n_rows, 1))
            tiles = [(slice(0, n_rows), columns[part]) for part in parts]
        return [function(self._block(*tile), *tile) for tile in tiles if len(columns) > 0]

    def read(self, columns: Ints) -> Floats:
        return self._block(slice(0, len(self)), columns)

    def take_rows(self, rows: Ints) -> "Stored":
        return Stored(self._array, rows if self._rows is None else self._rows[rows])

    def _block(self, rows: slice, columns: Ints) -> Floats:
        is_run = len(columns) > 0 and (np.diff(columns) == 1).all()
        array = self._array[:, columns[0] : columns[-1] + 1] if is_run else self._array
        array, chosen = (array[rows], None) if self._rows is None else (array, self._rows[rows])
        if is_run and chosen is None and array.dtype == self.dtype and array.flags.forc:
            return array
        shape = rows.stop - rows.start, len(columns)
        block = np.empty(shape, self.dtype, order="C" if self._by_row else "F")

        def copy_rows(part: slice) -> None:
            if chosen is None or is_run:
                cells = array[part if chosen is None else chosen[part]]
                block[part] = cells if is_run else cells[:, columns]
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


def map_columns(
    function: Callable[[Matrix, Ints, Ints], Result], X: Matrix, columns: Ints
) -> list[Result]:
    """`function(block, places, numbers)` over the sorted `columns`, which may not be empty.

    The columns at `places` in the block are those with these `numbers` in X.
    """
    if not isinstance(X, Source):
        return [function(X, columns, columns)]
    return X.map(
        lambda block, _, own: function(block, np.arange(len(own)), own), "columns", columns
    )
