"""The gaps of a dense or sparse X, which are its NaN cells."""

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import Source, column_sums
from riata.runtime.arrays import Floats, Matrix


def gap_indicator(X: Matrix) -> Matrix:
    """True in the gaps. Sparse if X is."""
    if not sp.issparse(X):
        return np.isnan(X)
    indicator = sp.csc_array((np.isnan(X.data), X.indices, X.indptr), X.shape, copy=True)
    indicator.eliminate_zeros()
    return indicator


def gap_weights(X: Matrix, weights: Floats) -> Floats:
    """For each column, the weight of the rows in which it has a gap."""
    if isinstance(X, Source):
        return column_sums(X, lambda block, rows, _: gap_weights(block, weights[rows]))
    if sp.issparse(X):
        return weights @ gap_indicator(X)
    return np.einsum("i,ij->j", weights, gap_indicator(X))  # `@` would make the marks float64


def with_gaps_as(X: Matrix, fill: Floats) -> Matrix:
    """A float64 copy, given a value for each column's gaps."""
    if not sp.issparse(X):
        return np.where(np.isnan(X), fill, X)
    data = np.where(np.isnan(X.data), fill.repeat(np.diff(X.indptr)), X.data)
    return sp.csc_array((data, X.indices, X.indptr), X.shape)
