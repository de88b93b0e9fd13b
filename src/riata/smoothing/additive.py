"""SpAM's design, and its fitted terms: a curve for each number and an effect for each level."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from riata.glm.layout import Layout
from riata.glm.levels import layout_of
from riata.glm.problem import Solutions
from riata.runtime.arrays import Floats, Ints, Matrix
from riata.smoothing.splines import Splines, spline_design


@dataclass(frozen=True)
class Terms:
    """One model. A gap in a number, or an unseen level, has the mean effect, which is 0."""

    numbers: Ints
    """The numeric columns in the model."""
    curves: Splines
    levels: dict[int, Floats]
    """For each category in the model, (outputs, levels)."""
    n_outputs: int

    @property
    def columns(self) -> list[int]:
        return [*self.numbers.tolist(), *self.levels]

    def at(self, column: int, values: Floats) -> Floats:
        """(outputs, values), for numbers or codes."""
        if column in self.levels:
            return self.levels[column][:, values.astype(np.int64)] * (values >= 0)
        for place in np.flatnonzero(self.numbers == column).tolist():
            return np.where(np.isnan(values), 0, self.curves.at(place, values))
        return np.zeros((self.n_outputs, len(values)))


class AdditiveDesign:
    """`n_basis` columns for each number, and a column for each level of a category."""

    def __init__(self, X: Floats, n_levels: Ints, n_basis: int) -> None:
        self._X, self._n_levels, self._n_basis = X, n_levels, n_basis
        self._splines, self._basis = spline_design(X, n_basis)
        self.limits = np.where(n_levels[:, None] > 0, [-np.inf, np.inf], self._splines.limits)
        """(columns, 2): where wild values are clipped."""
        widths = np.where(n_levels > 0, n_levels, n_basis)
        self.layout = Layout(layout_of(widths).feature_of, (n_levels > 0).repeat(widths))

    def table(self) -> tuple[Floats, Ints]:
        """The splines, with a column of codes for each category; and each column's feature."""
        coded = self._n_levels > 0
        table, features = self._basis, np.arange(len(coded)).repeat(self._n_basis)
        if coded.any():  # the codes take the place of their splines
            kept = ~coded[features] | (np.arange(len(features)) % self._n_basis == 0)
            table, features = table.T[kept].T, features[kept]
            table[:, coded[features]] = self._X[:, coded]
        return table, features

    def terms(self, model: Solutions) -> Terms:
        numbers, coef = self._on_basis(model)
        levels = {j: own[0] for j, own in self._on_levels(model).items()}
        return Terms(numbers, self._splines.combined(numbers, coef[:, 0]), levels, coef.shape[2])

    def sizes(self, models: Solutions) -> Matrix:
        """Sparse, (models, features): the standard deviation of each term."""
        numbers, coef = self._on_basis(models)
        n_rows, by_level = len(self._X), self._on_levels(models)
        # The penalty keeps the coefficients in the span of their basis, which is evenly scaled.
        scales = self._n_basis / self._splines.ranks[numbers, None]
        variances = [scales * np.einsum("jmkb,jmkb->jm", coef, coef)]
        for j, effects in by_level.items():
            shares = np.bincount(self._X[:, j].astype(np.int64)) / n_rows
            variances.append((effects**2 @ shares).sum(axis=1)[None])
        sizes = np.sqrt(np.concatenate(variances))
        place, model = np.nonzero(sizes)
        features = np.array([*numbers, *by_level], np.int64)[place]
        shape = len(models), len(self._n_levels)
        return sp.csr_array((sizes[place, model], (model, features)), shape)

    def _on_basis(self, models: Solutions) -> tuple[Ints, Floats]:
        """The numbers in any model, and coefficients as (numbers, models, outputs, basis)."""
        is_basis = ~self.layout.is_level[models.columns]
        models = replace(models, columns=models.columns[is_basis], coef=models.coef[..., is_basis])
        numbers = np.unique(self.layout.feature_of[models.columns])
        columns = self.layout.starts[numbers, None] + np.arange(self._n_basis)
        coef = models.coef_on(columns.ravel()).reshape(*models.coef.shape[:2], *columns.shape)
        return numbers, coef.transpose(2, 0, 1, 3)

    def _on_levels(self, models: Solutions) -> dict[int, Floats]:
        """For each category in any model, (models, outputs, levels)."""
        features = self.layout.feature_of[models.columns]
        coded = np.unique(features[self._n_levels[features] > 0])
        return {j: models.coef[..., features == j] for j in coded.tolist()}
