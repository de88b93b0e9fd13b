"""The command as a process: imports, signals and pipes. Also the demo."""

import os
import re
import signal
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import riata
from riata.cli.app import app
from riata.runtime.progress import watched
from riata.runtime.threads import parallel, parallel_map

COMMAND = [sys.executable, "-m", "riata"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def run_noting_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "riata", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    return result, {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["--help"], "demo"), (["select", "--help"], "target"), (["--version"], riata.__version__)],
)
def test_help_and_version_load_no_numerical_library(arguments, expected):
    result, imported = run_noting_imports(*arguments)
    assert result.returncode == 0
    assert expected in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "sklearn", "numba", "polars"}


def test_a_fault_in_the_file_is_reported_before_the_estimators_load(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,1\n2,2,2\n3,3\n")
    result, imported = run_noting_imports("select", tmp_path / "t.csv", "--target", "y")
    assert "Line 3 has 3 fields" in result.stderr
    assert "polars" in imported
    assert not imported & {"scipy", "sklearn", "numba"}


@posix_only
def test_ctrl_c_is_quiet(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    command = [*COMMAND, "select", tmp_path / "slow.csv", "--target", "y"]
    # Opening the pipe for writing waits until the command is reading from it.
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE) as process,
        open(tmp_path / "slow.csv", "w"),
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == -signal.SIGINT


@posix_only
def test_a_terminal_shows_progress_and_keeps_its_cursor_after_ctrl_c(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    screen, terminal = os.openpty()
    command = [*COMMAND, "select", "slow.csv", "--target", "y", "--output", "out.csv"]
    environment = {name: value for name, value in os.environ.items() if "TTY_" not in name}
    with subprocess.Popen(
        command, stderr=terminal, cwd=tmp_path, env=environment | {"TERM": "xterm"}
    ) as process:
        os.close(terminal)
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    assert b"\x1b[?25l" not in shown
    assert os.listdir(tmp_path) == ["slow.csv"]


@posix_only
def test_ctrl_c_while_saving_leaves_the_whole_file_and_no_draft(tmp_path):
    script = (
        "import os, pathlib, signal; from riata.cli.output.saving import save;"
        "signal.signal(signal.SIGINT, signal.SIG_DFL);"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGINT);"
        "save(pathlib.Path('out.csv'), b'whole')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGINT
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "whole"}


def test_only_the_outermost_loop_reports_its_steps():
    reports = []
    with watched(lambda *report: reports.append(report)), parallel(2):
        doubled = parallel_map(lambda i: sum(parallel_map(abs, [i, i], "In")), range(3), "Out")
    assert doubled == [0, 2, 4]
    assert sorted(reports) == [("Out", done, 3) for done in range(4)]


def test_shell_completion():
    typed = {"_RIATA_COMPLETE": "complete_bash", "COMP_WORDS": "riata select t.csv --method ad"}
    result = CliRunner().invoke(app, env=typed | {"COMP_CWORD": "4"}, prog_name="riata")
    assert result.stdout.split() == ["adaptive-lasso"]


@posix_only
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_demo():
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    assert re.search(r"age +dropped +dropped", result.stdout)
    assert "Harrison and Rubinfeld (1978)" in result.stdout
    assert "top 4 hold 4 of the 4 true features" in result.stdout
