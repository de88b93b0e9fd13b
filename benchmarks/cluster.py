"""One single-thread Dask worker against two, and the bytes that a fit moves.

    python -m benchmarks.cluster [--only REGEX]

X is made on the workers before the clock starts. The bytes are all that crossed the loopback
interface, to and from the scheduler, so run it with no other local traffic.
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
    "HSIC Lasso": (riata.HSICLasso(10, n_jobs=1), (5000, 200_000), (-1, 5000)),
    "Lasso CV, wide": (riata.Lasso(n_jobs=1), (1000, 500_000), (-1, 25_000)),
    "Lasso CV, tall": (riata.Lasso(n_jobs=1), (1_000_000, 1000), (50_000, -1)),
    "Stability selection": (riata.StabilitySelection(n_jobs=1), (1000, 20_000), (-1, 5000)),
}


def make(shape, chunks):
    X = da.random.default_rng(0).standard_normal(shape, chunks, dtype=np.float32).persist()
    wait(X)
    return X, X[:, TRUE].sum(axis=1).compute() + np.random.default_rng(0).normal(size=shape[0])


def measure(model, shape, chunks, n_workers: int) -> tuple[float, float, set[int]]:
    """Seconds, megabytes moved and the selection."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=n_workers, **options) as workers, Client(workers):
        small = [min(size, 2000 if size == max(shape) else 200) for size in shape]
        model.fit(*make(small, [chunk if chunk < 0 else 250 for chunk in chunks]))  # loads the code
        X, y = make(shape, chunks)
        before, start = psutil.net_io_counters(pernic=True)["lo"], time.perf_counter()
        model.fit(X, y)
        seconds, after = time.perf_counter() - start, psutil.net_io_counters(pernic=True)["lo"]
    return seconds, (after.bytes_sent - before.bytes_sent) / 1e6, set(model.indices_)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    pattern = parser.parse_args().only
    print(
        "| work | X | one worker | two | speed-up | moved | same selection |\n" + "|---" * 7 + "|"
    )
    for name, (model, shape, chunks) in CASES.items():
        if re.search(pattern, name):
            one, two = (measure(model, shape, chunks, n_workers) for n_workers in (1, 2))
            print(
                f"| {name} | {shape[0]:,} x {shape[1]:,}, {4 * np.prod(shape) / 1e6:,.0f} MB "
                f"| {one[0]:.1f} s | {two[0]:.1f} s | {one[0] / two[0]:.2f} | {two[1]:,.0f} MB "
                f"| {'yes' if one[2] == two[2] and two[2] >= set(TRUE) else 'no'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
