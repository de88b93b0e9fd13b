"""Times whole commands, from the start of the process to its answer."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

RIATA = [sys.executable, "-m", "riata"]
UNIT = [sys.executable, "-c", "import sklearn.linear_model"]
READ = "import sys, sklearn.linear_model, polars; polars.read_csv(sys.argv[1])"
SHAPES = {"small": (500, 13), "wide": (120, 19_000), "tall": (1_000_000, 30)}


def write_table(path: Path, n_rows: int, n_columns: int) -> None:
    """Normal columns with six decimals, and a target that depends on four of them."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + X[:, 2] - X[:, 3] + rng.standard_normal(n_rows) / 2
    names = [*(f"c{j}" for j in range(n_columns)), "y"]
    pl.from_numpy(np.c_[X, y], names, orient="row").write_csv(path, float_precision=6)


def run_once(command: list[str], cache: str | None = None) -> tuple[float, float]:
    """Seconds on the clock, and on the processors."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_row(name: str, command: list[str], baseline: list[str], most: float, runs: int) -> None:
    run_once(command)  # fills Numba's cache and the system's
    times = np.min([[run_once(command), run_once(baseline)] for _ in range(runs)], axis=0)
    print_times(name, times, most)


def print_first_run(name: str, command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as empty_cache:
        before, first, after = run_once(UNIT), run_once(command, empty_cache), run_once(UNIT)
    print_times(f"first run of {name}", np.array([first, np.minimum(before, after)]), 15)


def print_first_runs(folder: str, methods: list[str], report: bool) -> None:
    """Numbers are the usual case. Text, gaps and several classes compile the most."""
    numeric, mixed = Path(folder, "numeric.csv"), Path(folder, "mixed.csv")
    write_table(numeric, *SHAPES["small"])
    pl.read_csv(numeric).with_columns(
        c2=pl.format("level {}", pl.col("c2").clip(-1, 2).round()),
        c3=pl.when(pl.col("c4") < 1.3).then("c3"),
        y=pl.format("class {}", pl.col("y").clip(0, 2).round()),
    ).write_csv(mixed)
    print_first_run("demo", [*RIATA, "demo"])
    page = ["--report", str(Path(folder, "page.html"))] if report else []
    for path, kind in (numeric, "numbers"), (mixed, "mixed columns and classes"):
        data = [str(path), "--target", "y"]
        for method in methods:
            command = [*RIATA, "select", *data, "--method", method, *page]
            print_first_run(f"select, {method}, {kind}", command)
        print_first_run(f"compare, {kind}", [*RIATA, "compare", *data])


def print_times(name: str, times: np.ndarray, most: float) -> None:
    """`times` has a row for the command and one for its baseline."""
    (wall, _), (base, _), (ratio, cpu_ratio) = *times, times[0] / times[1]
    target = "" if np.isnan(most) else f"{most:g}"
    cells = name, f"{wall:.2f} s", f"{base:.2f} s", f"{ratio:.2f}", target, f"{cpu_ratio:.2f}"
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--tables", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--methods", nargs="+", default=["hsic", "lasso", "adaptive-lasso"])
    parser.add_argument("--report", action="store_true", help="also time each with its page")
    parser.add_argument("--first", action="store_true", help="also time runs with an empty cache")
    options = parser.parse_args()
    print("| command | time | baseline | ratio | target | ratio of CPU time |\n" + "|---" * 6 + "|")
    print_row("--help", [*RIATA, "--help"], UNIT, 0.4, options.runs)
    with tempfile.TemporaryDirectory() as folder:
        if options.first:
            print_first_runs(folder, options.methods, options.report)
        for table in options.tables:
            path, (n_rows, n_columns) = Path(folder, f"{table}.csv"), SHAPES[table]
            write_table(path, n_rows, n_columns)
            reading = [sys.executable, "-c", READ, str(path)]
            baseline, most = (UNIT, 2.5) if table == "small" else (reading, 3)
            for method in options.methods:
                command = [*RIATA, "select", str(path), "--target", "y", "--method", method]
                name = f"select {n_rows:,} x {n_columns:,}, {method}"
                print_row(name, command, baseline, most, options.runs)
                if options.report:
                    page = [*command, "--report", str(path.with_suffix(".html"))]
                    print_row("with --report, against without", page, command, np.nan, options.runs)


if __name__ == "__main__":
    main()
