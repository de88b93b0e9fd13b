"""One pool of threads per fit, with BLAS held to one thread inside it.

Work is split into blocks that do not depend on the number of threads, so neither does a result.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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

# The helper threads of the current fit, and its `n_jobs`. Inside a mapped call there are none.
_helpers: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("helpers", default=None)


class _Fits:
    """The threads that are inside a fit.

    BLAS's thread count is global, so they share one limit on it, and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depths: Counter[int] = Counter()
        self._limit: Any = None
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    def __len__(self) -> int:
        return len(self._depths)

    def __enter__(self) -> None:
        with self._lock:
            if not self._depths:
                self._limit = _blas_libraries().limit(limits=1)
                _let_any_thread_set_limits()
            self._depths[threading.get_ident()] += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._leave(Counter([threading.get_ident()]))

    def _leave(self, depths: Counter[int]) -> None:
        self._depths = self._depths - depths
        if depths and not self._depths:
            self._limit.restore_original_limits()
            _let_any_thread_set_limits()

    def _forget_other_threads(self) -> None:
        others = self._depths.copy()
        del others[threading.get_ident()]
        self._leave(others)
        self._lock.release()


_fits = _Fits()


@cache
def _blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _let_any_thread_set_limits() -> None:
    """threadpoolctl 3.8 heeds only the thread that set a limit, until that thread ends a `with`."""
    with _blas_libraries().limit(limits=None):
        pass


@cache
def _machine_cores() -> int:
    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for: -1 is all cores, -2 all but one, None is one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero whole number or None; got {n_jobs!r}.")
    if n_jobs > 0:
        return n_jobs
    # joblib's worker processes are told their share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores = min(_machine_cores(), int(share)) if share.isdigit() else _machine_cores()
    return max(cores + 1 + n_jobs, 1)


@contextmanager
def parallel(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads, the caller's included, within this block."""
    n_helpers = thread_count(n_jobs) - 1
    with _fits, ThreadPoolExecutor(max(n_helpers, 1)) as pool:
        token = _helpers.set((pool, n_jobs) if n_jobs and n_helpers else None)
        try:
            yield
        finally:
            _helpers.reset(token)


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
    helpers = _helpers.get()
    if helpers is None or len(tasks) < 2:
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

    pool, n_jobs = helpers
    # Fits that run at once share the cores, unless they were given a number of threads.
    n_threads = n_jobs if n_jobs > 0 else thread_count(n_jobs) // len(_fits)
    as_here = np.errstate(**np.geterr())(drain)  # another thread would start from the defaults
    futures = [pool.submit(as_here) for _ in range(min(n_threads, len(tasks)) - 1)]
    token = _helpers.set(None)
    try:
        drain()
    finally:
        _helpers.reset(token)
    for future in futures:
        if not future.cancel():
            future.result()
    return results
