"""A table that is one matrix, perhaps sparse or on disk, with other columns beside it."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp

from riata.runtime.arrays import Ints, Matrix
from riata.tables import cells
from riata.tables.limits import check_fits, check_table_fits
from riata.tables.table import ROW_PLACE, Table, check_unique

# A matrix on disk with no more cells than this is read whole, like any other table.
_MOST_CELLS_LOADED = 1 << 22


class ArrayTable(Table):
    """The columns of X are the features. The others count only where an option names them."""

    first_column_may_name_rows = False

    def __init__(
        self,
        X: Matrix,
        features: list[str],
        others: dict[str, pl.Series],
        notes: list[str],
        row_names: pl.Series | None = None,
    ) -> None:
        if row_names is None:
            super().__init__(others, pl.Series(np.arange(X.shape[0])), ROW_PLACE, notes)
        else:
            super().__init__(others, row_names, "sample {!r}", notes)
        self.names, self.features, self.row_names = [*others, *features], features, row_names
        check_unique(self.names)
        if sp.issparse(X):
            try:
                if X.format in ("csr", "csc", "bsr"):
                    X.check_format()  # compiled code will trust the indices
            except ValueError as error:
                raise ValueError(f"The sparse matrix is damaged: {error}.") from error
            X = sp.csc_array(X, dtype=_float_type(X))
        self._X, self._rows = X, np.arange(X.shape[0])
        self._position = {name: j for j, name in enumerate(features)}

    def matrix(self, names: Sequence[str], categorical: Collection[str] = ()) -> Matrix:
        X, columns = self._X, np.array([self._position[name] for name in names])
        shape = len(self._rows), len(columns)
        is_whole = shape == X.shape and list(names) == self.features
        if sp.issparse(X):
            X = X if is_whole else X[:, columns][self._rows]
            if not categorical:
                return X
            X = to_dense(X)
        elif isinstance(X, np.memmap) and X.size > _MOST_CELLS_LOADED and not categorical:
            return X if is_whole else _copy_part(X, self._rows, columns)
        else:
            check_table_fits(shape[0] * shape[1])
            X = X if is_whole else X[np.ix_(self._rows, columns)]
        frame = pl.from_numpy(np.asarray(X, _float_type(X)), orient="row")
        for j, name in enumerate(names):
            if name in categorical:
                frame.replace_column(j, cells.to_text(frame.to_series(j)).cast(pl.Categorical))
        frame.columns = list(names)
        return frame

    def column(self, name: str) -> pl.Series:
        if name not in self._position:
            return super().column(name)
        column = self._X[:, [self._position[name]]]
        column = column.toarray() if sp.issparse(column) else column
        return pl.Series(np.asarray(column[self._rows, 0], np.float64))

    def keep_rows(self, rows: Ints) -> None:
        super().keep_rows(rows)
        self._rows = self._rows[rows]


def to_dense(X: Matrix) -> Matrix:
    """A sparse matrix as an array, if there is room for it."""
    check_fits(
        2 * X.shape[0] * X.shape[1] * X.dtype.itemsize,
        f"As a dense table, the sparse {X.shape[0]:,} x {X.shape[1]:,} matrix",
        "Use a method that keeps it sparse, such as --method lasso, without --categorical",
    )
    return X.toarray()


def _float_type(X: Matrix) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64


def _copy_part(X: Matrix, rows: Ints, columns: Ints) -> Matrix:
    check_fits(
        len(rows) * len(columns) * X.dtype.itemsize,
        "Leaving out rows or columns of a matrix on disk",
        "Save it without them, and give the target in a second file with --samples",
    )
    return np.asarray(X[np.ix_(rows, columns)])
