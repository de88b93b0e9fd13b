"""Time and allocated memory on X that lies on disk or is sparse, at full size and at a tenth.

    python -m benchmarks.large FOLDER [--only REGEX]

REGEX is searched in names such as "wide-lasso"; "hsic-auto" and "logistic" run only when asked for.
The inputs take 14 GB in FOLDER, and are made on the first run. A fit that takes under 10 s is
repeated, up to three times in all, and the best time counts. It needs glibc, for the memory.
On a first run, a tenth's time may include compiling.
"""

import argparse
import ctypes
import re
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

import riata

# Rows, columns, the axis that the smaller input has a tenth of, and the order or "sparse".
SHAPES = {
    "square": (10_000, 100_000, 1, "C"),
    "wide": (500, 1_000_000, 1, "C"),
    "tall": (1_000_000, 1000, 0, "C"),
    "sparse": (100_000, 20_000, 0, "sparse"),
}
METHODS = {
    "hsic": lambda X, y: riata.HSICLasso(10).fit(X, y),
    "hsic-auto": lambda X, y: riata.HSICLasso().fit(X, y),
    "lasso": lambda X, y: riata.Lasso().fit(X, y),
    "logistic": lambda X, y: riata.LassoClassifier().fit(X, y > np.median(y)),
}
TRUE = [3, 141, 592, 653, 897]
DENSITY = 0.05


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The most allocated at once."""
    n_found: int


class Heap(ctypes.Structure):
    """What `mallinfo2` returns."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated_bytes() -> int:
    """In use from `malloc`. `tracemalloc` would count the same, but slows the kernels."""
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    counts = mallinfo().counts
    return counts[4] + counts[7]  # mapped apart, and in the arenas


def load(folder: Path, n_rows: int, n_columns: int, order: str):
    """Normal float32 cells, or counts in a CSR matrix, and a target made of five columns."""
    rng = np.random.default_rng(0)
    path = folder / f"{n_rows}x{n_columns}-{order}.{'npz' if order == 'sparse' else 'npy'}"
    if not path.exists() and order == "sparse":
        strips = [
            sp.csr_array((rng.random((1000, n_columns), np.float32) < DENSITY).astype(np.float32))
            for _ in range(n_rows // 1000)
        ]
        X = sp.vstack(strips, "csr")
        X.data = np.log1p(rng.geometric(0.3, X.nnz), dtype=np.float32)
        sp.save_npz(path, X, compressed=False)
    elif not path.exists():
        X = np.lib.format.open_memmap(path, "w+", np.float32, (n_rows, n_columns), order == "F")
        cells = X.reshape(-1, order="A")
        for start in range(0, X.size, 2**24):
            rng.standard_normal(dtype=np.float32, out=cells[start : start + 2**24])
        X.flush()
    X = sp.load_npz(path) if order == "sparse" else np.load(path, mmap_mode="r")
    read_once(X)  # both sizes then start from the page cache
    causes = X[:, TRUE].toarray() if order == "sparse" else np.asarray(X[:, TRUE])
    return X, (causes / causes.std(axis=0)).sum(axis=1) + np.random.default_rng(1).normal(
        size=n_rows
    )


def read_once(X) -> float:
    """The seconds that a product with one vector takes."""
    start = time.perf_counter()
    X @ np.ones(X.shape[1], np.float32)
    return time.perf_counter() - start


def measure(fit, X, y) -> Run:
    levels, is_done = [allocated_bytes()], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.005):
            levels.append(allocated_bytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    model = fit(X, y)
    seconds = time.perf_counter() - start
    is_done.set()
    return Run(seconds, (max(levels) - levels[0]) / 1e6, len(set(TRUE) & set(model.indices_)))


def best_of_a_few(fit, X, y) -> Run:
    runs = [measure(fit, X, y)]
    while len(runs) < 3 and sum(run.seconds for run in runs) < 10:
        runs.append(measure(fit, X, y))
    return min(runs)._replace(megabytes=max(run.megabytes for run in runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="hsic$|lasso")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| case | X | time | reads of X | allocated | found | time over a tenth's |")
    print("|---" * 7 + "|")
    for name, (*shape, axis, order) in SHAPES.items():
        methods = [method for method in METHODS if re.search(options.only, f"{name}-{method}")]
        if not methods:
            continue
        tenth = [size // 10 if k == axis else size for k, size in enumerate(shape)]
        small, large = load(options.folder, *tenth, order), load(options.folder, *shape, order)
        for method in methods:
            fit = METHODS[method]
            short, run = best_of_a_few(fit, *small), best_of_a_few(fit, *large)
            one_read = min(read_once(large[0]) for _ in range(3))
            print(
                f"| {name}-{method} | {shape[0]:,} x {shape[1]:,} | {run.seconds:.1f} s "
                f"| {run.seconds / one_read:.0f} | {run.megabytes:.0f} MB "
                f"| {run.n_found} of {len(TRUE)} | {run.seconds / short.seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
