"""One pool of threads per fit, with BLAS held to one thread inside it.

Work is split into blocks that do not depend on the number of threads, so neither does a result.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from threadpoolctl import ThreadpoolController

from riata.runtime.progress import steps

Item = TypeVar("Item")
Result = TypeVar("Result")

# The block that lends its threads to `parallel_map`. Inside a mapped call there is none.
_lender: ContextVar["parallel | None"] = ContextVar("lender", default=None)


class _Fits:
    """The threads that are inside a fit.

    BLAS's thread count is global, so they share one limit on it, and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depths: dict[int, int] = {}
        self._own_limits: list[int] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    def __len__(self) -> int:
        return len(self._depths)

    def enter(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            if not self._depths:
                self._own_limits = [blas.get_num_threads() for blas in _blas_libraries()]
                _set_blas_limits([1] * len(self._own_limits))
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def leave(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._depths[thread] -= 1
            if self._depths[thread] == 0:
                self._forget(thread)

    def _forget(self, thread: int) -> None:
        del self._depths[thread]
        if not self._depths:
            _set_blas_limits(self._own_limits)

    def _forget_other_threads(self) -> None:
        for thread in set(self._depths) - {threading.get_ident()}:
            self._forget(thread)
        self._lock.release()


_fits = _Fits()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _no_limit() -> Any:
    return ThreadpoolController().select(user_api=[]).limit()


def _set_blas_limits(limits: list[int]) -> None:
    # threadpoolctl 3.8 heeds only the thread that set a limit, until that thread ends a `with`.
    with _no_limit():
        for blas, limit in zip(_blas_libraries(), limits, strict=True):
            blas.set_num_threads(limit)


@cache
def _machine_cores() -> int:
    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for: -1 is all cores, -2 all but one, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, (int, Integral)) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero whole number or None; got {n_jobs!r}.")
    if n_jobs > 0:
        return n_jobs
    # joblib's worker processes are told their share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_machine_cores(), int(share)) if share.isdigit() else _machine_cores()
    return max(cores + 1 + n_jobs, 1)


class parallel:
    """Let `parallel_map` use `n_jobs` threads, the caller's included, within this block."""

    def __init__(self, n_jobs: int | None) -> None:
        self._n_threads, self._takes_all = thread_count(n_jobs), (n_jobs or 1) < 0
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> None:
        _fits.enter()
        self._token = _lender.set(self if self._n_threads > 1 else None)

    def __exit__(self, *exception: object) -> None:
        try:
            _lender.reset(self._token)
            if self._pool is not None:
                self._pool.shutdown()
        finally:
            _fits.leave()

    def lend(self, work: Callable[[], None], most: int) -> list[Future[None]]:
        """Start `work` on each free thread, but on no more than `most`."""
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._n_threads - 1)
        # Fits that run at once share the cores, unless they were given a number of threads.
        n_threads = self._n_threads // len(_fits) if self._takes_all else self._n_threads
        return [self._pool.submit(work) for _ in range(min(n_threads - 1, most))]


@contextmanager
def in_series() -> Iterator[None]:
    """Within this block `parallel_map` uses the caller's thread alone."""
    token = _lender.set(None)
    try:
        yield
    finally:
        _lender.reset(token)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
) -> list[Result]:
    """`[function(item) for item in items]` on the fit's threads. Nested calls run in place.

    With a `label`, the items are steps of a progress bar, if there is one.
    """
    tasks = list(items)
    if label is not None:
        with steps(label, len(tasks)) as step:
            return parallel_map(lambda item: (function(item), step())[0], tasks)
    if len(tasks) < 2 or (lender := _lender.get()) is None:
        return [function(item) for item in tasks]

    results: list[Any] = [None] * len(tasks)
    queue = iter(range(len(tasks)))

    def drain() -> None:
        try:
            for position in queue:
                results[position] = function(tasks[position])
        finally:
            for _ in queue:  # after an error or Ctrl-C, no thread starts another task
                pass

    as_here = np.errstate(**np.geterr())(drain)  # another thread would start from the defaults
    futures = lender.lend(as_here, len(tasks) - 1)
    with in_series():
        drain()
    for future in futures:
        if not future.cancel():
            future.result()
    return results
