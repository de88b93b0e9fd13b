"""The columns most like a given one: those that could stand in for it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.likeness import MAX_PEAKEDNESS, Matches
from riata.columns.profile import ColumnProfile
from riata.columns.sources import dense_columns, map_columns, sample_rows
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.target import factor_target
from riata.dependence.relevance.survey import survey_columns
from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

Neighbors = tuple[Ints, Floats]
"""Columns and their similarities, most similar first."""

# A search of all columns for every selected one would cost many times the fit. So the fit measures
# only a shortlist, on a sample of the rows.
_SHORTLIST = 6
_MIN_SIMILARITY = 0.1
_SAMPLE_ROWS = 1024
_BLOCK_COLUMNS = 1024
_NARROW = 256


class Neighborhood(NamedTuple):
    close: dict[int, Neighbors]
    """The few nearest neighbours of each selected column."""
    stand_in: Matches
    """For each column of numbers, the selected one with the largest squared correlation."""


def search_neighbors(kernels: FeatureKernels, column: int) -> Neighbors:
    """All other columns, by their normalised HSIC with `column` over all rows."""
    similarity = _similarity_to(kernels, column)
    order = np.argsort(-similarity, kind="stable")
    return order[order != column], similarity[order[order != column]]


def _similarity_to(kernels: FeatureKernels, column: int) -> Floats:
    n_rows, n_columns = kernels.X.shape
    target = factor_target(kernels.factors(np.array([column]))[0], n_rows)
    return (
        survey_columns(kernels, target).relevance if len(target.factor) > 0 else np.zeros(n_columns)
    )


def close_neighbors(
    kernels: FeatureKernels,
    profile: ColumnProfile,
    selected: Ints,
    seen: Ints,
    redundancy: Floats,
    places: Ints,
) -> Neighborhood:
    """The few nearest neighbours of each selected column.

    Candidates come from correlation, and from the bounds that the solver has left behind:
    `redundancy` has a row for each column in `seen`, and `places` are its columns for `selected`.
    """
    if len(selected) == 0:
        return Neighborhood({}, Matches.none(kernels.X.shape[1]))
    sample = replace(kernels, X=sample_rows(kernels.X, _SAMPLE_ROWS))
    n_rows, n_columns = sample.X.shape
    correlation = _correlations(sample, profile, selected)
    row_of = np.full(n_columns, -1)
    row_of[seen] = np.arange(len(seen))
    shortlists = np.full((len(selected), _SHORTLIST), -1)
    guesses = np.full(shortlists.shape, _MIN_SIMILARITY)
    best, squares = np.zeros(n_columns, np.int64), np.zeros(n_columns)
    _shortlist(
        correlation, redundancy, row_of, places, selected, shortlists, guesses, best, squares
    )
    steady = profile.peakedness * (kernels.X.shape[0] / n_rows) <= MAX_PEAKEDNESS
    stand_in = Matches(selected[best], squares * steady)

    owners, ranks = np.nonzero(shortlists >= 0)
    similarity = np.zeros(shortlists.shape)

    def measure(part: slice) -> None:
        pairs = owners[part], ranks[part]
        similarity[pairs] = sample.similarity(selected[pairs[0]], shortlists[pairs])

    parallel_map(measure, blocks(len(owners), max(2**14 // n_rows, 32)))
    order = np.argsort(-similarity, axis=1, kind="stable")
    columns = np.take_along_axis(shortlists, order, 1)
    values = np.take_along_axis(similarity, order, 1)
    counts = np.count_nonzero(values >= _MIN_SIMILARITY, axis=1).tolist()
    close: dict[int, Neighbors] = {
        column: (columns[k, : counts[k]], values[k, : counts[k]])
        for k, column in enumerate(selected.tolist())
    }
    return Neighborhood(close, stand_in.beyond_chance(n_rows, len(selected)))


def _correlations(sample: FeatureKernels, profile: ColumnProfile, selected: Ints) -> Floats:
    """Of each column with each selected one, or the cube root of their similarity."""
    n_rows, n_columns = sample.X.shape
    coded = sample.is_coded(np.arange(n_columns))
    own = sample.points(selected)
    own[np.isnan(dense_columns(sample.X, selected).T)] = 0
    own = (own - own.mean(axis=1, keepdims=True)).T * (sample.width / n_rows)
    multiply = partial(_covariances, own, bool(profile.n_gaps.any()))
    by_block = map_columns(multiply, sample.X, np.arange(n_columns))
    correlation = by_block[0] if len(by_block) == 1 else np.concatenate(by_block)
    unit = np.divide(~coded, profile.scale, out=np.zeros(n_columns), where=profile.scale > 0)
    correlation *= unit[:, None]
    # Correlation misses shared levels and shared gaps, and a narrow table can afford better.
    measured = coded[selected] | (n_columns <= _NARROW and (coded | (profile.n_gaps > 0)).any())
    for k in np.flatnonzero(measured):
        correlation[:, k] = np.cbrt(_similarity_to(sample, selected[k]))
    return correlation


def _covariances(own: Floats, has_gaps: bool, block: Matrix, _: Ints, numbers: Ints) -> Floats:
    """Of all the block's columns with those of `own`, which are centred."""
    covariances = np.empty((len(numbers), own.shape[1]))

    def multiply(part: slice) -> None:
        cells = block[:, part]
        if has_gaps:
            cells = cells.toarray() if sp.issparse(cells) else cells
            present = ~np.isnan(cells)
            mean = np.sum(cells, 0, np.float64, where=present) / np.maximum(present.sum(axis=0), 1)
            cells = np.where(present, cells, mean)
        covariances[part] = cells.T @ own

    parallel_map(multiply, blocks(len(numbers), _BLOCK_COLUMNS))
    return covariances


@kernel
def _shortlist(
    correlation: Floats,
    redundancy: Floats,
    row_of: Ints,
    places: Ints,
    selected: Ints,
    shortlists: Ints,
    guesses: Floats,
    best: Ints,
    squares: Floats,
) -> None:
    """Keep, for each selected column, the columns with the largest guesses of similarity.

    For each column, `best` and `squares` get the largest squared correlation with a selected one.
    """
    for j in range(len(correlation)):
        row, nearest, largest = row_of[j], 0, 0.0
        for k in range(np.uint64(len(selected))):
            size = abs(correlation[j, k]) if j != selected[k] else 0.0
            nearest, largest = int(k) if size > largest else nearest, max(size, largest)
            guess = size * size * size  # near the similarity, for normal columns
            if row >= 0:
                guess = max(guess, redundancy[np.uint64(row), np.uint64(places[k])])
            place = _SHORTLIST - 1
            if guess > guesses[k, place] and j != selected[k]:
                while place > 0 and guess > guesses[k, place - 1]:
                    guesses[k, place] = guesses[k, place - 1]
                    shortlists[k, place] = shortlists[k, place - 1]
                    place -= 1
                guesses[k, place], shortlists[k, place] = guess, j
        best[j], squares[j] = nearest, largest * largest
