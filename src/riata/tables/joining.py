"""A second file about the same samples, matched to the first by their names."""

import numpy as np
import polars as pl

from riata.runtime.messages import quote_names
from riata.tables import cells
from riata.tables.table import Table, fold_name


def join(table: Table, other: Table, title: str, typed: str | None) -> str | None:
    """Attach `other`, which messages call `title`. Rows of `table` that it lacks are left out.

    `typed` names the column of sample names in either file, or in both. Returns that column of
    `table`, which is no feature, if it has one.
    """
    own_key, other_key = (_column_named(each, typed) for each in (table, other))
    if typed is not None and own_key is None and other_key is None:
        try:
            other.find(typed)
        except ValueError as error:
            raise ValueError(f"--id: {error}") from error
    own_key, own_names = _sample_names(table, own_key)
    other_key, other_names = _sample_names(other, other_key or _column_named(other, own_key))
    if own_names is None and table.row_names is not None and other_names is not None:
        own_names = _if_listed(cells.to_text(table.row_names), other_names)
    if typed is None and own_key is not None and _column_named(other, own_key) is None:
        _check_first_column(table, own_key, title)

    if own_names is None or other_names is None:
        if len(table) != len(other):
            raise ValueError(
                f"There are no sample names to match, and {title} has {len(other):,} rows for "
                f"{len(table):,} samples. Give it a row for each, in the same order."
            )
        table.notes.append(f"There are no sample names to match, so {title} is taken in order.")
        own_key = own_key if typed else None
    else:
        _align(table, own_names, other, other_names, title)
        by = f"column {other_key!r}" if other_key else "row names"
        table.notes.append(f"Samples are matched by the {by} of {title}.")
    table.notes += [f"In {title}: {note}" for note in other.notes if "row names" not in note]
    table.attach(other, title)
    return own_key


def _column_named(table: Table, typed: str | None) -> str | None:
    wanted = None if typed is None else fold_name(typed)
    return next((name for name in table.names if fold_name(name) == wanted), None)


def _sample_names(table: Table, key: str | None) -> tuple[str | None, pl.Series | None]:
    """From the column `key`, or else the row names, or else the first column."""
    if key is None and table.row_names is not None and not cells.counts_rows(table.row_names):
        return None, cells.to_text(table.row_names)
    if key is None and table.first_column_may_name_rows and len(table.names) > 1:
        key = table.names[0]
    return key, None if key is None else cells.to_text(table.column(key))


def _if_listed(numbers: pl.Series, known: pl.Series) -> pl.Series | None:
    """Numbers that count the rows are the samples' names if the other file goes by them too."""
    own, theirs = set(numbers), set(known)
    return numbers if len(theirs) == len(known) and (own <= theirs or theirs <= own) else None


def _check_first_column(table: Table, key: str, title: str) -> None:
    """Ages or counts would find a match among numbered samples, and join the wrong rows."""
    names = cells.to_text(table.column(key))
    if names.is_duplicated().any() and cells.to_numbers(names, ".").count() == names.count():
        raise ValueError(
            f"{title} has no column {key!r}, whose numbers repeat as measurements do. Name the "
            "column of sample names with --id, or use --transpose if the samples are columns."
        )


def _align(table: Table, names: pl.Series, other: Table, known: pl.Series, title: str) -> None:
    repeated = known.is_duplicated() & known.is_not_null()
    if repeated.any():
        name = known.filter(repeated)[0]
        first, second = (other.locate(row) for row in (known == name).arg_true()[:2])
        raise ValueError(
            f"{title} has sample {name!r} on both {first} and {second}. Keep one, or name the "
            "column of sample names with --id."
        )
    row_of = {name: row for row, name in enumerate(known) if name is not None}
    rows = np.array([row_of.get(name, -1) for name in names])
    if (rows < 0).all():
        own, theirs = (quote_names(each.head(3).to_list()) for each in (names, known))
        raise ValueError(
            f"No sample name is in both files: one has {own}, and {title} has {theirs}. Name the "
            "column of sample names with --id, or use --transpose if the samples are columns."
        )
    if (rows < 0).any():
        absent = names.filter(pl.Series(rows < 0)).to_list()
        table.warnings.append(
            f"Samples that are not in {title} are left out, {len(absent):,} of {len(names):,}: "
            f"{quote_names(absent)}."
        )
        table.keep_rows(np.flatnonzero(rows >= 0))
    other.keep_rows(rows[rows >= 0])
