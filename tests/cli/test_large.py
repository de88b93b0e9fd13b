"""A file that is streamed, or sent to a cluster, gives the answer of the same file in memory."""

import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
import tracemalloc
from datetime import date, timedelta
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from distributed import LocalCluster
from typer.testing import CliRunner

from riata.cli.app import app
from riata.cli.methods import selector_for
from riata.cli.request import STREAMING, Method
from riata.columns import sources
from riata.columns.cluster import Clustered
from riata.runtime import scratch
from riata.tables import limits

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
N, P = 400, 90
rng = np.random.default_rng(0)
X = (rng.standard_normal((N, P)) * (rng.random((N, P)) < 0.6)).astype(np.float32)
X[:, 5] = rng.integers(0, 4, N)
X[:, 40] = X[:, 3] + X[:, 70] - X[:, -1] + 2 * (X[:, 5] == 2) + rng.standard_normal(N) / 5
X[[7, 150], 40] = X[[1, 2], 70] = np.nan
NAMES = [f"x{j}" for j in range(P)]
MIXED = pl.from_numpy(X, NAMES, orient="row").with_columns(
    x5=pl.Series([["a", "b", "c", None][int(code)] for code in X[:, 5]]),
    x20=pl.Series([f"p{i}" for i in range(N)]),
    x30=pl.Series(np.arange(N)),
    x60=pl.Series([date(2024, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 99, N)]),
    x70=pl.Series(X[:, 70]).cast(pl.String),
)


def write_h5ad(path, matrix, **options):
    obs, var = pd.DataFrame(index=map(str, range(len(X)))), pd.DataFrame(index=NAMES)
    anndata.AnnData(matrix, obs, var).write_h5ad(path, **options)


WRITERS = {
    "rows.npy": lambda path: np.save(path, X),
    "columns.npy": lambda path: np.save(path, np.asfortranarray(X)),
    "[numbers].parquet": pl.from_numpy(X, NAMES, orient="row").write_parquet,
    "mixed.parquet": MIXED.write_parquet,
    "dense.h5ad": lambda path: write_h5ad(path, X),
    "packed.h5ad": lambda path: write_h5ad(path, X, compression="gzip"),
    "csr.h5ad": lambda path: write_h5ad(path, sp.csr_matrix(X)),
    "csc.h5ad": lambda path: write_h5ad(path, sp.csc_matrix(X)),
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def shrink(monkeypatch):
    def shrink(n_cells=10_000):
        monkeypatch.setattr(limits, "MOST_CELLS_HELD", n_cells)
        monkeypatch.setattr(sources, "BLOCK_BYTES", 5 * n_cells)
        monkeypatch.setattr(scratch, "MOST_BYTES_IN_MEMORY", n_cells)

    return shrink


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **ON_LOOPBACK) as cluster:
        yield cluster


def run(options, command="select"):
    return CliRunner().invoke(app, [command, "--target", "x40", *shlex.split(options)])


def answer(options):
    result = run(f"{options} --json --output out.parquet")
    assert result.exit_code == 0, result.output or result.exception
    return json.loads(result.stdout), pl.read_parquet("out.parquet")


def error(options, command="select"):
    result = run(options, command)
    assert (result.exit_code, result.stdout) == (2, ""), result.exception
    return result.stderr


def assert_same(found, expected):
    (found, rows), (expected, expected_rows) = found, expected
    assert len(expected["selected"]) >= 3
    assert sorted(found["notes"]) == sorted(expected["notes"])
    assert rows["feature", "rank", "status", "n_gaps"].equals(
        expected_rows["feature", "rank", "status", "n_gaps"]
    )
    assert rows["score"].to_list() == pytest.approx(expected_rows["score"].to_list(), abs=1e-4)


@pytest.mark.parametrize("method", ["hsic", "mrmr", "lasso"])
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_with_its_target_and_dropped_columns_inside(name, method, shrink):
    WRITERS[name](name)
    options = f"{name} --method {method} --drop x0 --drop x77"
    expected = answer(options)
    shrink()
    assert_same(answer(options), expected)
    assert sorted(os.listdir()) == sorted([name, "out.parquet"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(("mixed.parquet", f"--method {method}") for method in ("fvm", "stepwise", "ridge")),
        ("mixed.parquet", "--method adaptive-lasso --report page.html"),
        ("mixed.parquet", "--method mrmr -k 4 --stability"),
        ("mixed.parquet", "--covariate x1 --categorical x5"),
        *((name, "--categorical x5") for name in ("rows.npy", "packed.h5ad", "csr.h5ad")),
    ],
)
def test_text_dates_and_identifiers_are_streamed_too(name, options, shrink):
    WRITERS[name](name)
    expected = answer(f"{name} {options}")
    shrink()
    assert_same(answer(f"{name} {options}"), expected)


