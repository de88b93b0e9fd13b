"""What standard error shows while long work goes on."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from riata.cli.output import terminal
from riata.runtime.progress import watched

_QUIET_SECONDS = 1.0
_QUIET_COMPILING = 0.75
_COMPILING = "Compiling for this machine. Later runs skip this wait."
_COMPILING_EACH_TIME = (
    "Compiling for this machine. No cache folder can be written to, so every run will. "
    "Set NUMBA_CACHE_DIR to one that can."
)


@contextmanager
def showing_progress(doing: str) -> Iterator[None]:
    """A bar at a terminal. It fills for loops that report their steps, and pulses in between."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    class CursorKeepingConsole(Console):
        def show_cursor(self, show: bool = True) -> bool:
            return False  # Ctrl-C ends the process on the spot, and would leave it hidden

    console = CursorKeepingConsole(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4
    )
    task = bar.add_task(doing, total=None)

    def show(label: str, done: int, total: int) -> None:
        state = bar.tasks[task]  # `update` cannot go back to a bar without a total
        if done < total:
            state.description, state.completed, state.total = f"{label} {done}/{total}", done, total
        else:
            state.description, state.total = doing, None

    start = threading.Timer(_QUIET_SECONDS, bar.start)
    if console.is_interactive:
        start.start()
    try:
        with watched(show):
            yield
    finally:
        start.cancel()
        if console.is_interactive:
            start.join()
            bar.stop()


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say once why a first run is slow. Input that is refused at once gets its error alone."""
    from numba.core import event

    class Announcer(event.Listener):
        message: str | None = None
        due = math.inf

        def on_start(self, compilation: event.Event) -> None:
            if self.message is None:
                is_kept = compilation.data["dispatcher"].stats.cache_path is not None
                self.message = _COMPILING if is_kept else _COMPILING_EACH_TIME
                self.due = time.monotonic() + _QUIET_COMPILING
            self.on_end(compilation)

        def on_end(self, _: event.Event) -> None:
            if self.message and time.monotonic() >= self.due:
                self.due = math.inf
                terminal.print_message("Note", self.message)

    with event.install_listener("numba:compile", Announcer()):
        yield
