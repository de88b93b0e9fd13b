"""Runs one tool on one saved job in a process of its own, under a time limit. Needs Linux."""

import json
import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.tools import Tool

ROOT = Path(__file__).parent.parent
WARM_UP_LIMIT = 300
MAX_REPEATS = 3
REPEAT_WITHIN = 2.0  # seconds; a fit is repeated while the total stays below this
GRACE = 0.5
POLL = 0.5


def run(tool: Tool, interpreter: str, folder: Path, limit: float) -> dict:
    """The best time and the extra memory of a fit, or why there is none.

    A finished tool leaves its answer in `folder / "answer"`.
    """
    if tool.environment == "r":
        command = [ROOT / "benchmarks" / "adapters" / f"{tool.adapter}.R", folder]
    else:
        command = ["-m", "benchmarks.worker", folder, tool.adapter, json.dumps(tool.options)]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    log = folder / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [interpreter, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
            cwd=ROOT,
            env=environment,
            start_new_session=True,
        ) as worker,
    ):
        try:
            return _measure(worker, limit)
        except TimeoutError:
            return {"stopped_at": limit + GRACE}
        except ChildProcessError as error:
            return {"error": f"{error}\n{log.read_text(errors='replace')[-1000:]}"}
        finally:
            with suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)


def _measure(worker: subprocess.Popen, limit: float) -> dict:
    if _reply(worker, WARM_UP_LIMIT) is None:
        raise ChildProcessError("The warm-up did not end.")
    memory = _ExtraMemory(worker.pid)
    # Cold caches slow a first fit, so a short one may overrun and still be repeated.
    first = _fit(worker, limit + GRACE, memory.sample)
    if first is None:
        raise TimeoutError
    extra_bytes, times = memory.peak(), [first]
    while len(times) < MAX_REPEATS and sum(times) + min(times) < REPEAT_WITHIN:
        times.append(_fit(worker, WARM_UP_LIMIT))
    worker.stdin.write(b"answer\n")
    if worker.wait():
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
