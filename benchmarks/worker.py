"""The process in which one Python tool solves one case. adapters/glmnet.R is its twin for R.

It warms up, says "ready", and answers each line "fit" with the seconds that took. Any other line
makes it write the last answer and end.
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.job import Job, write


def main(folder: Path, adapter_name: str, options: dict) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the tool prints goes to the log
    adapter = importlib.import_module(f"benchmarks.adapters.{adapter_name}")
    adapter.fit(Job.load(folder / "warm-up", adapter.ORDER), **options)
    job = Job.load(folder / "job", adapter.ORDER)
    print("ready", file=replies)
    while input() == "fit":
        fitted = None
        start = time.perf_counter()
        fitted = adapter.fit(job, **options)
        print(time.perf_counter() - start, file=replies)
    answer = adapter.answer(job, fitted)
    write(folder / "answer", {name: np.asarray(value) for name, value in answer.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3]))
