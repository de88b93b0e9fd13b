"""Single cells that dwarf the rest of their column."""

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import ColumnProfile
from riata.runtime.arrays import Bools, Matrix, blocks

# A cell is far out if it is this many times further from the column's centre than any other.
_FAR = 200
_MIN_ROWS = 10


def far_cells(X: Matrix, profile: ColumnProfile, counted: Bools) -> list[tuple[int, int]]:
    """Their rows and columns. The one cell of an otherwise constant column is a rare value."""
    cells: list[tuple[int, int]] = []
    if np.count_nonzero(counted) < _MIN_ROWS:
        return cells
    suspects = np.flatnonzero((profile.peakedness > 0.5) & ~profile.constant)
    for block in blocks(
        len(suspects), len(suspects) + 1 if sp.issparse(X) else 1 + 2**20 // len(X)
    ):
        columns = suspects[block]
        values = X[:, columns]
        if sp.issparse(X):
            values.data = values.data - np.repeat(profile.origin[columns], np.diff(values.indptr))
        else:
            values = sp.csc_array(values - profile.origin[columns])
        distances = np.nan_to_num(np.abs(values.data)) * counted[values.indices]
        for column, start, stop in zip(columns, values.indptr, values.indptr[1:], strict=False):
            if stop - start > 1:
                runner_up, top = start + np.argpartition(distances[start:stop], -2)[-2:]
                if distances[top] > _FAR * distances[runner_up] > 0:
                    cells.append((int(values.indices[top]), int(column)))
    return cells
