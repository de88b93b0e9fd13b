"""Single cells that dwarf the rest of their column."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import ColumnProfile
from riata.columns.sources import Source
from riata.runtime.arrays import Bools, Floats, Matrix, blocks

# A cell is far out if it is this many times further from the column's centre than any other.
_FAR = 200
_MIN_ROWS = 10
_BLOCK_CELLS = 2**20


def far_cells(X: Matrix, profile: ColumnProfile, counted: Bools) -> list[tuple[int, int, float]]:
    """Their rows, columns and values. The one cell of an otherwise constant column is just rare."""
    cells: list[tuple[int, int, float]] = []
    suspects = (profile.peakedness > 0.5).nonzero()[0]
    if len(suspects) == 0 or np.count_nonzero(counted) < _MIN_ROWS:
        return cells
    suspects = suspects[~profile.constant[suspects]]
    n_stored = X.nnz // X.shape[1] + 1 if sp.issparse(X) else len(X)
    for block in blocks(len(suspects), 1 + _BLOCK_CELLS // n_stored):
        columns = suspects[block]
        values: Matrix = X.read(columns) if isinstance(X, Source) else X[:, columns]
        for position, row, value in _far_in(values, profile.origin[columns], counted):
            cells.append((int(row), int(columns[position]), float(value)))
    return cells


def _far_in(values: Matrix, origin: Floats, counted: Bools) -> Iterator[tuple[int, int, float]]:
    """For each column with a far cell: its position, the row and the value."""
    if sp.issparse(values):
        data, rows, lengths = values.data, values.indices, np.diff(values.indptr)
    else:
        data, rows = values.T.ravel(), np.tile(np.arange(len(values)), len(origin))
        lengths = np.full(len(origin), len(values))
    owners, filled = np.arange(len(origin)).repeat(lengths), lengths > 0
    distances = np.fmax(np.abs(data - origin[owners]), 0) * counted[rows]

    def largest() -> Floats:
        result = np.zeros(len(origin))
        result[filled] = np.maximum.reduceat(distances, (np.cumsum(lengths) - lengths)[filled])
        return result

    top = largest()
    at_top = np.flatnonzero((distances == top[owners]) & (distances > 0))
    at_top = at_top[np.unique(owners[at_top], return_index=True)[1]]
    distances[at_top] = 0
    runner_up = largest()
    far = at_top[((top > _FAR * runner_up) & (runner_up > 0))[owners[at_top]]]
    return zip(owners[far], rows[far], data[far], strict=True)
