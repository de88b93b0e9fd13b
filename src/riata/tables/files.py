"""The one way to open a user's file."""

from collections.abc import Collection
from pathlib import Path

from riata.tables.delimited import read_delimited
from riata.tables.table import Table

_ARRAY_FILES = (".mat", ".npz")
_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".h5ad", ".npy", ".pkl", ".json"),
    *(".rds", ".rdata", ".sav", ".dta", ".zip", ".zst"),
)


def read_table(
    path: Path,
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    text_columns: Collection[str] = (),
) -> Table:
    """Read a .mat or .npz file, or else delimited text. Bad input raises ValueError.

    `decimal` is "." or ","; by default it is told from the numbers. `text_columns` keep their
    spelling, so that the identifiers 007 and 7 stay apart.
    """
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"riata does not read {suffix} files. Save the table as CSV.")
    try:
        if suffix not in _ARRAY_FILES:
            return read_delimited(path, encoding or "utf-8", decimal, text_columns)
        if encoding or decimal:
            raise ValueError(f"--encoding and --decimal do not apply to a {suffix} file.")
        from riata.tables.arrays import read_arrays  # SciPy is slow to load

        return read_arrays(path)
    except OSError as error:
        raise ValueError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error
