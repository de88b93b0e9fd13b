"""Small samples of X, for what only explains a fit and so must cost next to nothing."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import Source
from riata.runtime.arrays import Floats, Ints, Matrix


@dataclass(frozen=True)
class Excerpt:
    """Stands in for a source, on sorted rows and columns that were read from it in one go."""

    shape: tuple[int, int]
    rows: Ints
    columns: Ints
    cells: Floats

    @classmethod
    def of(cls, X: Source, rows: Ints, columns: Ints) -> "Excerpt":
        return cls(X.shape, rows, columns, X.take_rows(rows).read(columns))


def draw_rows(rows: Ints, size: int) -> Ints:
    """At most `size` of `rows`, shuffled, and the same each time."""
    return rows[np.random.default_rng(0).choice(len(rows), min(size, len(rows)), replace=False)]


def take_cells(X: Matrix, rows: Ints, columns: Ints | slice) -> Floats:
    """A dense copy, in double precision."""
    if isinstance(X, Excerpt):
        wanted = np.arange(X.shape[1])[columns]
        cells = X.cells[np.ix_(X.rows.searchsorted(rows), X.columns.searchsorted(wanted))]
    elif sp.issparse(X):
        cells = X[:, columns][rows].toarray()
    else:
        cells = X[rows, columns] if isinstance(columns, slice) else X[rows[:, None], columns]
    return np.asarray(cells, np.float64)
