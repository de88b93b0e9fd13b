"""What both tables share: the options, running the cases, and the stored results."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path

from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import accuracy, selections
from benchmarks.cases import Case
from benchmarks.job import read
from benchmarks.runner import Runner
from benchmarks.tools import TOOLS, is_peer

RIATA_LIMIT = 120


def measure(cases: Iterable[Case], results: dict, args, brisk: bool = False) -> Iterator[Case]:
    """Run the cases that were asked for, and yield each once it is in `results` and the file."""
    # After a product BLAS's threads spin for a while, and would take a core from the next fit.
    with threadpool_limits(1), closing(Runner(args.interpreters, brisk)) as runner:
        for case in cases:
            if not re.search(args.only, case.name):
                continue
            tools = [name for name in case.tool_names(args.all_peers) if name in args.tools]
            if args.resume:
                tools = [name for name in tools if name not in results[case.name]]
            if tools and not args.no_run:
                for result in _run_case(case, tools, results[case.name], runner, args):
                    if args.json:
                        with args.json.open("a") as file:
                            print(json.dumps(result), file=file)
            if results[case.name]:
                yield case


def _run_case(case: Case, tools: list[str], results: dict, runner: Runner, args) -> Iterator[dict]:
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
            result |= runner.run(name, folder, limit)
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
    undecided = max(limit, case.target * times.get(case.ours, 0))
    return min([undecided, *(seconds for name, seconds in times.items() if is_peer(name))])


def stored(file: Path | None, seed: int) -> dict[str, dict[str, dict]]:
    """The latest result for this seed, by case and tool."""
    results = defaultdict(dict)
    if file and file.exists():
        for result in map(json.loads, file.read_text().splitlines()):
            if result["seed"] == seed:
                results[result["case"]][result["tool"]] = result
    return results


def arguments(parser: argparse.ArgumentParser, limit: float) -> argparse.Namespace:
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help="a regular expression for case names")
    add("--tools", type=lambda text: text.split(","), help=f"some of {', '.join(TOOLS)}")
    add("--all-peers", action="store_true", help="run every peer, not only the leading ones")
    add("--json", type=Path, help="add results to this file, and show those it already holds")
    add("--no-run", action="store_true", help="only print the results in the --json file")
    add("--resume", action="store_true", help="run only what the --json file lacks")
    add("--limit", type=float, default=limit, help=f"seconds to stop a peer at ({limit})")
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    args.all_peers |= bool(args.tools)
    args.tools = args.tools or list(TOOLS)
    if "riata" in args.tools:
        args.tools += ["riata-default", "riata-command"]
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
