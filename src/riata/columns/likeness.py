"""How alike columns are, from 0 to 1, on a sample of the rows.

Between numbers this is the squared correlation, between a number and a category the share of the
number's variance that lies between the levels, and between categories Cramér's V squared. All three
are a mean of squared canonical correlations, and so come from one matrix product.
"""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata.columns.sampling import draw_rows, map_cells, take_cells
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, some, tally

NARROW = 128
"""Up to this many columns, all pairs are compared."""
MAX_PEAKEDNESS = 0.3
"""Columns whose variance lies in three cells or fewer look alike whenever those share a row."""

_MAX_SELECTED = 256
_MIN_ROWS, _MAX_ROWS, _SAMPLE_CELLS = 128, 1024, 2**18
_BLOCK_CELLS = 2**16
_MAX_LEVELS = 32
_CHANCE_MATCHES = 0.01


@dataclass(frozen=True)
class Matches:
    """For each column, the one most like it among some others, or -1; and how alike they are."""

    column: Ints
    similarity: Floats

    @classmethod
    def none(cls, n_columns: int) -> "Matches":
        return cls(np.full(n_columns, -1), np.zeros(n_columns))

    def beyond_chance(self, n_rows: int, n_tried: int) -> "Matches":
        """Without the matches that the best of `n_tried` unrelated columns could give."""
        # Unrelated normal columns pass a squared correlation s (1 - s)^(n / 2) of the time.
        real = self.similarity > 1 - (_CHANCE_MATCHES / max(n_tried, 1)) ** (2 / n_rows)
        return Matches(np.where(real, self.column, -1), np.minimum(self.similarity, 1) * real)

    def mutual(self) -> "Matches":
        """A copy in which a column is also matched with those that it is the match of."""
        best = np.zeros(len(self.column))
        matched = np.flatnonzero(self.column >= 0)
        np.maximum.at(best, self.column[matched], self.similarity[matched])
        matched = matched[self.similarity[matched] == best[self.column[matched]]]
        both = Matches(self.column.copy(), self.similarity.copy())
        both.offer(self.column[matched], matched, self.similarity[matched])
        return both

    def offer(self, columns: Ints, others: Ints, similarity: Floats) -> None:
        """Match `columns[i]` with `others[i]` wherever that is its best so far."""
        if len(better := (similarity > self.similarity[columns]).nonzero()[0]) == 0:
            return
        better = better[np.argsort(-similarity[better], kind="stable")]
        better = better[np.unique(columns[better], return_index=True)[1]]
        self.column[columns[better]] = others[better]
        self.similarity[columns[better]] = similarity[better]


class _Span(NamedTuple):
    vectors: Floats
    """Side by side, for each column. Their outer products add up to its projection."""
    starts: Ints
    ranks: Ints


