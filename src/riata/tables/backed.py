"""A matrix in an HDF5 file that is compressed or sparse, and so cannot be mapped as it lies."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import float_type
from riata.runtime.arrays import Ints, Matrix
from riata.runtime.progress import steps
from riata.runtime.scratch import scratch_array
from riata.tables import limits


class Backed:
    """Stands in for the matrix `stored`, a dataset or a group in AnnData's sparse encoding."""

    def __init__(self, path: Path, stored: Any) -> None:
        self._path, self._key = path, stored.name
        encoding = stored.attrs.get("encoding-type")
        self.is_sparse = encoding in ("csr_matrix", "csc_matrix")
        self._by_column = encoding == "csc_matrix"
        self.shape = tuple(map(int, stored.attrs["shape"] if self.is_sparse else stored.shape))
        values = stored["data"] if self.is_sparse else stored
        self.n_stored, self.dtype = values.size, values.dtype

    def take(self, rows: Ints, columns: Ints) -> Matrix:
        """These rising rows and columns, as an array or a CSC matrix; on disk if it is large."""
        if self.is_sparse:
            return self._take_sparse(rows, columns)
        taken = scratch_array((len(rows), len(columns)), self.dtype)
        for top, _, strip in self._strips(rows, columns):
            taken[top : top + len(strip)] = strip
        return taken

    def _take_sparse(self, rows: Ints, columns: Ints) -> Matrix:
        sizes = np.zeros(len(columns), np.int64)
        for _, left, strip in self._strips(rows, columns):
            sizes[left : left + strip.shape[1]] += strip.count_nonzero(axis=0)
        index = sp.get_index_dtype(maxval=max(sizes.sum(), len(rows), len(columns)))
        starts = np.r_[0, sizes.cumsum()].astype(index)
        data, indices = (
            scratch_array((int(starts[-1]),), t) for t in (float_type(self.dtype), index)
        )
        free = starts[:-1].copy()
        for top, left, strip in self._strips(rows, columns):
            strip, own = strip.tocsc(), slice(left, left + strip.shape[1])
            strip.eliminate_zeros()
            counts = np.diff(strip.indptr)
            places = np.repeat(free[own] - strip.indptr[:-1], counts) + np.arange(strip.nnz)
            data[places], indices[places] = strip.data, strip.indices + top
            free[own] += counts
        return sp.csc_array((data, indices, starts), shape=(len(rows), len(columns)))

    def _strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[int, int, Matrix]]:
        """Parts of the result in the order of the file, each after its first row and column."""
        import h5py

        along, across = (columns, rows) if self._by_column else (rows, columns)
        try:
            with h5py.File(self._path, "r") as file:
                stored = file[self._key]
                cuts = self._cuts(stored)
                with steps("Reading blocks", len(cuts) - 1) as step:
                    for start, stop in pairwise(cuts):
                        first, last = np.searchsorted(along, [start, stop]).tolist()
                        if first < last:
                            strip = self._read(stored, start, stop)
                            if len(across) < strip.shape[1]:
                                strip = strip[:, across]
                            if last - first < stop - start:
                                strip = strip[along[first:last] - start]
                            yield (0, first, strip.T) if self._by_column else (first, 0, strip)
                        step()
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(f"The file is damaged: {error}.") from error

    def _cuts(self, stored: Any) -> list[int]:
        n_lines, n_cells = self.shape[self._by_column], limits.MOST_CELLS_HELD // 4
        if self.is_sparse:
            starts = stored["indptr"][:-1]
            return [0, *(np.flatnonzero(np.diff(starts // n_cells)) + 1).tolist(), n_lines]
        # A chunk is unpacked whole, so each is read once if it is not too tall.
        size, chunk = n_cells // self.shape[1] + 1, (stored.chunks or (1,))[0]
        return [*range(0, n_lines, min(-(-size // chunk) * chunk, 4 * size)), n_lines]

    def _read(self, stored: Any, start: int, stop: int) -> Matrix:
        """Rows, or columns as rows."""
        if not self.is_sparse:
            return stored[start:stop]
        starts = stored["indptr"][start : stop + 1]
        own = slice(starts[0], starts[-1])
        data = stored["data"][own].astype(float_type(self.dtype), copy=False)
        shape = stop - start, self.shape[not self._by_column]
        strip = sp.csr_array((data, stored["indices"][own], starts - starts[0]), shape=shape)
        strip.check_format()  # compiled code will trust the indices
        strip.sum_duplicates()
        return strip
