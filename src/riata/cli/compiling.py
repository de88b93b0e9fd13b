"""A second process that shares the compiling of a first run, since Numba uses one core."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def sharing_compilation(rehearsal: Callable[[], Any]) -> Iterator[None]:
    """If the block has to compile, run `rehearsal` in another process until the block ends.

    It should need what the block will need later. The block then finds that in the disk cache.
    """
    from numba.core import event

    from riata.runtime.threads import thread_count

    helpers = []

    class Starter(event.Listener):
        is_due = thread_count(-1) > 1

        def on_start(self, compilation: event.Event) -> None:
            if self.is_due and compilation.data["dispatcher"].stats.cache_path is not None:
                self.is_due = False
                spawning = multiprocessing.get_context("spawn")
                helper = spawning.Process(target=_rehearse, args=[pickle.dumps(rehearsal)])
                with suppress(OSError):  # the block can do without it
                    helper.start()
                    helpers.append(helper)

        def on_end(self, _: event.Event) -> None:
            pass

    try:
        with event.install_listener("numba:compile", Starter()):
            yield
    finally:
        for helper in helpers:
            helper.terminate()
            helper.join()


def _rehearse(pickled: bytes) -> None:
    """In silence: the command meets any warning or error itself."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    pickle.loads(pickled)()


def _end_with_parent() -> None:
    """A signal ends the command at once, so it cannot end this process first."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
