"""The delta kernel of a column of categories: 1 / (size of the level) within a level, else 0.

Centred, it is a projection whose rank is one less than the levels. Whitening only rescales it.
"""

import numpy as np

from riata.dependence.kernels.factors import TILE
from riata.dependence.kernels.lanes import empty_rows
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import round_up

# A factor has a row for each level, so beyond these sizes the rarest levels count as one.
_MAX_CELLS = 2**25
_LEVEL_LIMITS = 64, 512


def max_levels(n_rows: int) -> int:
    return int(np.clip(_MAX_CELLS // n_rows, *_LEVEL_LIMITS))


def by_frequency(codes: Floats) -> Ints:
    """Rows of codes, renumbered so that each one's commonest level is 0, with the rarest pooled."""
    renumbered = codes.astype(np.int64)
    _renumber(renumbered, max_levels(codes.shape[1]))
    return renumbered


@kernel
def count_levels(codes: Ints) -> int:
    highest = 0
    for code in codes:
        highest = max(highest, code)
    return highest + 1


@kernel
def _renumber(codes: Ints, limit: int) -> None:
    n = codes.shape[1]
    for j in range(len(codes)):
        row = codes[j]
        # Ties go to the level that is met first, so that no level's name matters.
        keys = np.zeros(count_levels(row), np.int64)
        for i in range(n):
            keys[row[i]] -= n if keys[row[i]] else n - i
        ranks = np.empty(len(keys), np.int64)
        for level in range(len(keys)):
            ranks[level] = limit - 1
        for rank in range(min(limit, len(keys))):
            level = 0
            for other in range(len(keys)):
                if keys[other] < keys[level]:
                    level = other
            ranks[level], keys[level] = rank, 1
        for i in range(n):
            row[i] = ranks[row[i]]


def category_factor(codes: Ints, max_rank: int) -> Floats:
    """The centred factor of one row of `by_frequency`, in whole tiles."""
    sizes, n = np.bincount(codes), len(codes)
    rank = min(len(sizes), max_rank)
    rows = empty_rows(round_up(rank, TILE), n)
    rows[rank:], rows[:, n:] = 0, 0
    rows[:rank, :n] = -np.sqrt(sizes[:rank, None]) / n
    held = np.flatnonzero(codes < rank)
    rows[codes[held], held] += sizes[codes[held]] ** -0.5
    return rows
