"""Time and allocated memory of `riata select` on large files that hold their own target.

    python -m benchmarks.large_files FOLDER [--files NAME...] [--methods NAME...]

Each file takes up to 4 GB in FOLDER, and as much again in TMPDIR, and is deleted after its runs.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import scipy.sparse as sp

from benchmarks.large import DENSITY, TRUE

TARGET, DROPPED = 500, 7


def strips(n_rows: int, n_columns: int, sparse: bool = False):
    """Some rows at a time, of normal float32 cells or of counts. The target has a few gaps."""
    rng, size = np.random.default_rng(0), 50_000_000 // n_columns
    for _ in range(n_rows // size):
        if sparse:
            X = (rng.random((size, n_columns), np.float32) < DENSITY).astype(np.float32)
            X[X > 0] = np.log1p(rng.geometric(0.3, np.count_nonzero(X)))
        else:
            X = rng.standard_normal((size, n_columns), np.float32)
        X[:, TARGET] = X[:, TRUE].sum(axis=1) / X[:, TRUE].std() + rng.standard_normal(size)
        X[0, TARGET] = np.nan
        yield X


def write_npy(path: Path, shape: tuple[int, int]) -> None:
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for X in strips(*shape):
            X.tofile(file)


def write_parquet(path: Path, shape: tuple[int, int]) -> None:
    import polars as pl

    names = [f"x{j}" for j in range(shape[1])]
    frames = [pl.from_numpy(X, names, orient="row") for X in strips(*shape)]
    pl.concat(frames, rechunk=False).write_parquet(path, compression="lz4")


def write_h5ad(path: Path, shape: tuple[int, int]) -> None:
    import anndata

    data = anndata.AnnData(sp.vstack([sp.csr_matrix(X) for X in strips(*shape, sparse=True)]))
    data.var_names = [f"x{j}" for j in range(shape[1])]
    data.write_h5ad(path)


FILES = {
    "wide.npy": (write_npy, (10_000, 100_000)),
    "tall.parquet": (write_parquet, (1_000_000, 1000)),
    "wide.parquet": (write_parquet, (10_000, 50_000)),
    "sparse.h5ad": (write_h5ad, (100_000, 20_000)),
}


def measure(path: Path, method: str) -> tuple[float, float, int]:
    """Seconds, the most resident megabytes that no file backs, and the true columns found."""
    options = f"--target x{TARGET} --drop x{DROPPED} --method {method} --json".split()
    command = [sys.executable, "-m", "riata", "select", str(path), *options]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, stdout=output)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0)
        selected = {entry["feature"] for entry in json.load(output)["selected"]}
    return seconds, peak / 1e6, len(selected & {f"x{j}" for j in TRUE})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--methods", nargs="+", default=["hsic", "mrmr", "lasso"])
    options = parser.parse_args()
    print("| file | size | method | time | allocated | found |\n" + "|---" * 6 + "|")
    for name in options.files:
        write, shape = FILES[name]
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            write(path := Path(folder, name), shape)
            for method in options.methods:
                seconds, peak, found = measure(path, method)
                print(
                    f"| {shape[0]:,} x {shape[1]:,} {path.suffix} "
                    f"| {path.stat().st_size / 1e9:.1f} GB | {method} | {seconds:.0f} s "
                    f"| {peak:,.0f} MB | {found} of {len(TRUE)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
