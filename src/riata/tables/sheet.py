"""A header with rows below it, from a text file or a worksheet, as named columns."""

from itertools import compress

import numpy as np
import polars as pl

from riata.runtime.arrays import Ints
from riata.runtime.messages import GAP_WORDS
from riata.tables import cells, kinds
from riata.tables.delimited import find_decimal_mark, parse
from riata.tables.frame_table import FrameTable
from riata.tables.layout import Layout
from riata.tables.options import Options
from riata.tables.transposed import turn

# What R and pandas write above row names, and what pandas and readr make of that on a round trip.
_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")
_SUMMARY_LABEL = r"(?i)^(grand )?(totals?|sum|mean|average):?$"
# Below a row of totals there may be others, such as the SD, and footnotes.
_FOOT_ROWS = 8


def read_sheet(data: bytes, layout: Layout, options: Options) -> FrameTable:
    """The table in UTF-8 text."""
    names, line = _name_fields(layout), layout.header.line
    has_row_names = names[0] in _ROW_NAME_HEADERS
    numeric = options.may_be_numbers(names)
    numeric[0] &= not options.transpose
    decimal = options.decimal or find_decimal_mark(layout, numeric)
    if options.names_samples and not options.transpose:
        numeric[0] = numeric[has_row_names] = layout.width == 1
    for j in range(layout.width) if not options.transpose else ():
        found = (row.cells[j] for row in layout.sample if len(row.cells) == layout.width)
        numeric[j] &= not cells.are_padded_codes(c for c in found if c.lower() not in GAP_WORDS)
    body = parse(data, layout, numeric, decimal, options.missing)

    notes = []
    if layout.has_title:
        notes.append(f"The header is on line {line}; the text above it is skipped.")
    if decimal == ",":
        notes.append("Numbers are read with a decimal comma.")
    columns, lines = body.columns, body.lines
    if options.transpose:
        _check_totals(columns, lines, decimal)
        named = _by_name(names[1:], columns[1:], line, first=2)
        return turn(columns[0], named, lines, "line {}", decimal, options, notes)

    columns, n_strays = kinds.read_numbers(columns, names, numeric, decimal, notes)
    _check_remarks(list(compress(columns, numeric)), n_strays, lines)
    if has_row_names:
        _check_row_names(columns[0], layout, decimal)
        notes.append("The first column has no name, so it is taken as row names and left out.")
    named = _by_name(names[has_row_names:], columns[has_row_names:], line, first=1 + has_row_names)
    _check_totals(columns, lines, decimal)
    table = FrameTable(named, pl.Series(lines), "line {}", notes)
    table.decimal, table.row_names = decimal, columns[0] if has_row_names else None
    return table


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


def _by_name(
    names: list[str], columns: list[pl.Series], line: int, first: int
) -> dict[str, pl.Series]:
    """`first` is the number of the first of these columns in the file."""
    named = {}
    for number, (name, column) in enumerate(zip(names, columns, strict=True), first):
        if name in named:
            raise ValueError(
                f"Columns {names.index(name) + first} and {number} are both named {name!r} on "
                f"line {line}. Give each column a name of its own, in one header row."
            )
        if name:
            named[name] = column
        elif column.count():
            raise ValueError(
                f"Column {number} has values but no name on line {line}. Name it or delete it."
            )
    return named


def _check_remarks(columns: list[pl.Series], n_strays: Ints, lines: Ints) -> None:
    """Refuse a row that has words in several columns of numbers, and no number at all."""
    for row in np.flatnonzero(n_strays > 1)[:1].tolist():
        found = (column[row] for column in columns)
        if not any(cell is not None and cells.is_number(str(cell)) for cell in found):
            raise ValueError(
                f"Line {lines[row]} holds no numbers, so it is not a row of data. Delete it: the "
                "table must have one header row, and no units or remarks below that."
            )


def _check_row_names(column: pl.Series, layout: Layout, decimal: str) -> None:
    """A name left out of the header looks like row names, but has measurements below it."""
    numbers = cells.to_numbers(column, decimal) if column.dtype == pl.String else column
    header_is_short = len(layout.header.cells) < layout.width
    if (numbers != numbers.round()).any() or (header_is_short and column.is_duplicated().any()):
        raise ValueError(
            f"The header on line {layout.header.line} has one name fewer than there are columns, "
            "and the first column does not look like row names. Give each column a name."
        )


def _check_totals(columns: list[pl.Series], lines: Ints, decimal: str) -> None:
    """Refuse one of the last rows that is labelled as a summary, or sums the rows above it."""
    rows = []
    if columns[0].dtype == pl.String:
        # Labels that also come earlier are data, as "mean" is in a column of methods.
        last = columns[0].tail(_FOOT_ROWS).str.contains(_SUMMARY_LABEL).fill_null(False)
        if last.any() and not columns[0].head(-_FOOT_ROWS).str.contains(_SUMMARY_LABEL).any():
            is_alone = columns[0].tail(_FOOT_ROWS).is_unique()
            rows += ((last & is_alone).arg_true() + len(lines) - len(last)).to_list()
    foot, glance = range(len(lines))[-_FOOT_ROWS:], columns[:10]
    with_numbers = [row for row in foot if any(cells.is_number(str(c[row])) for c in glance)]
    rows += [row for row in with_numbers[-1:] if _is_sum(glance, row, decimal)]
    if rows:
        raise ValueError(
            f"Line {lines[min(rows)]} is a row of totals or means, not data. Delete it."
        )


def _is_sum(columns: list[pl.Series], row: int, decimal: str) -> bool:
    n_sums = 0
    for column in columns:
        if cells.is_number(str(column[row])):
            numbers = cells.to_numbers(column, decimal) if column.dtype == pl.String else column
            above = numbers.head(row).fill_nan(None)
            # A column with a single non-zero cell above the row matches too easily by chance.
            if numbers[row] is not None and (above != 0).sum() > 3:
                if not np.isclose(numbers[row], float(above.sum()), rtol=1e-3, atol=0):
                    return False
                n_sums += 1
    return n_sums > 1
