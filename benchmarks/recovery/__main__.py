"""Measure KernelStepwise beside other selectors, and print Markdown tables."""

import argparse
import warnings
from pathlib import Path

from benchmarks.recovery.experiments import EXPERIMENTS, Settings


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.recovery", description=__doc__)
    add = parser.add_argument
    add("experiment", choices=EXPERIMENTS)
    add("--runs", type=int, default=100, help="runs of each problem, or splits of each set (100)")
    add("--only", default="", help="the rows whose name matches this regular expression")
    add("--data", type=Path, help="the folder of the real data sets, for `prediction`")
    args = parser.parse_args()
    if args.runs < 2:
        parser.error("--runs must be at least 2")
    if args.experiment == "prediction" and not (args.data and args.data.is_dir()):
        parser.error("`prediction` needs --data, the folder of the real data sets")
    warnings.filterwarnings("ignore", "Wild values of y")  # Data2 has them by design
    experiment = EXPERIMENTS[args.experiment]
    print(f"{experiment.__doc__}\n")
    for number, row in enumerate(experiment(Settings(args.runs, args.only, args.data))):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
