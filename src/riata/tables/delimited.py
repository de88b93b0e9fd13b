"""CSV and TSV files, as people save them. Polars does the parsing."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from riata.runtime.arrays import Bools, Ints
from riata.tables import cells
from riata.tables.batches import map_text, stack_text
from riata.tables.layout import Layout, split_rows
from riata.tables.limits import check_table_fits

# The common spellings of a gap, which the parser can take among numbers. `cells` knows the rest.
_GAPS = ("", "NA", "#N/A", "N/A", "NULL", "null", "?")
_GLANCE_BYTES = 1 << 20


@dataclass(frozen=True)
class Body:
    """The rows below a header that are not empty."""

    columns: list[pl.Series]
    """Floats, or clean text where the first rows are not plain numbers."""
    lines: Ints


def parse(
    data: bytes, layout: Layout, numeric: Sequence[bool], decimal: str, missing: Collection[str]
) -> Body:
    """`numeric` says which columns may be read as numbers."""
    first, separator = layout.sample[0], layout.separator
    glance = data[:_GLANCE_BYTES]
    n_ends = glance.count(separator.encode()) + glance.count(b"\n")
    check_table_fits(n_ends * len(data) / len(glance))
    if len(first.cells) != layout.width:
        _check_widths(data, layout)
    gaps, start = [*_GAPS, *missing], _start_of(data, first.line)
    # Polars would read 1.200 as 1.2 among decimal commas too.
    plain = decimal == "." or (separator != "," and data.find(b".", start) < 0)

    def read(as_float: list[bool]) -> pl.DataFrame:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=first.line - 1,
            schema={str(j): pl.Float64 if yes else pl.String for j, yes in enumerate(as_float)},
            null_values=gaps,
            decimal_comma=plain and decimal == ",",
        )

    sample = zip(
        *(row.cells for row in layout.sample if len(row.cells) == layout.width), strict=True
    )
    as_float = [
        plain and yes and _are_numbers(found, gaps)
        for yes, found in zip(numeric, sample, strict=True)
    ]
    try:
        frame = read(as_float)
    except pl.exceptions.PolarsError:
        try:  # slower, but text keeps padded numbers and the cells that an error must quote
            frame = read([False] * layout.width)
        except pl.exceptions.PolarsError as error:
            _check_widths(data, layout)
            raise ValueError(
                'The file has a quotation mark (") that is not closed, or one inside an unquoted '
                "cell. Remove it, or save the file again as CSV."
            ) from error

    lines = first.line + np.arange(frame.height)
    if pl.String in frame.dtypes and b'"' in data and data.count(b"\n", 0, -1) >= lines[-1]:
        breaks = pl.col(pl.String).str.count_matches("\n", literal=True)  # cells of several lines
        lines[1:] += frame.select(pl.sum_horizontal(breaks)).to_numpy()[:-1, 0].astype(int).cumsum()
    columns = map_text(frame.get_columns(), lambda text: cells.clean(text, missing))
    columns = _without_codes(columns, missing, decimal)
    filled = _filled_rows(columns)
    if not filled.any():
        raise ValueError(f"There are only gaps below the header on line {layout.header.line}.")
    if not filled.all():
        frame = pl.DataFrame(dict(zip(frame.columns, columns, strict=True)))
        columns, lines = frame.filter(pl.Series(filled)).get_columns(), lines[filled]
    # Polars pads a short row with nulls, which would hide that its cells have moved left.
    if columns[-1].has_nulls():
        texts = (text for _, text in stack_text(columns)) if b'"' in data else ()
        quoted = sum(text.str.count_matches(separator, literal=True).sum() for text in texts)
        if data.count(separator.encode(), start) - quoted != (layout.width - 1) * len(lines):
            _check_widths(data, layout)
    return Body(columns, lines)


def find_decimal_mark(layout: Layout, numeric: Sequence[bool]) -> str:
    return cells.find_decimal_mark(
        ((row.line, cell) for row in layout.sample for cell in compress(row.cells, numeric)),
        layout.separator,
    )


def _start_of(data: bytes, line: int) -> int:
    start = 0
    for _ in range(line - 1):
        start = data.index(b"\n", start) + 1
    return start


def _are_numbers(found: Sequence[str], gaps: Collection[str]) -> bool:
    filled = [cell for cell in found if cell not in gaps]
    return bool(filled) and all(map(cells.is_number, filled))


def _without_codes(
    columns: list[pl.Series], missing: Collection[str], decimal: str
) -> list[pl.Series]:
    """A number that stands for a gap does so however it is written: -999 is also -999.0."""
    codes = [float(text.replace(",", ".")) for text in missing if cells.is_number(text)]
    if not codes:
        return columns

    def blank(column: pl.Series) -> pl.Series:
        numbers = cells.to_numbers(column, decimal) if column.dtype == pl.String else column
        return column.set(numbers.is_in(codes).fill_null(False), None)

    return [
        blank(column) if column.dtype != pl.String and np.isin(column, codes).any() else column
        for column in map_text(columns, blank)
    ]


def _filled_rows(columns: list[pl.Series]) -> Bools:
    filled = np.zeros(len(columns[0]), bool)
    if not all(column.has_nulls() for column in columns):
        return ~filled
    for column in columns:
        filled |= column.is_not_null().to_numpy()
        if filled.all():
            break
    return filled


def _check_widths(data: bytes, layout: Layout) -> None:
    line = 1
    try:
        for line, found in split_rows(data, layout.separator):
            if line > layout.header.line and len(found) != layout.width:
                count = "1 field" if len(found) == 1 else f"{len(found)} fields"
                raise ValueError(
                    f"Line {line} has {count} where the other rows have {layout.width}. Delete it "
                    "if it is not data; otherwise check its separators and quotation marks."
                )
    except csv.Error as error:
        raise ValueError(f"A quotation mark after line {line} is never closed.") from error
