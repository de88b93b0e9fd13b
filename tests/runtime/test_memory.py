"""A fit leaves nothing behind, and a fitted estimator holds nothing of the size of X."""

import gc
import pickle
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from every_estimator import ESTIMATORS, answer, table_for
from sklearn.base import clone

import riata

each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


def bytes_kept(function):
    """Of what `function` allocates, in Python, NumPy or a kernel. Also its result."""
    tracemalloc.start()
    try:
        result = function()
        gc.collect()
        # Python keeps up to 4096 of the attribute names that Numba looks up.
        getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0], result
    finally:
        tracemalloc.stop()


@each_estimator
def test_repeated_fits_keep_no_memory_and_no_threads(estimator):
    X, y = table_for(estimator)

    def fit(times):
        for _ in range(times):
            answer(estimator, X, y)

    fit(3)
    n_threads = threading.active_count()
    # NumPy keeps some small blocks for reuse, so only a leak shows in every round.
    assert any(bytes_kept(lambda: fit(3))[0] < X.nbytes * 3 for _ in range(5))
    assert threading.active_count() <= n_threads


@each_estimator
@pytest.mark.parametrize("kind", [lambda X: X, pd.DataFrame], ids=["array", "dataframe"])
def test_a_fitted_estimator_keeps_no_copy_of_x(estimator, kind):
    X, y = table_for(estimator, 1500, 60)
    clone(estimator).fit(kind(X), y)
    kept, model = bytes_kept(lambda: clone(estimator).fit(kind(X), y))
    assert max(kept, len(pickle.dumps(model))) < X.nbytes / 5
    reference, X = weakref.ref(X), None
    gc.collect()
    assert reference() is None


def with_words_and_gaps(X):
    return (
        pd.DataFrame(X)
        .rename(columns=str)
        .assign(
            word=np.where(X[:, 0] > 0.3, "a", np.where(X[:, 1] > 0, "b", None)),
            gappy=np.where(X[:, 2] > 1, np.nan, X[:, 2] ** 2),
        )
    )


@pytest.mark.parametrize(
    "kind",
    [
        np.asfortranarray,
        lambda X: (9 * X).astype(int),
        np.float32,
        sp.csr_array,
        pl.DataFrame,
        with_words_and_gaps,
    ],
)
def test_a_path_solves_off_its_grid_from_the_callers_x(kind):
    X, y = table_for(riata.Lasso())
    X = kind(X)
    path, exact = riata.Lasso(0.3).fit(X, y).path_, riata.Lasso(0.1).fit(X, y)
    np.testing.assert_allclose(path.coef_at(0.1)[0], exact.coef_, atol=1e-6)
    del X
    gc.collect()
    with pytest.raises(ValueError, match="Keep X"):
        path.coef_at(0.1)
