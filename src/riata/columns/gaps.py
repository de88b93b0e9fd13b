"""The profile of columns that have gaps."""

from dataclasses import replace
from typing import Any

import numpy as np

from riata.columns.profile import ColumnProfile, dense_columns, profile_columns
from riata.runtime.arrays import Floats, Matrix, blocks
from riata.runtime.threads import parallel_map

_BLOCK_CELLS = 2**19


def skip_gaps(profile: ColumnProfile, X: Matrix, weights: Floats | None = None) -> ColumnProfile:
    """`profile`, with the columns that hold NaN measured again on their other cells."""
    columns = np.flatnonzero(np.isnan(profile.mean))
    if len(columns) == 0:
        return profile
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    fields: dict[str, Any]
    fields = {k: v.copy() for k, v in vars(profile).items() if isinstance(v, np.ndarray)}

    def measure(part: slice) -> None:
        cells = np.asfortranarray(dense_columns(X, columns[part]))
        gaps = np.isnan(cells)
        present = shares @ ~gaps
        # Sums are taken about a cell, so that a constant column comes out exactly constant.
        first = np.argmax(~gaps & (shares > 0)[:, None], axis=0)
        origin = np.nan_to_num(cells[first, np.arange(len(first))], posinf=np.inf, neginf=-np.inf)
        with np.errstate(all="ignore"):
            present[present == 0] = 1
            mean = origin + shares @ np.where(gaps, 0, cells - origin) / present
            filled = profile_columns(np.asfortranarray(np.where(gaps, mean, cells)), weights)
            filled = replace(filled, scale=filled.scale / np.sqrt(present), n_gaps=gaps.sum(axis=0))
        for name, values in fields.items():
            values[columns[part]] = getattr(filled, name)

    parallel_map(measure, blocks(len(columns), max(_BLOCK_CELLS // X.shape[0], 1)))
    return replace(profile, **fields)
