"""Repeat the experiments of the HSIC Lasso paper, and print each as a Markdown table."""

import argparse
import warnings
from pathlib import Path

from benchmarks.paper.experiments import EXPERIMENTS


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.paper", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of the real data sets")
    add("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    add("--scale", type=float, default=1.0, help="multiplies every number of runs and splits (1)")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} is not a folder")
    warnings.filterwarnings("ignore", "Wild values of y")  # Data2 has them by design
    for name in args.only:
        print(f"\n{EXPERIMENTS[name].__doc__}\n")
        for number, row in enumerate(EXPERIMENTS[name](args.data, args.scale)):
            print(f"| {' | '.join(row)} |", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
