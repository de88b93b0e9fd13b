"""The second process of a first run."""

import multiprocessing
import runpy
import subprocess
import sys
from contextlib import suppress

import psutil

from riata.cli.compiling import sharing_compilation
from riata.runtime import threads

SOURCE = "from riata.runtime.compiled import kernel\n@kernel\ndef one():\n    return 1\n"
COMMAND = f"""
import multiprocessing, time
from functools import partial
from riata.cli.compiling import sharing_compilation
from riata.runtime import threads
{SOURCE}
if __name__ == "__main__":
    threads.thread_count = lambda _: 2
    with sharing_compilation(partial(time.sleep, 120)):
        one()
        print(multiprocessing.active_children()[0].pid, flush=True)
        time.sleep(120)
"""


def test_only_a_run_that_compiles_is_rehearsed(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda _: 2)
    (tmp_path / "fresh.py").write_text(SOURCE)
    one = runpy.run_path(str(tmp_path / "fresh.py"), run_name=__name__)["one"]
    for mark, compiles in (tmp_path / "first", True), (tmp_path / "second", False):
        before = set(multiprocessing.active_children())
        with sharing_compilation(mark.touch):
            assert one() == 1
            for helper in set(multiprocessing.active_children()) - before:
                helper.join(60)
        assert mark.exists() == compiles


def test_the_rehearsal_ends_when_the_command_is_killed(tmp_path):
    (tmp_path / "command.py").write_text(COMMAND)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "command.py"], **pipes) as command:
        helper = psutil.Process(int(command.stdout.readline()))
        command.kill()
        try:
            # Multiprocessing's tracker holds standard error open for as long as the helper lives.
            assert command.communicate(timeout=30) == (b"", b"")
        finally:
            with suppress(psutil.NoSuchProcess):
                helper.kill()
