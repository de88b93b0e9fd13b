"""A Dask array as a source. Dask is imported only when there is one."""

import operator
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import BLOCK_BYTES, Result, Source, Whole, float_type
from riata.runtime.arrays import Floats, Ints

# Small enough that a worker has room for several, and that a few workers all have some.
_CHUNK_BYTES = BLOCK_BYTES // 4
_MIN_CHUNKS = 8
_MOST_KEPT = 2**14
_MOST_FOR_EACH_WORKER = 2**29


def is_dask(values: Any) -> bool:
    return "dask.array" in sys.modules and isinstance(values, sys.modules["dask.array"].Array)


def active_client() -> Any:
    """The `distributed.Client` that Dask would compute with, or None."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


class Clustered(Source):
    """The blocks stay with the workers, which can make them again if one of them is lost."""

    is_remote = True

    def __init__(self, array: Any) -> None:
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        self.array, self.shape, self.dtype = array, array.shape, float_type(array.dtype)
        self._is_held = False
        self._lock = threading.Lock()
        self._fetched: dict[int, Floats] = {}

    def map(
        self,
        function: Callable[[Floats, slice, Ints], Result],
        whole: Whole = None,
        columns: Ints | None = None,
    ) -> list[Result]:
        import dask

        columns = np.arange(self.shape[1]) if columns is None else columns
        array = self._cut(whole)
        tops, lefts = (np.cumsum([0, *sizes]).tolist() for sizes in array.chunks)
        chunks = array.to_delayed(optimize_graph=False)
        shared = _once(partial(_on_chunk, function, self.dtype))
        tasks = [
            dask.delayed(operator.call)(shared, chunks[i, k], top, left, columns[first:last])
            for i, (top, bottom) in enumerate(pairwise(tops))
            for k, left in enumerate(lefts[:-1])
            for first, last in [np.searchsorted(columns, [left, lefts[k + 1]])]
            if first < last and top < bottom
        ]
        return list(dask.compute(*tasks, optimize_graph=False))

    def read(self, columns: Ints) -> Floats:
        """Those of a working set are kept, as far as there is room."""
        if len(columns) > _MOST_KEPT:
            distinct, places = np.unique(columns, return_inverse=True)
            return self._fetch(distinct)[places].T
        found = {j: self._fetched.get(j) for j in columns.tolist()}
        if missing := sorted(j for j, cells in found.items() if cells is None):
            new = dict(zip(missing, self._fetch(np.array(missing)), strict=True))
            n_bytes = (len(self._fetched) + len(new)) * len(self) * self.dtype.itemsize
            self._fetched = new if n_bytes > BLOCK_BYTES else self._fetched | new
            found |= new
        asked = np.array([found[j] for j in columns.tolist()], self.dtype)
        return asked.reshape(len(columns), len(self)).T

    def _fetch(self, columns: Ints) -> Floats:
        """Sorted columns, as rows."""
        block = np.empty((len(columns), len(self)), self.dtype)
        for rows, first, cells in self.map(_with_place, columns=columns):
            start = np.searchsorted(columns, first)
            block[start : start + cells.shape[1], rows] = cells.T
        return block

    def take_rows(self, rows: Ints) -> "Clustered":
        return Clustered(self._cut(None)[rows])

    @property
    def fits_a_worker(self) -> bool:
        return self.array.nbytes <= _MOST_FOR_EACH_WORKER

    def spread(self, function: Callable[[Any, Any], Result], items: Iterable[Any]) -> list[Result]:
        """`function(X, item)` for each item, on workers that each get the whole of X once."""
        import dask

        whole = self._cut(None).rechunk(-1).to_delayed()[0, 0]
        shared = _once(function)
        tasks = [dask.delayed(operator.call)(shared, whole, _once(item)) for item in items]
        return list(dask.compute(*tasks))

    def _cut(self, whole: Whole) -> Any:
        """The array in chunks of whole columns or rows, held by the cluster if there is one."""
        with self._lock:
            axis = {"columns": 0, "rows": 1, None: None}[whole]
            if axis is not None and self.array.numblocks[axis] > 1:
                n_chunks = max(self.array.nbytes // _CHUNK_BYTES + 1, _MIN_CHUNKS)
                size = -(-self.shape[1 - axis] // n_chunks)
                self.array, self._is_held = self.array.rechunk({axis: -1, 1 - axis: size}), False
            if not self._is_held and active_client() is not None:
                self.array, self._is_held = self.array.persist(), True
            return self.array


def _once(value: Any) -> Any:
    """As a task of its own, it travels once to each worker, and Dask does not look inside it."""
    import dask

    return dask.delayed(_Sealed(value).open)()


@dataclass(frozen=True)
class _Sealed:
    value: Any

    def open(self) -> Any:
        return self.value


def _on_chunk(
    function: Callable[..., Result], dtype: Any, chunk: Any, top: int, left: int, columns: Ints
) -> Result:
    chunk = chunk if len(columns) == chunk.shape[1] else chunk[:, columns - left]
    block = np.asarray(chunk.toarray() if sp.issparse(chunk) else chunk, dtype)
    block = block if block.flags.forc else np.ascontiguousarray(block)
    return function(block, slice(top, top + len(block)), columns)


def _with_place(block: Floats, rows: slice, columns: Ints) -> tuple[slice, int, Floats]:
    return rows, columns[0], block
