"""Writing a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

STANDARD_INPUT = Path("-")


def check_destination(option: str, path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a path that `save` could not write or that is one of `inputs`."""
    with _explaining(path):
        if path.exists():
            if any(_is_same_file(path, source) for source in inputs):
                raise ValueError(f"{option} {str(path)!r} is an input. Choose another name.")
            if not path.is_file():
                raise ValueError(f"{option} {str(path)!r} is not a plain file. Name a file.")
            path.open("r+b").close()  # a rename would not heed that the file is read-only
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def save(path: Path, content: bytes) -> None:
    """Replace the file, or the file that a link points to, in one step."""
    final = path.resolve()
    draft = final.with_name(f".riata-{secrets.token_hex(8)}")
    with _explaining(path), _holding_signals():
        try:
            with draft.open("xb") as file:
                if final.exists():
                    shutil.copymode(final, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)


def _is_same_file(path: Path, source: Path) -> bool:
    if source == STANDARD_INPUT:  # as in `riata select - < table.csv`
        return os.path.samestat(path.stat(), os.fstat(0))
    return source.exists() and path.samefile(source)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Ctrl-C ends the process on the spot, which would leave the draft. Let it wait."""
    held: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    handlers = {n: signal.signal(n, lambda number, _: held.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
