"""X on disk, sparse or in Dask chunks gives the answer of the same X in memory."""

import gc
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

from riata import KernelStepwise
from riata.columns import sources
from riata.stepwise import columns, pairs


def genotypes(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.1, 0.5, n_columns), (n_rows, n_columns))
    X[:, 7], X[:, 9] = X[:, 0], 1
    return X, X[:, 0] + 2 * (X[:, 50] == 1) - X[:, -1] + rng.normal(size=n_rows) / 2


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "mapped": lambda X, folder: mapped(X.astype(np.float16), folder),
    "sparse": lambda X, folder: sp.csr_array(X),
    "dask": lambda X, folder: da.from_array(X, (120, 37)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_kept", [0, 30, 100])
def test_any_form_of_X_however_much_is_kept(monkeypatch, tmp_path, form, n_kept):
    X, y = genotypes(200, 80)
    X = np.where(np.arange(X.size).reshape(X.shape) % 509 == 3, np.nan, X)
    expected = KernelStepwise(3).fit(X, y)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(columns, "_KEPT_BYTES", n_kept * 16 * len(X))
    model = KernelStepwise(3).fit(FORMS[form](X, tmp_path), y)
    assert sorted(model.indices_) == [0, 50, 79]
    np.testing.assert_allclose(model.scores_, expected.scores_, atol=1e-4)


def test_a_large_array_is_never_converted_whole(monkeypatch, tmp_path):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 2**20)
    monkeypatch.setattr(columns, "_KEPT_BYTES", 2**20)
    monkeypatch.setattr(pairs, "_MAX_CELLS", 2**18)
    X, y = genotypes(1500, 4000)
    X = mapped(X.astype(np.int8), tmp_path)
    KernelStepwise(3).fit(X[:, :60], y)
    tracemalloc.start()
    model = KernelStepwise(3, n_jobs=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(model.indices_) == [0, 50, 3999]
    assert peak < 3 * X.size


def test_a_fit_frees_its_kernels_without_the_cycle_collector():
    X, y = genotypes(200, 80)
    gc.collect()
    gc.disable()
    try:
        KernelStepwise(3, n_jobs=1).fit(X, y)
        assert not any(type(each) is columns.Columns for each in gc.get_objects())
    finally:
        gc.enable()
