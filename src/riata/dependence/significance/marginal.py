"""Whether each column's relevance is more than chance would give."""

import numpy as np

from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.sums import factor_sums
from riata.dependence.kernels.target import Target, class_target, numeric_target
from riata.dependence.relevance.dense import point_sums
from riata.dependence.relevance.survey import Survey, survey_columns
from riata.dependence.significance.permutation import MIN_ROWS, PermutationNull
from riata.dependence.significance.units import Units
from riata.runtime.arrays import Floats, Ints

# With groups or covariates, a p-value below this must also stand the test that flips signs.
_WORTH_CONFIRMING = 0.05


def _sums_of(target: Target) -> Floats:
    if target.points is not None:
        return point_sums(target.points)
    return factor_sums(target.factor) if target.sums is None else target.sums


class Significance:
    """Each column's test against the target. It keeps a few numbers a column, and no data."""

    def __init__(
        self, kernels: FeatureKernels, target: Target, survey: Survey, groups: Ints | None
    ) -> None:
        self._n_rows = n_rows = target.factor.shape[1]
        self.relevance, self._sums = survey.relevance, survey.sums
        self._target_sums = _sums_of(target)
        self._mean = survey.trace * (target.trace / (n_rows - 1))
        self._testable = (survey.norm > 0) & (survey.sums[:, 1] > 0) & (n_rows >= MIN_ROWS)
        self._inflation = np.ones(len(survey.norm))
        self._confirmed: Floats | None = None
        if groups is not None or len(target.covariates) > 0:
            self._confirm(Units(kernels, target, groups))

    @classmethod
    def usual(
        cls, kernels: FeatureKernels, y: Floats | Ints, groups: Ints | None
    ) -> "Significance":
        """As HSIC Lasso tests by default. `y` is classes, or a row of numbers for each output."""
        if y.ndim == 1:
            target = class_target(np.unique(y, return_inverse=True)[1])
        else:
            target = numeric_target(np.asarray(y, np.float64), 1.0, robust=True)
        return cls(kernels, target, survey_columns(kernels, target), groups)

    def p_values(self) -> Floats:
        """Of every column; 1 if it is constant."""
        return self._p_values(np.arange(len(self.relevance)))

    def passing(self, columns: Ints, chance: float) -> Ints:
        """Those of `columns` with a p-value of `chance` or less, which is small."""
        columns = columns[self.relevance[columns] > (self._mean * self._inflation)[columns]]
        return columns[self._p_values(columns) <= chance]

    def critical(self, columns: Ints, chance: float) -> Floats:
        """The relevance that each of `columns` exceeds by that chance."""
        return self._null(columns).critical(chance)

    def _p_values(self, columns: Ints) -> Floats:
        if self._confirmed is not None:
            return self._confirmed[columns]
        p_values, testable = np.ones(len(columns)), self._testable[columns]
        if len(columns := columns[testable]) > 0:
            p_values[testable] = self._null(columns).p_values(self.relevance[columns])
        return p_values

    def _null(self, columns: Ints) -> PermutationNull:
        mean, inflation = self._mean[columns], self._inflation[columns]
        return PermutationNull(
            self._sums[columns], self._target_sums, self._n_rows, mean, inflation
        )

    def _confirm(self, units: Units) -> None:
        """Take the larger of two p-values, as each test covers the other's blind spot.

        Shuffling assumes that all rows vary alike. Flipping signs does not, but it trusts the
        spread that it sees, which is too small where rare values happen never to meet.
        """
        self._inflation[self._testable] = units.inflation(np.flatnonzero(self._testable))
        p_values = self.p_values()
        small = np.flatnonzero(p_values < _WORTH_CONFIRMING)
        p_values[small] = np.maximum(p_values[small], units.p_values(small))
        self._confirmed = p_values
