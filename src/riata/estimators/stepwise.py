"""Stepwise selection by a joint kernel model, as a scikit-learn selector."""

from typing import Any

import numpy as np

from riata.dependence.features import FeatureKernels
from riata.estimators.dependence_selector import MIN_ROWS, DependenceSelector
from riata.estimators.hsic_inputs import joint_classes, target_kernel
from riata.estimators.validation import check_choice, check_count, profile_features
from riata.runtime.threads import parallel
from riata.stepwise.columns import Columns
from riata.stepwise.selection import select


class KernelStepwise(DependenceSelector):
    """Select features one at a time, each for what it adds to those already chosen."""

    _takes_mixed = True

    def __init__(
        self, n_features_to_select: Any = "auto", task: str = "auto", *, n_jobs: int | None = -1
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> "KernelStepwise":
        """Select columns of `X` for `y`, which has one column or several."""
        count = None if self.n_features_to_select == "auto" else self.n_features_to_select
        if count is not None:
            check_count("n_features_to_select", count)
        check_choice("task", self.task, ("auto", "regression", "classification"))
        X, names = self._start_fit(X, y, min_rows=MIN_ROWS)
        with parallel(self.n_jobs):
            profile = profile_features(X, names)
            outputs = self._read_outputs(y, len(X))
            has_classes = self.task_ == "classification"
            kernels = FeatureKernels(X, 1.0, True, n_levels=self._schema.n_levels)
            duplicate_of = kernels.duplicates(profile)
            eligible = np.flatnonzero(~profile.constant & (duplicate_of < 0))
            kind = "delta" if has_classes else "gaussian"
            self.relevance_ = kernels.survey(target_kernel(outputs, kind, 1.0, True)).relevance
            target = (
                joint_classes(outputs) if has_classes else np.array([o.values for o in outputs])
            )
            scores = np.zeros(X.shape[1])
            if len(eligible) > 0:
                found = select(Columns(kernels, eligible, profile.n_gaps > 0), target, count or 50, exactly=count is not None)
                scores[eligible[found.columns]] = found.shares
        self._set_selection(scores, profile.constant, duplicate_of)
        self._note_gaps(profile)
        self._explain(self._fitted(X, profile.n_gaps, outputs))
        if count is not None:
            self._note_shortfall(len(eligible))
        return self
