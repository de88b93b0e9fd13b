"""CSV and TSV files, as people save them. Polars does the parsing."""

import bz2
import csv
import gzip
import io
import lzma
import shutil
import zlib
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl

from riata.runtime.arrays import Bools, Ints
from riata.runtime.messages import quote_names
from riata.tables import cells
from riata.tables.layout import Layout, find_layout, split_rows
from riata.tables.table import Table, fold_name

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# What R and pandas write above row names, and what pandas and readr make of that on a round trip.
_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")
_SUMMARY_LABEL = r"(?i)^(grand )?(totals?|sum|mean|average):?$"


class DelimitedTable(Table):
    """Columns that are Float64 where the file has plain numbers, and text elsewhere."""

    def __init__(
        self, columns: dict[str, pl.Series], lines: Ints, decimal: str, notes: list[str]
    ) -> None:
        super().__init__(list(columns), list(columns), notes)
        self._columns, self._lines, self._decimal = columns, lines, decimal

    def matrix(self, names: Sequence[str]) -> pl.DataFrame:
        stored = frame = pl.DataFrame([self._columns[name] for name in names])
        for truth_values in (False, True):  # looking for TRUE and FALSE is slow, and rarely needed
            if pl.String in stored.dtypes:
                text = pl.col(pl.String)
                numbers = cells.to_numbers(text, self._decimal, truth_values=truth_values)
                frame = stored.with_columns(numbers)
            broken = ~np.isfinite(frame.sum().to_numpy()[0]) | (
                frame.null_count().to_numpy()[0] > 0
            )
            if not broken.any():
                break
        self._refuse_features([names[j] for j in np.flatnonzero(broken).tolist()])
        frame.columns = list(names)
        return frame

    def _column(self, name: str) -> pl.Series:
        return self._columns[name]

    def locate(self, row: int) -> str:
        return f"line {self._lines[row]}"

    def _refuse_cell(self, name: str, row: int, remedy: str) -> NoReturn:
        numeric = [c for c in self._columns.values() if cells.is_number(str(c[-1]))]
        found = pl.Series([str(c[row]) for c in numeric if c[row] is not None], dtype=pl.String)
        words = found.filter(~cells.is_missing(found))
        if len(words) > 1 and not any(map(cells.is_number, words)):
            raise ValueError(
                f"Line {self._lines[row]} holds no numbers, so it is not a row of data. Delete "
                "it: the table must have one header row, and no units or remarks below that."
            )
        super()._refuse_cell(name, row, remedy)


def read_delimited(
    path: Path, encoding: str, decimal: str | None, text_columns: Collection[str]
) -> DelimitedTable:
    data = _read_as_utf8(path, encoding)
    layout = find_layout(data)
    names = _name_fields(layout)
    as_text = {fold_name(name) for name in text_columns}
    numeric = [fold_name(name) not in as_text for name in names]
    decimal = decimal or cells.find_decimal_mark(
        ((row.line, cell) for row in layout.sample for cell in compress(row.cells, numeric)),
        layout.separator,
    )
    frame, lines = _parse(data, layout, [decimal == "." and yes for yes in numeric])
    ungrouped = _remove_grouping(frame, numeric, decimal)
    frame = frame.with_columns(ungrouped)

    notes = []
    if layout.has_title:
        notes.append(f"The header is on line {layout.header.line}; the text above it is skipped.")
    if decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    if ungrouped:
        listed = quote_names([names[int(column.name)] for column in ungrouped])
        notes.append(f"Thousands separators are read in {listed}.")
    columns = {}
    for position, (name, column) in enumerate(zip(names, frame, strict=True)):
        if position == 0 and name in _ROW_NAME_HEADERS:
            _check_row_names(column, layout, decimal)
            notes.append("The first column has no name, so it is taken as row names and left out.")
        elif name in columns:
            raise ValueError(
                f"Columns {names.index(name) + 1} and {position + 1} are both named {name!r} on "
                f"line {layout.header.line}. Give each column a name of its own, in one header row."
            )
        elif name:
            columns[name] = column
        elif column.count():
            raise ValueError(
                f"Column {position + 1} has values but no name on line {layout.header.line}. "
                "Name it or delete it."
            )
    if _ends_in_totals(frame, decimal):
        raise ValueError(f"Line {lines[-1]} is a row of totals or means, not data. Delete it.")
    return DelimitedTable(columns, lines, decimal, notes)


