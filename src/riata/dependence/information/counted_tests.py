"""Whether a table of counts holds more information than chance gives: the G test.

G is twice the rows times the mutual information. In a table with small counts its mean is not its
degrees of freedom, so the chi-squared law is fitted to the mean that the margins imply.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, chdtri, entr, gammaln

from riata.dependence.information.binning import PANEL
from riata.dependence.information.mutual import CountedInformation
from riata.dependence.significance.stopping import MAX_FEATURES, NEGLIGIBLE
from riata.runtime import scratch
from riata.runtime.arrays import Bools, Floats, Ints

# From this expected count on, a cell's mean comes from a series; under it, from so many terms.
_LARGE_COUNT, _N_TERMS = 6, 28
_EXACT_SIZES, _SIZE_STEP = 24, 1.15
_UNIT = 2.0**-20
# A column that could stand on a chosen one must keep this share of its information given that one.
_OWN_SHARE = 0.2
# Small counts raise the mean of G by up to about this factor.
_WORST_INFLATION = 1.25


@dataclass(frozen=True)
class CountTest:
    """Each column's information on one variable. By chance it is `scale` times a chi-squared."""

    information: Floats
    mean: Floats
    """Of the information, by chance."""
    scale: Floats
    freedom: Floats
    """0 for a constant column."""

    @classmethod
    def of(cls, counted: CountedInformation, codes: Ints) -> "CountTest":
        n, sizes = len(codes), np.bincount(codes)
        sizes = sizes[sizes > 0]
        mean = _ChanceLevel(n).mean_of_g(counted, sizes)
        cells = (counted.n_filled - 1) * (len(sizes) - 1)
        # Mostly empty cells add little, but the few values that G can take make its tail longer.
        freedom = np.minimum(cells + 2 * np.clip(cells - mean, 0, 0.5), np.maximum(mean, 0) + 2)
        scale = np.maximum(mean / np.maximum(cells, 1), 1) / (2 * n)
        return cls(counted.with_classes(codes), mean / (2 * n), scale, freedom * (cells > 0))

    def p_values(self, columns: Ints | slice = slice(None)) -> Floats:
        freedom, statistic = self.freedom[columns], self.information[columns] / self.scale[columns]
        return np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), statistic), 1)

    def passing(self, chance: float) -> Bools:
        """Which columns have a p-value of `chance` or less, which is small."""
        passes = self.information > self.scale * (self.freedom + np.sqrt(2 * self.freedom))
        hopeful = np.flatnonzero(passes)
        passes[hopeful] = self.p_values(hopeful) <= chance
        return passes

    def critical(self, columns: Ints, chance: float) -> Floats:
        """The information that each of `columns` exceeds by that chance."""
        freedom, kind = np.unique(np.maximum(self.freedom[columns], 1), return_inverse=True)
        return self.scale[columns] * chdtri(freedom, chance)[kind]


class _ChanceLevel:
    """The mean of G when the classes are shuffled. It remembers each size of class that it met."""

    def __init__(self, n_rows: int) -> None:
        n_steps = max(int(math.log(n_rows / _EXACT_SIZES) / math.log(_SIZE_STEP)), 0) + 1
        step = (n_rows / _EXACT_SIZES) ** (1 / n_steps)
        sizes = [*range(_EXACT_SIZES), *(round(_EXACT_SIZES * step**k) for k in range(n_steps + 1))]
        self._n_rows = n_rows
        self._bin_sizes = np.array(sorted({min(size, n_rows) for size in sizes}), np.float64)
        self._by_class_size = {0: np.zeros(len(self._bin_sizes) - 1)}

    def mean_of_g(self, counted: CountedInformation, class_sizes: Ints) -> Floats:
        sizes, known = class_sizes.tolist(), self._by_class_size
        if new := sorted(set(sizes) - set(known)):
            means = _cell_means(self._n_rows, self._bin_sizes[1:, None], np.array(new))
            known.update(zip(new, means.T, strict=True))
        totals = np.zeros(len(self._bin_sizes))
        for size, repeats in sorted(Counter(sizes).items()):
            totals[1:] += repeats * known[size]
        by_bin_size = np.interp(np.arange(self._n_rows + 1), self._bin_sizes, totals)
        return counted.sum_over_bins(np.rint(by_bin_size / _UNIT).astype(np.int64)) * _UNIT


