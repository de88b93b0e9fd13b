"""One array in each form that a user may hold it in."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

_EDGES = (-0.84, -0.25, 0.25, 0.84)  # fifths of a normal column


def _whole(X):
    return np.rint(100 * X)


def _thinned(X):
    return np.where(X > 1.645, X, 0)


def _with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def _categories(X):
    text = pl.DataFrame(np.digitize(X, _EDGES)).select(
        pl.all().replace_strict(dict(enumerate("abcde")))
    )
    return text.cast(pl.Categorical)


def _one_hot(X):
    return np.eye(len(_EDGES) + 1)[np.digitize(X, _EDGES)].reshape(len(X), -1)


# Each kind, and the plain array that it is measured against. "" is X as it is.
KINDS = {
    "": (np.asarray, None),
    "fortran": (np.asfortranarray, ""),
    "float32": (lambda X: X.astype(np.float32), ""),
    "pandas": (lambda X: pd.DataFrame(X).add_prefix("c"), ""),
    "polars": (lambda X: pl.DataFrame(X, orient="row"), ""),
    "gaps": (_with_gaps, ""),
    "whole": (_whole, ""),
    "integer": (lambda X: _whole(X).astype(np.int64), "whole"),
    "thinned": (_thinned, ""),
    "sparse": (lambda X: sparse.csr_matrix(_thinned(X)), "thinned"),
    "onehot": (_one_hot, None),
    "categories": (_categories, "onehot"),
}
