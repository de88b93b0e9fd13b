"""Whether a dataframe's column holds numbers, categories or the names of its rows."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.messages import GAP_WORDS

_NUMERAL = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?", re.ASCII)
_MONTH = re.compile(r"(19|20)\d\d-(0[1-9]|1[0-2])", re.ASCII)
# A time of day or a duration: 08:30, or 2 days 08:30:15.
_SPAN = re.compile(r"(?:(\d+) days?,? )?(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_ID_WORDS = r"id|idx|index|key|no|nr|number|seqn|row|record|case|obs|sample|patient|subject"
_ID_NAME = re.compile(rf"(?i:(^|[\W_])id([\W_]|$)|^({_ID_WORDS}|unnamed: \d+|)$)|[a-z]I[dD]$")
_MEASURE_NAME = re.compile(
    r"(?i)year|month|week|day|date|hour|time|dose|rank|score|(^|[\W_])age([\W_]|$)|^[txyz]\d*$"
)
_MICROSECONDS_A_DAY = 86_400e6
# With no more different values than this, a column is as likely to hold categories as anything.
_FEW_VALUES = 10
# The values looked at before a column of a million names is passed over.
_GLANCE = 64
_GLANCE_ROWS = 4096
# Python codes this many cells in less time than it takes to start a dataframe's queries.
_FEW_ROWS = 2000
_MAX_NUMBERINGS = 3


@dataclass(frozen=True)
class Coded:
    """A column as its different values, and each row's position among them: -1 for a gap."""

    codes: Ints
    values: list[Any]
    mostly_numerals: bool = False

    @classmethod
    def of(cls, column: nw.Series[Any], label: str) -> "Coded":
        dtype = column.dtype
        if dtype.is_nested():
            raise ValueError(f"Each cell must be one value, but {label} holds {dtype}.")
        if column.implementation.is_pandas_like():
            try:
                codes, values = column.to_native().factorize()
            except TypeError as error:
                raise ValueError(f"Each cell of {label} must be one value: {error}.") from error
            return cls(np.asarray(codes), values.tolist())
        is_text = dtype in (nw.Categorical, nw.Enum, nw.String)
        if is_text and len(column) <= _FEW_ROWS:
            cells = column.to_list()
            words = sorted(set(cells) - {None})
            place = dict(zip([None, *words], range(-1, len(words)), strict=True))
            return cls(np.fromiter(map(place.get, cells), np.int64, len(cells)), words)
        if dtype in (nw.Categorical, nw.Enum) and column.implementation.is_polars():
            return cls._of_polars_categories(column.to_native())
        if is_text:
            column = column.cast(nw.String)
        elif dtype.is_float():
            column = column.fill_nan(None)
        is_text &= column.implementation.is_polars()
        if is_text and column[:_GLANCE_ROWS].n_unique() < _GLANCE_ROWS / 2:
            words = sorted(column.unique().drop_nulls().to_list())  # faster than ranking the rows
            return cls._of_polars_categories(column.cast(nw.Enum(words)).to_native())
        present = column.drop_nulls()
        if len(present) == 0:
            return cls(np.full(len(column), -1), [])
        codes = column.rank("dense").cast(nw.Int64).fill_null(0).to_numpy() - 1
        return cls(codes, present.unique().sort().to_list())

    @classmethod
    def _of_polars_categories(cls, series: Any) -> "Coded":
        """From Polars' own codes, which may be shared with other columns and so leave holes."""
        own = series.to_physical().to_numpy()
        own = (np.nan_to_num(own, nan=-1) if series.has_nulls() else own).astype(np.int64)
        a_row = np.full(own.max() + 2, -1)  # the last entry stands for a gap
        a_row[own] = np.arange(len(own))
        present = np.flatnonzero(a_row[:-1] >= 0)
        words = np.array(series.gather(a_row[present]).to_list(), object)
        order, place = np.argsort(words), np.full(len(a_row), -1)
        place[present[order]] = np.arange(len(order))
        return cls(place[own], words[order].tolist())

    @property
    def names_rows(self) -> bool:
        """Whether most rows have a value to themselves, so that nothing can be learnt from it."""
        n_values, n_rows = len(self.values), len(self.codes)
        return n_values > max(n_rows / 2, _FEW_VALUES) or n_values == n_rows > 2

    def levels(self) -> list[str | None]:
        return [*sorted(set(map(level_of, self.values))), *[None] * bool((self.codes < 0).any())]

    def positions_in(self, levels: list[str | None], otherwise: int) -> Ints:
        place = {level: k for k, level in enumerate(levels)}
        own = [*map(level_of, self.values), None]
        if not all(isinstance(value, str) for value in self.values):
            # A reader that meets only digits makes the code "01" a number.
            place = {level.lstrip("0") or "0": k for level, k in place.items() if level} | place
        return np.array([place.get(level, otherwise) for level in own])[self.codes]

    def spread(self, numbers: list[float]) -> Floats:
        """The column, given a number for each of `values`."""
        return np.array([*numbers, np.nan])[self.codes]


