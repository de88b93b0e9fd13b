"""Columns that all but determine the target.

Sort the rows by a column. If it determines the target, in any shape, rows that end up side by side
have the same target; if it tells nothing, they differ as much as any two. Nothing is fitted, so a
column gains nothing from having many values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata.columns.sampling import draw_rows, map_cells
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, distinct

# The share of the target's variation that a leak explains. A measurement can separate classes well
# in all innocence. Labels or gaps that follow them seldom do, and so need less.
_BY_MEASUREMENTS, _CLASSES_BY_LABELS, _BY_GAPS = 0.95, 0.88, 0.7
# Under this many changes of class (or rows off the commonest number), chance could do it.
_MIN_CHANGES = 14
# The sample grows while the target has fewer than so many rows off its commonest value.
_SAMPLE_SIZES, _ENOUGH_UNCOMMON = (1024, 8192, 65536), 64
_SCREEN_ROWS, _MAX_SCREEN_ROWS, _SCREEN_SHARE, _MAX_PASSED = 32, 256, 0.5, 32
_ROWS_A_LEVEL = 10
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class _Outcome:
    """One column of the target, on some rows in random order."""

    rows: Ints
    values: NDArray[Any]
    """Class codes, or mean ranks."""
    has_classes: bool

    def explained_by(self, cells: Floats) -> Floats:
        """The share of the variation that each row of `cells` explains."""
        return self._explained(self._changes(np.argsort(cells, axis=1)))

    def determined_by(self, cells: Floats) -> Bools:
        order = np.argsort(cells, axis=1)
        changes, ordered = self._changes(order), np.take_along_axis(cells, order, 1)
        # A column of a few levels is not to blame for the jumps between them.
        tied = (ordered[:, 1:] == ordered[:, :-1]) | np.isnan(ordered[:, :-1])
        n_tied = np.maximum(tied.sum(axis=1), 1)
        within = 1 - (changes * tied).sum(axis=1) / (self.expected_change()[0] * n_tied)
        return np.where(
            n_tied >= len(self.rows) * (1 - 1 / _ROWS_A_LEVEL),
            within >= (_CLASSES_BY_LABELS if self.has_classes else _BY_MEASUREMENTS),
            self._explained(changes) >= _BY_MEASUREMENTS,
        )

    def _changes(self, order: Ints) -> Floats:
        ordered = self.values[order]
        steps = ordered[:, 1:] - ordered[:, :-1]
        return steps != 0 if self.has_classes else steps * steps

    def _explained(self, changes: Floats) -> Floats:
        expected, least = self.expected_change()
        return 1 - (changes.sum(axis=1) - least) / max(expected * changes.shape[1] - least, 1)

    def expected_change(self) -> tuple[float, int]:
        """Between two rows at random; and the least that all the changes can add up to."""
        n = len(self.values)
        if not self.has_classes:
            centred = self.values - self.values.sum() / n
            return 2 * float(centred @ centred) / (n - 1), 0
        sizes = np.bincount(self.values)
        return 1 - float(sizes @ (sizes - 1)) / (n * (n - 1)), int(np.count_nonzero(sizes)) - 1

    def varied_few(self) -> "_Outcome":
        """A few rows, in which rare values are as common as the others."""
        kind, sizes = _kinds(self.values)
        size = min(max(_SCREEN_ROWS, 3 * len(sizes) * self.has_classes), _MAX_SCREEN_ROWS)
        waits = _unit_waits(len(kind)) * sizes[kind]
        few = np.sort(waits.argsort()[:size])
        return _Outcome(self.rows[few], self.values[few], self.has_classes)


def _kinds(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """The rank of each value among the distinct ones, and how often each of those occurs."""
    kind = distinct(values).searchsorted(values)
    return kind, np.bincount(kind)


@lru_cache(maxsize=4)
def _unit_waits(n: int) -> Floats:
    return np.random.default_rng(0).standard_exponential(n)


def find_leaks(
    X: Matrix,
    gap_codes: Floats,
    rows: Ints,
    target: Floats,
    has_classes: bool,
    numbers: Ints,
    others: Ints,
) -> tuple[Ints, Ints]:
    """The columns whose values give `target` away, and those whose gaps alone do.

    `numbers` are screened on a few rows first, which would be too few for the `others`: categories,
    and columns with gaps. `gap_codes` has the value, if any, that stands for a gap in each column.
    """
    nothing = np.empty(0, np.int64)
    outcome = _sample(rows, target, has_classes)
    if outcome is None:
        return nothing, nothing
    few = outcome.varied_few()
    shares = _by_blocks(X, few.rows, numbers, lambda cells, _: few.explained_by(cells))
    passed = np.flatnonzero(shares >= _SCREEN_SHARE)
    numbers = numbers[passed[np.argsort(-shares[passed], kind="stable")[:_MAX_PASSED]]]

    def by_gaps(cells: Floats, columns: Ints) -> Bools:
        gaps = np.isnan(cells) | (cells == gap_codes[columns, None])
        return _explained_by_split(gaps, outcome) >= _BY_GAPS

    by_gaps_alone = _by_blocks(X, outcome.rows, others, by_gaps) > 0
    columns = np.concatenate([numbers, others[~by_gaps_alone]])
    found = _by_blocks(X, outcome.rows, columns, lambda cells, _: outcome.determined_by(cells))
    return columns[found > 0], others[by_gaps_alone]


def _by_blocks(
    X: Matrix, rows: Ints, columns: Ints, measure: Callable[[Floats, Ints], Floats | Bools]
) -> Floats:
    """`measure` is given the cells of some columns, as rows, and their numbers."""
    results, order = np.empty(len(columns)), np.argsort(columns)

    def run(cells: Floats, numbers: Ints) -> Floats | Bools:
        return measure(np.ascontiguousarray(cells.T), numbers)

    if len(columns) > 0:
        width = max(_BLOCK_CELLS // len(rows), 1)
        results[order] = np.concatenate(map_cells(run, X, rows, columns[order], width))
    return results


def _explained_by_split(sides: Bools, outcome: _Outcome) -> Floats:
    """The share of the variation that lies between the two sides of each row of `sides`."""
    values = outcome.values[:, None]
    if outcome.has_classes:
        values = values == np.unique(values)
    centred = values - values.mean(axis=0)
    n, sizes = len(centred), sides.sum(axis=1)
    between = np.square(sides @ centred).sum(axis=1) * n / np.maximum(sizes * (n - sizes), 1)
    return between / np.square(centred).sum()


def _sample(rows: Ints, target: Floats, has_classes: bool) -> _Outcome | None:
    """None if the target varies too little to tell a leak from chance."""
    for size in _SAMPLE_SIZES:
        drawn = draw_rows(rows, size)
        kind, sizes = _kinds(target[drawn])
        n_uncommon = len(drawn) - sizes.max()
        if n_uncommon >= _ENOUGH_UNCOMMON or len(drawn) == len(rows):
            break
    if n_uncommon == 0:
        return None
    if not has_classes and len(sizes) > 2:
        ranks = np.cumsum(sizes) - sizes / 2
        return _Outcome(drawn, ranks[kind], False) if n_uncommon > _MIN_CHANGES else None
    outcome = _Outcome(drawn, kind, True)
    expected, least = outcome.expected_change()
    return outcome if expected * (len(drawn) - 1) - least >= _MIN_CHANGES else None