def _read_as_utf8(path: Path, encoding: str) -> bytes:
    """The text of a file, with Unix line ends and no byte-order mark."""
    data = io.BytesIO()
    sink = io.TextIOWrapper(data, encoding="utf-8", newline="", write_through=True)
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            sink.write(file.read(1).lstrip("\ufeff"))
            shutil.copyfileobj(file, sink)
    except LookupError as error:
        raise ValueError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text. Save it as CSV in UTF-8, or name its encoding, "
            "such as --encoding cp1252, --encoding utf-16 or --encoding cp932."
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"The compressed file is damaged or cut short: {error}.") from error
    return data.getvalue()


def _name_fields(layout: Layout) -> list[str]:
    """One name for each field of a row; "" where the header gives none."""
    names = layout.header.cells
    if len(names) == layout.width - 1 and any(row.cells[-1] for row in layout.sample):
        return ["", *names]  # R's write.table leaves out the field above the row names
    if any(names[layout.width :]):
        raise ValueError(
            f"The header on line {layout.header.line} has {layout.header.filled} names, but the "
            f"rows below it have {layout.width} fields. Give each column one name."
        )
    return (names + [""] * layout.width)[: layout.width]


def _parse(data: bytes, layout: Layout, numeric: list[bool]) -> tuple[pl.DataFrame, Ints]:
    """The rows that are not empty, and the line of each. Empty cells are null."""
    first = layout.sample[0]

    def read(as_float: list[bool]) -> pl.DataFrame:
        return pl.read_csv(
            data,
            has_header=False,
            separator=layout.separator,
            skip_lines=first.line - 1,
            schema={str(j): pl.Float64 if yes else pl.String for j, yes in enumerate(as_float)},
        )

    if len(first.cells) != layout.width:
        _check_widths(data, layout)
    try:
        frame = read([a and cells.is_number(b) for a, b in zip(numeric, first.cells, strict=True)])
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
    if pl.String in frame.dtypes:
        text = pl.col(pl.String)
        if b'"' in data:  # a quoted cell can span lines
            breaks = frame.select(pl.sum_horizontal(text.str.count_matches("\n", literal=True)))
            lines[1:] += breaks.to_numpy()[:-1, 0].astype(np.int64).cumsum()
        frame = frame.with_columns(text.str.strip_chars().replace("", None))
    filled = _filled_rows(frame)
    if not filled.all():
        frame, lines = frame.filter(pl.Series(filled)), lines[filled]
    # Polars pads a short row with nulls, which would hide that its cells have moved left.
    if frame[:, -1].has_nulls():
        expected = (layout.width - 1) * frame.height + len(layout.header.cells) - 1
        if data.count(layout.separator.encode()) != expected:
            _check_widths(data, layout)
    return frame, lines


def _remove_grouping(frame: pl.DataFrame, numeric: list[bool], decimal: str) -> list[pl.Series]:
    """The columns that have thousands separators, without them."""
    if pl.String not in frame.dtypes:
        return []
    found = frame.select(cells.has_grouped_digits(pl.col(pl.String), decimal))
    suspects = [flag.name for flag in found if flag[0] and numeric[int(flag.name)]]
    plain = (cells.without_grouping(frame[name], decimal) for name in suspects)
    return [column for column in plain if column is not None]


def _filled_rows(frame: pl.DataFrame) -> Bools:
    if not all(column.has_nulls() for column in frame):
        return np.ones(frame.height, bool)
    return np.asarray(frame.select(pl.all().is_not_null()).to_numpy().any(axis=1))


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


def _check_row_names(column: pl.Series, layout: Layout, decimal: str) -> None:
    """A name left out of the header looks like row names, but has measurements below it."""
    numbers = cells.to_numbers(column, decimal) if column.dtype == pl.String else column
    header_is_short = len(layout.header.cells) < layout.width
    if (numbers != numbers.round()).any() or (header_is_short and column.is_duplicated().any()):
        raise ValueError(
            f"The header on line {layout.header.line} has one name fewer than there are columns, "
            "and the first column does not look like row names. Give each column a name."
        )


def _ends_in_totals(frame: pl.DataFrame, decimal: str) -> bool:
    """Whether the last row is labelled as a summary, or is the sum of the rows above it."""
    first = frame[:, 0]
    if first.dtype == pl.String:
        labelled = first.str.contains(_SUMMARY_LABEL)
        if labelled[-1] and labelled.sum() == 1:
            return True
    sample = frame[:, :10].with_columns(cells.to_numbers(pl.col(pl.String), decimal))
    last, sums = sample.tail(1).to_numpy()[0], sample.head(-1).sum().to_numpy()[0]
    # A column with a single non-zero cell above its last row matches too easily by chance.
    telling = np.isfinite(last) & (sample.head(-1).select((pl.all() != 0).sum()).to_numpy()[0] > 3)
    return telling.sum() > 1 and np.allclose(last[telling], sums[telling], rtol=1e-3, atol=0)
