"""A table of mixed columns as one matrix, with a column for each of the table's."""

import mmap
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from riata.columns import sources
from riata.columns.cluster import Clustered, is_dask
from riata.columns.sources import Source, Stored
from riata.estimators.inputs.column_batches import native_types, read_categories
from riata.estimators.inputs.column_kinds import (
    Coded,
    holds_dates,
    numbering_columns,
    read_column,
    read_numbers,
)
from riata.estimators.inputs.validation import (
    FLOAT_TYPES,
    as_frame,
    check_matrix,
    check_rows,
    column_label,
    column_names,
)
from riata.runtime.arrays import Bools, Floats, Ints, Matrix
from riata.runtime.messages import quote_names

UNSEEN = -1
"""The code of a level that the fit did not meet."""


@dataclass(frozen=True)
class Schema:
    """How the columns of a fit became numbers.

    Numbers stay as they are, with NaN for a gap. Booleans become 0 and 1, and dates days since
    1970. A category becomes its position in `levels`, and an identifier becomes 0.
    """

    identifier: Bools
    levels: dict[int, list[str | None]] = field(default_factory=dict)
    """Of each column of categories. A gap is a level of its own, None, which comes last."""
    notes: list[str] = field(default_factory=list)
    """How the columns that could be read in two ways were read."""
    dates: list[int] = field(default_factory=list)

    @classmethod
    def side_by_side(cls, parts: list["Schema"]) -> "Schema":
        whole, first = cls(np.concatenate([part.identifier for part in parts])), 0
        for part in parts:
            whole.levels.update({first + j: levels for j, levels in part.levels.items()})
            whole.notes.extend(part.notes)
            whole.dates.extend(first + j for j in part.dates)
            first += len(part.identifier)
        return whole

    @property
    def n_levels(self) -> Ints:
        """0 for a column of numbers."""
        counts = np.zeros(len(self.identifier), np.int64)
        if self.levels:
            counts[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return counts

    def encode(self, X: Any, *, accept_sparse: bool = False, stream: bool = False) -> Matrix:
        """New rows, whose columns are in the order of the fit's."""
        frame, names = as_frame(X), column_names(X)
        if frame is None:
            if self.levels:
                raise ValueError("The fit had columns of categories, so X must be a dataframe too.")
            return read_features(X, accept_sparse=accept_sparse, stream=stream)[0]
        types = native_types(frame)
        special = sorted({*_not_plain(frame, types), *self.levels, *self.identifier.nonzero()[0]})
        matrix = _plain_columns(frame, special, min_rows=1)
        pending = set(special)
        for batch in read_categories(frame, types, list(self.levels)):
            for j, own, positions in zip(batch.columns.tolist(), *batch[1:], strict=True):
                place = {level: k for k, level in enumerate(self.levels[j])}
                if all(level in place for level in own):
                    matrix[:, j] = np.array([place[level] for level in own])[positions]
                    pending.remove(j)
        keys = frame.columns  # `frame[:, j]` would list them anew for each column
        for j in sorted(pending):
            column, label = _series(frame, keys[j]), f"{column_label(names, j)} of X"
            if j in self.levels:
                matrix[:, j] = Coded.of(column, label).positions_in(self.levels[j], UNSEEN)
            elif not self.identifier[j]:
                matrix[:, j] = read_numbers(column, label)
        return matrix


def read_features(
    X: Any, *, accept_sparse: bool = False, min_rows: int = 1, stream: bool = False
) -> tuple[Matrix, Schema]:
    """X as a matrix, and how it became one. Only a dataframe can have categories or identifiers.

    With `stream`, what is on disk, on a cluster or too large to copy becomes a `Source`.
    """
    if stream and (source := as_source(X)) is not None:
        check_rows(len(source), min_rows)
        return source, Schema(np.zeros(source.shape[1], bool))
    if (frame := as_frame(X)) is None:
        matrix = check_matrix(X, accept_sparse=accept_sparse, min_rows=min_rows)
        return matrix, Schema(np.zeros(matrix.shape[1], bool))

    names, types = list(map(str, frame.columns)), native_types(frame)
    special = _not_plain(frame, types)
    matrix = _plain_columns(frame, special, min_rows)
    schema = Schema(np.zeros(len(names), bool))
    for columns, levels, positions in read_categories(frame, types, special):
        matrix.T[columns] = positions
        schema.levels.update(zip(columns.tolist(), levels, strict=True))
    numerals, keys = [], frame.columns
    for j in sorted(set(special) - set(schema.levels)):
        series = _series(frame, keys[j])
        column = read_column(series, f"{column_label(names, j)} of X")
        if not isinstance(column, Coded):
            matrix[:, j] = column
            schema.dates.extend([j] * holds_dates(series, column))
        elif column.names_rows:
            schema.identifier[j] = True
        else:
            schema.levels[j] = column.levels()
            matrix[:, j] = column.positions_in(schema.levels[j], UNSEEN)
            numerals += [names[j]] * column.mostly_numerals
    schema = replace(schema, levels=dict(sorted(schema.levels.items())))
    if numerals:
        schema.notes.append(
            f"Text that is mostly numerals was taken as categories, in {quote_names(numerals)}. "
            "If they are measurements, convert them to numbers."
        )

    numbering = numbering_columns(matrix, names, lambda j: frame[:, j].dtype.is_integer())
    numbering = sorted(set(numbering) - set(special))
    if numbering:
        matrix = matrix if special else matrix.copy(order="K")  # it may be the caller's memory
        matrix[:, numbering], schema.identifier[numbering] = 0, True
    return matrix, schema


def as_source(X: Any) -> Source | None:
    """None for what is best converted whole, and for what `check_matrix` should refuse."""
    if isinstance(X, Source):
        return X
    is_local = type(X) in (np.ndarray, np.memmap)
    if is_local and 8 * X.size <= sources.BLOCK_BYTES:
        return None
    if not (is_local or is_dask(X)) or X.ndim != 2 or X.dtype.kind not in "biuf" or X.size == 0:
        return None
    if not is_local:
        return Clustered(X)
    owner = X
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    is_ready = X.dtype in FLOAT_TYPES and X.flags.forc
    return Stored(X) if isinstance(owner, mmap.mmap) or not is_ready else None


def mixed_frame(X: Any) -> nw.DataFrame[Any] | None:
    """X, if it is a dataframe with more in it than numbers."""
    frame = as_frame(X)
    return frame if frame is not None and _not_plain(frame, native_types(frame)) else None


def _series(frame: nw.DataFrame[Any], name: str) -> nw.Series[Any]:
    """Without its name, as Polars takes one like "^a$" for a pattern."""
    return frame.get_column(name).alias("column")


def _not_plain(frame: nw.DataFrame[Any], native: list[Any]) -> list[int]:
    """The columns that are not of a numeric or boolean type."""
    # Translating the type of each of 20,000 columns would take longer than a fit.
    # A type of categories is slow to hash, and which ones it has does not matter here.
    types = [type(kind) if "Categorical" in type(kind).__name__ else kind for kind in native]
    plain, keys = {}, frame.columns
    for kind, j in dict(zip(types, range(len(types)), strict=True)).items():
        dtype = frame.get_column(keys[j]).dtype
        plain[kind] = dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean
    return [] if all(plain.values()) else [j for j, kind in enumerate(types) if not plain[kind]]


def _plain_columns(frame: nw.DataFrame[Any], special: list[int], min_rows: int) -> Floats:
    """The matrix, with zeros for the `special` columns."""
    if not special:
        return check_matrix(frame.to_native(), accept_sparse=False, min_rows=min_rows)
    check_rows(len(frame), min_rows)
    matrix = np.zeros(frame.shape, order="F")
    plain = np.delete(np.arange(frame.shape[1]), special)
    if len(plain) > 0:
        matrix[:, plain] = check_matrix(frame[:, plain.tolist()].to_native(), accept_sparse=False)
    return matrix
