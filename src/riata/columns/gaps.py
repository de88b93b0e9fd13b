"""The profile of columns that have gaps."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import ColumnProfile, profile_columns
from riata.columns.sources import dense_columns, map_columns
from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

_BLOCK_CELLS = 2**19


def profile_with_gaps(X: Matrix, weights: Floats | None = None) -> ColumnProfile:
    """`profile_columns`, with the columns that hold NaN measured again on their other cells."""
    profile = profile_columns(X, weights)
    columns = np.isnan(profile.mean).nonzero()[0]
    if len(columns) == 0:
        return profile
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    parts = [part for some in map_columns(partial(_profiles, shares), X, columns) for part in some]
    fields: dict[str, Any] = {}
    for name in ColumnProfile.__annotations__:
        if isinstance(values := getattr(profile, name), np.ndarray):
            fields[name] = values.copy()
            fields[name][columns] = np.concatenate([getattr(part, name) for part in parts])
    return replace(profile, **fields)


def _profiles(shares: Floats, X: Matrix, places: Ints, _: Ints) -> list[ColumnProfile]:
    if sp.issparse(X):
        return [_sparse_profile(shares, X[:, places])]

    def measure(part: slice) -> ColumnProfile:
        cells = np.array(dense_columns(X, places[part]), order="F")  # it may be a view of X
        present, n_gaps = _fill_with_means(cells.T, shares)
        filled = profile_columns(cells, shares)
        return replace(filled, scale=filled.scale / np.sqrt(present), n_gaps=n_gaps)

    return parallel_map(measure, blocks(len(places), _BLOCK_CELLS // X.shape[0] + 1))


def _sparse_profile(shares: Floats, X: Matrix) -> ColumnProfile:
    gaps, n_columns = np.flatnonzero(np.isnan(X.data)), X.shape[1]
    owners = np.searchsorted(X.indptr, gaps, "right") - 1
    missing = np.bincount(owners, shares[X.indices[gaps]], n_columns)
    present = np.where(missing < 1 - 1e-10, 1 - missing, 1)
    X, mean = X.astype(np.float64), np.zeros(n_columns)
    for _ in range(3):  # the mean; its rounding, which would make a constant vary; the profile
        X.data[gaps] = mean[owners]
        filled = profile_columns(X, shares)
        with np.errstate(invalid="ignore"):
            mean += (filled.mean - mean) / present
    n_gaps = np.bincount(owners, minlength=n_columns)
    return replace(filled, scale=filled.scale / np.sqrt(present), n_gaps=n_gaps)


@kernel
def _fill_with_means(columns: Floats, shares: Floats) -> tuple[Floats, Ints]:
    """In place. Returns the share of each column that was present, and its number of gaps."""
    present, n_gaps = np.ones(len(columns)), np.zeros(len(columns), np.int64)
    for j in range(len(columns)):
        cells = columns[j]
        # Sums are taken about a cell, so that a constant column comes out exactly constant.
        origin = total = known = 0.0
        for i in range(len(cells)):
            if shares[i] > 0 and not np.isnan(cells[i]):
                origin = cells[i]
                break
        count = 0
        for i in range(len(cells)):
            is_gap = np.isnan(cells[i])
            total += 0.0 if is_gap else shares[i] * (cells[i] - origin)
            known += 0.0 if is_gap else shares[i]
            count += is_gap
        present[j], n_gaps[j] = known if known > 0 else 1.0, count
        mean = origin + total / present[j]
        for i in range(len(cells)):
            cells[i] = mean if np.isnan(cells[i]) else cells[i]
    return present, n_gaps
