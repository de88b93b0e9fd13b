"""Time riata and its peers, and print a Markdown table a row at a time."""

import argparse
from pathlib import Path

from benchmarks import measuring, table
from benchmarks.cases import all_cases


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the real data sets")
    args = measuring.arguments(parser, limit=30)
    results = measuring.stored(args.json, args.seed)
    print(table.HEADER, flush=True)
    for case in measuring.measure(all_cases(args.data, args.seed), results, args):
        print(table.row(case, results), flush=True)


if __name__ == "__main__":
    main()
