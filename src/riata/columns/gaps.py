"""The profile of columns that have gaps."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riata.columns.profile import ColumnProfile, profile_columns
from riata.columns.sources import dense_columns, map_columns
from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.threads import parallel_map

_BLOCK_CELLS = 2**19


def skip_gaps(profile: ColumnProfile, X: Matrix, weights: Floats | None = None) -> ColumnProfile:
    """`profile`, with the columns that hold NaN measured again on their other cells."""
    columns = np.flatnonzero(np.isnan(profile.mean))
    if len(columns) == 0:
        return profile
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    parts = [part for some in map_columns(partial(_profiles, shares), X, columns) for part in some]
    fields: dict[str, Any] = {}
    for name, values in vars(profile).items():
        if isinstance(values, np.ndarray):
            fields[name] = values.copy()
            fields[name][columns] = np.concatenate([getattr(part, name) for part in parts])
    return replace(profile, **fields)


def _profiles(shares: Floats, X: Matrix, places: Ints, _: Ints) -> list[ColumnProfile]:
    def measure(part: slice) -> ColumnProfile:
        cells = np.asfortranarray(dense_columns(X, places[part]))
        gaps = np.isnan(cells)
        present = shares @ ~gaps
        # Sums are taken about a cell, so that a constant column comes out exactly constant.
        first = np.argmax(~gaps & (shares > 0)[:, None], axis=0)
        origin = np.nan_to_num(cells[first, np.arange(len(first))], posinf=np.inf, neginf=-np.inf)
        with np.errstate(all="ignore"):
            present[present == 0] = 1
            mean = origin + shares @ np.where(gaps, 0, cells - origin) / present
            filled = profile_columns(np.asfortranarray(np.where(gaps, mean, cells)), shares)
        return replace(filled, scale=filled.scale / np.sqrt(present), n_gaps=gaps.sum(axis=0))

    return parallel_map(measure, blocks(len(places), _BLOCK_CELLS // X.shape[0] + 1))
