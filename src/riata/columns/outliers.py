"""Single cells that dwarf the rest of their column."""

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import ColumnProfile
from riata.columns.sources import Source
from riata.runtime.arrays import Bools, Matrix, blocks

# A cell is far out if it is this many times further from the column's centre than any other.
_FAR = 200
_MIN_ROWS = 10
_BLOCK_CELLS = 2**20


def far_cells(X: Matrix, profile: ColumnProfile, counted: Bools) -> list[tuple[int, int, float]]:
    """Their rows, columns and values. The one cell of an otherwise constant column is just rare."""
    cells: list[tuple[int, int, float]] = []
    if np.count_nonzero(counted) < _MIN_ROWS:
        return cells
    suspects = np.flatnonzero((profile.peakedness > 0.5) & ~profile.constant)
    n_stored = X.nnz // X.shape[1] + 1 if sp.issparse(X) else len(X)
    for block in blocks(len(suspects), 1 + _BLOCK_CELLS // n_stored):
        columns = suspects[block]
        values: Matrix = X.read(columns) if isinstance(X, Source) else X[:, columns]
        if sp.issparse(X):
            values.data = values.data - np.repeat(profile.origin[columns], np.diff(values.indptr))
        else:
            values = sp.csc_array(values - profile.origin[columns])
        distances = np.nan_to_num(np.abs(values.data)) * counted[values.indices]
        for column, start, stop in zip(columns, values.indptr, values.indptr[1:], strict=False):
            if stop - start > 1:
                runner_up, top = start + np.argpartition(distances[start:stop], -2)[-2:]
                if distances[top] > _FAR * distances[runner_up] > 0:
                    value = float(values.data[top] + profile.origin[column])
                    cells.append((int(values.indices[top]), int(column), value))
    return cells