def _cell_means(n_rows: int, sizes: Any, members: Any) -> Floats:
    """What a cell adds to G, with a row for each size of its bin and a column for its class's."""
    p, q = members / n_rows, sizes / n_rows
    expected = sizes * p
    means = (1 - p) * (1 - q) + (1 - p**2) * (1 - q**2) / (6 * expected)
    means += (1 - p) * (1 - q) / (6 * expected**2)
    small = expected < _LARGE_COUNT
    rows, columns = small.nonzero()
    size, member = sizes[rows], members[columns, None]
    counts = np.arange(1, _N_TERMS + 1)
    ways = _log_choose(member, counts) + _log_choose(n_rows - member, size - counts)
    chances = np.exp(ways - _log_choose(n_rows, size))
    means[small] = 2 * (chances * counts * np.log(counts / expected[small][:, None])).sum(axis=1)
    return means


def _log_choose(n: Floats | int, k: Floats | Ints) -> Floats:
    """Minus infinity unless k is from 0 to n."""
    return gammaln(n + 1) - gammaln(np.maximum(k + 1, 0)) - gammaln(np.maximum(n - k + 1, 0))


def informative_columns(
    counted: CountedInformation,
    codes: Ints,
    test: CountTest,
    eligible: Bools,
    chance: float,
) -> Bools:
    """The columns that pass the test, less those that only echo a stronger one.

    A column that knows the target only through another is more like that other than like the
    target, and has little to add given it. It takes both signs to drop a column: related features
    show the first, and in few rows any weak feature can show the second.
    """
    n_rows, n_classes = len(codes), np.count_nonzero(np.bincount(codes))
    entropy = entr(np.bincount(codes) / n_rows).sum()
    excess = test.information - test.mean
    on_offer, kept = eligible & test.passing(chance), np.zeros(len(eligible), bool)
    on_offer &= excess >= NEGLIGIBLE * excess[on_offer].max(initial=0)
    columns, by_chance = np.arange(len(eligible)), _ChanceLevel(n_rows)
    while on_offer.any() and np.count_nonzero(kept) < MAX_FEATURES:
        if _is_worth_narrowing(on_offer, n_rows):
            left = np.flatnonzero(on_offer)
            counted = counted.take(left)
            columns, excess, on_offer = columns[left], excess[left], on_offer[left]
        best = int(np.where(on_offer, excess, -np.inf).argmax())
        kept[columns[best]], on_offer[best] = True, False
        bins = counted.binned.column(best).astype(np.int64)
        shared = counted.with_classes(bins)
        mean = by_chance.mean_of_g(counted, np.bincount(bins)) / (2 * n_rows)
        # A few bins cannot hold all that a column knows of many classes.
        held = min(counted.entropy[best] / entropy, 1)
        near = np.flatnonzero(on_offer & (shared - mean > held * excess))
        if len(near) > 0:
            joint = np.unique(bins * (codes.max() + 1) + codes, return_inverse=True)[1]
            given = (counted.with_classes(joint) - shared)[near]
            freedom = (counted.n_filled[near] - 1) * (n_classes - 1) * counted.n_filled[best]
            on_offer[near] = (given - freedom / (2 * n_rows) >= _OWN_SHARE * excess[near]) & (
                chdtrc(freedom, given * 2 * n_rows / _WORST_INFLATION) <= chance
            )
    return kept


def _is_worth_narrowing(on_offer: Bools, n_rows: int) -> bool:
    """Whether to go on with a copy of the bins that are on offer, which must fit in memory."""
    n_left = int(np.count_nonzero(on_offer))
    is_few = len(on_offer) > max(2 * n_left, 4 * PANEL)
    return bool(is_few and n_rows * max(n_left, PANEL) <= scratch.MOST_BYTES_IN_MEMORY)
