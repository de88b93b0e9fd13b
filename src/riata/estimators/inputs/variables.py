"""Targets and covariates, read column by column into numbers or category codes."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from riata.estimators.inputs.column_kinds import number_of
from riata.estimators.inputs.validation import (
    as_labelled,
    check_finite,
    column_label,
    column_names,
    unmasked,
)
from riata.runtime.arrays import Floats, Ints, distinct, every

_TIMES = datetime.date, datetime.time, datetime.timedelta


@dataclass(frozen=True)
class Variable:
    """One column without gaps."""

    label: str
    """How a message refers to it."""
    values: Floats
    """The numbers, or each row's position in `levels`."""
    levels: NDArray[Any] | None = None
    integers: NDArray[Any] | None = None
    """The cells, if of an integer type. As floats, long identifiers would run together."""

    @property
    def categorical(self) -> bool:
        return self.levels is not None

    @property
    def whole(self) -> bool:
        return every(self.values == np.rint(self.values))

    @property
    def constant(self) -> bool:
        return every(self.values == self.values[0])

    def as_categories(self) -> "Variable":
        if self.categorical:
            return self
        return _categories(self.values if self.integers is None else self.integers, self.label)


def read_variables(table: Any, name: str, n_rows: int | None = None) -> list[Variable]:
    """The columns of an array, list, series or dataframe, which messages call `name`.

    Text, booleans and categorical types are categories. A missing or infinite value is an error.
    """
    if isinstance(table, str):
        raise ValueError(f"{name} takes a column's values, not its name: pass df[{table!r}].")
    if fields := record_fields(table):
        table = np.column_stack([table[field] for field in fields])
    columns: list[Any]
    if (wrapped := as_labelled(table)) is not None:
        columns = list(wrapped.iter_columns()) if isinstance(wrapped, nw.DataFrame) else [wrapped]
    else:
        array = table.toarray() if sp.issparse(table) else np.asarray(unmasked(table))
        if array.dtype.kind == "U" and not isinstance(table, np.ndarray):
            # Numbers and NaN beside text stay what they are.
            array = np.asarray(table, dtype=object)
        if array.ndim not in (1, 2):
            raise ValueError(f"{name} must have one or two dimensions; got shape {array.shape}.")
        columns = [array] if array.ndim == 1 else list(array.T)
    if not columns or len(columns[0]) == 0:
        raise ValueError(f"{name} is empty.")
    if n_rows is not None and len(columns[0]) != n_rows:
        hint = " If X has a column for each sample, transpose it." if name == "y" else ""
        raise ValueError(f"{name} has {len(columns[0])} rows, but {n_rows} are needed.{hint}")

    names = column_names(table)
    if names is None and len(columns) == 1:
        return [_read_column(columns[0], name)]
    return [
        _read_column(column, f"{column_label(names, j)} of {name}")
        for j, column in enumerate(columns)
    ]


def record_fields(table: Any) -> list[str]:
    """Of a record array, as survival packages make them, with the event last; else none."""
    fields = table.dtype.names if isinstance(table, np.ndarray) else None
    return sorted(fields or (), key=lambda field: table.dtype[field].kind == "b")


def read_groups(groups: Any, n_rows: int) -> Ints | None:
    """Each row's group, numbered from 0."""
    return None if groups is None else read_codes(groups, "groups", n_rows)[0]


def read_codes(labels: Any, name: str, length: int) -> tuple[Ints, NDArray[Any]]:
    """One column of labels, as codes from 0 and the label of each code."""
    column = single_column(read_variables(labels, name, length), name).as_categories()
    assert column.levels is not None
    return column.values.astype(np.int64), column.levels


def single_column(columns: list[Variable], name: str) -> Variable:
    if len(columns) > 1:
        raise ValueError(f"{name} must be one column; got {len(columns)}.")
    return columns[0]


def joint_classes(outputs: list[Variable]) -> Ints:
    """Number the combinations of values that occur, from 0."""
    codes = np.zeros(len(outputs[0].values), np.int64)
    for output in outputs:
        own = output.as_categories().values.astype(np.int64)
        codes = np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1]
    return codes


def check_whole(column: Variable, remedy: str) -> None:
    """scikit-learn expects a classifier's error to open like this."""
    if not column.whole:
        raise ValueError(
            f"Unknown label type: there are fractional values in {column.label}, so it is "
            f"continuous and cannot hold classes. {remedy}"
        )


def _read_column(column: Any, label: str) -> Variable:
    if not isinstance(column, np.ndarray):
        check_finite(np.where(column.is_null().to_numpy(), np.nan, 0), label)
        if column.dtype in (nw.Categorical, nw.Enum):
            return _categories(column.to_numpy(), label)
        column = column.cast(nw.Float64) if column.dtype == nw.Decimal else column
        column = column.to_numpy()
    if column.dtype.kind == "O":
        gaps = [cell is None or (isinstance(cell, Real) and cell != cell) for cell in column]
        check_finite(np.where(gaps, np.nan, 0), label)
        if all(isinstance(cell, bool | np.bool_) for cell in column):
            return _categories(column.astype(bool), label)
        if all(isinstance(cell, _TIMES) for cell in column):
            column = np.array([number_of(cell) for cell in column])
        elif not all(isinstance(c, Real | Decimal) and not isinstance(c, bool) for c in column):
            return _categories(column.astype(str), label)
    elif column.dtype.kind in "mM":
        column = in_days(column)
    elif column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {label}.")
    elif column.dtype.kind not in "iuf":
        return _categories(column, label)
    values = column.astype(np.float64)
    check_finite(values, label)
    return Variable(label, values, integers=column if column.dtype.kind in "iu" else None)


def in_days(times: NDArray[Any]) -> NDArray[Any]:
    """Durations and dates as days, whichever unit stores them. Numbers stay as they are."""
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "D")
    if times.dtype.kind != "m":
        return times
    if np.datetime_data(times.dtype)[0] in ("Y", "M"):  # NumPy divides these by no fixed unit
        times = times.astype("m8[s]")
    return times / np.timedelta64(1, "D")


def _categories(cells: NDArray[Any], label: str) -> Variable:
    cells = cells.astype(str) if cells.dtype == object else cells
    levels = distinct(cells)
    return Variable(label, levels.searchsorted(cells).astype(np.float64), levels)
