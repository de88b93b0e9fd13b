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
from riata.runtime.arrays import Floats, Ints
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
        self._first_rows = np.array([part[0] for part in self._parts])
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
            self._part_products = sums = self._sum_products(self._parts)
            self._part_powers = powers = np.zeros((len(sums), 3, n_columns))
            powers[:, 0] = sums[:, -1, :n_columns]
            powers[:, 1] = sums.diagonal(axis1=1, axis2=2)[:, :n_columns]
            powers[:, 2, problem.gappy] = sums[:, -1, -1 - len(problem.gappy) : -1]
        elif len(self._parts) > 1:
            self._part_powers = self._sum_powers(self._parts)

    def mean_and_scale(self, rows: Ints) -> tuple[Floats, Floats]:
        profile = self._problem.profile
        if len(rows) == self._sizes.sum():
            return profile.mean, profile.scale
        parts = self._as_parts(rows)
        if parts is None:
            sums = self._sum_powers([rows])[0]
        else:
            sums = np.tensordot(parts, self._part_powers, 1)
        total, square, *missing = sums / self._problem.weights[rows].sum()
        known = np.maximum(1 - sum(missing), _NO_VARIANCE)
        shift = total / known
        variance = square - total * shift
        varies = (variance * known > _NO_VARIANCE * square) & ~profile.constant
        return profile.origin + shift, np.sqrt(np.where(varies, variance, 0))

    def products(self, rows: Ints, fill: Floats) -> Products:
        """`fill` has a value for each column's gaps."""
        parts = self._as_parts(rows)
        if parts is None:
            sums = self._sum_products([rows])[0]
        elif parts.sum() == 1:
            sums = self._part_products[parts.argmax()].copy()
        else:
            sums = np.tensordot(parts, self._part_products, 1)
        if len(gappy := self._problem.gappy) > 0:
            step = fill[gappy] - self._problem.profile.origin[gappy]
            for _ in range(2):  # the rows, then the columns
                kept, indicators, ones = np.split(sums, [-1 - len(gappy), -1])
                kept[gappy] += step[:, None] * indicators
                sums = np.r_[kept, ones].T
        sums /= sums[-1, -1]
        shift = sums[-1, :-1]
        origin = np.append(self._problem.profile.origin, self._response[0])
        return Products(origin + shift, sums[:-1, :-1] - np.outer(shift, shift))

    def _as_parts(self, rows: Ints) -> Floats | None:
        """1 for each part that `rows` is made of, or None if it cuts through one."""
        member = np.zeros(len(self._problem.weights), bool)
        member[rows] = True
        chosen = member[self._first_rows]
        whole = self._sizes @ chosen == len(rows) and all(
            member[self._parts[part]].all() for part in np.flatnonzero(chosen)
        )
        return chosen.astype(np.float64) if whole else None

    def _sum_powers(self, row_sets: list[Ints]) -> Floats:
        problem = self._problem
        X, origin = problem.X, problem.profile.origin
        sums = PowerSums(row_sets, problem.weights, len(problem.gappy) > 0)
        if isinstance(X, Source):
            return column_sums(X, sums.of_block, ByColumn(origin=origin))
        return sums.of(X, 0, origin)

    @cached_property
    def _response(self) -> tuple[Floats, Floats]:
        """A typical value of each response, and the responses less it."""
        problem = self._problem
        y = problem.y if problem.offset is None else problem.y - problem.offset
        origin = np.median(y[:, problem.rows[:3]], axis=1)
        return origin, y - origin[:, None]

    def _sum_products(self, row_sets: list[Ints]) -> Floats:
        problem = self._problem
        X, origin, roots = problem.X, problem.profile.origin, np.sqrt(problem.weights)
        sums = ProductSums(row_sets, origin, self._response[1], roots, problem.gappy)
        return X.total(sums.of_block, "rows") if isinstance(X, Source) else sums.of(X, 0)
