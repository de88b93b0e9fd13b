"""Designs in which one feature has several columns, such as a 0/1 column for each of its levels.

Every level has a column, so none is the reference. Divided by the root of its share of the rows and
centred, a category's columns have a projection as their covariance. The norm of their coefficients
is then the standard deviation of the category's effect, on one degree of freedom fewer than there
are levels, and two levels are penalised exactly as one 0/1 column is.
"""

from dataclasses import dataclass

import numpy as np

from riata.columns.profile import ColumnProfile
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.lazy import cached_property


@dataclass(frozen=True)
class Layout:
    feature_of: Ints
    """For each column of the design. It rises, and skips no feature."""
    is_level: Bools

    @cached_property
    def starts(self) -> Ints:
        """The first column of each feature."""
        return self._firsts(np.arange(len(self.feature_of)))

    @cached_property
    def has_levels(self) -> bool:
        return bool(self.is_level.any())

    def _firsts(self, columns: Ints) -> Ints:
        """Where each feature begins among some sorted columns."""
        return np.flatnonzero(np.diff(self.feature_of[columns], prepend=-1))

    def count(self, columns: Ints, used: Bools) -> Ints:
        """The features in each row of `used`, which marks some of the sorted `columns`."""
        return np.logical_or.reduceat(used, self._firsts(columns), axis=-1).sum(axis=-1)

    def degrees(self, varies: Bools) -> Floats:
        """Each column's part of its feature's degrees of freedom. Absent levels have none."""
        n_present = np.bincount(self.feature_of, varies)[self.feature_of]
        return np.where(self.is_level, varies * (1 - 1 / np.maximum(n_present, 1)), 1)

    def level_means(self, columns: Ints, coef: Floats, shares: Floats) -> Floats:
        """For each of the sorted `columns`, its category's mean effect; 0 if it is not a level.

        `coef` ends in an axis for those columns. `shares` are of the rows, for every column.
        """
        firsts = self._firsts(columns)
        weighted = coef * (shares * self.is_level)[columns]
        sizes = np.diff(firsts, append=len(columns))
        return np.add.reduceat(weighted, firsts, axis=-1).repeat(sizes, axis=-1)

    def units(self, profile: ColumnProfile) -> Floats:
        """What standardises each column's coefficient."""
        is_share = self.is_level & ~profile.constant
        return np.where(is_share, np.sqrt(np.abs(profile.mean)), profile.scale)

    def effect_sizes(self, coef: Floats, profile: ColumnProfile) -> Floats:
        """The standard deviation of what each number or category adds. `coef` is 2-D."""
        centred = coef - self.level_means(np.arange(coef.shape[1]), coef, profile.mean)
        sizes = np.hypot.reduce(np.abs(centred) * self.units(profile), axis=0)
        return np.hypot.reduceat(sizes, self.starts)
