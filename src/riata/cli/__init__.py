"""Arguments to calls; no statistics."""

import gc
import io
import signal
import sys


def main() -> None:
    """Run the `riata` command."""
    # The system ends the process on Ctrl-C. A KeyboardInterrupt would wait for compiled code to
    # return, and inside Numba's compiler it is printed and then swallowed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if hasattr(signal, "SIGPIPE"):  # end quietly under `riata ... | head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot encode
        sys.stdout.reconfigure(errors="backslashreplace")

    # Imports make a great many objects that last. Passes over all of them, during the run and at
    # its end, would take a good part of a small job's time.
    gc.set_threshold(20_000, 5, 1000)

    from riata.cli.app import app

    try:
        app(prog_name="riata")
    finally:
        gc.freeze()
