"""A table that is one matrix, perhaps sparse or on disk, with other columns beside it."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp

from riata.columns.sources import Stored
from riata.runtime.arrays import Ints, Matrix
from riata.tables import cells
from riata.tables.backed import Backed
from riata.tables.large import copy_by_columns
from riata.tables.limits import BY_ANOTHER_METHOD, check_fits, check_table_fits, is_large
from riata.tables.table import ROW_PLACE, Streamed, Table, check_unique

# A larger matrix is not copied into a dataframe.
_MOST_CELLS_IN_A_FRAME = 1 << 22
# A value and its index, as stored, by columns, and as the fit's own copy.
_BYTES_A_NON_ZERO = 28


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
        self._is_sparse = X.is_sparse if isinstance(X, Backed) else sp.issparse(X)
        self._position = {name: j for j, name in enumerate(features)}
        self._read: dict[str, pl.Series] = {}

    def frame(self, names: Sequence[str], categorical: Collection[str] = ()) -> pl.DataFrame:
        X = to_dense(self._take(names))
        frame = pl.from_numpy(np.asarray(X, _float_type(X)), orient="row")
        for j, name in enumerate(names):
            if name in categorical:
                frame.replace_column(j, cells.to_text(frame.to_series(j)).cast(pl.Categorical))
        frame.columns = list(names)
        return frame

    def matrix(self, names: Sequence[str], categorical: Collection[str] = ()) -> Matrix:
        n_cells = len(self) * len(names)
        if self._is_sparse and not categorical:
            if isinstance(self._X, Backed):
                what = f"A matrix of {self._X.n_stored:,} non-zeros"
                check_fits(self._X.n_stored * _BYTES_A_NON_ZERO, what, BY_ANOTHER_METHOD)
            return self._take(names)
        check_table_fits(n_cells, BY_ANOTHER_METHOD)
        is_plain = n_cells > _MOST_CELLS_IN_A_FRAME and not categorical
        return self._take(names) if is_plain else self.frame(names, categorical)

    def stream(self, names: Sequence[str], categorical: Collection[str] = ()) -> Streamed:
        if self._is_sparse and not categorical:
            return Streamed(self._take(names))
        if not is_large(len(self) * len(names)):
            return super().stream(names, categorical)
        if isinstance(self._X, Backed):  # unpacked once, not for each pass
            return ArrayTable(self._take(names), list(names), {}, []).stream(names, categorical)
        if categorical:
            return copy_by_columns(self, names, categorical, _float_type(self._X))
        source = Stored(self._X, None if len(self) == len(self._X) else self._rows)
        is_whole = len(names) == self._X.shape[1]
        return Streamed(source if is_whole else source.take_columns(self._columns_of(names)))

    def column(self, name: str) -> pl.Series:
        if name not in self._position:
            return super().column(name)
        if name not in self._read:  # each column costs a pass over a file of rows
            self._read[name] = pl.Series(np.asarray(to_dense(self._take([name]))[:, 0], np.float64))
        return self._read[name]

    def keep_rows(self, rows: Ints) -> None:
        super().keep_rows(rows)
        self._rows = self._rows[rows]
        self._read = {name: column.gather(rows) for name, column in self._read.items()}

    def _columns_of(self, names: Sequence[str]) -> Ints:
        return np.array([self._position[name] for name in names])

    def _take(self, names: Sequence[str]) -> Matrix:
        X, rows, columns = self._X, self._rows, self._columns_of(names)
        if isinstance(X, Backed):
            rising, places = np.unique(rows, return_inverse=True)
            taken = X.take(rising, columns)
            return taken if np.array_equal(rising, rows) else taken[places]
        if all(map(np.array_equal, (rows, columns), map(np.arange, X.shape))):
            return X
        return X[:, columns][rows] if sp.issparse(X) else X[np.ix_(rows, columns)]


def to_dense(X: Matrix) -> Matrix:
    """A sparse matrix as an array, if there is room for it."""
    if not sp.issparse(X):
        return X
    check_fits(
        2 * X.shape[0] * X.shape[1] * X.dtype.itemsize,
        f"As a dense table, the sparse {X.shape[0]:,} x {X.shape[1]:,} matrix",
        "Use a method that keeps it sparse: any but spam",
    )
    return X.toarray()


def _float_type(X: Matrix) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64
