"""Parquet files, whose columns keep their types."""

from pathlib import Path

import numpy as np
import polars as pl

from riata.tables import cells, kinds
from riata.tables.batches import map_text
from riata.tables.frame_table import FrameTable
from riata.tables.limits import check_table_fits
from riata.tables.options import Options
from riata.tables.table import ROW_PLACE, check_unique, fold_name
from riata.tables.transposed import turn

_PANDAS_INDEX = "__index_level_0__"


def read_parquet(path: Path, options: Options) -> FrameTable:
    with path.open("rb") as file:  # given a name, Polars would expand * and [ ] in it
        try:
            stored = pl.scan_parquet(file)
            check_table_fits(
                stored.select(pl.len()).collect().item() * len(stored.collect_schema())
            )
            frame = stored.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise ValueError(f"The file is damaged, or is not a Parquet file: {error}.") from error
    if frame.is_empty():
        raise ValueError("The file has no rows of data.")
    names, rows = [name.strip() for name in frame.columns], np.arange(frame.height)
    check_unique(names)
    columns = dict(zip(names, map_text(frame.get_columns(), cells.clean), strict=True))
    row_names = columns.pop(_PANDAS_INDEX, None)
    notes: list[str] = []

    if options.transpose:
        if row_names is None:  # pandas stores a named index last
            text = (name for name, column in columns.items() if not column.dtype.is_numeric())
            row_names = columns.pop(next(text, names[0]))
        return turn(cells.to_text(row_names), columns, rows, ROW_PLACE, ".", options, notes)

    as_text = {fold_name(name) for name in options.text_columns}
    chosen = [n for n, c in columns.items() if c.dtype == pl.String and fold_name(n) not in as_text]
    if options.names_samples and names[0] in chosen:
        chosen.remove(names[0])
    read, _ = kinds.read_numbers([columns[name] for name in chosen], chosen, ".", notes)
    columns.update(zip(chosen, read, strict=True))
    table = FrameTable(columns, pl.Series(rows), ROW_PLACE, notes)
    table.row_names = row_names
    return table
