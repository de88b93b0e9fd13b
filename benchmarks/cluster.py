"""One single-thread Dask worker against two, and the bytes that a fit moves.

    python -m benchmarks.cluster [--only REGEX] [--workers 1 2] [--shrink 1]

By default it runs HSIC Lasso and the tall Lasso. X is made on the workers before the clock starts.
The bytes are all that crossed the loopback interface, to and from the scheduler, so run it with no
other local traffic. The client's CPU time includes the scheduler's, and is the part that more
workers cannot shorten.
"""

import argparse
import re
import time

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait

import riata

TRUE = [3, 41, 59, 65, 89]
# The model, the shape of X, and its chunks.
CASES = {
    "HSIC Lasso": (riata.HSICLasso(10), (10_000, 100_000), (-1, 2500)),
    "Lasso CV, wide": (riata.Lasso(), (1000, 500_000), (-1, 25_000)),
    "Lasso CV, tall": (riata.Lasso(), (1_000_000, 1000), (50_000, -1)),
    "Stability selection": (riata.StabilitySelection(n_jobs=1), (1000, 20_000), (-1, 5000)),
}


def make(shape, chunks):
    X = da.random.default_rng(0).standard_normal(shape, chunks, dtype=np.float32).persist()
    wait(X)
    return X, X[:, TRUE].sum(axis=1).compute() + np.random.default_rng(0).normal(size=shape[0])


def measure(model, shape, chunks) -> tuple[float, float, float, set[int]]:
    """Seconds, those of them that the client computed, megabytes moved and the selection."""
    small = [min(size, 2000 if size == max(shape) else 100) for size in shape]
    # With this many chunks, every worker loads the code.
    model.fit(*make(small, [chunk if chunk < 0 else 100 for chunk in chunks]))
    X, y = make(shape, chunks)
    before = time.perf_counter(), time.process_time(), megabytes_moved()
    model.fit(X, y)
    after = time.perf_counter(), time.process_time(), megabytes_moved()
    return *np.subtract(after, before), set(model.indices_)


def megabytes_moved() -> float:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="HSIC|tall")
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--shrink", type=int, default=1, help="divides the longer side of X")
    options = parser.parse_args()
    print("| work | X | workers | time | client's CPU | speed-up | moved | same selection |")
    print("|---" * 8 + "|")
    first = {}
    for n_workers in options.workers:
        local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=n_workers, **local) as workers, Client(workers):
            for name, (model, full, chunks) in CASES.items():
                if not re.search(options.only, name):
                    continue
                shape = [size // options.shrink if size == max(full) else size for size in full]
                seconds, on_client, moved, found = measure(model, shape, chunks)
                first_seconds, first_found = first.setdefault(name, (seconds, found))
                print(
                    f"| {name} | {shape[0]:,} x {shape[1]:,}, {4 * np.prod(shape) / 1e6:,.0f} MB "
                    f"| {n_workers} | {seconds:.1f} s | {on_client:.1f} s "
                    f"| {first_seconds / seconds:.2f} | {moved:,.0f} MB "
                    f"| {'yes' if first_found == found >= set(TRUE) else 'no'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