def find_matches(X: Matrix, n_levels: Ints, rows: Ints, selected: Ints) -> tuple[Matches, Matches]:
    """Each column's match among the selected ones, and among all that it was compared with.

    In a wide table, only the pairs that have one of the best `selected` columns are compared.
    """
    n_columns = X.shape[1]
    among_selected, among_all = Matches.none(n_columns), Matches.none(n_columns)
    selected = selected[:_MAX_SELECTED]
    anchors = selected
    if n_columns <= NARROW:
        is_unselected = np.bincount(selected, minlength=n_columns) == 0
        anchors = np.concatenate((selected, is_unselected.nonzero()[0]))
    elif len(selected) == 0:
        return among_selected, among_all
    rows = np.sort(draw_rows(rows, min(max(_SAMPLE_CELLS // n_columns, _MIN_ROWS), _MAX_ROWS)))
    own = _span(take_cells(X, rows, anchors), n_levels[anchors] > 2)
    coded = (n_levels > 2).nonzero()[0]

    def compare(cells: Floats, columns: Ints) -> tuple[NDArray[Any], ...]:
        return search(_similarity(own, _span(cells, np.isin(columns, coded))), columns)

    def search(similarity: Floats, columns: Ints) -> tuple[NDArray[Any], ...]:
        itself = ((columns[0] <= anchors) & (anchors <= columns[-1])).nonzero()[0]
        similarity[anchors[itself] - columns[0], itself] = 0
        best, values = _largest(similarity.T)
        among = (_largest(similarity[:, :size]) for size in sizes)
        # These may have to travel, and an anchor's place fits a byte.
        small = [part for place, value in among for part in (place.astype(np.uint8), value)]
        return columns[best], values, *small

    # Where all the anchors are selected, one search serves both.
    sizes = sorted({len(selected), len(anchors)} - {0})
    if len(anchors) == n_columns:
        found = [search(_similarity(own, own)[anchors.argsort()], np.arange(n_columns))]
    else:
        width = max(_BLOCK_CELLS // len(rows), NARROW)
        found = map_cells(compare, X, rows, np.arange(n_columns), width)
    others, values, *by_size = map(np.concatenate, zip(*found, strict=True))
    among_all = Matches(anchors[by_size[-2]], by_size[-1].astype(np.float64))
    if len(selected) > 0:
        among_selected = Matches(anchors[by_size[0]], by_size[1].astype(np.float64))
    among_all.offer(np.concatenate([anchors] * len(found)), others, values)
    return (
        among_selected.beyond_chance(len(rows), len(selected)),
        among_all.beyond_chance(len(rows), len(anchors)),
    )


def all_pairs(cells: Floats, n_levels: Ints) -> Floats:
    """How alike each two columns of a small sample are."""
    span = _span(cells.copy(), n_levels > 2)
    similarity = _similarity(span, span).clip(0, 1)
    np.fill_diagonal(similarity, 1)
    return similarity


def _largest(values: Floats) -> tuple[Ints, Floats]:
    best = values.argmax(axis=1)
    return best, values[np.arange(len(best)), best]


def _similarity(anchors: _Span, others: _Span) -> Floats:
    """With a row for each of the others."""
    total = others.vectors.T @ anchors.vectors
    total *= total
    if total.shape == (len(others.starts), len(anchors.starts)):
        return total
    total = np.add.reduceat(np.add.reduceat(total, others.starts), anchors.starts, axis=1)
    # Each pair of levels beyond the first adds its share by chance.
    chance = (np.outer(others.ranks, anchors.ranks) - 1) / (len(others.vectors) - 1)
    return (total - chance) / (np.minimum.outer(others.ranks, anchors.ranks) - chance)


def _span(cells: Floats, is_coded: Bools) -> _Span:
    coded = is_coded.nonzero()[0]
    sizes = np.ones(len(is_coded), np.int64)
    if len(coded) == 0:
        vectors = _unit_vectors(cells)
    else:
        levels, sizes[coded] = _level_vectors(cells[:, coded].T)
        by_row = np.empty((sizes.sum(), len(cells)), np.float32)
        is_level = is_coded.repeat(sizes)
        by_row[is_level], by_row[~is_level] = levels, _unit_vectors(cells[:, ~is_coded]).T
        vectors = by_row.T
    return _Span(vectors, sizes.cumsum() - sizes, np.maximum(sizes - 1, 1))


def _unit_vectors(cells: Floats) -> Floats:
    """Centre `cells`, in place, and scale them to length 1. A gap is at the mean."""
    mean = cells.sum(axis=0) / len(cells)
    cells_with_gaps = cells[:, has_gaps := np.isnan(mean)]
    cells -= mean
    if some(has_gaps):
        present = ~np.isnan(cells_with_gaps)
        mean[has_gaps] = np.nansum(cells_with_gaps, axis=0) / np.maximum(present.sum(axis=0), 1)
        cells[:, has_gaps] = np.where(present, cells_with_gaps - mean[has_gaps], 0)
    length = np.sqrt(np.einsum("ij,ij->j", cells, cells))
    varies = length > len(cells) ** 1.5 * sys.float_info.epsilon * np.abs(mean)
    vectors = np.empty(cells.shape, np.float32)
    np.multiply(cells, varies / np.where(varies, length, 1), out=vectors)
    squares = vectors * vectors
    vectors[:, np.einsum("ij,ij->j", squares, squares) > MAX_PEAKEDNESS] = 0
    return vectors


def _level_vectors(codes: Floats) -> tuple[Floats, Ints]:
    """Centred, scaled indicators of the commonest levels, and of the rest together.

    `codes` has a row for each category. Returns a row for each level, and each category's count.
    """
    n_categories, n_rows = codes.shape
    most = max(min(_MAX_LEVELS, n_rows // 8), 2)
    span = int(codes.max() - codes.min()) + 1
    keys = (codes - codes.min()).astype(np.int64) + span * np.arange(n_categories)[:, None]
    distinct, level, sizes = tally(keys, span * n_categories)
    owners = distinct // span
    place = np.argsort(np.lexsort((-sizes, owners))) - np.searchsorted(owners, owners)
    counts = np.minimum(np.bincount(owners), most)
    vector_of = (np.cumsum(counts) - counts)[owners] + np.minimum(place, most - 1)
    vectors = np.zeros((counts.sum(), n_rows), np.float32)
    vectors[vector_of[level], np.arange(n_rows)] = 1
    pooled = np.bincount(vector_of, sizes).astype(np.float32)[:, None]
    vectors -= pooled / n_rows
    vectors /= np.sqrt(pooled)
    return vectors, counts
