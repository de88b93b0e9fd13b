"""Worker processes on this machine give the answer of one process."""

import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import riata
from riata.columns import cluster


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers) as client:
        yield client


def make(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, 2 * X[:, 3] + X[:, -1] - X[:, n_columns // 2] + rng.normal(size=n_rows)


def assert_same(model, expected):
    assert len(expected.indices_) >= 3
    np.testing.assert_array_equal(model.indices_, expected.indices_)
    np.testing.assert_allclose(model.scores_, expected.scores_, atol=1e-4)


def test_hsic_lasso_fetches_only_its_working_set(client, monkeypatch):
    X, y = make(200, 3000)
    fetched, read = set(), cluster.Clustered.read

    def record(source, columns):
        fetched.update(columns.tolist() if len(source) > 3 else [])
        return read(source, columns)

    monkeypatch.setattr(cluster.Clustered, "read", record)
    chunked = da.from_array(X, (200, 500))
    model = riata.HSICLasso(6).fit(chunked, y)
    assert_same(model, riata.HSICLasso(6).fit(X, y))
    assert len(fetched) < 300
    np.testing.assert_array_equal(model.transform(chunked).compute(), model.transform(X))


@pytest.mark.parametrize("fits_a_worker", [True, False])
def test_stability_selection(client, monkeypatch, fits_a_worker):
    monkeypatch.setattr(cluster.Clustered, "fits_a_worker", fits_a_worker)
    X, y = make(300, 50)
    model = riata.StabilitySelection(riata.HSICLasso(3), n_subsamples=10 if fits_a_worker else 2)
    expected = model.fit(X, y).frequencies_
    np.testing.assert_array_equal(model.fit(da.from_array(X, (300, 25)), y).frequencies_, expected)


@pytest.mark.parametrize(
    ("model", "shape", "chunks"),
    [(riata.HSICLasso(6), (200, 600), (200, 100))],
    ids=["hsic"],
)
def test_a_worker_is_killed_in_mid_fit(client, monkeypatch, model, shape, chunks):
    X, y = make(*shape)
    expected = clone(model).fit(X, y)
    client.wait_for_workers(2)
    calls, run = [], cluster.Clustered.map

    def kill_on_third_pass(source, *arguments, **options):
        calls.append(None)
        if len(calls) == 3:
            holder = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            os.kill(client.run(os.getpid, workers=[holder])[holder], 9)
        return run(source, *arguments, **options)

    monkeypatch.setattr(cluster.Clustered, "map", kill_on_third_pass)
    assert_same(model.fit(da.from_array(X, chunks), y), expected)
    assert len(calls) > 3
