"""Column means, scales and cross-products of many sets of rows, from about one pass over X.

When the test folds partition the rows, each fold is read once and a training set's moments are the
sum of the other folds'. Sums are taken about a typical value of each column, and nothing is ever
subtracted, so neither a large offset nor a held-out outlier costs any accuracy.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import profile_columns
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
        memory = 8 * len(self._parts) * n_columns**2
        self.use_products = (
            problem.is_gaussian
            and not sp.issparse(problem.X)
            and n_columns <= min(n_rows, _MAX_PRODUCT_COLUMNS)
            and memory <= max(problem.X.nbytes, _PRODUCT_MEMORY)
        )
        """Whether the cross-products can stand in for the rows."""
        if self.use_products:
            self._part_products = sums = self._sum_products(self._parts)
            powers = np.stack([sums[:, -1], sums.diagonal(axis1=1, axis2=2)], axis=1)
            self._part_powers = powers[:, :, :n_columns].copy()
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
        shift, square = sums / self._problem.weights[rows].sum()
        variance = square - shift**2
        varies = (variance > _NO_VARIANCE * square) & ~profile.constant
        return profile.origin + shift, np.sqrt(np.where(varies, variance, 0))

    def products(self, rows: Ints) -> Products:
        parts = self._as_parts(rows)
        if parts is None:
            sums = self._sum_products([rows])[0]
        elif parts.sum() == 1:
            sums = self._part_products[parts.argmax()].copy()
        else:
            sums = np.tensordot(parts, self._part_products, 1)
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
        problem = self._problem
        profile = profile_columns(problem.X[rows], problem.weights[rows])
        shift = profile.mean - problem.profile.origin
        return problem.weights[rows].sum() * np.array([shift, profile.scale**2 + shift**2])

    @cached_property
    def _response(self) -> tuple[Floats, Floats]:
        """A typical value of each response, and the responses less it."""
        problem = self._problem
        y = problem.y if problem.offset is None else problem.y - problem.offset
        origin = np.median(y[:, problem.rows[:3]], axis=1)
        return origin, y - origin[:, None]

    def _sum_products(self, row_sets: list[Ints]) -> Floats:
        """For each set, T'WT with T = [X, y, 1], X and y being taken about their typical values."""
        problem = self._problem
        X, origin, y = read_only(problem.X), problem.profile.origin, self._response[1]
        roots, width = np.sqrt(problem.weights), X.shape[1] + len(y) + 1
        run = X.shape[1] if X.flags.c_contiguous else 8  # columns copied at a time

        def add_up(rows: Ints) -> Floats:
            def fill(part: slice, tile: Floats) -> None:
                _fill_tile(X, origin, y, roots, rows[part], run, tile)

            return gram(len(rows), width, fill)

        n_cuts = max(min(_MIN_TASKS // len(row_sets), len(row_sets[0]) // (8 * width)), 1)
        tasks = [cut for rows in row_sets for cut in np.array_split(rows, n_cuts)]
        sums = np.array(parallel_map(add_up, tasks))
        return sums if n_cuts == 1 else sums.reshape(-1, n_cuts, width, width).sum(axis=1)


@kernel
def _fill_tile(
    X: Floats, origin: Floats, y: Floats, roots: Floats, rows: Ints, run: int, tile: Floats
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
        tile[i, n_columns + len(y)] = roots[rows[i]]
