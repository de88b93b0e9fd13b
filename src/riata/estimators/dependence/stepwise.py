"""Stepwise selection by a joint kernel model, as a scikit-learn selector."""

from typing import Any

import numpy as np

from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.significance.marginal import Significance
from riata.estimators.dependence.base import MIN_ROWS, DependenceSelector
from riata.estimators.inputs.validation import profile_features
from riata.estimators.inputs.variables import Variable, joint_classes
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel
from riata.stepwise.columns import MAX_LEVELS, Columns
from riata.stepwise.selection import Selection, select


class KernelStepwise(DependenceSelector):
    """Select features one at a time, each for what it adds to those already chosen.

    Every column is scored against the residuals of a Gaussian process on the chosen ones, and the
    marginal likelihood decides among the best. So a weak feature is found beside strong ones, and
    so are features that matter only together.

    Parameters
    ----------
    n_features_to_select : int or "auto"
        "auto" keeps the columns that add more than the best of them all might by chance.
    task : {"auto", "regression", "classification"}
        "auto" decides from the target and says so in `notes_`.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    indices_ : ndarray
        The selected columns, best first.
    scores_ : ndarray
        The share of the target's variance that each column adds to those ranked above it, on the
        model's scale and less what chance would add; 0 if it is not selected.
    n_supported_ : int
        How many of the first `indices_` add more than chance would. With "auto", all of them.
    interactions_ : list of tuple
        The sets of those columns that the model multiplies rather than adds.
    relevance_ : ndarray
        Each column's normalised HSIC with the target, from 0 to 1.
    p_values_, q_values_ : ndarray
        Of that dependence. They are marginal, so a selected column can have large ones.
    nearest_ : ndarray
        Of the columns that are not selected, the five with the smallest p-values.
    task_ : str
        The task that was taken.
    classes_ : ndarray
        The labels, if the target is one column of classes.
    notes_ : list of str
        What the fit decided or noticed.
    """

    _streams = True

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
        task: str = "auto",
        *,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> "KernelStepwise":
        """Select columns of `X` for `y`, which has one column or several."""
        self._check_options()
        X, names = self._start_fit(X, y, min_rows=MIN_ROWS)
        with parallel(self.n_jobs):
            profile = profile_features(X, names)
            outputs = self._read_outputs(y, X.shape[0])
            kernels = FeatureKernels(X, n_levels=self._schema.n_levels)
            duplicate_of = kernels.duplicates(profile)
            eligible = np.flatnonzero(~profile.constant & (duplicate_of < 0))
            target = self._target(outputs)
            self._significance = Significance.usual(kernels, target, None)
            columns = Columns(kernels, eligible, profile.n_gaps[eligible] > 0)
            found = select(columns, target, self._most_features, exactly=not self._automatic)
        self.relevance_ = self._significance.relevance
        scores = np.zeros(X.shape[1])
        scores[eligible[found.columns]] = found.shares
        self.n_supported_ = found.n_supported
        self.interactions_ = [tuple(eligible[product].tolist()) for product in found.products]
        self._set_selection(scores, profile.constant, duplicate_of)
        self._note_mixed_columns(profile, MAX_LEVELS)
        self._explain(self._fitted(X, profile.n_gaps, outputs))
        self._note_search(found, eligible)
        return self

    def _target(self, outputs: list[Variable]) -> Floats:
        if self.task_ == "classification":
            return joint_classes(outputs).astype(np.float64)
        return np.array([output.values for output in outputs])

    def _note_search(self, found: Selection, eligible: Ints) -> None:
        for product in self.interactions_:
            self.notes_.append(f"These act together: {self._quote_columns(np.array(product))}.")
        if found.spread:
            listed = self._quote_columns(eligible[found.spread])
            self.notes_.append(f"Selected for the spread of y, not its mean: {listed}.")
        if found.n_paired < len(eligible):
            self.notes_.append(
                f"Pairs with no effect of their own were sought among the {found.n_paired} most "
                f"promising of the {len(eligible)} columns."
            )
        if self._automatic:
            self._note_automatic(len(eligible), by_p_value=False)
            return
        self._note_shortfall(len(eligible))
        if self.n_supported_ < len(self.indices_):
            self.notes_.append(
                f"Of the {len(self.indices_)} selected features, the last "
                f"{len(self.indices_) - self.n_supported_} add no more than chance would."
            )
