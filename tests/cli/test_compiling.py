"""The second process of a first run."""

import multiprocessing
import runpy

from riata.cli.compiling import sharing_compilation
from riata.runtime import threads

SOURCE = "from riata.runtime.compiled import kernel\n@kernel\ndef one():\n    return 1\n"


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
