"""The selectors that measure dependence by mutual information: mRMR and FVM."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from riata.dependence.binning import MAX_BINS
from riata.dependence.features import FeatureKernels
from riata.dependence.greedy import select_greedily
from riata.dependence.information import CountedInformation, Information, ParzenInformation
from riata.dependence.signed import signed_path
from riata.estimators.dependence_selector import MIN_ROWS, DependenceSelector
from riata.estimators.hsic_inputs import joint_classes
from riata.estimators.validation import (
    check_choice,
    check_count,
    column_label,
    profile_finite,
)
from riata.estimators.variables import Variable
from riata.runtime.arrays import Bools, Floats
from riata.runtime.threads import parallel


class _InformationSelector(DependenceSelector):
    information: str
    bins: int | str

    def fit(self, X: Any, y: Any) -> Any:
        """Select columns of `X` for `y`, which has one column or several."""
        self._check_options()
        X, names = self._start_fit(X, y, min_rows=MIN_ROWS)
        with parallel(self.n_jobs):
            profile = profile_finite(X, names)
            outputs = self._read_outputs(y, len(X))
            information = self._measure(X, names, outputs)
            if self.task_ == "classification":
                relevance = information.with_classes(joint_classes(outputs))
            else:
                relevance = np.mean([information.with_numbers(o.values) for o in outputs], axis=0)
            self.relevance_ = np.where(profile.constant, 0, relevance)
            duplicate_of = FeatureKernels(X, width=1.0, robust=True).duplicates(profile)
            eligible = ~profile.constant & (duplicate_of < 0)
            scores = self._select(information, eligible)
        self._set_selection(scores, profile.constant, duplicate_of)
        self._explain(self._fitted(X, profile.n_gaps, outputs))
        self._note_shortfall(int(eligible.sum()))
        return self

    @abstractmethod
    def _select(self, information: Information, eligible: Bools) -> Floats:
        """Each column's score."""

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("information", self.information, ("bins", "counts", "parzen"))
        if isinstance(self.bins, str):
            check_choice("bins", self.bins, ("auto",))
            return
        check_count("bins", self.bins)
        if not 2 <= self.bins <= MAX_BINS:
            raise ValueError(f"bins must be from 2 to {MAX_BINS}; got {self.bins!r}.")
        if self.information != "bins":
            raise ValueError(f"bins has no part in information={self.information!r}.")

    def _measure(self, X: Floats, names: list[str] | None, outputs: list[Variable]) -> Information:
        if self.information == "parzen":
            return ParzenInformation(X)
        if self.information == "bins":
            automatic = max(np.ceil(np.log2(len(X)) / 2), 2)
            return CountedInformation(X, int(automatic if self.bins == "auto" else self.bins))

        # Values that hardly repeat would seem to tell everything about any other variable.
        most = min(MAX_BINS, max(len(X) // 2, 2))
        information = CountedInformation(X, most)
        full = np.flatnonzero(information.binned.n_bins == most)
        suspects = {f"{column_label(names, j)} of X": X[:, j] for j in full.tolist()}
        if self.task_ == "regression":
            suspects |= {output.label: output.values for output in outputs}
        for label, values in suspects.items():
            if (size := len(np.unique(values))) > most:
                raise ValueError(
                    f"There are {size} different values in {label}, and information='counts' "
                    f"takes at most {most} for {len(X)} rows. Use information='bins'."
                )
        return information


class MRMR(_InformationSelector):
    """Select features one by one, for most information on the target and least on each other.

    Parameters
    ----------
    n_features_to_select : int
    task : {"auto", "regression", "classification"}
        "auto" decides from the target and says so in `notes_`.
    criterion : {"mid", "miq"}
        A feature's information on the target less ("mid") or over ("miq") its mean information
        on those already chosen.
    information : {"bins", "counts", "parzen"}
        Mutual information from bins of equal frequency, from each value as a category, or from a
        Parzen density.
    bins : int or "auto"
        "auto" is the logarithm of the rows to base 4, rounded up.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.

    Attributes
    ----------
    indices_ : ndarray
        The selected columns, in the order chosen.
    scores_ : ndarray
        Falls evenly from 1 with that order; 0 if a column is not selected.
    merits_ : ndarray
        The criterion of each of `indices_` when it was chosen. It can be negative, and can rise.
    relevance_ : ndarray
        Each column's mutual information with the target, in nats.
    task_, classes_, notes_
        As for `HSICLasso`.
    """

    def __init__(
        self,
        n_features_to_select: int = 10,
        task: str = "auto",
        *,
        criterion: str = "mid",
        information: str = "bins",
        bins: int | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.criterion = criterion
        self.information = information
        self.bins = bins
        self.n_jobs = n_jobs

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("criterion", self.criterion, ("mid", "miq"))

    def _select(self, information: Information, eligible: Bools) -> Floats:
        chosen, self.merits_ = select_greedily(
            self.relevance_,
            information.with_column,
            eligible,
            int(self.n_features_to_select),
            quotient=self.criterion == "miq",
        )
        scores = np.zeros(len(eligible))
        scores[chosen] = np.linspace(1, 0, len(chosen), endpoint=False)
        return scores


class FVM(_InformationSelector):
    """The feature vector machine: a Lasso with mutual information in place of inner products.

    Parameters
    ----------
    n_features_to_select : int
        The path stops where one more feature would enter.
    task, information, bins, n_jobs
        As for `MRMR`.

    Attributes
    ----------
    indices_ : ndarray
        The selected columns, by falling score.
    scores_ : ndarray
        The size of each column's coefficient at the end of the path.
    relevance_ : ndarray
        Each column's mutual information with the target, in nats.
    path_ : HSICPath
        The knots `alphas`, and sparse, signed `coef` with a row for each.
    task_, classes_, notes_
        As for `HSICLasso`.
    """

    def __init__(
        self,
        n_features_to_select: int = 10,
        task: str = "auto",
        *,
        information: str = "bins",
        bins: int | str = "auto",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.information = information
        self.bins = bins
        self.n_jobs = n_jobs

    def _select(self, information: Information, eligible: Bools) -> Floats:
        path, set_aside = signed_path(
            self.relevance_, information.with_column, eligible, int(self.n_features_to_select)
        )
        self.path_ = replace(path, feature_names=self._names)
        if len(set_aside) > 0:
            self.notes_.append(
                "Columns were set aside that tied for the last place, or would have made the "
                f"problem indefinite: {self._quote_columns(set_aside)}."
            )
        return np.abs(self.path_.coef[[-1]].toarray()[0])
