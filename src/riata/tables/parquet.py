"""Parquet files, whose columns keep their types. A large one is read a few columns at a time."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from pathlib import Path

import numpy as np
import polars as pl

from riata.runtime.arrays import Ints
from riata.tables import cells, kinds
from riata.tables.batches import map_text
from riata.tables.frame_table import FrameTable
from riata.tables.limits import BY_ANOTHER_METHOD, check_table_fits, is_large
from riata.tables.options import Options
from riata.tables.table import ROW_PLACE, Streamed, Table, check_unique
from riata.tables.transposed import turn

_PANDAS_INDEX = "__index_level_0__"
# A float32 holds each value of these, and the code of each category.
_NARROW = (pl.Float32, pl.Int8, pl.Int16, pl.UInt8, pl.UInt16, pl.Boolean, pl.Categorical, pl.Enum)


def read_parquet(path: Path, options: Options) -> Table:
    file = _File(path)
    n_cells = file.n_rows * len(file.types)
    if is_large(n_cells) and not options.transpose:
        return ParquetTable(file, options)
    check_table_fits(n_cells, "Use fewer rows or columns, and a row for each sample")
    if not options.transpose:
        table = ParquetTable(file, options)
        return table.part(table.names)
    columns = file.read(list(file.types))
    row_names = columns.pop(_PANDAS_INDEX, None)
    if row_names is None:  # pandas stores a named index last
        text = (name for name, column in columns.items() if not column.dtype.is_numeric())
        row_names = columns.pop(next(text, next(iter(columns))))
    return turn(
        cells.to_text(row_names), columns, np.arange(file.n_rows), ROW_PLACE, ".", options, []
    )


class _File:
    def __init__(self, path: Path) -> None:
        path.open("rb").close()  # Polars would read a folder, and has its own words for no file
        with _explaining():
            self._scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
            schema = self._scan.collect_schema()
            self.n_rows: int = self._scan.select(pl.len()).collect().item()
        if self.n_rows == 0 or len(schema) == 0:
            raise ValueError("The file has no rows of data.")
        names = [name.strip() for name in schema]
        check_unique(names)
        self.types = dict(zip(names, schema.dtypes(), strict=True))
        self._position = {name: j for j, name in enumerate(names)}

    def read(self, names: Sequence[str]) -> dict[str, pl.Series]:
        scan = self._scan
        if list(names) != list(self.types):
            scan = scan.select(pl.nth([self._position[name] for name in names]))
        with _explaining():
            columns = scan.collect().get_columns()
        return dict(zip(names, map_text(columns, cells.clean), strict=True))


class ParquetTable(Table):
    """It holds only the columns that were asked for one by one."""

    def __init__(self, file: _File, options: Options) -> None:
        self._file, self._rows = file, np.arange(file.n_rows)
        super().__init__({}, pl.Series(self._rows), ROW_PLACE, [])
        self.names = [name for name in file.types if name != _PANDAS_INDEX]
        self.features = list(self.names)
        if _PANDAS_INDEX in file.types:
            self.row_names = file.read([_PANDAS_INDEX])[_PANDAS_INDEX]
        names = self.names[options.names_samples :]
        self._may_be_numbers = set(compress(names, options.may_be_numbers(names)))

    def part(self, names: Sequence[str]) -> FrameTable:
        """Some columns in memory. What is noted of them is noted here."""
        stored = list(self._file.read(names).values())
        numeric = [name in self._may_be_numbers for name in names]
        read, _ = kinds.read_numbers(stored, names, numeric, ".", self.notes)
        columns = dict(zip(names, read, strict=True))
        part = FrameTable(columns, pl.Series(np.arange(self._file.n_rows)), self._place, self.notes)
        if not np.array_equal(self._rows, np.arange(self._file.n_rows)):
            part.keep_rows(self._rows)
        part.row_names, part.warnings = self.row_names, self.warnings
        return part

    def frame(self, names: Sequence[str], categorical: Collection[str] = ()) -> pl.DataFrame:
        check_table_fits(self._file.n_rows * len(names), BY_ANOTHER_METHOD)
        return self.part(names).frame(names, categorical)

    def stream(self, names: Sequence[str], categorical: Collection[str] = ()) -> Streamed:
        if not is_large(self._file.n_rows * len(names)):
            return super().stream(names, categorical)
        from riata.tables.large import copy_by_columns  # slow to load

        is_narrow = all(type(self._file.types[name]) in _NARROW for name in names)
        return copy_by_columns(self, names, categorical, np.float32 if is_narrow else np.float64)

    def column(self, name: str) -> pl.Series:
        if name not in self._columns and name not in self._joined:
            self._columns[name] = self.part([name]).column(name)
        return super().column(name)

    def keep_rows(self, rows: Ints) -> None:
        super().keep_rows(rows)
        self._rows = self._rows[rows]


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"The file is damaged, or is not a Parquet file: {error}.") from error
