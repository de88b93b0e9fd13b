"""A wide table's categories, coded many columns at a time: a call for each would outlast a fit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from riata.estimators.inputs.column_kinds import Coded, level_of, number_of
from riata.runtime.arrays import Ints, blocks, tally

_BATCH_CELLS = 2**18
_MIN_COLUMNS = 4
# From this many rows on, a column's cells cost more than the calls that read it.
_MAX_ROWS = 4096
# pandas turns integer categories with gaps into floats, which hold no more exactly.
_LARGEST_CODE = 2**53
_DECLARED_IN_POLARS = {"Categorical": True, "Enum": True, "String": False}


class Categories(NamedTuple):
    """What `read_column` would make of some columns."""

    columns: Ints
    levels: list[list[str | None]]
    positions: Ints
    """A row for each column: the position of each of its cells in its levels."""


def native_types(frame: nw.DataFrame[Any]) -> list[Any]:
    """Of each column; its position, where the library does not tell.

    Polars makes new objects for each, which is slow for categories, so ask once.
    """
    return list(getattr(frame.to_native(), "dtypes", range(frame.shape[1])))


def read_categories(
    frame: nw.DataFrame[Any], types: list[Any], columns: list[int]
) -> Iterator[Categories]:
    """Those of `columns` that plainly hold categories. Any doubt is left to `read_column`."""
    library = frame.implementation
    is_known = library.is_polars() or library.is_pandas()
    if not is_known or len(columns) < _MIN_COLUMNS or len(frame) > _MAX_ROWS:
        return
    native, namespace = frame.to_native(), library.to_native_namespace()
    by_type = defaultdict(list)
    for j in sorted(columns):
        by_type[_is_declared(types[j])].append(j)
    for is_declared in True, False:
        for part in blocks(len(by_type[is_declared]), _BATCH_CELLS // len(frame)):
            own = by_type[is_declared][part]
            if library.is_polars():
                series = [native.to_series(j) for j in own]
                cells = _end_to_end(namespace, series, [types[j] for j in own])
            else:
                cells = native.iloc[:, own].to_numpy(object).ravel("F")
                cells = namespace.Series(cells, dtype=object)
            try:
                coded = Coded.of(nw.from_native(cells, series_only=True).alias("column"), "X")
            except ValueError:  # `read_column` will name the column
                continue
            if len(coded.values) <= len(cells) / 4:
                yield _split(coded, np.array(own), is_declared)


def _end_to_end(pl: Any, columns: list[Any], types: list[Any]) -> Any:
    """Polars' columns can be joined as they are if their type says what every code means."""
    if not hasattr(types[0], "categories") or types.count(types[0]) < len(types):
        columns = [column.cast(pl.String) for column in columns]
    return pl.concat(columns, rechunk=True)


def _is_declared(dtype: Any) -> bool | None:
    """True for a type of categories, False for one that may hold text, and None for any other."""
    if hasattr(dtype, "base_type"):  # of Polars
        return _DECLARED_IN_POLARS.get(dtype.base_type().__name__)
    if dtype.name == "category":
        return dtype.categories.inferred_type in ("string", "integer") or None
    return False if dtype.name in ("object", "string", "str") else None


def _is_label(value: Any, is_declared: bool) -> bool:
    if is_declared:
        return isinstance(value, str) or abs(value) < _LARGEST_CODE
    return isinstance(value, str) and number_of(value) is None


def _split(coded: Coded, columns: Ints, is_declared: bool) -> Categories:
    """Columns that lie end to end in `coded`, but for those with other cells, or many levels."""
    names = [level_of(v) if _is_label(v, is_declared) else None for v in coded.values]
    labels = sorted({name for name in names if name is not None})
    gap, other, width = len(labels), len(labels) + 1, len(labels) + 2
    # A key stands for a level of one column, and keys sort as each column's levels do.
    place: dict[str | None, int] = {label: k for k, label in enumerate(labels)}
    keys = np.array([*(place.get(name, other) for name in names), gap])[coded.codes]
    keys = keys.reshape(len(columns), -1)
    keys += width * np.arange(len(columns))[:, None]
    held, places, _ = tally(keys, width * len(columns))
    starts = held.searchsorted(width * np.arange(len(columns) + 1))
    first, last = held[starts[:-1]] % width, held[starts[1:] - 1] % width
    is_plain = (first < gap) & (last < other) & (np.diff(starts) <= keys.shape[1] / 2)

    found = np.array([*labels, None, None], object)[held % width].tolist()
    own = [found[a:b] for (a, b), ok in zip(pairwise(starts.tolist()), is_plain, strict=True) if ok]
    positions = places - starts[:-1, None]
    return Categories(columns[is_plain], own, positions[is_plain])
