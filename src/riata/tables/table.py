"""A file's columns by name. Each error names the column, the line and the remedy."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import polars as pl

from riata.runtime.arrays import Ints, Matrix
from riata.runtime.messages import quote_names
from riata.tables import cells, kinds

if TYPE_CHECKING:
    from riata.estimators.inputs.frames import Schema

ROW_PLACE = "row {} (counting from 0)"


class Streamed(NamedTuple):
    X: Matrix
    schema: "Schema | None" = None
    """How the columns became numbers, if X is no dataframe and they were not all numbers."""


def fold_name(name: str) -> str:
    """A column name without what people vary unawares: padding, case and accents' encoding."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


def check_unique(names: Sequence[str], what: str = "column") -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"More than one {what} is named {quote_names(repeated)}. "
            f"Give each {what} a name of its own."
        )


class Table(ABC):
    """Named columns of one length.

    Attributes
    ----------
    names : every column that can be asked for.
    features : the columns that are features unless they are given another role.
    bundles : names that stand for several columns, such as a matrix of targets.
    default_target : the target that the file's format implies, if any.
    row_names : the samples' names, if the file has them outside its named columns.
    sheet : the worksheet that was read.
    in_both_files : columns that an attached table has too, with other values.
    notes, warnings : what the reader skipped or decided, and what needs a look.
    """

    first_column_may_name_rows = True

    def __init__(
        self, columns: dict[str, pl.Series], places: pl.Series, place: str, notes: list[str]
    ) -> None:
        """`place` says where a row is in the file, given its entry of `places`: "line {}".

        Text in `columns` is clean. The series need not carry their names, as Polars takes "^a$"
        for a pattern.
        """
        self.names, self.features, self.notes = list(columns), list(columns), notes
        self.bundles: dict[str, list[str]] = {}
        self.default_target: str | None = None
        self.row_names: pl.Series | None = None
        self.sheet: str | None = None
        self.warnings: list[str] = []
        self.in_both_files: set[str] = set()
        self.decimal = "."
        self._columns, self._places, self._place = columns, places, place
        self._joined: dict[str, Table] = {}

    def __len__(self) -> int:
        return len(self._places)

    @abstractmethod
    def frame(self, names: Sequence[str], categorical: Collection[str] = ()) -> pl.DataFrame:
        """Feature columns."""

    def matrix(self, names: Sequence[str], categorical: Collection[str] = ()) -> Matrix:
        """Feature columns in memory: `frame`, or an array or sparse matrix if stored as one."""
        return self.frame(names, categorical)

    def stream(self, names: Sequence[str], categorical: Collection[str] = ()) -> Streamed:
        """As `matrix`, but many cells stay on disk, as a `Source` or a sparse matrix."""
        return Streamed(self.matrix(names, categorical))

    def column(self, name: str) -> pl.Series:
        """One column as stored."""
        return self._joined[name].column(name) if name in self._joined else self._columns[name]

    def locate(self, row: int) -> str:
        """Where a row is in the file, such as "line 7"."""
        return self._place.format(self._places[row])

    def keep_rows(self, rows: Ints) -> None:
        """Keep only these rows, in this order."""
        numbered = {str(j): column for j, column in enumerate(self._columns.values())}
        kept = pl.DataFrame(numbered)[rows].get_columns() if numbered else []
        self._columns = dict(zip(self._columns, kept, strict=True))
        self._places = self._places.gather(rows)
        if self.row_names is not None:
            self.row_names = self.row_names.gather(rows)
        for other in set(self._joined.values()):
            other.keep_rows(rows)

    def attach(self, other: "Table", title: str) -> None:
        """Offer the columns of a table with the same rows. They do not become features."""
        other._place += f" of {title.replace('{', '{{').replace('}', '}}')}"
        own = set(self.names)
        self._joined = {name: other for name in other.names if name not in own}
        self.names = [*self._joined, *self.names]
        self.in_both_files = {
            name
            for name in own.intersection(other.names)
            if not cells.to_text(self.column(name)).equals(cells.to_text(other.column(name)))
        }

    def find(self, typed: str) -> str:
        """The column or bundle that a user means by `typed`."""
        known = [*self.bundles, *self.names]
        if typed in known:
            return typed
        matches = [name for name in known if fold_name(name) == fold_name(typed)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = quote_names(matches)
            raise ValueError(f"{typed!r} could be any of {listed}. Give the exact name.")
        by_folded = {fold_name(name): name for name in known}
        if all(fold_name(part) in by_folded for part in typed.split(",")):
            raise ValueError(f"There is no column {typed!r}. Repeat the option for each column.")
        nearest = get_close_matches(fold_name(typed), by_folded, n=1)
        hint = f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else self.list_names()
        raise ValueError(f"There is no column {typed!r}. {hint}")

    def list_names(self) -> str:
        """A sentence that lists the first few columns."""
        return f"The columns are {quote_names([*self.bundles, *self.names], limit=15)}."

    def numbers(self, name: str, remedy: str = "") -> pl.Series:
        """A column that must hold a finite number in every row."""
        column = self._plain(name)
        if column.dtype == pl.String:
            decimal = self._joined.get(name, self).decimal
            column = cells.to_numbers(column, decimal, truth_values=True)
        broken = ~column.cast(pl.Float64).is_finite().fill_null(False)
        if broken.any():
            self._refuse_cell(name, broken.arg_true()[0], remedy)
        return column.cast(pl.Float64)

    def labels(self, name: str, remedy: str = "") -> pl.Series:
        """A column of classes or identifiers. Two that look like one misspelt are refused."""
        column = self._plain(name)
        if lookalikes := self._describe_lookalikes(name, column):
            raise ValueError(
                f"{lookalikes}. Spell them alike, or rename one if they differ{remedy}."
            )
        return column

    def classes(self, name: str) -> pl.Series:
        """A column known to hold classes, taken as they are."""
        column = self._plain(name)
        return column if column.dtype == pl.String else self.numbers(name)

    def values(self, name: str, remedy: str = "") -> pl.Series:
        """Numbers or labels, whichever the column holds. A stray word makes no column text."""
        column = self._plain(name)
        if self.column(name).dtype == pl.String:
            source = self._joined.get(name, self)
            if (dates := kinds.read_dates(column, name, source.locate)) is not None:
                return _in_days(dates)
            if (days := kinds.read_clocks_or_months(column)) is not None:
                return days
            mostly_numbers = cells.to_numbers(column, source.decimal).count() > len(column) / 2
            if not (mostly_numbers or cells.are_measurements(column.unique())):
                return self.labels(name, remedy)
        elif column.dtype == pl.String:  # stored as categories
            return column
        return self.numbers(name, remedy)

    def _plain(self, name: str) -> pl.Series:
        """A column as numbers or text."""
        column = self.column(name)
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise ValueError(f"Column {name!r} holds {column.dtype}, not single values.")
        if column.dtype.is_temporal():
            return _in_days(column)
        return column if column.dtype.is_numeric() else column.cast(pl.String)

    def _describe_lookalikes(self, name: str, column: pl.Series) -> str | None:
        if column.dtype != pl.String or not (pair := cells.find_lookalikes(column)):
            return None
        locate = self._joined.get(name, self).locate
        first, second = (f"{column[row]!r} ({locate(row)})" for row in pair)
        return f"Column {name!r} has both {first} and {second}"

    def _refuse_cell(self, name: str, row: int, remedy: str) -> NoReturn:
        source = self._joined.get(name, self)
        cause, fix = cells.diagnose(self._plain(name), row, source.decimal)
        raise ValueError(f"Column {name!r}, {source.locate(row)}: {cause}. {fix}{remedy}.")


def _in_days(times: pl.Series) -> pl.Series:
    if times.dtype == pl.Time:
        times = times.cast(pl.Duration)
    is_span = times.dtype == pl.Duration
    return (times.dt.total_microseconds() if is_span else times.dt.epoch("us")) / 86_400e6
