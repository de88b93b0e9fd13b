"""Column means, scales and cross-products of many sets of rows, from about one pass over X.

When the test folds partition the rows, each fold is read once and a training set's moments are the
sum of the other folds'. Sums are taken about a typical value of each column, and nothing is ever
subtracted, so neither a large offset nor a held-out outlier costs any accuracy.

A gap adds nothing to those sums, and is counted apart. A filled column is affine in the indicator
of its gaps, so the same sums serve whichever value a training set fills them with.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import ByColumn, Source, column_sums
from riata.glm.problem import Problem
from riata.glm.sums import PowerSums, ProductSums
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.lazy import cached_property

_MAX_PRODUCT_COLUMNS = 5000
_PRODUCT_MEMORY = 1 << 30
# A path on a sparse row costs about as much as this many products of its cells, zeros included.
_SPARSE_PRODUCTS = 30_000
# A variance this far below the second moment that it came from is rounding.
_NO_VARIANCE = 1e-14


class Products(NamedTuple):
    """The weighted means and covariances of the columns of X followed by the responses."""

    mean: Floats
    covariance: Floats


class Moments:
    """Moments of the whole data and of the training and test rows of its splits."""

    def __init__(self, problem: Problem, parts: list[Ints] | None = None) -> None:
        """`parts` partitions the rows, such that most sets asked for are unions of parts."""
        self._problem = problem
        self._parts = parts or [problem.rows]
        self._sizes = np.array([len(part) for part in self._parts])
        n_rows, n_columns = problem.X.shape
        memory = 8 * len(self._parts) * (n_columns + len(problem.gappy)) ** 2
        if sp.issparse(problem.X):
            pays = n_columns**2 <= _SPARSE_PRODUCTS * len(self._parts)
            pays &= not problem.has_many_levels
        else:
            pays = memory <= max(problem.X.nbytes, _PRODUCT_MEMORY)
        is_tall = n_columns <= min(n_rows, _MAX_PRODUCT_COLUMNS)
        self.use_products = problem.is_gaussian and is_tall and pays
        """Whether the cross-products can stand in for the rows."""
        if self.use_products:
            self._part_products = self._sum_products(self._parts)
        if len(self._parts) > 1:
            self._part_powers = self._powers_of_parts()

    def _powers_of_parts(self) -> Floats:
        if not self.use_products:
            return self._sum_powers(self._parts)
        sums, gappy, n_columns = self._part_products, self._problem.gappy, self._problem.X.shape[1]
        powers = np.zeros((len(sums), 2 + (len(gappy) > 0), n_columns))
        powers[:, 0] = sums[:, -1, :n_columns]
        powers[:, 1] = sums.diagonal(axis1=1, axis2=2)[:, :n_columns]
        powers[:, -1, gappy] = sums[:, -1, -1 - len(gappy) : -1]
        return powers

    def mean_and_scale(self, rows: Ints) -> tuple[Floats, Floats]:
        profile = self._problem.profile
        if len(rows) == len(self._problem.rows):
            return profile.mean, profile.scale
        parts = self._as_parts(rows)
        sums = self._sum_powers([rows])[0] if parts is None else _total(self._part_powers, parts)
        sums /= self._problem.weights[rows].sum()
        total, square = sums[0], sums[1]
        known = np.maximum(1 - sums[2], _NO_VARIANCE) if len(sums) > 2 else 1.0
        shift = total / known
        variance = square - total * shift
        varies = (variance * known > _NO_VARIANCE * square) & ~profile.constant
        return profile.origin + shift, np.sqrt(np.where(varies, variance, 0))

    def products(self, rows: Ints, fill: Floats) -> Products:
        """`fill` has a value for each column's gaps."""
        parts = self._as_parts(rows)
        if parts is None:
            sums = self._sum_products([rows])[0]
        else:
            sums = _total(self._part_products, parts)
        if len(gappy := self._problem.gappy) > 0:
            step = fill[gappy] - self._problem.profile.origin[gappy]
            for _ in range(2):  # the rows, then the columns
                kept, indicators, ones = np.split(sums, [-1 - len(gappy), -1])
                kept[gappy] += step[:, None] * indicators
                sums = np.r_[kept, ones].T
        sums /= sums[-1, -1]
        shift = sums[-1, :-1]
        return Products(self._origin + shift, sums[:-1, :-1] - shift[:, None] * shift)

    def _as_parts(self, rows: Ints) -> Bools | None:
        """The parts that `rows` is made of, or None if it cuts through one."""
        if len(rows) == len(self._problem.rows):
            return self._sizes > 0
        counts = np.bincount(self._part_of[rows], minlength=len(self._sizes))
        chosen = counts == self._sizes
        return chosen if np.count_nonzero(chosen) == np.count_nonzero(counts) else None

    @cached_property
    def _part_of(self) -> Ints:
        """For each row."""
        part_of = np.zeros(len(self._problem.weights), np.intp)
        for number, part in enumerate(self._parts):
            part_of[part] = number
        return part_of

    def _sum_powers(self, row_sets: list[Ints]) -> Floats:
        problem = self._problem
        X, origin = problem.X, problem.profile.origin
        sums = PowerSums(row_sets, problem.weights, len(problem.gappy) > 0)
        if isinstance(X, Source):
            return column_sums(X, sums.of_block, ByColumn(origin=origin))
        return sums.of(X, 0, origin)

    @cached_property
    def _response(self) -> Floats:
        problem = self._problem
        return problem.y if problem.offset is None else problem.y - problem.offset

    @cached_property
    def _origin(self) -> Floats:
        """A typical value of each column and each response."""
        few = self._response.take(self._problem.rows[:3], axis=1)
        few.sort()
        return np.concatenate((self._problem.profile.origin, few[:, few.shape[1] // 2]))

    def _sum_products(self, row_sets: list[Ints]) -> Floats:
        problem = self._problem
        X, origin, roots = problem.X, problem.profile.origin, np.sqrt(problem.weights)
        y = self._response - self._origin[len(origin) :, None]
        sums = ProductSums(row_sets, origin, y, roots, problem.gappy)
        return X.total(sums.of_block, "rows") if isinstance(X, Source) else sums.of(X, 0)


def _total(by_part: Floats, chosen: Bools) -> Floats:
    if np.count_nonzero(chosen) == 1:
        return by_part[chosen.argmax()].copy()
    return (chosen.astype(np.float64) @ by_part.reshape(len(chosen), -1)).reshape(by_part.shape[1:])
