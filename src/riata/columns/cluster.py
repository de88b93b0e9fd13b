"""A Dask array as a source. Dask is imported only when there is one."""

import operator
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import BLOCK_BYTES, ByColumn, Result, Source, Whole, float_type
from riata.runtime.arrays import Floats, Ints, are_consecutive

# Small enough that a worker has room for several, and that a few workers all have some.
_CHUNK_BYTES = BLOCK_BYTES // 4
_MIN_CHUNKS = 8
_MOST_KEPT = 2**14
_FEW_CELLS = 2**21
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

    def __init__(self, array: Any, is_draft: bool = False) -> None:
        """A draft is cut from chunks that the workers hold, and is kept once most of it is read."""
        if np.isnan(array.shape).any():
            array = array.copy().compute_chunk_sizes()
        self.array, self.shape, self.dtype = array, array.shape, float_type(array.dtype)
        self._is_held, self._is_draft = False, is_draft
        self._crosswise: Any = None
        """The same cells cut the other way, if a fit needs both whole rows and whole columns."""
        self._lock = threading.Lock()
        self._fetched: dict[int, Floats] = {}

    def map(
        self,
        function: Callable[..., Result],
        whole: Whole = None,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> list[Result]:
        if whole == "columns" and columns is not None and self._are_few(columns):
            parts = (extra.part(columns) for extra in extras)
            return [function(self.read(columns), slice(0, len(self)), columns, *parts)]
        return _compute([task for task, _ in self._tasks(function, whole, columns, extras)])

    def _are_few(self, columns: Ints) -> bool:
        """Then fetching them, which is done once, beats a task for each of their chunks."""
        return 0 < len(columns) <= min(_FEW_CELLS // max(len(self), 1), self.shape[1] // 64)

    def total(
        self,
        function: Callable[..., Floats],
        whole: Whole,
        columns: Ints | None = None,
        *extras: ByColumn,
    ) -> Floats:
        """Each worker first adds up its own terms, so that only one array leaves it."""
        tasks = self._tasks(function, whole, columns, extras)
        client, by_worker = active_client(), defaultdict(list)
        holders = {} if client is None else client.who_has()
        for task, chunk in tasks:
            by_worker[min(holders.get(chunk.key) or [""])].append(task)
        total = _add_in_pairs([_add_in_pairs(terms) for terms in by_worker.values()])
        return _compute([total])[0]

    def _tasks(
        self,
        function: Callable[..., Any],
        whole: Whole,
        columns: Ints | None,
        extras: tuple[ByColumn, ...],
    ) -> list[tuple[Any, Any]]:
        """Each with its chunk."""
        import dask

        columns = np.arange(self.shape[1]) if columns is None else columns
        is_ready = _is_whole(self.array, whole) or self._crosswise is not None
        held: Ints = np.arange(self.shape[1])
        if (self._is_draft or not is_ready) and 0 < len(columns) < self.shape[1] // 2:
            # Only these columns move, and the chunks that the workers hold stay as they are.
            array = self.array if self._is_draft else self._cut(None)
            array, held = _rechunked(array[:, columns], whole), columns
        else:
            array = self._cut(whole)
        tops, lefts = (np.cumsum([0, *sizes]).tolist() for sizes in array.chunks)
        chunks, places = array.to_delayed(optimize_graph=False), np.searchsorted(held, columns)
        shared, call = _once(partial(_on_chunk, function, self.dtype)), dask.delayed(operator.call)
        spans = [
            (k, _as_range(places[first:last] - left), _as_range(columns[first:last]))
            for k, (left, right) in enumerate(pairwise(lefts))
            for first, last in [np.searchsorted(places, [left, right])]
            if first < last
        ]
        parts = _send(extras, [(own, chunks[0, k]) for k, _, own in spans])
        return [
            (call(shared, chunks[i, k], top, within, own, *own_parts), chunks[i, k])
            for i, (top, bottom) in enumerate(pairwise(tops))
            for (k, within, own), own_parts in zip(spans, parts, strict=True)
            if top < bottom
        ]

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
        return Clustered(self._cut(None)[rows], is_draft=True)

    def take_columns(self, columns: Ints, levels: Floats | None = None) -> "Clustered":
        array: Any = self._cut(None)[:, columns]
        if levels is not None:
            array = np.where(np.isnan(levels), array, array == levels)
        return Clustered(array)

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
            self._is_draft = False
            if not _is_whole(self.array, whole) and 1 not in self.array.numblocks:
                self.array, self._is_held = _rechunked(self.array, whole), False
            if not self._is_held:
                self.array, self._is_held = _held(self.array), True
            if _is_whole(self.array, whole):
                return self.array
            if self._crosswise is None:
                self._crosswise = _held(_rechunked(self.array, whole))
            return self._crosswise


def _compute(tasks: list[Any]) -> list[Any]:
    import dask

    # Residuals and weights belong in the graph, so that a lost worker's can be sent again.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2 GB"}):
        return list(dask.compute(*tasks, optimize_graph=False))


def _held(array: Any) -> Any:
    return array if active_client() is None else array.persist()


def _is_whole(array: Any, whole: Whole) -> bool:
    return whole is None or array.numblocks[whole == "rows"] == 1


def _rechunked(array: Any, whole: Whole) -> Any:
    if _is_whole(array, whole):
        return array
    axis = int(whole == "rows")
    return array.rechunk({axis: -1, 1 - axis: chunk_size(array.shape, array.dtype, 1 - axis)})


def chunk_size(shape: tuple[int, int], dtype: np.dtype[Any], axis: int) -> int:
    """How many whole rows (axis 0) or columns (1) make a chunk."""
    n_chunks = max(shape[0] * shape[1] * dtype.itemsize // _CHUNK_BYTES + 1, _MIN_CHUNKS)
    return -(-shape[axis] // n_chunks)


def _as_range(numbers: Ints) -> Ints | range:
    """Consecutive numbers need not travel."""
    return range(numbers[0], numbers[-1] + 1) if are_consecutive(numbers) else numbers


def _send(extras: tuple[ByColumn, ...], spans: list[tuple[Ints | range, Any]]) -> list[list[Any]]:
    """For each span of columns, its part of each extra. A range's part stays with its chunk."""
    import dask

    def part(extra: ByColumn, own: Ints | range, chunk: Any) -> Any:
        which = slice(own.start, own.stop) if isinstance(own, range) else own
        return dask.delayed(_Sealed(extra.part(which)).open)(chunk)

    ranges = [span for span in spans if isinstance(span[0], range)]
    new = [(extra, *span) for extra in extras for span in ranges if span[0] not in extra.sent]
    if new and active_client() is not None:
        kept = dask.persist(*(part(*each) for each in new), optimize_graph=False)
        for (extra, own, _), sent in zip(new, kept, strict=True):
            extra.sent[own] = sent
    return [
        [
            extra.sent[own]
            if isinstance(own, range) and own in extra.sent
            else part(extra, own, at)
            for extra in extras
        ]
        for own, at in spans
    ]


def _add_in_pairs(terms: list[Any]) -> Any:
    middle = len(terms) // 2
    return _add_in_pairs(terms[:middle]) + _add_in_pairs(terms[middle:]) if middle else terms[0]


def _once(value: Any) -> Any:
    """As a task of its own, it travels once to each worker, and Dask does not look inside it."""
    import dask

    return dask.delayed(_Sealed(value).open)()


@dataclass(frozen=True)
class _Sealed:
    value: Any

    def open(self, *near: Any) -> Any:
        """Dask runs a task where its arguments are."""
        return self.value


def _on_chunk(
    function: Callable[..., Result],
    dtype: Any,
    chunk: Any,
    top: int,
    within: Ints | range,
    own: Ints | range,
    *extras: Any,
) -> Result:
    chunk = chunk if len(within) == chunk.shape[1] else chunk[:, np.asarray(within)]
    columns = np.arange(own.start, own.stop) if isinstance(own, range) else own
    block = np.asarray(chunk.toarray() if sp.issparse(chunk) else chunk, dtype)
    block = block if block.flags.forc else np.ascontiguousarray(block)
    return function(block, slice(top, top + len(block)), columns, *extras)


def _with_place(block: Floats, rows: slice, columns: Ints) -> tuple[slice, int, Floats]:
    return rows, columns[0], block
