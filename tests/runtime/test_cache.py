"""What is compiled once stays compiled, and is never used once its source has changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import riata
from riata.cli.request import Method

KERNELS = {
    "constants.py": "STEP = 1\n",
    "inner.py": """
from riata.constants import STEP
from riata.runtime.compiled import kernel

@kernel
def step(x, times=1):
    return x + times * STEP
""",
    "outer.py": """
from riata.inner import step
from riata.runtime.compiled import kernel

@kernel
def twice(x):
    return step(step(x), times=1)
""",
}
CALL = """
import sys
from numba.core import event
import riata.cli.output.progress as progress
from riata.outer import twice

progress._QUIET_COMPILING = 0
with event.install_recorder("numba:compile") as seen, progress.announcing_compilation():
    print(*(twice(eval(x)) for x in sys.argv[1:]), "compiled" if seen.buffer else "loaded")
"""


class Install:
    """A copy of the package with three more files, and a user whose home is empty."""

    def __init__(self, folder):
        self.package, self.home = folder / "riata", folder / "home"
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(riata.__file__).parent, self.package, ignore=caches)
        for name, source in KERNELS.items():
            (self.package / name).write_text(source)
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))
        }
        self.environment |= {"PYTHONPATH": str(folder), "HOME": str(self.home)}

    def start(self, *arguments):
        command = [sys.executable, "-B", "-c", CALL, *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self.environment, cwd=self.package.parent, **pipes)

    def run(self, *arguments):
        output, self.notes = self.start(*arguments).communicate()
        return output.strip() or self.notes


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_only_a_run_that_compiles_says_so_and_an_upgrade_is_noticed(install):
    assert install.run("1") == "3 compiled"
    assert install.notes == "Note: Compiling for this machine. Later runs skip this wait.\n"
    assert (install.run("1"), install.notes) == ("3 loaded", "")
    (install.package / "constants.py").write_text("STEP = 5\n")
    assert install.run("1") == "11 compiled"


def test_first_runs_at_once_keep_their_signatures_apart_and_damage_is_repaired(install):
    with install.start("1") as first, install.start("0.5") as second:
        assert [run.communicate()[0].split()[0] for run in (first, second)] == ["3", "2.5"]
    assert install.run("1", "0.5") == "3 2.5 loaded"
    for file in install.package.glob("__pycache__/*.nbc"):
        file.write_bytes(file.read_bytes()[:-100])
    assert install.run("1") == "3 compiled"


@pytest.mark.skipif(os.name != "posix", reason="Windows does not find its cache through HOME")
def test_a_read_only_install(install):
    # A file in a folder's place stops even a user to whom permissions do not apply.
    (install.package / "__pycache__").touch()
    install.home.touch()
    assert install.run("1") == "3 compiled"
    assert "NUMBA_CACHE_DIR" in install.notes
    install.home.unlink()
    assert [install.run("1"), install.run("1")] == ["3 compiled", "3 loaded"]


FIT_ALL = """
import sys, warnings
import numpy as np
from numba.core import event
from riata.cli.methods import selector_for

n_rows, n_columns, seed = map(int, sys.argv[1:4])
X = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
X.flags.writeable = bool(seed)
y = X[:, 0] + X[:, 1] ** 2 + X[:, 2] + np.sin(np.arange(n_rows))
with event.install_recorder("numba:compile") as seen:
    for method in sys.argv[4:]:
        selector_for(method).fit(X, y)
        selector_for(method, "classification").fit(X, y > 1)
print(*sorted({each.data["dispatcher"].__name__ for _, each in seen.buffer}))
"""


def test_no_method_compiles_again_in_a_second_process_or_for_another_table():
    def compiled(*table):
        command = [sys.executable, "-c", FIT_ALL, *table, *Method]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.split()

    compiled("120", "8", "1")
    assert compiled("151", "11", "0") == []
