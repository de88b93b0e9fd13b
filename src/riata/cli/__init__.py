"""Arguments to calls; no statistics."""

import io
import os
import signal
import sys

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    """Run the `riata` command."""
    # A KeyboardInterrupt raised inside Numba's compiler is printed and then swallowed.
    signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    if hasattr(signal, "SIGPIPE"):  # end quietly under `riata ... | head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot encode
        sys.stdout.reconfigure(errors="backslashreplace")

    from riata.cli.app import app

    app(prog_name="riata")