def test_a_streamed_file_is_joined_and_plotted_by_its_names(shrink):
    MIXED.drop("x40").write_parquet("t.parquet")
    MIXED["x20", "x40"].reverse().head(N - 5).write_parquet("samples.parquet")
    options = "t.parquet --samples samples.parquet --id x20 --report page.html"
    expected = answer(options)
    with open("page.html") as before:
        drawn = before.read().count("<text")
    shrink(100)
    assert_same(answer(options), expected)
    with open("page.html") as page:
        assert page.read().count("<text") == drawn


@pytest.mark.parametrize("name", ["t.npy", "t.h5ad"])
def test_the_table_is_never_held_whole(name, shrink):
    wide = np.random.default_rng(1).standard_normal((2000, 5000), np.float32)
    wide[:, 40] += wide[:, 3] + wide[:, 4000]
    np.save("t.npy", wide)
    var = pd.DataFrame(index=[f"x{j}" for j in range(5000)])
    anndata.AnnData(sp.csr_matrix(wide), var=var).write_h5ad("t.h5ad")
    shrink(2**19)
    options = f"{name} --method mrmr -k 2"
    answer(options)  # imports and compiles
    tracemalloc.start()
    found, _ = answer(options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {entry["feature"] for entry in found["selected"]} == {"x3", "x4000"}
    assert peak < wide.nbytes / 2


@pytest.mark.parametrize("name", WRITERS)
def test_what_cannot_stream_refuses_what_does_not_fit(name, shrink, monkeypatch):
    WRITERS[name](name)
    shrink()
    monkeypatch.setattr(limits, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(limits, "free_memory", lambda: 200_000)
    for message in error(f"{name} --method spam"), error(name, "compare"):
        assert "GB of memory" in message
        assert "any but spam" in " ".join(message.split())
    assert answer(name)[0]["selected"]


def test_the_methods_that_stream_are_listed():
    assert list(STREAMING) == [method for method in Method if selector_for(method)._streams]


def test_no_room_for_the_temporary_file(shrink, monkeypatch):
    MIXED.write_parquet("t.parquet")
    shrink()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "TMPDIR" in error("t.parquet")


def test_a_damaged_sparse_matrix_is_refused(shrink):
    import h5py

    WRITERS["csr.h5ad"]("t.h5ad")
    with h5py.File("t.h5ad", "r+") as file:
        file["X/indices"][-1] = P
    shrink()
    assert "damaged" in error("t.h5ad")


@pytest.mark.parametrize(
    ("name", "method"),
    [("rows.npy", "hsic"), ("csr.h5ad", "mrmr"), ("mixed.parquet", "lasso --alpha 0.1")],
)
def test_a_cluster_does_the_work(name, method, cluster, shrink):
    WRITERS[name](name)
    expected, before = answer(f"{name} --method {method}"), cluster.scheduler.n_tasks
    if name == "rows.npy":
        shrink()
    found = answer(f"{name} --method {method} --scheduler {cluster.scheduler_address}")
    assert_same(found, expected)
    assert cluster.scheduler.n_tasks > before + 20


def test_a_comparison_on_a_cluster(cluster):
    WRITERS["rows.npy"]("t.npy")
    options, on = "--method hsic -k 3 --splits 2 --json", f"--scheduler {cluster.scheduler_address}"
    here, there = (
        [
            row["mse"]
            for row in json.loads(run(f"t.npy {options} {to}", "compare").stdout)["results"]
        ]
        for to in ("", on)
    )
    assert there == pytest.approx(here, rel=1e-4)
    MIXED.write_csv("t.csv")
    assert "'x5'" in error(f"t.csv {options} {on}", "compare")


def test_the_blocks_of_a_killed_worker_are_sent_again(cluster, monkeypatch):
    MIXED.write_csv("t.csv")
    expected, calls, run_pass = answer("t.csv"), [], Clustered.map

    def kill_on_third_pass(source, *arguments, **options):
        calls.append(None)
        if len(calls) == 3:
            os.kill(next(iter(cluster.workers.values())).pid, 9)
        return run_pass(source, *arguments, **options)

    monkeypatch.setattr(Clustered, "map", kill_on_third_pass)
    assert_same(answer(f"t.csv --scheduler {cluster.scheduler_address}"), expected)
    assert len(calls) > 3


def test_a_scheduler_that_cannot_be_used(monkeypatch):
    monkeypatch.setattr("riata.cli.cluster._SECONDS_TO_ANSWER", 0.3)
    monkeypatch.setattr("riata.cli.cluster._SECONDS_FOR_A_WORKER", 0.1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "No Dask scheduler answers" in error(f"t.csv --scheduler {address}")
    assert "No Dask scheduler answers" in error("t.csv --scheduler ''")
    assert "does not apply to --method spam" in error(f"t.csv --method spam --scheduler {address}")
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as empty:
        assert "has no workers" in error(f"t.csv --scheduler {empty.scheduler_address}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "riata[dask]" in error(f"t.csv --scheduler {address}")
