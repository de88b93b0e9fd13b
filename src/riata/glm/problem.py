"""A validated fitting problem, and the solutions that the engine returns for it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from riata.columns.profile import ColumnProfile
from riata.glm.families import Family, Gaussian
from riata.glm.layout import Layout
from riata.runtime.arrays import Bools, Floats, Ints, Matrix, every, some
from riata.runtime.lazy import cached_property

MANY_LEVELS = 400


@dataclass(frozen=True)
class Problem:
    """The data and the shape of the penalty: everything but alpha."""

    X: Matrix
    """NaN is a gap. Each fit takes it as the column's mean over the rows that it is given."""
    profile: ColumnProfile
    """With the gaps filled."""
    family: Family
    y: Floats
    """(outputs, rows); for Cox, the three rows start, stop and event."""
    has_classes: bool
    """Whether y marks classes: a 0/1 row for each, or one row for the second of two."""
    weights: Floats
    offset: Floats | None
    """(outputs, rows)."""
    strata: Ints | None
    l1_ratio: float
    factors: Floats
    """The rescaled penalty factors. Infinity leaves a column out."""
    feature_groups: Ints | None
    lower: Floats
    upper: Floats
    fit_intercept: bool
    standardize: bool
    layout: Layout | None = None
    """None if each column is a feature."""
    gappy: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The columns with gaps."""

    @cached_property
    def n_outputs(self) -> int:
        return 1 if self.family.name == "cox" else len(self.y)

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.family, Gaussian)

    @cached_property
    def no_bounds(self) -> tuple[Floats, Floats]:
        """(outputs, columns and the intercept), for all folds to share."""
        infinity = np.full((self.n_outputs, len(self.lower) + 1), np.inf)
        return -infinity, infinity

    @cached_property
    def is_bounded(self) -> bool:
        return some(np.isfinite(self.lower)) or some(np.isfinite(self.upper))

    @property
    def has_many_levels(self) -> bool:
        """Then a matrix with an entry for each pair of columns would dwarf the sparse design."""
        is_coded = self.layout is not None and sp.issparse(self.X)
        return is_coded and self.X.shape[1] > MANY_LEVELS

    @cached_property
    def rows(self) -> Ints:
        """The rows that count."""
        return (self.weights > 0).nonzero()[0]

    @property
    def labels(self) -> Ints:
        """What folds are stratified by: each row's class or event, or else 0."""
        if self.has_classes and len(self.y) > 1:
            return self.y.argmax(axis=0)
        if self.has_classes or self.family.name == "cox":
            return self.y[-1].astype(np.int64)
        return np.zeros(len(self.weights), np.int64)

    @property
    def outcomes(self) -> Floats:
        """What was observed, a row each: the outputs, each row's class, or the time and event."""
        if self.has_classes:
            return self.labels[None].astype(np.float64)
        return self.y[1:] if self.family.name == "cox" else self.y

    def count(self, rows: Ints) -> float:
        """How many observations these rows are. Whole-number weights stand for repeated rows."""
        weights = self.weights[rows]
        return float(weights.sum() if every(weights == np.rint(weights)) else len(rows))

    def by_feature(self, values: NDArray[Any]) -> NDArray[Any]:
        """One entry a feature: the greatest among its columns."""
        return values if self.layout is None else np.maximum.reduceat(values, self.layout.starts)

    def with_factors(self, factors: Floats) -> "Problem":
        return replace(self, factors=factors)


@dataclass(frozen=True)
class Solutions:
    """One model per alpha, in original units."""

    alphas: Floats
    columns: Ints
    """The columns of X that any of the models uses."""
    coef: Floats
    """(alphas, outputs, those columns)."""
    intercept: Floats
    """(alphas, outputs)."""
    deviance: Floats
    """Per unit of weight, on the rows that were fitted."""
    violation: Floats
    """Of the KKT conditions, on the standardised scale."""
    converged: Bools
    layout: Layout | None

    def __len__(self) -> int:
        return len(self.alphas)

    @cached_property
    def n_features(self) -> Ints:
        return count_features(self.layout, self.columns, self.coef)

    def take(self, which: slice | Ints | list[int]) -> "Solutions":
        coef = self.coef[which]
        used = coef.any(axis=(0, 1))
        return Solutions(
            self.alphas[which],
            self.columns[used],
            coef if used.all() else coef[:, :, used],
            self.intercept[which],
            self.deviance[which],
            self.violation[which],
            self.converged[which],
            self.layout,
        )

    def coef_on(self, columns: Ints) -> Floats:
        """The coefficients spread over a sorted superset of `self.columns`."""
        if len(columns) == len(self.columns):
            return self.coef
        coef = np.zeros((*self.coef.shape[:2], len(columns)))
        coef[:, :, np.searchsorted(columns, self.columns)] = self.coef
        return coef

    @staticmethod
    def join(parts: "list[Solutions]") -> "Solutions":
        if len(parts) == 1:
            return parts[0]
        columns = np.flatnonzero(np.bincount(np.concatenate([part.columns for part in parts])))
        return Solutions(
            np.concatenate([part.alphas for part in parts]),
            columns,
            np.concatenate([part.coef_on(columns) for part in parts]),
            np.concatenate([part.intercept for part in parts]),
            np.concatenate([part.deviance for part in parts]),
            np.concatenate([part.violation for part in parts]),
            np.concatenate([part.converged for part in parts]),
            parts[0].layout,
        )


def count_features(layout: Layout | None, columns: Ints, coef: Floats) -> Ints:
    """In each model of `coef`, which is (models, outputs, those columns)."""
    used = coef[:, 0] != 0 if coef.shape[1] == 1 else np.asarray(coef.any(axis=1))
    return used.sum(axis=1) if layout is None else layout.count(columns, used)
