"""A file's columns by name. Each error names the column, the line and the remedy."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NoReturn

import polars as pl

from riata.runtime.arrays import Matrix
from riata.runtime.messages import quote_names
from riata.tables import cells

# Text with more distinct values than this, most of them starting with a digit, is a measurement
# with a unit attached rather than a set of classes such as "18-25".
_MOST_NUMBERED_CLASSES = 20


def fold_name(name: str) -> str:
    """A column name without what people vary unawares: padding, case and accents' encoding."""
    return unicodedata.normalize("NFC", name.strip()).casefold()


class Table(ABC):
    """Named columns of one length.

    Attributes
    ----------
    names : every column that can be asked for.
    features : the columns that are features unless they are given another role.
    bundles : names that stand for several columns, such as a matrix of targets.
    default_target : the target that the file's format implies, if any.
    notes : what the reader skipped or decided.
    """

    def __init__(self, names: list[str], features: list[str], notes: list[str]) -> None:
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise ValueError(
                f"More than one column is named {quote_names(repeated)}. "
                "Give each column a name of its own."
            )
        self.names, self.features, self.notes = names, features, notes
        self.bundles: dict[str, list[str]] = {}
        self.default_target: str | None = None
        self._decimal = "."

    @abstractmethod
    def matrix(self, names: Sequence[str]) -> Matrix:
        """Feature columns, all finite: a Polars dataframe, or a sparse matrix if stored as one."""

    @abstractmethod
    def _column(self, name: str) -> pl.Series:
        """One column as stored: numbers, or text without padding.

        The series does not carry the column's name, as Polars takes "^a$" for a pattern.
        """

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row is in the file, such as "line 7"."""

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

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold a finite number in every row."""
        return self._finite_numbers(name, "")

    def labels(self, name: str, remedy: str = "") -> pl.Series:
        """A column of classes or identifiers. Two that look like one misspelt are refused."""
        column = self._without_gaps(name)
        if column.dtype == pl.String and (pair := cells.find_lookalikes(column)):
            first, second = (f"{column[row]!r} ({self.locate(row)})" for row in pair)
            raise ValueError(
                f"Column {name!r} has both {first} and {second}. Spell them alike, or rename one "
                f"if they differ{remedy}."
            )
        return column

    def classes(self, name: str) -> pl.Series:
        """A column known to hold classes: numbers if all cells are, so that 1 and 1.0 are one."""
        column = self._without_gaps(name)
        if column.dtype == pl.String and cells.to_numbers(column, self._decimal).has_nulls():
            return column
        return self.numbers(name)

    def values(self, name: str, remedy: str = "") -> pl.Series:
        """Numbers or labels, whichever the column holds. A stray word makes no column text."""
        column = self._without_gaps(name)
        if column.dtype == pl.String:
            half = len(column) / 2
            mostly_numbers = cells.to_numbers(column, self._decimal).count() > half
            measurements = (
                column.n_unique() > _MOST_NUMBERED_CLASSES
                and column.str.contains(r"^\W*\d").sum() > half
            )
            if not (mostly_numbers or measurements):
                return self.labels(name, remedy)
        return self._finite_numbers(name, remedy)

    def _without_gaps(self, name: str) -> pl.Series:
        column = self._column(name)
        gaps = cells.is_missing(column)
        if gaps.any():
            self._refuse_cell(name, gaps.arg_true()[0], "")
        return column.str.normalize("NFC") if column.dtype == pl.String else column

    def _refuse_features(self, broken: list[str]) -> None:
        """Explain the first of the columns that are not all finite, and list the others."""
        if not broken:
            return
        remedy = f", or leave the column out with --drop {broken[0]!r}"
        if len(broken) > 1:
            remedy += f". Also not all numbers: {quote_names(broken[1:], limit=10)}"
        self._finite_numbers(broken[0], remedy)
        raise ValueError(f"The values in column {broken[0]!r} are too large to add. Rescale them.")

    def _finite_numbers(self, name: str, remedy: str) -> pl.Series:
        column = self._column(name)
        if column.dtype == pl.String:
            column = cells.to_numbers(column, self._decimal, truth_values=True)
        broken = ~column.cast(pl.Float64).is_finite().fill_null(False)
        if broken.any():
            self._refuse_cell(name, broken.arg_true()[0], remedy)
        return column.cast(pl.Float64)

    def _refuse_cell(self, name: str, row: int, remedy: str) -> NoReturn:
        cause, fix = cells.diagnose(self._column(name), row, self._decimal)
        raise ValueError(f"Column {name!r}, {self.locate(row)}: {cause}. {fix}{remedy}.")
