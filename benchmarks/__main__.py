"""Time riata and its peers, and print a Markdown table a row at a time."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from scipy import sparse

from benchmarks import accuracy, runner, selections, table
from benchmarks.cases import Case, all_cases
from benchmarks.job import read
from benchmarks.tools import TOOLS, is_peer

RIATA_LIMIT = 120


def main() -> None:
    args = _arguments()
    results = _stored(args.json, args.seed)
    print(table.HEADER, flush=True)
    for case in all_cases(args.data, args.seed):
        if not re.search(args.only, case.name):
            continue
        tools = [name for name in case.tool_names(args.all_peers) if name in args.tools]
        if tools and not args.no_run:
            for result in _run_case(case, tools, results[case.name], args):
                if args.json:
                    with args.json.open("a") as file:
                        print(json.dumps(result), file=file)
        if results[case.name]:
            print(table.row(case, results[case.name]), flush=True)


def _run_case(case: Case, tools: list[str], results: dict, args) -> Iterator[dict]:
    """Run each tool, enter its result in `results`, and yield it."""
    problem = case.problem()
    job = case.job(problem, args.seed)
    X = job.X
    input_bytes = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    wanted = cache(lambda: problem.true_features or selections.BY_TASK[case.task](job))
    for name in tools:
        results.pop(name, None)  # an earlier time must not become a limit
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        job.save(folder / "job")
        case.warm_up(problem).save(folder / "warm-up")
        for name in tools:
            limit = _peer_limit(case, results, args.limit) if is_peer(name) else RIATA_LIMIT
            result = {"case": case.name, "tool": name, "seed": args.seed}
            result["input_bytes"] = input_bytes
            result |= runner.run(TOOLS[name], args.interpreters[name], folder, limit)
            answer = read(folder / "answer") if "seconds" in result else {}
            if "coef" in answer:
                result |= accuracy.of_path(job, answer)
            elif "selected" in answer:
                result |= accuracy.of_selection(answer, wanted())
            elif "error" in result:
                print(f"{name} failed on {case.name}. {result['error']}", file=sys.stderr)
            results[name] = result
            yield result


def _peer_limit(case: Case, results: dict, limit: float) -> float:
    """The best peer's time so far, but at most `limit` unless the target needs longer to judge."""
    times = {name: result["seconds"] for name, result in results.items() if "seconds" in result}
    undecided = max(limit, case.target * times.get("riata", 0))
    return min([undecided, *(seconds for name, seconds in times.items() if is_peer(name))])


def _stored(file: Path | None, seed: int) -> dict[str, dict[str, dict]]:
    """The latest result for this seed, by case and tool."""
    results = defaultdict(dict)
    if file and file.exists():
        for result in map(json.loads, file.read_text().splitlines()):
            if result["seed"] == seed:
                results[result["case"]][result["tool"]] = result
    return results


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of the real data sets")
    add("--only", default="", metavar="PATTERN", help="a regular expression for case names")
    add("--tools", type=lambda text: text.split(","), help=f"some of {', '.join(TOOLS)}")
    add("--all-peers", action="store_true", help="run every peer, not only the leading ones")
    add("--json", type=Path, help="add results to this file, and show those it already holds")
    add("--no-run", action="store_true", help="only print the results in the --json file")
    add("--limit", type=float, default=30, help="seconds after which a peer is stopped (30)")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    args.all_peers |= bool(args.tools)
    args.tools = args.tools or list(TOOLS)
    args.interpreters = {}
    for name in [] if args.no_run else args.tools:
        if name not in TOOLS:
            parser.error(f"unknown tool {name!r}; choose from {', '.join(TOOLS)}")
        environment = TOOLS[name].environment
        variable = f"BENCHMARK_{environment.upper()}"
        command = sys.executable if environment == "own" else os.environ.get(variable, "")
        if not (interpreter := shutil.which(command)):
            parser.error(f"set {variable} to the interpreter for {name}, or omit it from --tools")
        args.interpreters[name] = os.path.abspath(interpreter)
    return args


if __name__ == "__main__":
    main()
