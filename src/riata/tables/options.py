"""What a reader may be told about a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from riata.tables.table import fold_name


@dataclass(frozen=True)
class Options:
    encoding: str | None = None
    decimal: str | None = None
    """A point or a comma. By default it is told from the numbers."""
    missing: Collection[str] = ()
    """More spellings of a gap."""
    sheet: str | None = None
    sheet_taken: str | None = None
    """A sheet of this workbook that has been read as the first file."""
    transpose: bool = False
    """The file has a column for each sample."""
    text_columns: Collection[str] = ()
    """These keep their spelling, so that the identifiers 007 and 7 stay apart."""
    names_samples: bool = False
    """The first column may hold the names that another file is joined by."""

    def may_be_numbers(self, names: Sequence[str]) -> list[bool]:
        """For each column, whether it is none of `text_columns`."""
        as_text = {fold_name(name) for name in self.text_columns}
        return [not as_text or fold_name(name) not in as_text for name in names]
