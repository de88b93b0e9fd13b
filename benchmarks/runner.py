"""Runs each tool on saved jobs in a process of its own, under a time limit. Needs Linux."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from benchmarks.tools import TOOLS, Tool

ROOT = Path(__file__).parent.parent
WARM_UP_LIMIT = 300
MAX_REPEATS = 3
REPEAT_WITHIN = 2.0  # seconds; a fit is repeated while the total stays below this
GRACE = 0.5
POLL = 0.5


class Runner:
    """With `brisk`, a tool keeps its process from case to case, and fits are repeated less.

    That saves the imports, but hides memory that an earlier case left to the allocator.
    """

    def __init__(self, interpreters: dict[str, str], brisk: bool = False) -> None:
        self.interpreters, self.brisk = interpreters, brisk
        self.workers: dict[str, tuple[subprocess.Popen, IO[bytes]]] = {}

    def run(self, name: str, folder: Path, limit: float) -> dict:
        """The best time and the extra memory of a fit, or why there is none.

        A finished tool leaves its answer in `folder / "answer"`.
        """
        if name not in self.workers:
            self.workers[name] = _start(TOOLS[name], self.interpreters[name])
        worker, log = self.workers[name]
        try:
            result = _measure(worker, folder, limit, REPEAT_WITHIN / (3 if self.brisk else 1))
        except TimeoutError:
            result = {"stopped_at": limit + GRACE}
        except ChildProcessError as error:
            log.seek(0)
            result = {"error": f"{error}\n{log.read()[-1000:].decode(errors='replace')}"}
        if not (self.brisk and "seconds" in result):
            self._stop(name)
        return result

    def close(self) -> None:
        for name in list(self.workers):
            self._stop(name)

    def _stop(self, name: str) -> None:
        worker, log = self.workers.pop(name)
        with worker, log, suppress(ProcessLookupError):
            os.killpg(worker.pid, signal.SIGKILL)


def _start(tool: Tool, interpreter: str) -> tuple[subprocess.Popen, IO[bytes]]:
    if tool.environment == "r":
        command = [ROOT / "benchmarks" / "adapters" / f"{tool.adapter}.R", json.dumps(tool.options)]
    else:
        command = ["-m", "benchmarks.worker", tool.adapter, json.dumps(tool.options)]
    log = tempfile.TemporaryFile()  # noqa: SIM115, closed with the worker
    worker = subprocess.Popen(
        [interpreter, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        bufsize=0,
        cwd=ROOT,
        env={k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"},
        process_group=0,
    )
    return worker, log


def _measure(worker: subprocess.Popen, folder: Path, limit: float, repeat_within: float) -> dict:
    worker.stdin.write(f"{folder}\n".encode())
    if _reply(worker, WARM_UP_LIMIT) is None:
        raise ChildProcessError("The warm-up did not end.")
    memory = _ExtraMemory(worker.pid)
    # Cold caches slow a first fit, so a short one may overrun and still be repeated.
    first = _fit(worker, limit + GRACE, memory.sample)
    if first is None:
        raise TimeoutError
    extra_bytes, times = memory.peak(), [first]
    while len(times) < MAX_REPEATS and sum(times) + min(times) < repeat_within:
        times.append(_fit(worker, WARM_UP_LIMIT))
    worker.stdin.write(b"answer\n")
    if _reply(worker, WARM_UP_LIMIT) is None:
        raise ChildProcessError("The answer was not written.")
    return {"seconds": min(times), "extra_bytes": extra_bytes}


def _fit(worker: subprocess.Popen, limit: float, while_waiting=lambda: None) -> float | None:
    worker.stdin.write(b"fit\n")
    reply = _reply(worker, limit, while_waiting)
    return None if reply is None else float(reply)


def _reply(worker: subprocess.Popen, limit: float, while_waiting=lambda: None) -> bytes | None:
    deadline = time.monotonic() + limit
    while (left := deadline - time.monotonic()) > 0:
        if select.select([worker.stdout], [], [], min(left, POLL))[0]:
            if line := worker.stdout.readline():
                return line
            raise ChildProcessError(f"The process ended with status {worker.wait()}.")
        while_waiting()
    return None


class _ExtraMemory:
    """Peak memory above what the worker held once it had loaded the data.

    The kernel keeps the exact peak of the worker itself. If it has child processes, the family's
    total is sampled too, with shared pages counted once.
    """

    def __init__(self, pid: int) -> None:
        self.pid = pid
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets VmHWM
        self.own_start = _proc_bytes(pid, "status", "VmRSS")
        self.family_start = self.family_peak = _shared_total(self._family())

    def sample(self) -> None:
        if len(family := self._family()) > 1:
            self.family_peak = max(self.family_peak, _shared_total(family))

    def peak(self) -> int:
        own = _proc_bytes(self.pid, "status", "VmHWM") - self.own_start
        return max(own, self.family_peak - self.family_start)

    def _family(self) -> list[int]:
        family = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with suppress(ProcessLookupError):
                if os.getsid(pid) == self.pid:
                    family.append(pid)
        return family


def _shared_total(pids: list[int]) -> int:
    return sum(_proc_bytes(pid, "smaps_rollup", "Pss") for pid in pids)


def _proc_bytes(pid: int, file: str, field: str) -> int:
    with suppress(FileNotFoundError, ProcessLookupError):  # a child may have just ended
        for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return 1024 * int(line.split()[1])
    return 0
