"""Where the table is in a text file: its separator, its header and its first row."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from riata.tables.cells import is_number
from riata.tables.options import Options
from riata.tables.text import NAME_THE_ENCODING

# Where two fit equally well the earlier wins: a comma is the likeliest to be part of a cell.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 20_000
_MOST_TITLE_CELLS = 3


class Row(NamedTuple):
    line: int
    """The line on which the row starts, counting from 1."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row
    sample: list[Row]
    """The first rows of data."""
    width: int
    """The number of fields in a row of data."""
    has_title: bool


def split_rows(data: bytes, separator: str) -> Iterator[Row]:
    """The rows that are not empty, with unpadded cells. Too slow for all of a large file."""
    lines = (line.decode() for line in io.BytesIO(data))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    line = 1
    for cells in reader:
        row = Row(line, [cell.strip() for cell in cells])
        if row.filled:
            yield row
        line = reader.line_num + 1


def find_layout(data: bytes, options: Options, separator: str | None = None) -> Layout:
    """Work out the layout of UTF-8 text from its first rows."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    if b"\0" in data[:1000]:
        raise ValueError(f"The file holds null characters, as no table does. {NAME_THE_ENCODING}")
    found = _find_separator(data, [separator] if separator else [_SEPARATORS, " "])
    if found is None and options.names_samples:  # a list of targets
        found = "\t", _first_rows(data, "\t"), 1
    if found is None:
        raise ValueError(
            "The file has no table with two or more columns. Save it as CSV, with commas, "
            "semicolons or tabs between the columns."
        )
    separator, rows, width = found
    position = _find_header(rows, width)
    header, sample = rows[position], rows[position + 1 :]
    names = [cell for cell in header.cells if cell]
    numbered = names in ([str(j + first) for j in range(len(names))] for first in (0, 1))
    if all(map(is_number, names)) and not (numbered or options.transpose):
        raise ValueError(
            f"Line {header.line} holds numbers where the column names should be. "
            "Add a header row above it."
        )
    if not sample:
        raise ValueError(f"There are no rows of data below the header on line {header.line}.")
    return Layout(separator, header, sample, width, has_title=position > 0)


def _find_separator(data: bytes, choices: list[str]) -> tuple[str, list[Row], int] | None:
    """The separator that cuts most rows to one width, with those rows and that width."""
    for candidates in choices:
        best, best_share = None, 0.0
        for separator in candidates:
            rows = _first_rows(data, separator)
            widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
            for width, count in widths.most_common(1):
                if count / len(rows) > best_share:
                    best, best_share = (separator, rows, width), count / len(rows)
        if best:
            return best
    return None


def _first_rows(data: bytes, separator: str) -> list[Row]:
    rows: list[Row] = []
    n_cells = 0
    try:
        for row in split_rows(data, separator):
            rows.append(row)
            n_cells += len(row.cells)
            if len(rows) == _SAMPLE_ROWS or (n_cells > _SAMPLE_CELLS and len(rows) > 4):
                break
    except csv.Error:  # an overlong field: a wide row cut at the wrong separator, or an open quote
        pass
    return rows


def _find_header(rows: list[Row], width: int) -> int:
    """The fullest row above the numbers. Titles and comments fill few of the columns."""
    half = max(row.filled for row in rows if len(row.cells) == width) / 2
    candidates = [i for i, row in enumerate(rows) if row.filled > half]
    with_numbers = (
        i for i in candidates if len(rows[i].cells) == width and any(map(is_number, rows[i].cells))
    )
    start = next(with_numbers, None)
    if start is None:
        return candidates[0]
    above = [i for i in candidates if i < start and not _is_comment(rows[i], width)]
    # With nothing above it, the row is a header in which some names are numbers, such as years.
    return max(above, key=lambda i: rows[i].filled + _lacks_corner(rows[i], width), default=start)


def _lacks_corner(row: Row, width: int) -> bool:
    """Whether a row would be full but for the cell above the row names."""
    return row.filled == width - 1 and (
        not row.cells[0] or (len(row.cells) == width - 1 and width > _MOST_TITLE_CELLS + 1)
    )


def _is_comment(row: Row, width: int) -> bool:
    # NumPy starts the header itself with "#".
    return row.cells[0].startswith("#") and len(row.cells) != width
