"""The one way to open a user's file."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from riata.tables.layout import find_layout
from riata.tables.options import Options
from riata.tables.sheet import read_sheet
from riata.tables.table import Table
from riata.tables.text import read_text

# By suffix: its reader, which is slow to load, and the options that it takes.
_READERS = {
    **dict.fromkeys(
        (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        ("excel:read_excel", ("sheet", "decimal", "missing", "transpose")),
    ),
    **dict.fromkeys((".parquet", ".pq"), ("parquet:read_parquet", ("transpose",))),
    **dict.fromkeys((".mat", ".npz", ".npy"), ("arrays:read_arrays", ("transpose",))),
    ".h5ad": ("h5ad:read_h5ad", ()),
}
_TEXT_OPTIONS = ("encoding", "decimal", "missing", "transpose")
_OTHER_FORMATS = (
    *(".feather", ".arrow", ".h5", ".loom", ".pkl", ".json", ".rds", ".rdata", ".sav", ".dta"),
    *(".sas7bdat", ".numbers", ".zst", ".7z"),
)
_FORMAT_OPTIONS = ("encoding", "decimal", "missing", "sheet", "transpose")


def options_of(path: Path) -> tuple[str, ...]:
    """The options that apply to a file's format."""
    suffix = path.suffix.lower()
    return _READERS[suffix][1] if suffix in _READERS else _TEXT_OPTIONS


def read_table(path: Path, **given: Any) -> Table:
    """Read a file by its suffix, with the fields of `Options`. Bad input raises ValueError.

    Any unknown suffix is delimited text, and so is "-", which is standard input.
    """
    suffix, options = path.suffix.lower(), Options(**given)
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"riata does not read {suffix} files. Save the table as CSV or Parquet.")
    for name in _FORMAT_OPTIONS:
        if getattr(options, name) and name not in options_of(path):
            raise ValueError(f"--{name} does not apply to a {suffix or 'text'} file. Leave it out.")
    try:
        if suffix in _READERS:
            return resolve_name(f"riata.tables.{_READERS[suffix][0]}")(path, options)
        data = read_text(path, options.encoding or "utf-8")
        return read_sheet(data, find_layout(data, options), options)
    except OSError as error:
        raise ValueError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error
