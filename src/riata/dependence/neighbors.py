"""The columns most like a given one: those that could stand in for it."""

from dataclasses import replace

import numpy as np

from riata.dependence.features import FeatureKernels
from riata.dependence.target import column_target
from riata.runtime.arrays import Floats, Ints, blocks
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


def search_neighbors(kernels: FeatureKernels, column: int) -> Neighbors:
    """All other columns, by their normalised HSIC with `column` over all rows."""
    target = column_target(kernels.points(np.array([column])), kernels.epsilon)
    similarity = kernels.survey(target).relevance
    order = np.argsort(-similarity, kind="stable")
    return order[order != column], similarity[order[order != column]]


def close_neighbors(
    kernels: FeatureKernels, scale: Floats, selected: Ints, seen: Ints, redundancy: Floats
) -> dict[int, Neighbors]:
    """The few nearest neighbours of each selected column.

    Candidates come from correlation, and from the bounds that the solver has left behind:
    `redundancy` has a row for each column in `seen`, and a column for each in `selected`.
    """
    sample = replace(kernels, X=kernels.X[:: -(-len(kernels.X) // _SAMPLE_ROWS)])
    n_rows, n_columns = sample.X.shape
    own = sample.points(selected).T * (sample.width / n_rows)
    covariance = np.empty((n_columns, len(selected)))
    parallel_map(
        lambda part: np.matmul(sample.X[:, part].T, own, out=covariance[part]),
        blocks(n_columns, _BLOCK_COLUMNS),
    )
    row_of = np.full(n_columns, -1)
    row_of[seen] = np.arange(len(seen))
    shortlists = np.full((len(selected), _SHORTLIST), -1)
    guesses = np.full(shortlists.shape, _MIN_SIMILARITY)
    _shortlist(covariance, scale, redundancy, row_of, selected, shortlists, guesses)

    owners, places = np.nonzero(shortlists >= 0)
    similarity = np.zeros(shortlists.shape)

    def measure(part: slice) -> None:
        pairs = owners[part], places[part]
        similarity[pairs] = sample.similarity(selected[pairs[0]], shortlists[pairs])

    parallel_map(measure, blocks(len(owners), max(2**14 // n_rows, 32)))
    order = np.argsort(-similarity, axis=1, kind="stable")
    columns = np.take_along_axis(shortlists, order, 1)
    values = np.take_along_axis(similarity, order, 1)
    counts = np.count_nonzero(values >= _MIN_SIMILARITY, axis=1).tolist()
    return {
        column: (columns[k, : counts[k]], values[k, : counts[k]])
        for k, column in enumerate(selected.tolist())
    }


@kernel
def _shortlist(
    covariance: Floats,
    scale: Floats,
    redundancy: Floats,
    row_of: Ints,
    selected: Ints,
    shortlists: Ints,
    guesses: Floats,
) -> None:
    """Keep, for each selected column, the columns with the largest guesses of similarity."""
    for j in range(len(scale)):
        unit, row = 1 / scale[j] if scale[j] > 0 else 0.0, row_of[j]
        for k in range(len(selected)):
            # For normal columns the similarity is near the cube of the correlation.
            guess = abs(covariance[j, k] * unit) ** 3
            if row >= 0:
                guess = max(guess, redundancy[row, k])
            place = _SHORTLIST - 1
            if guess > guesses[k, place] and j != selected[k]:
                while place > 0 and guess > guesses[k, place - 1]:
                    guesses[k, place] = guesses[k, place - 1]
                    shortlists[k, place] = shortlists[k, place - 1]
                    place -= 1
                guesses[k, place], shortlists[k, place] = guess, j
