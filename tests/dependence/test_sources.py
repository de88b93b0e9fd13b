"""X on disk, sparse or in Dask chunks gives the answer of the same X in memory."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from dependence import dense
from dependence.test_hsic_path import COLUMNS, make
from hypothesis import given, settings
from hypothesis import strategies as st

from riata import CKTA, HSICLasso, NOCCOLasso
from riata.columns import sources
from riata.dependence.lasso import path


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 20_000)


def genotypes(n=300, p=200):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, p), (n, p))
    X[:, 7], X[:, 9] = 2 - X[:, 0], 1
    return X, X[:, 0] + 2 * (X[:, 50] == 1) - X[:, -1] + rng.normal(size=n) / 2


def assert_same(model, expected):
    np.testing.assert_array_equal(model.indices_, expected.indices_)
    np.testing.assert_allclose(model.scores_, expected.scores_, atol=1e-4)
    np.testing.assert_allclose(model.relevance_, expected.relevance_, rtol=5e-3, atol=1e-7)
    assert model.summary()["status"].to_list() == expected.summary()["status"].to_list()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16", "float32", ">f8"])
def test_a_memory_map_of_any_type_and_order(tmp_path, dtype, order):
    X, y = genotypes()
    expected = HSICLasso(6).fit(X.astype(float), y)
    np.save(tmp_path / "X.npy", np.asarray(X, dtype, order=order))
    model = HSICLasso(6).fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    assert_same(model, expected)
    assert model.neighbors(0)["index"].to_list() == [7]


@pytest.mark.parametrize("order", "CF")
def test_a_large_integer_array_is_never_converted_whole(monkeypatch, order):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**21)
    X, y = genotypes(5000, 4000)
    X = np.asarray(X, np.int8, order=order)
    HSICLasso(3).fit(X[:, :200], y)
    tracemalloc.start()
    model = HSICLasso(3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(model.indices_) == [0, 50, 3999]
    assert peak < 3 * X.size


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from("CF"))
def test_any_rows_and_columns_of_a_stored_array(data, order):
    X = np.asarray(np.arange(63).reshape(9, 7), np.int16, order=order)[:, ::-1]
    rows, columns = (
        np.array(data.draw(st.lists(st.integers(0, size - 1), min_size=1))) for size in X.shape
    )
    np.testing.assert_array_equal(sources.Stored(X).read(columns), X[:, columns])
    taken = sources.Stored(X).take_rows(rows)
    np.testing.assert_array_equal(taken.read(columns), X[rows][:, columns])


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_path_without_factors_is_optimal_at_every_knot(monkeypatch, kind):
    monkeypatch.setattr(path, "_can_hold_factors", lambda *_: False)
    X, y = make(kind)
    model = HSICLasso(25, robust=False).fit(X, y)
    gram, linear = dense.problem(X, dense.gaussian_kernel(y))
    violation = dense.kkt_violation(gram, linear, model.path_.alphas, model.path_.coef.toarray())
    assert violation < 1e-5
    assert len(model.indices_) == 25 or model.path_.alphas[-1] == 0


@pytest.mark.parametrize("Selector", [HSICLasso, NOCCOLasso, CKTA])
@pytest.mark.parametrize("batched", [False, True])
def test_sparse_columns_of_every_density(Selector, batched):
    rng = np.random.default_rng(1)
    shape = 400, 60
    X = rng.lognormal(size=shape) * rng.choice([-1, 1, 1, 1], shape)
    X *= rng.random(shape) < np.linspace(0, 0.7, 60)
    y = np.tanh(X[:, 10]) + (X[:, 30] > 0) + np.cos(X[:, 55]) + rng.normal(size=400) / 2
    X[:5, 20], X[3, 30], X[:, 40] = np.nan, 1e7, 2 * X[:, 10]
    covariates = np.arange(400) % 3 if batched else None
    model = Selector(8).fit(sp.csr_array(X), y, covariates=covariates)
    assert_same(model, Selector(8).fit(X, y, covariates=covariates))
    assert sp.issparse(model.transform(sp.csr_array(X)))


def test_sparse_counts():
    X, y = genotypes()
    assert_same(HSICLasso(6).fit(sp.coo_matrix(X), y), HSICLasso(6).fit(X, y))


@pytest.mark.parametrize("chunks", [(300, 37), (70, 200), (120, 90)])
def test_a_dask_array_in_any_chunks(chunks):
    X, y = genotypes()
    X = np.where(np.arange(X.size).reshape(X.shape) % 1009 == 3, np.nan, X)
    model = HSICLasso(6).fit(da.from_array(X, chunks), da.from_array(y))
    assert_same(model, HSICLasso(6).fit(X, y))