def read_column(column: nw.Series[Any], label: str) -> Floats | Coded:
    """Numbers or categories, from a column of any type. Messages call it `label`."""
    if (numbers := _by_type(column)) is not None:
        return numbers
    coded = Coded.of(column, label)
    if column.dtype in (nw.Categorical, nw.Enum):
        return coded
    glance = coded.values[:: _stride(coded)]
    if _stride(coded) > 1 and np.mean([number_of(value) is not None for value in glance]) < 0.5:
        return coded

    parsed = [number_of(value) for value in coded.values]
    words = [value for value, number in zip(coded.values, parsed, strict=True) if number is None]
    numbers = coded.spread([np.nan if number is None else number for number in parsed])
    if not words:
        # Whole numbers are text on purpose, unless a word for a gap made them so.
        codes = all(isinstance(v, str) and v.strip().lstrip("+-").isdigit() for v in coded.values)
        return Coded(coded.codes, coded.values, True) if codes and coded.values else numbers
    share = np.count_nonzero(~np.isnan(numbers)) / np.count_nonzero(coded.codes >= 0)
    n_numerals = np.count_nonzero(np.isfinite([n for n in parsed if n is not None]))
    is_word = np.array([*(number is None for number in parsed), False])[coded.codes]
    if n_numerals > max(_FEW_VALUES, 3 * len(words)) and is_word.mean() < 0.5:
        raise ValueError(
            f"Most of {label} is numbers, but row {is_word.argmax()} (counting from 0) holds "
            f"{coded.values[coded.codes[is_word.argmax()]]!r}. Correct it, or make the column "
            "categorical."
        )
    return Coded(coded.codes, coded.values, bool(share > 0.5))


def read_numbers(column: nw.Series[Any], label: str) -> Floats:
    """A column that held numbers or dates in the fit."""
    if (numbers := _by_type(column)) is not None:
        return numbers
    coded, parsed = Coded.of(column, label), []
    for value in coded.values:
        if (number := number_of(value)) is None:
            raise ValueError(f"The fit had numbers in {label}, which now holds {value!r}.")
        parsed.append(number)
    return coded.spread(parsed)


def holds_dates(column: nw.Series[Any], numbers: Floats) -> bool:
    """Dates come as types of their own, as Python objects and as text, but all print alike."""
    cell = column[int(np.isnan(numbers).argmin())]
    text = str(getattr(cell, "start_time", cell)).strip()
    return bool(_ISO_DATE.match(text) or _MONTH.fullmatch(text))


def numbering_columns(X: Floats, names: list[str], is_integer: Callable[[int], bool]) -> list[int]:
    """The columns of whole numbers that only number the rows.

    Such a column has a different number in every row. It is named like an identifier, or is of an
    integer type and counts through its range with few jumps, as no measurement does.
    """
    head = np.sort(X[:_GLANCE], axis=0)
    possible = (head == np.round(head)).all(axis=0) & (head[1:] > head[:-1]).all(axis=0)
    named: list[int] = []
    counting: list[int] = []
    for j in np.flatnonzero(possible).tolist():
        is_named = _ID_NAME.search(names[j].strip()) is not None
        counts = 2 * _FEW_VALUES <= len(X) >= np.ptp(X[:, j]) / 2 and len(names) > 1
        if is_named or (counts and is_integer(j) and not _MEASURE_NAME.search(names[j])):
            values = np.unique(X[:, j])
            if len(values) == len(X) and (values == np.round(values)).all():
                (named if is_named else counting).append(j)
    # Many such columns are ranks.
    return sorted(named + counting * (len(counting) <= _MAX_NUMBERINGS))


def _stride(coded: Coded) -> int:
    return max(len(coded.values) // _GLANCE, 1)


def _by_type(column: nw.Series[Any]) -> Floats | None:
    if not (dtype := column.dtype).is_temporal():
        return None
    if dtype == nw.Duration:
        microseconds = column.dt.total_microseconds()
    elif dtype in (nw.Date, nw.Datetime):
        microseconds = column.dt.timestamp("us")
    else:
        return None
    return microseconds.cast(nw.Float64).to_numpy() / _MICROSECONDS_A_DAY


def number_of(value: Any) -> float | None:
    """What a cell counts as: NaN for a gap, days for a date or a time, None for a word."""
    if isinstance(value, str):
        text = value.strip()
        if _NUMERAL.fullmatch(text):
            return float(text)
        if text.lower() in GAP_WORDS or text == "NaT":
            return np.nan
        if span := _SPAN.fullmatch(text):
            days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
            return days + (hours + minutes / 60 + seconds / 3600) / 24
        text += "-01" if _MONTH.fullmatch(text) else ""
        try:
            return (
                number_of(datetime.datetime.fromisoformat(text)) if _ISO_DATE.match(text) else None
            )
        except ValueError:
            return None
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    value = getattr(value, "start_time", value)  # of a pandas period
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp() / 86_400
    if isinstance(value, datetime.date):
        return (value - datetime.date(1970, 1, 1)).days
    return value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else None


def level_of(value: Any) -> str:
    """One gap turns a column of integer codes into floats; they remain the same levels."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
