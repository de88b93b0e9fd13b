"""Time everything on awkward shapes, and rank the cases by how far each falls short."""

import argparse
import math
import sys

from benchmarks import measuring, table
from benchmarks.cases import Case
from benchmarks.everything.cases import all_cases


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.everything", description=__doc__)
    args = measuring.arguments(parser, limit=1)
    results = measuring.stored(args.json, args.seed)
    cases = []
    for case in measuring.measure(all_cases(args.seed), results, args, brisk=True):
        cases.append(case)
        if not args.no_run:
            print(table.row(case, results), file=sys.stderr, flush=True)
    print(table.HEADER)
    for case in sorted(cases, key=lambda case: -shortfall(case, results)):
        print(table.row(case, results))


def shortfall(case: Case, results: dict) -> float:
    """How many times faster riata must be to meet the target. 0 for a mere yardstick."""
    ours, other = results[case.name].get(case.ours, {}), table.yardstick(case, results)[1]
    if "seconds" not in ours:
        return math.inf
    return case.target * ours["seconds"] / other.get("seconds", other.get("stopped_at", math.inf))


if __name__ == "__main__":
    main()
