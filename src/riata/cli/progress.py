"""One line on standard error that shows long work going on. Only a terminal gets it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from riata.cli import terminal
from riata.runtime.progress import watched

_QUIET_SECONDS = 1.0


@contextmanager
def showing_progress(doing: str) -> Iterator[None]:
    """The bar fills for loops that report their steps, and pulses in between."""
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
    """At a terminal, say once why a first run is slow."""
    from numba.core import event

    class Announcer(event.Listener):
        pending = sys.stderr.isatty()

        def on_start(self, _: object) -> None:
            if self.pending:
                self.pending = False
                terminal.print_message(
                    "Note", "Compiling for this machine. Later runs skip this wait."
                )

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
