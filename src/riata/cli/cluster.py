"""`--scheduler`: the features go to the workers of a Dask cluster, which need not see the file."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from riata.runtime.arrays import Matrix, blocks
from riata.runtime.progress import steps

_SECONDS_TO_ANSWER, _SECONDS_FOR_A_WORKER = 5, 30
_ATTEMPTS = 3


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A `distributed.Client` whose workers can run this version of riata; None for no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("--scheduler needs Dask: pip install 'riata[dask]'.") from error

    with ExitStack() as stack:
        log = logging.getLogger("distributed")  # it would print a traceback beside our message
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL + 1)
        if hasattr(signal, "SIGPIPE") and threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a lost peer must not end us
            stack.callback(signal.signal, signal.SIGPIPE, before)
        try:
            client = stack.enter_context(Client(address, timeout=_SECONDS_TO_ANSWER))
        except (OSError, ValueError, TypeError) as error:
            raise ValueError(
                f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
                "printed, such as tcp://HOST:8786."
            ) from error
        _check_workers(client, address)
        yield client


def run_on(client: Any, X: Matrix, work: Callable[[Any], Any]) -> Any:
    """`work(X as a Dask array)`. A lost worker's blocks go with it, so all are then sent again."""
    from distributed import KilledWorker

    attempts_left = _ATTEMPTS
    while True:
        try:
            return work(_send(client, X))
        except (CancelledError, KilledWorker, OSError) as error:
            attempts_left -= 1
            if not attempts_left or client.status != "running":
                raise ValueError(
                    "The Dask cluster keeps losing workers, or is gone. Check its logs, and that "
                    "the workers have memory for the table."
                ) from error


def _check_workers(client: Any, address: str) -> None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError as error:
        raise ValueError(
            f"The Dask scheduler has no workers. Start some with `dask worker {address}`."
        ) from error
    try:
        theirs = set(client.run(version, "riata").values())
    except PackageNotFoundError:
        theirs = set()
    if theirs != {version("riata")}:
        raise ValueError(f"Install riata {version('riata')} on every worker of the Dask cluster.")


def _send(client: Any, X: Matrix) -> Any:
    """Blocks of whole columns, dealt to the workers in turn."""
    import dask.array as da
    import scipy.sparse as sp

    from riata.columns.cluster import chunk_size
    from riata.columns.sources import Source, float_type

    dtype, workers = float_type(X.dtype), sorted(client.nthreads())
    parts, chunks = blocks(X.shape[1], chunk_size(X.shape, dtype, 1)), []
    with steps("Sending blocks", len(parts)) as step:
        for k, part in enumerate(parts):
            columns = np.arange(part.start, part.stop)
            block: Matrix = X.read(columns) if isinstance(X, Source) else X[:, part]
            block = np.asarray(block.toarray() if sp.issparse(block) else block, dtype)
            to = [workers[k % len(workers)]] if workers else None
            (sent,) = client.scatter([block], to, hash=False)
            chunks.append(da.from_delayed(sent, block.shape, dtype))
            step()
    return da.concatenate(chunks, axis=1)
