"""What the models on a Gaussian kernel between rows share."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from riata.estimators.base import Estimator
from riata.estimators.inputs.validation import (
    check_count,
    profile_features,
    read_candidates,
)
from riata.estimators.inputs.variables import read_groups
from riata.estimators.linear.encoding import gap_notes
from riata.estimators.linear.targets import Response
from riata.estimators.smooth.problem import read_splits, read_target
from riata.glm.choosing.workspace import Split
from riata.glm.families import Multinomial
from riata.runtime.arrays import Floats, Ints
from riata.runtime.messages import quote_names
from riata.runtime.threads import parallel
from riata.smoothing.gaussian import KernelSum, RowSpace


class KernelModel(Estimator):
    """See `KernelLogisticRegression` for the parameters."""

    clip_y: Any = False
    cv: Any
    max_centers: Any
    n_jobs: Any
    random_state: Any
    width: Any
    width_: float
    dual_coef_: Floats
    intercept_: Any
    support_: Ints

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. Rows with one label in `groups` are never on both sides of a split."""
        widths = sorted(read_candidates("width", self.width, positive=True), reverse=True)
        needs_splits = self._tunes_alpha() or len(widths) > 1
        check_count("max_centers", self.max_centers)
        X, names = self._start_fit(X, y, min_rows=2, groups=groups)
        with parallel(self.n_jobs):
            profile = profile_features(X, names)
            gappy = np.flatnonzero(profile.n_gaps)
            self.notes_ += gap_notes(self._schema, names, gappy, "are taken as the column's mean")
            task = "classification" if is_classifier(self) else "regression"
            response = read_target(y, task, len(X), self.clip_y, self._warn, Multinomial())
            splits, groups = [], read_groups(groups, len(X))
            if needs_splits:
                splits = read_splits(
                    self.cv, response, groups, self.random_state, self.notes_.append
                )
            space = RowSpace.of(X, profile, self._schema.n_levels)
            self._note_columns(space, names)
            points = space.points(X)
            centres = space.choose_centres(points, int(self.max_centers))
            # NumPy halves the work of a product of an array with itself.
            distances = space.distances(
                points, points if len(centres) == len(X) else points[centres]
            )
            self._solve(distances, centres, widths, response, splits)
        weights, intercept = np.atleast_2d(self.dual_coef_), np.atleast_1d(self.intercept_)
        self._function = KernelSum(space, points[self.support_], self.width_, weights, intercept)
        return self

    def _tunes_alpha(self) -> bool:
        """Check the penalty's options, and say whether they leave a choice."""
        raise NotImplementedError

    def _solve(
        self,
        distances: Floats,
        centres: Ints,
        widths: list[float],
        response: Response,
        splits: list[Split],
    ) -> None:
        """Set `width_`, `support_`, `dual_coef_` and `intercept_`. Distances are squared."""
        raise NotImplementedError

    def _values(self, X: Any) -> Floats:
        """The fitted function, as (rows, outputs)."""
        with parallel(self.n_jobs):
            rows, names = self._read_new_rows(X)
            profile_features(rows, names)
            return self._function.at(rows)

    def _note_columns(self, space: RowSpace, names: list[str] | None) -> None:
        labels = np.array(names or range(len(space.unit)))
        if identifiers := labels[self._schema.identifier].tolist():
            self.notes_.append(f"Identifiers are left out: {quote_names(identifiers)}.")
        constant = labels[(space.unit == 0) & ~self._schema.identifier].tolist()
        if not space.unit.any():
            self._warn("Every column of X is constant, so the model is a constant too.")
        elif len(constant) > 0:
            self.notes_.append(f"Constant columns are left out: {quote_names(constant)}.")
        wild = labels[np.isfinite(space.limits).any(axis=0)].tolist()
        if len(wild) > 0:
            self.notes_.append(f"Wild values were clipped in: {quote_names(wild)}.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")
