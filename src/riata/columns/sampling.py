"""Small samples of X, for what only explains a fit and so must cost next to nothing."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import Result, Source, map_columns
from riata.runtime.arrays import Floats, Ints, Matrix, are_consecutive, blocks
from riata.runtime.threads import parallel_map


def draw_rows(rows: Ints, size: int) -> Ints:
    """At most `size` of `rows`, shuffled, and the same each time."""
    return rows[_draw_places(len(rows), min(size, len(rows)))]


@lru_cache(maxsize=8)
def _draw_places(n_rows: int, size: int) -> Ints:
    return np.random.default_rng(0).choice(n_rows, size, replace=False)


def take_cells(X: Matrix, rows: Ints, columns: Ints) -> Floats:
    """A dense copy, in double precision."""
    if isinstance(X, Source):
        distinct, places = np.unique(rows, return_inverse=True)
        cells = X.take_rows(distinct).read(columns)[places]
    elif sp.issparse(X):
        cells = X[:, columns][rows].toarray()
    elif are_consecutive(columns):
        cells = X[rows, columns[0] : columns[-1] + 1]
    else:
        cells = X[rows[:, None], columns]
    return np.asarray(cells, np.float64)


def map_cells(
    function: Callable[[Floats, Ints], Result], X: Matrix, rows: Ints, columns: Ints, width: int
) -> list[Result]:
    """`function(cells, their columns)` over the sorted `columns`, `width` at a time.

    It runs where the cells lie, which may be in another process.
    """
    if isinstance(X, Source):
        distinct, rows = np.unique(rows, return_inverse=True)
        X = X.take_rows(distinct)

    def on_block(block: Matrix, places: Ints, numbers: Ints) -> list[Result]:
        return parallel_map(
            lambda part: function(take_cells(block, rows, places[part]), numbers[part]),
            blocks(len(places), width),
        )

    return [result for some in map_columns(on_block, X, columns) for result in some]
