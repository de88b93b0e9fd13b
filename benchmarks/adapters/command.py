"""A whole command on the job as a CSV file. The task "read" only imports and reads."""

import subprocess
import sys

import numpy as np
import polars as pl

from benchmarks.commands import READ, RIATA

ORDER = "C"


def prepare(job, folder):
    if folder.name == "warm-up":  # a new process gains nothing from it
        return [sys.executable, "-c", ""]
    file = folder / "table.csv"
    pl.from_numpy(np.c_[job.y, job.X], orient="row").write_csv(file, float_precision=6)
    if job.task == "read":
        return [sys.executable, "-c", READ, file]
    options = job.then.replace("PAGE", str(folder / "page.html")).split()
    table = [] if job.task == "demo" else [file, "--target", "column_0"]
    return [*RIATA, job.task, *table, *options]


def fit(command):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)


def answer(command, fitted):
    return {}
