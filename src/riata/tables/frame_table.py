"""A table whose columns each have a type of their own: from text, Excel or Parquet."""

from collections.abc import Collection, Sequence

import polars as pl

from riata.tables import cells, kinds
from riata.tables.batches import stack_text
from riata.tables.table import Table

# More labels than this are remarks or names, in which lookalikes are no slip.
_MOST_LABELS_CHECKED = 200
_AS_LABELS = ", or give the column to --categorical or --drop"


class FrameTable(Table):
    def frame(self, names: Sequence[str], categorical: Collection[str] = ()) -> pl.DataFrame:
        columns = [self._columns[name] for name in names]
        for name, column in zip(names, columns, strict=True):
            if column.dtype.is_nested() or column.dtype == pl.Binary:
                raise ValueError(
                    f"Column {name!r} holds {column.dtype}, not single values. Leave it out with "
                    "--drop."
                )
        ordinary: set[frozenset[str]] = set()  # thousands of genotypes have the same few labels
        for positions, text in stack_text(columns):
            if _are_plain_words(text.unique().drop_nulls()):
                continue
            for j in positions:
                spelt = columns[j].unique().drop_nulls()
                labels = frozenset(spelt.head(_MOST_LABELS_CHECKED).to_list())
                if names[j] not in categorical and (
                    len(spelt) > len(labels) or labels not in ordinary
                ):
                    read = self._read_text(names[j], spelt)
                    if read is columns[j] and len(spelt) == len(labels):
                        ordinary.add(labels)
                    columns[j] = read
        for j, name in enumerate(names):
            if name in categorical:
                columns[j] = cells.to_text(columns[j]).cast(pl.Categorical)
        frame = pl.DataFrame(dict(zip(map(str, range(len(names))), columns, strict=True)))
        frame = kinds.with_integers(frame)
        frame.columns = list(names)
        return frame

    def _read_text(self, name: str, spelt: pl.Series) -> pl.Series:
        """A feature whose different cells are `spelt`. The estimators judge what stays text."""
        column = self._columns[name]
        if len(spelt) <= _MOST_LABELS_CHECKED:
            if spelt.str.to_lowercase().is_in(["true", "false"]).all():
                return column.str.to_lowercase() == "true"
            if lookalikes := self._describe_lookalikes(name, column):
                self.warnings.append(f"{lookalikes}, which are taken as different labels.")
        if not spelt.str.contains(r"\d").any():
            return column
        if cells.are_padded_codes(spelt):
            self.notes.append(f"Column {name!r} has leading zeros, so it is taken as labels.")
            return column.cast(pl.Categorical)
        dates = kinds.read_dates(column, name, self.locate)
        if dates is not None:
            return dates
        numbers = cells.to_numbers(column, self.decimal)
        words = numbers.is_null() & column.is_not_null()
        if not words.any():  # numbers that kept their spelling, in case they were names
            return numbers
        mismarked = words & cells.has_other_marks(column)
        if numbers.count() > words.sum() and mismarked.any():
            self._refuse_cell(name, mismarked.arg_true()[0], _AS_LABELS)
        if cells.are_measurements(spelt):
            units = column.str.replace_all(r"[-+\d.,'\s]", "")
            odd = words & (units != units.drop_nulls().mode().sort()[0])
            self._refuse_cell(name, (odd if odd.any() else words).arg_true()[0], _AS_LABELS)
        if self.decimal == "," and numbers.count():  # the estimators know only the point
            return column.zip_with(words, column.str.replace(",", ".", literal=True))
        return column


def _are_plain_words(spelt: pl.Series) -> bool:
    special = spelt.str.contains(r"\d|(?i)^(true|false)$").any()
    return not special and cells.find_lookalikes(spelt) is None
