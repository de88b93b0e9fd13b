"""Excel and OpenDocument workbooks. A sheet has the titles, gaps and totals of a text file, so it
is read as one, with a line for each row."""

import zipfile
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from riata.runtime.messages import quote_names
from riata.tables.batches import map_text
from riata.tables.frame_table import FrameTable
from riata.tables.layout import find_layout
from riata.tables.limits import check_fits
from riata.tables.options import Options
from riata.tables.sheet import read_sheet
from riata.tables.table import fold_name


def read_excel(path: Path, options: Options) -> FrameTable:
    content = path.read_bytes()
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                largest = max((part.file_size for part in archive.infolist()), default=0)
            check_fits(4 * largest, "The workbook", "Save the sheet as CSV or Parquet")
        book = fastexcel.read_excel(content)
        name, text = _pick_sheet(book, options.sheet, options.sheet_taken)
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise ValueError(
            "The file is damaged, has a password, or is not a workbook. Save it again from the "
            "spreadsheet program. If it is text, name it .csv."
        ) from error

    decimal = options.decimal or "."
    columns = [_spell(*pair, decimal) for pair in zip(text, numbers, strict=True)]
    columns = map_text(columns, lambda cells: cells.str.replace_all(r"\s*[\r\n]\s*", " "))
    frame = pl.DataFrame(dict(zip(text.columns, columns, strict=True)))
    data = frame.write_csv(include_header=False, separator="\t").encode()
    table = read_sheet(data, find_layout(data, options, "\t"), replace(options, decimal=decimal))
    table.sheet = name
    if options.sheet_taken is not None:
        table.notes.insert(0, f"Sheet {name!r} has the samples.")
    elif options.sheet is None and len(book.sheet_names) > 1:
        others = quote_names([other for other in book.sheet_names if other != name])
        table.notes.insert(0, f"Sheet {name!r} is read. --sheet reads another: {others}.")
    return table


def _pick_sheet(
    book: fastexcel.ExcelReader, typed: str | None, taken: str | None
) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or the first visible one that has a table, as text."""
    names = [name for name in book.sheet_names if name != taken] or book.sheet_names
    if typed is not None:
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        known = numbered | {fold_name(name): name for name in names}
        if fold_name(typed) not in known:
            listed = quote_names(names, limit=15)
            raise ValueError(f"There is no sheet {typed!r}. The sheets are {listed}.")
        names = [known[fold_name(typed)]]
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.width > 1 and (typed is not None or sheet.visible == "visible"):
            return name, sheet.to_polars()
    raise ValueError(f"There is no table with two or more columns in {quote_names(names)}.")


def _spell(text: pl.Series, numbers: pl.Series, decimal: str) -> pl.Series:
    """fastexcel's text of a number has only nine decimals. Put the others back."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    if rounded.any():
        text = numbers.cast(pl.String).zip_with(rounded, text)
    if decimal == ".":
        return text
    return text.str.replace(".", decimal, literal=True).zip_with(numbers.is_not_null(), text)
