"""Column means, scales and cross-products of many sets of rows, from about one pass over X.

When the test folds partition the rows, each fold is read once and a training set's moments are the
sum of the other folds'. Sums are taken about a typical value of each column, and nothing is ever
subtracted, so neither a large offset nor a held-out outlier costs any accuracy.

A gap adds nothing to those sums, and is counted apart. A filled column is affine in the indicator
of its gaps, so the same sums serve whichever value a training set fills them with.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import profile_columns
from riata.glm.gaps import gap_indicator, with_gaps_as
from riata.glm.problem import Problem
from riata.runtime.arrays import Floats, Ints, read_only
from riata.runtime.compiled import kernel
from riata.runtime.matmul import gram
from riata.runtime.simd import prefetch
from riata.runtime.threads import parallel_map

_MIN_TASKS = 8
_MAX_PRODUCT_COLUMNS = 5000
_PRODUCT_MEMORY = 1 << 30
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
        self.use_products = (
            problem.is_gaussian
            and not sp.issparse(problem.X)
            and n_columns <= min(n_rows, _MAX_PRODUCT_COLUMNS)
            and memory <= max(problem.X.nbytes, _PRODUCT_MEMORY)
        )
        """Whether the cross-products can stand in for the rows."""
        if self.use_products:
            self._part_products = sums = self._sum_products(self._parts)
            self._part_powers = powers = np.zeros((len(sums), 3, n_columns))
            powers[:, 0] = sums[:, -1, :n_columns]
            powers[:, 1] = sums.diagonal(axis1=1, axis2=2)[:, :n_columns]
            powers[:, 2, problem.gappy] = sums[:, -1, -1 - len(problem.gappy) : -1]
        elif len(self._parts) > 1:
            self._part_powers = np.array(parallel_map(self._sum_powers, self._parts))

    def mean_and_scale(self, rows: Ints) -> tuple[Floats, Floats]:
        profile = self._problem.profile
        if len(rows) == self._sizes.sum():
            return profile.mean, profile.scale
        parts = self._as_parts(rows)
        sums = (
            self._sum_powers(rows) if parts is None else np.tensordot(parts, self._part_powers, 1)
        )
        total, square, missing = sums / self._problem.weights[rows].sum()
        known = np.maximum(1 - missing, _NO_VARIANCE)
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
        origin = np.r_[self._problem.profile.origin, self._response[0]]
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

    def _sum_powers(self, rows: Ints) -> Floats:
        """With d = x - origin, the sums of w d and w d^2, and the weight of the gaps."""
        problem = self._problem
        X, weights, origin = problem.X[rows], problem.weights[rows], problem.profile.origin
        missing = np.zeros(len(origin))
        if len(problem.gappy) > 0:
            X, missing = with_gaps_as(X, origin), weights @ gap_indicator(X)
        profile, total = profile_columns(X, weights), weights.sum()
        shift = profile.mean - origin
        return np.array([total * shift, total * (profile.scale**2 + shift**2), missing])

    @cached_property
    def _response(self) -> tuple[Floats, Floats]:
        """A typical value of each response, and the responses less it."""
        problem = self._problem
        y = problem.y if problem.offset is None else problem.y - problem.offset
        origin = np.median(y[:, problem.rows[:3]], axis=1)
        return origin, y - origin[:, None]

    def _sum_products(self, row_sets: list[Ints]) -> Floats:
        """For each set, T'WT with T = [X, y, gaps, 1]; X and y are about their typical values."""
        problem = self._problem
        X, origin, y = read_only(problem.X), problem.profile.origin, self._response[1]
        roots, gappy = np.sqrt(problem.weights), problem.gappy
        width = X.shape[1] + len(y) + len(gappy) + 1
        run = X.shape[1] if X.flags.c_contiguous else 8  # columns copied at a time

        def add_up(rows: Ints) -> Floats:
            def fill(part: slice, tile: Floats) -> None:
                _fill_tile(X, origin, y, gappy, roots, rows[part], run, tile)

            return gram(len(rows), width, fill)

        n_cuts = max(min(_MIN_TASKS // len(row_sets), len(row_sets[0]) // (8 * width)), 1)
        tasks = [cut for rows in row_sets for cut in np.array_split(rows, n_cuts)]
        sums = np.array(parallel_map(add_up, tasks))
        return sums if n_cuts == 1 else sums.reshape(-1, n_cuts, width, width).sum(axis=1)


@kernel
def _fill_tile(
    X: Floats,
    origin: Floats,
    y: Floats,
    gappy: Ints,
    roots: Floats,
    rows: Ints,
    run: int,
    tile: Floats,
) -> None:
    n_columns = X.shape[1]
    for left in range(0, n_columns, run):
        shift = origin[left : left + run]
        for i in range(len(rows)):
            source, target, root = X[rows[i], left:], tile[i, left:], roots[rows[i]]
            if run == n_columns and i + 4 < len(rows):
                for line in range(0, n_columns, 64 // X.itemsize):
                    prefetch(X, rows[i + 4] * n_columns + line)
            for j in range(len(shift)):
                target[j] = (source[j] - shift[j]) * root
    for i in range(len(rows)):
        for k in range(len(y)):
            tile[i, n_columns + k] = y[k, rows[i]] * roots[rows[i]]
        row, indicators, root = tile[i], tile[i, n_columns + len(y) :], roots[rows[i]]
        for k, j in enumerate(gappy):
            cell = row[np.uint64(j)]
            row[np.uint64(j)], indicators[k] = (0.0, root) if np.isnan(cell) else (cell, 0.0)
        indicators[len(gappy)] = root
