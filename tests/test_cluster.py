"""Worker processes on this machine give the answer of one process."""

import os
import warnings

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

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


@pytest.mark.parametrize(
    ("model", "shape", "chunks", "most"),
    [
        (riata.HSICLasso(6), (200, 3000), (200, 500), 300),
        (riata.Lasso(cv=3, alphas=20, alpha_min_ratio=0.1), (200, 12_000), (200, 4000), 3000),
        (riata.Lasso(), (3000, 200), (1000, 200), 10),
    ],
    ids=["hsic", "wide lasso", "tall lasso"],
)
def test_only_the_working_set_is_fetched(client, monkeypatch, model, shape, chunks, most):
    X, y = make(*shape)
    fetched, read = set(), cluster.Clustered.read

    def record(source, columns):
        fetched.update(columns.tolist() if len(source) > 3 else [])
        return read(source, columns)

    monkeypatch.setattr(cluster.Clustered, "read", record)
    chunked, expected = da.from_array(X, chunks), clone(model).fit(X, y)
    assert_same(model.fit(chunked, y), expected)
    assert len(fetched) < most
    if hasattr(model, "predict"):
        np.testing.assert_allclose(model.predict(chunked), expected.predict(X), atol=1e-5)
    np.testing.assert_array_equal(model.transform(chunked).compute(), model.transform(X))


def test_a_few_columns_are_fetched_once_and_then_used_here(client, monkeypatch):
    X, _ = make(30, 640)
    source, columns = cluster.Clustered(da.from_array(X, (30, 100))), np.array([3, 250, 639])
    source.read(columns)
    monkeypatch.setattr(cluster, "_compute", None)
    (sums,) = source.map(lambda block, *_: block.sum(axis=0), "columns", columns)
    np.testing.assert_allclose(sums, X[:, columns].sum(axis=0))


def test_x_is_cut_again_at_most_once(client, monkeypatch):
    X, y = make(3000, 20)
    X[::70] = np.nan  # gaps are measured by columns, and cross-products by rows
    cuts, rechunk = [], da.Array.rechunk

    def record(array, chunks):
        cuts.append(array.shape)
        return rechunk(array, chunks)

    monkeypatch.setattr(da.Array, "rechunk", record)
    assert_same(riata.Lasso().fit(da.from_array(X, (1000, 20)), y), riata.Lasso().fit(X, y))
    assert cuts.count(X.shape) == 1


def test_many_rows_bring_no_warning_from_dask(client):
    X = da.random.default_rng(0).normal(size=(700_000, 4), chunks=(350_000, 4))
    y = X[:, 2].compute() + np.random.default_rng(1).normal(size=len(X))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = riata.Lasso(cv=2).fit(X, y)
    assert model.indices_.tolist() == [2]


@pytest.mark.parametrize("fits_a_worker", [True, False])
def test_stability_selection(client, monkeypatch, fits_a_worker):
    monkeypatch.setattr(cluster.Clustered, "fits_a_worker", fits_a_worker)
    X, y = make(300, 50)
    model = riata.StabilitySelection(riata.HSICLasso(3), n_subsamples=10 if fits_a_worker else 2)
    expected = model.fit(X, y).frequencies_
    np.testing.assert_array_equal(model.fit(da.from_array(X, (300, 25)), y).frequencies_, expected)


def test_compare_spreads_its_splits(client, monkeypatch):
    X, y = make(120, 20)
    X[17, 5] = 99999
    arguments = {"y": y, "n_features": 3, "n_splits": 4, "model": LinearRegression()}
    with pytest.warns(riata.RiataWarning, match="row 17"):
        expected = riata.compare(riata.Lasso(), X, **arguments)
    monkeypatch.setattr(riata.Lasso, "fit", None)  # in this process only
    with pytest.warns(riata.RiataWarning, match="row 17"):
        table = riata.compare(riata.Lasso(), da.from_array(X, (50, 8)), **arguments)
    for figure in "mse", "mse_se", "stability":
        np.testing.assert_allclose(table[figure].to_numpy(), expected[figure].to_numpy())


@pytest.mark.parametrize(
    ("model", "shape", "chunks", "fatal_pass"),
    [
        (riata.HSICLasso(6), (200, 600), (200, 100), 3),
        (riata.Lasso(cv=3, alphas=20, alpha_min_ratio=0.1), (200, 1500), (200, 400), 9),
        (riata.Lasso(), (2000, 30), (400, 30), 3),
    ],
    ids=["hsic", "wide lasso", "tall lasso"],
)
def test_a_worker_is_killed_in_mid_fit(client, monkeypatch, model, shape, chunks, fatal_pass):
    X, y = make(*shape)
    expected = clone(model).fit(X, y)
    client.wait_for_workers(2)
    calls, plan = [], cluster.Clustered._tasks

    def plan_and_kill(source, *arguments):
        tasks = plan(source, *arguments)
        calls.append(None)
        if len(calls) == fatal_pass:
            holder = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            os.kill(client.run(os.getpid, workers=[holder])[holder], 9)
        return tasks

    monkeypatch.setattr(cluster.Clustered, "_tasks", plan_and_kill)
    assert_same(model.fit(da.from_array(X, chunks), y), expected)
    assert len(calls) > fatal_pass
