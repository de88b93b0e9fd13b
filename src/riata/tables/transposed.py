"""A file with a column for each sample, such as genes in rows, turned the usual way round."""

import numpy as np
import polars as pl

from riata.runtime.arrays import Ints
from riata.runtime.messages import quote_names
from riata.tables import cells, kinds
from riata.tables.frame_table import FrameTable
from riata.tables.options import Options
from riata.tables.table import check_unique


def turn(
    labels: pl.Series,
    samples: dict[str, pl.Series],
    places: Ints,
    place: str,
    decimal: str,
    options: Options,
    notes: list[str],
) -> FrameTable:
    """`labels` is the first column, and `samples` are the others: numbers or clean text."""
    first = next(iter(samples), None)
    if first and _is_text(samples[first], decimal) and cells.counts_rows(labels):
        notes.append(f"The first column numbers the rows, so their names are those of {first!r}.")
        labels, samples = samples[first], dict(list(samples.items())[1:])
    if labels.has_nulls():
        where = place.format(places[labels.is_null().arg_true()[0]])
        raise ValueError(
            f"With --transpose each row starts with its name, but {where} has none, or one that "
            "spells a gap, such as NA."
        )
    names = labels.to_list()
    check_unique(names, "row")
    samples = _without_annotations(samples, decimal, notes)
    if not samples:
        raise ValueError("With --transpose the file needs a column for each sample.")

    if all(column.dtype.is_numeric() for column in samples.values()):
        values = np.array([column.to_numpy() for column in samples.values()], np.float64)
        columns = pl.from_numpy(values, orient="row").get_columns()
    else:
        text = pl.concat([_spell(column, decimal) for column in samples.values()], rechunk=True)
        text = text.gather(np.arange(len(text)).reshape(len(samples), -1).T.ravel())
        columns = [text.slice(j * len(samples), len(samples)) for j in range(len(names))]
        numeric = options.may_be_numbers(names)
        columns, _ = kinds.read_numbers(columns, names, numeric, decimal, notes)
    row_names = pl.Series(list(samples))
    table = FrameTable(dict(zip(names, columns, strict=True)), row_names, "sample {!r}", notes)
    table.decimal, table.row_names = decimal, row_names
    table.first_column_may_name_rows = False
    return table


def _without_annotations(
    columns: dict[str, pl.Series], decimal: str, notes: list[str]
) -> dict[str, pl.Series]:
    """Beside columns of numbers, one of text describes the rows, as a gene's symbol does."""
    text = [name for name, column in columns.items() if _is_text(column, decimal)]
    if not 0 < len(text) < len(columns) / 2:
        return columns
    notes.append(f"Columns of text are not samples, and are left out: {quote_names(text)}.")
    return {name: column for name, column in columns.items() if name not in text}


def _is_text(column: pl.Series, decimal: str) -> bool:
    if column.dtype != pl.String:
        return False
    return cells.to_numbers(column, decimal).count() < column.count() / 10


def _spell(column: pl.Series, decimal: str) -> pl.Series:
    if column.dtype.is_numeric():
        return cells.to_text(column).str.replace(".", decimal, literal=True)
    return column.cast(pl.String)
