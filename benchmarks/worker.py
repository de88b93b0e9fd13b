"""The process in which one Python tool solves cases. adapters/glmnet.R is its twin for R.

Told a folder, it warms up and says "ready". It answers each line "fit" with the seconds that took.
Any other line makes it write the last answer, say "written" and wait for the next folder.
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.job import Job, write


def main(adapter_name: str, options: dict) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the tool prints goes to the log
    adapter = importlib.import_module(f"benchmarks.adapters.{adapter_name}")
    while folder := sys.stdin.readline().strip():
        _solve(adapter, options, Path(folder), replies)
        print("written", file=replies)


def _solve(adapter, options: dict, folder: Path, replies) -> None:
    def load(name: str):
        job = Job.load(folder / name, adapter.ORDER)
        return adapter.prepare(job, folder / name) if hasattr(adapter, "prepare") else job

    adapter.fit(load("warm-up"), **options)
    job = load("job")
    print("ready", file=replies)
    while input() == "fit":
        fitted = None
        start = time.perf_counter()
        fitted = adapter.fit(job, **options)
        print(time.perf_counter() - start, file=replies)
    answer = adapter.answer(job, fitted)
    write(folder / "answer", {name: np.asarray(value) for name, value in answer.items()})


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
