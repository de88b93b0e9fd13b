"""Columns of text as the numbers, truth values and dates that they spell."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from riata.runtime.arrays import Ints
from riata.runtime.messages import quote_names
from riata.tables import cells
from riata.tables.batches import stack_text

_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d%b%Y", "%Y年%m月%d日"),
)
_TIME_FORMATS = ("", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_LIKE_A_DATE = (
    r"^(\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d\d|\w+ \d\d?, \d{4})"
)
_GLANCE = 64
_FEW_VALUES = 10


def read_numbers(
    columns: Sequence[pl.Series],
    names: Sequence[str],
    numeric: Sequence[bool],
    decimal: str,
    notes: list[str],
) -> tuple[list[pl.Series], Ints]:
    """The columns, as floats where one may be `numeric` and all its cells are numbers or gaps.

    Also returns the number of words that each row has in columns that are otherwise numbers.
    """
    read, n_rows = list(columns), len(columns[0])
    n_strays = np.zeros(n_rows, np.int64)
    adorned: dict[str, list[str]] = {}
    for positions, text in stack_text(columns, numeric):
        numbers = cells.to_numbers(text, decimal)
        filled, is_number = (
            c.is_not_null().to_numpy().reshape(-1, n_rows) for c in (text, numbers)
        )
        is_word = filled & ~is_number
        n_words, n_numbers = is_word.sum(axis=1), is_number.sum(axis=1)
        n_strays += is_word[n_numbers > n_words].sum(axis=0)
        n_numerals = np.zeros(len(positions))
        if n_words.any():
            starts = text.str.contains(cells.LIKE_AN_AMOUNT).fill_null(False)
            n_numerals = starts.to_numpy().reshape(-1, n_rows).sum(axis=1)
        for k, j in enumerate(positions):
            if n_words[k] == 0:
                read[j] = numbers.slice(k * n_rows, n_rows)
            elif n_numerals[k] > (n_words[k] + n_numbers[k]) / 2:
                read[j], removed = cells.without_adornment(columns[j], decimal)
                for what in removed:
                    adorned.setdefault(what, []).append(names[j])
    notes += [f"{what} are read in {quote_names(where)}." for what, where in adorned.items()]
    return read, n_strays


def read_dates(column: pl.Series, name: str, locate: Callable[[int], str]) -> pl.Series | None:
    """A column of text as times, or None if it does not hold dates."""
    glance = column.drop_nulls().head(_GLANCE)
    if glance.str.contains(_LIKE_A_DATE).sum() <= len(glance) / 2:
        return None
    year = "%Y" if glance.str.contains(r"\d{4}").any() else "%y"
    readings = []
    for day in _DAY_FORMATS:
        if year == "%y" and day.startswith("%Y"):
            continue
        forms = [day.replace("%Y", year) + time for time in _TIME_FORMATS]
        # Spreadsheets leave out the time at midnight, so one column can have several forms.
        if forms := [form for form in forms if _to_times(glance, form).count()]:
            readings.append(pl.select(pl.coalesce(_to_times(column, f) for f in forms)).to_series())
    best = max(readings, key=pl.Series.count, default=None)
    if best is None or best.count() <= column.count() / 2:
        return None
    unread = best.is_null() & column.is_not_null()
    rivals = [other != best for other in readings if other.count() == best.count()]
    if unread.any():
        row, cause = unread.arg_true()[0], "is not a date like the others"
    elif differing := [differs for differs in rivals if differs.any()]:
        row, cause = differing[0].arg_true()[0], "could have the day or the month first"
    else:
        return best
    raise ValueError(
        f"Column {name!r}, {locate(row)}: {column[row]!r} {cause}. Write dates like 2024-12-31, "
        "or give the column to --categorical or --drop."
    )


def read_clocks_or_months(column: pl.Series) -> pl.Series | None:
    """Text like 08:30 or 2024-12 as days, as a feature would be. A few values stay labels."""
    spelt = column.unique().drop_nulls()
    if len(spelt) <= _FEW_VALUES or not spelt.str.contains(r"\d[:-]\d").all():
        return None
    from riata.estimators.inputs.column_kinds import number_of

    days = [number_of(cell) for cell in spelt]
    return None if None in days else column.replace_strict(spelt, pl.Series(days, dtype=pl.Float64))


def _to_times(text: pl.Series, form: str) -> pl.Series:
    return text.str.to_datetime(form, time_unit="us", strict=False)


def with_integers(frame: pl.DataFrame) -> pl.DataFrame:
    """Whole numbers that do not repeat, as integers. Only those are taken to number the rows."""
    floats = [j for j, dtype in enumerate(frame.dtypes) if dtype == pl.Float64]
    if not floats:
        return frame
    first = frame.head(_GLANCE)
    head = np.sort((first if len(floats) == frame.width else first[:, floats]).to_numpy(), axis=0)
    possible = (head == np.round(head)).all(axis=0) & (head[1:] > head[:-1]).all(axis=0)
    for j in np.array(floats)[possible].tolist():
        column = frame.to_series(j)
        whole = column.cast(pl.Int64, strict=False)
        if whole.eq_missing(column).all():
            frame.replace_column(j, whole)
    return frame
