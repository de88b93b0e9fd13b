"""What a fit finds out about its columns beyond the selection: look-alikes, gaps and leaks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from riata.columns.leaks import find_leaks
from riata.columns.likeness import NARROW, Matches, find_matches
from riata.columns.sources import dense_columns
from riata.dependence.lasso.neighbors import Neighborhood
from riata.estimators.inputs.frames import Schema
from riata.runtime.arrays import Bools, Floats, Ints, Matrix

REDUNDANT = 0.25
"""From this similarity to a selected column on, another is redundant rather than weak."""
NEAR = 0.1
"""A nearest neighbour is named from this similarity on."""

_MAX_OUTPUTS = 8
_MAX_UNSCREENED = 1024


@dataclass(frozen=True)
class Fitted:
    """The data of a fit. X has one column for each input column."""

    X: Matrix
    n_gaps: Ints
    """The NaNs in each column."""
    outputs: Iterable[Floats]
    """The columns of the target, as numbers or class codes."""
    has_classes: bool
    weights: Floats | None = None
    groups: Ints | None = None


@dataclass(frozen=True)
class Reasons:
    """With one entry for each column."""

    stand_in: Matches
    """Among the selected columns."""
    nearest: Matches
    n_gaps: Ints
    value_leak: Bools
    gap_leak: Bools

    @classmethod
    def none(cls, n_columns: int) -> "Reasons":
        leaks = np.zeros((2, n_columns), bool)
        n_gaps = np.zeros(n_columns, np.int64)
        return cls(Matches.none(n_columns), Matches.none(n_columns), n_gaps, *leaks)


def find_reasons(
    data: Fitted,
    schema: Schema,
    selected: Ints,
    relevance: Floats | None,
    measured: Neighborhood | None,
) -> Reasons:
    """A method may have found `relevance`, and `measured` look-alikes, on its way."""
    n_rows, n_columns = data.X.shape
    rows = np.arange(n_rows) if data.weights is None else np.flatnonzero(data.weights)
    n_levels, n_gaps, gap_codes = schema.n_levels, data.n_gaps.copy(), np.full(n_columns, np.nan)
    for j, levels in schema.levels.items():
        if levels[-1] is None:
            gap_codes[j] = len(levels) - 1
            n_gaps[j] = np.count_nonzero(dense_columns(data.X, [j]) == gap_codes[j])

    numbers, others = _suspects((n_levels > 2) | (n_gaps > 0), selected, relevance)
    stand_in, nearest = _look_alikes(data.X, n_levels, rows, selected, measured)
    value_leak, gap_leak = np.zeros((2, n_columns), bool)
    for output, _ in zip(data.outputs, range(_MAX_OUTPUTS), strict=False):
        independent = rows if data.groups is None else _independent(rows, data.groups, output)
        by_values, by_gaps = find_leaks(
            data.X, gap_codes, independent, output, data.has_classes, numbers, others
        )
        value_leak[by_values], gap_leak[by_gaps] = True, True
    return Reasons(stand_in, nearest, n_gaps, value_leak, gap_leak)


def _suspects(irregular: Bools, selected: Ints, relevance: Floats | None) -> tuple[Ints, Ints]:
    """The columns that could be leaks: plain numbers, and those with levels or gaps."""
    suspects, others = np.arange(len(irregular)), np.flatnonzero(irregular)
    if relevance is not None and len(irregular) > NARROW:
        suspects = np.union1d(np.argpartition(-relevance, NARROW)[:NARROW], selected)
    if len(others) > _MAX_UNSCREENED:
        others = np.intersect1d(others, selected[:_MAX_UNSCREENED])
        return np.setdiff1d(suspects, others), others
    return suspects[~irregular[suspects]], others


def _look_alikes(
    X: Matrix, n_levels: Ints, rows: Ints, selected: Ints, measured: Neighborhood | None
) -> tuple[Matches, Matches]:
    if measured is None or X.shape[1] <= NARROW or n_levels.max() > 2:
        stand_in, nearest = find_matches(X, n_levels, rows, selected)
    else:
        stand_in, nearest = measured.stand_in, measured.stand_in.mutual()
    if measured is not None and (close := measured.close):
        others, similarity = map(np.concatenate, zip(*close.values(), strict=True))
        owners = np.repeat(list(close), [len(columns) for columns, _ in close.values()])
        # A kernel's similarity sees curves, but many levels raise it by chance.
        similarity = similarity * (np.maximum(n_levels[others], n_levels[owners]) <= 2)
        stand_in.offer(others, owners, similarity)
        nearest.offer(others, owners, similarity)
        nearest.offer(owners, others, similarity)
    return stand_in, nearest


def _independent(rows: Ints, groups: Ints, output: Floats) -> Ints:
    """One row of each subject if the outcome is the subject's: any trait would determine it."""
    _, first, subject = np.unique(groups[rows], return_index=True, return_inverse=True)
    return rows[first] if (output[rows] == output[rows[first]][subject]).all() else rows
