"""The few columns of X and y that a plot shows, and their rows in groups."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from riata.columns.sampling import draw_rows
from riata.columns.sources import Source, dense_columns
from riata.estimators.inputs.frames import Schema, read_features
from riata.estimators.inputs.validation import as_frame, column_names, unmasked
from riata.estimators.inputs.variables import read_variables, record_fields
from riata.estimators.selector import columns_of
from riata.report.results import inner
from riata.runtime.arrays import Floats, Ints

MISSING = "missing"
GROUP_LABEL_WIDTH = 24
_ROWS_FOR_EDGES = 20_000


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats
    """Numbers, days since 1970, or positions in `levels`. NaN is a gap."""
    levels: list[str] | None = None
    is_date: bool = False

    def show(self, value: float, digits: int = 3) -> str:
        if self.is_date:
            moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(value)
            return moment.isoformat(" ", "seconds") if digits > 3 else str(moment.date())
        return f"{value:.0f}" if 10**digits <= abs(value) < 1e7 else f"{value:.{digits}g}"


class Target(NamedTuple):
    kind: Literal["numbers", "classes", "survival"]
    columns: list[Column]
    """One; for survival (time, event) or (start, stop, event)."""


class Groups(NamedTuple):
    codes: Ints
    labels: list[str]

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.labels))


def sample_rows(n_rows: int, most: int) -> Ints:
    """The same random rows every time. A stride would fall into step with patterned rows."""
    return np.sort(draw_rows(np.arange(n_rows), most))


def read_columns(selector: Any, X: Any, columns: list[int], names: list[str]) -> list[Column]:
    frame = as_frame(X)
    X = X if hasattr(X, "shape") else np.asarray(X)
    (own, schema, _), given = columns_of(selector), column_names(X)
    if X.shape[1:] != (len(names),) or (own and given and own != given):
        raise ValueError("X must have the columns that the selector was fitted on, in that order.")
    if frame is not None:
        return [_read_series(frame[:, j], names[j]) for j in columns]
    if isinstance(X, Source):
        read = zip(columns, dense_columns(X, columns).T, strict=True)
        return [_decoded(names[j], values, schema, j) for j, values in read]
    if sp.issparse(X):
        block = (X if X.format == "csr" else X.tocsc())[:, columns].toarray()
    else:
        block = unmasked(X[:, columns])
    values = np.asarray(block, np.float64).T
    return [Column(names[j], row) for j, row in zip(columns, values, strict=True)]


def _read_series(series: nw.Series[Any], name: str) -> Column:
    matrix, schema = read_features(series.alias("x").to_frame().to_native())
    column = _decoded(name, matrix[:, 0].astype(np.float64), schema, 0)
    return replace(column, levels=["false", "true"]) if series.dtype == nw.Boolean else column


def _decoded(name: str, values: Floats, schema: Schema, j: int) -> Column:
    if levels := schema.levels.get(j):
        if levels[-1] is None:
            values = np.where(values == len(levels) - 1, np.nan, values)
        return Column(name, values, [level for level in levels if level is not None])
    return Column(name, values, is_date=j in schema.dates)


def read_target(selector: Any, y: Any, n_rows: int, output: int) -> Target:
    model, names = inner(selector), column_names(y) or record_fields(y)
    variables = read_variables(y, "y", n_rows)
    if getattr(model, "family_", None) == "cox":
        names = names or ["start", "time", "event"][-len(variables) :]
        numbers = [
            v.values if v.levels is None else v.levels[v.values.astype(int)] for v in variables
        ]
        return Target("survival", [Column(n, v * 1.0) for n, v in zip(names, numbers, strict=True)])
    if not 0 <= output < len(variables):
        raise ValueError(f"There is no output {output}; y has {len(variables)} column(s).")
    name = names[output] if names else "y" if len(variables) == 1 else f"y{output}"
    variable, task = variables[output], getattr(model, "task_", None)
    if not (variable.categorical or task == "classification" or is_classifier(model)):
        return Target("numbers", [Column(name, variable.values)])
    classes = variable.as_categories()
    assert classes.levels is not None
    levels = [str(c).removesuffix(".0" * isinstance(c, float)) for c in classes.levels.tolist()]
    return Target("classes", [Column(name, classes.values, levels)])


def group_rows(column: Column, most: int) -> Groups:
    """At most `most` groups, by level or by range, and one more for any gaps."""
    present = ~np.isnan(column.values)
    if not present.any():
        return Groups(np.zeros(len(present), np.int64), [MISSING])
    known = replace(column, values=column.values[present])
    inside = _by_range(known, most) if column.levels is None else _by_level(known, most)
    codes = np.full(len(present), len(inside.labels))
    codes[present] = inside.codes
    return Groups(codes, inside.labels + [MISSING] * (not present.all()))


def _by_level(column: Column, most: int) -> Groups:
    """The rarest levels share a group."""
    assert column.levels is not None
    codes = column.values.astype(np.int64)
    sizes = np.bincount(codes)
    n_levels = int(np.count_nonzero(sizes))
    n_kept = n_levels if n_levels <= most else most - 1
    kept = np.sort(np.argsort(-sizes, kind="stable")[:n_kept])
    group_of = np.full(len(sizes), n_kept)
    group_of[kept] = np.arange(n_kept)
    others = [f"{n_levels - n_kept:,} others"] * (n_kept < n_levels)
    return Groups(group_of[codes], [column.levels[level] for level in kept] + others)


def _by_range(column: Column, most: int) -> Groups:
    values = column.values
    codes = np.searchsorted(range_starts(values, most), values, side="right")
    lows, highs = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(lows, codes, values)
    np.maximum.at(highs, codes, values)
    for digits in range(3, 17):  # as many as tell the groups apart
        ends = [[column.show(v, digits) for v in pair] for pair in zip(lows, highs, strict=True)]
        if len({low for low, _ in ends}) == len(ends):
            break
    labels = [" to ".join(dict.fromkeys(pair)) for pair in ends]
    if max(map(len, labels)) > GROUP_LABEL_WIDTH:
        labels = [f"from {low}" for low, _ in ends]
    return Groups(codes, labels)


def range_starts(values: Floats, most: int) -> Floats:
    """Where each range but the first starts.

    Each takes an equal share of the rows that are left, so that a value which fills most of a
    column, as 0 often does, leaves the other ranges to the rest.
    """
    distinct, counts = np.unique(
        values[sample_rows(len(values), _ROWS_FOR_EDGES)], return_counts=True
    )
    if len(distinct) <= 1:  # the sample can miss a rare value
        distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        return np.nextafter(distinct[:-1], np.inf)
    before = np.cumsum(counts) - counts
    starts = [0]
    for n_left in range(most, 1, -1):
        goal = before[starts[-1]] + (counts.sum() - before[starts[-1]]) / n_left
        start = max(int(np.abs(before - goal).argmin()), starts[-1] + 1)
        if start < len(distinct):
            starts.append(start)
    # Values that the sample missed go up, which keeps them out of the range of a common 0.
    return np.nextafter(distinct[np.array(starts[1:], int) - 1], np.inf)
