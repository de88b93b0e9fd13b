"""How far a long loop has come, for whoever is watching. By default nobody is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

Watcher = Callable[[str, int, int], None]
"""Called, from any thread, with a loop's label, the steps that are done and their total."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def steps(label: str, total: int) -> Iterator[Callable[[], object]]:
    """Gives a function to call after each step. Loops within this one go unreported."""
    watcher, done = _watcher.get(), count(1)
    if watcher is None:
        yield lambda: None
        return
    watcher(label, 0, total)
    with watched(None):
        yield lambda: watcher(label, next(done), total)
