"""Arguments to calls; no statistics."""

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

    from riata.cli.app import app

    app(prog_name="riata")
