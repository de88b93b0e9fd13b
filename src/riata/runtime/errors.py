"""The warnings of riata. Bad input raises a plain ValueError."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class RiataWarning(UserWarning):
    """The fit ran, but something about the data or the result needs a look."""


def warn(message: str, stacklevel: int) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, RiataWarning, stacklevel=stacklevel + 1)
    else:
        collected.append(message)


@contextmanager
def withheld_warnings() -> Iterator[list[str]]:
    """What this thread passes to `warn` goes to the list instead.

    `warnings.catch_warnings` would take the warnings of other threads too, and two threads that use
    it at once can leave all warnings switched off.
    """
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)
