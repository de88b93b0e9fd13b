"""The selectors that measure dependence by mutual information: mRMR and FVM."""

from abc import abstractmethod
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from riata.columns.likeness import NARROW
from riata.columns.profile import ColumnProfile
from riata.columns.sources import dense_columns
from riata.dependence.information.binning import MAX_BINS, Mixed
from riata.dependence.information.counted_tests import CountTest, informative_columns
from riata.dependence.information.fair import FairInformation
from riata.dependence.information.greedy import select_greedily
from riata.dependence.information.mutual import CountedInformation, ParzenInformation
from riata.dependence.information.signed import signed_path
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.lasso.neighbors import Neighborhood
from riata.dependence.significance.stopping import FALSE_ALARM
from riata.estimators.dependence.base import MIN_ROWS, DependenceSelector
from riata.estimators.inputs.validation import (
    check_choice,
    check_count,
    column_label,
    profile_features,
)
from riata.estimators.inputs.variables import Variable, joint_classes
from riata.runtime.arrays import Bools, Floats, Ints, Matrix
from riata.runtime.lazy import cached_property
from riata.runtime.threads import parallel


class _InformationSelector(DependenceSelector):
    information: str
    bins: int | str
    _streams = True

    def fit(self, X: Any, y: Any) -> Any:
        """Select columns of `X` for `y`, which has one column or several."""
        self._check_options()
        X, names = self._start_fit(X, y, min_rows=MIN_ROWS)
        with parallel(self.n_jobs):
            profile = profile_features(X, names)
            outputs = self._read_outputs(y, X.shape[0])
            information = self._measure(X, profile, outputs)
            targets, worth = self._measure_relevance(information, outputs, profile.constant)
            kernels = FeatureKernels(X, n_levels=self._schema.n_levels)
            duplicate_of = kernels.duplicates(profile)
            eligible = ~profile.constant & (duplicate_of < 0)
            n_eligible = int(eligible.sum())
            if self._automatic:
                eligible = self._informative(information.counted, targets, eligible)
            scores = self._select(information, worth, eligible)
            is_needed = self._explains and len(scores) > NARROW
            stand_ins = information.stand_ins(np.flatnonzero(scores)) if is_needed else None
        self._set_selection(scores, profile.constant, duplicate_of)
        self._note_gaps(profile)
        measured = None if stand_ins is None else Neighborhood({}, stand_ins)
        self._explain(self._fitted(X, profile.n_gaps, outputs), measured)
        if self._automatic:
            self._note_automatic(n_eligible, "the others tell no more than chance, or than these")
        else:
            self._note_shortfall(n_eligible)
        return self

    @cached_property
    def p_values_(self) -> Floats:
        """Worked out when first asked for. With several outputs, the least times their number."""
        check_is_fitted(self)
        least = np.min([test.p_values() for test in self._tests], axis=0)
        return np.where(self._constant, 1, np.minimum(least * len(self._tests), 1))

    @abstractmethod
    def _select(self, information: FairInformation, worth: Floats, eligible: Bools) -> Floats:
        """Each column's score. `worth` is its relevance, less any handicap."""

    def _measure_relevance(
        self, information: FairInformation, outputs: list[Variable], constant: Bools
    ) -> tuple[list[Ints], Floats]:
        """Sets `relevance_`. Returns each target's classes or bins, and each column's worth."""
        counted, has_classes = information.counted, self.task_ == "classification"
        values: list[Any] = [joint_classes(outputs)] if has_classes else [o.values for o in outputs]
        targets = values if has_classes else [counted.bins_of(own) for own in values]
        self._tests = [CountTest.of(counted, codes) for codes in targets]
        relevance, handicap = np.zeros((2, len(constant)))
        for own, codes, test in zip(values, targets, self._tests, strict=True):
            relevance += information.with_target(own, test, has_classes) / len(targets)
            handicap += information.handicap(test, codes) / len(targets)
        self.relevance_ = np.where(constant, 0, relevance)
        return targets, np.maximum(self.relevance_ - handicap, 0)

    def _informative(
        self, counted: CountedInformation, targets: list[Ints], eligible: Bools
    ) -> Bools:
        chance = FALSE_ALARM / max(int(eligible.sum()), 1) / len(targets)
        kept = np.zeros(len(eligible), bool)
        for codes, test in zip(targets, self._tests, strict=True):
            kept |= informative_columns(counted, codes, test, eligible, chance)
        return kept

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

    def _measure(
        self, X: Matrix, profile: ColumnProfile, outputs: list[Variable]
    ) -> FairInformation:
        coded = self._schema.n_levels > 0
        irregular = coded | (profile.n_gaps > 0)
        mixed = Mixed(coded, irregular) if irregular.any() else None
        n_bins = int(max(np.ceil(np.log2(X.shape[0]) / 2), 2) if self.bins == "auto" else self.bins)
        if self.information == "counts":
            counted = self._count_values(X, mixed, outputs)
        else:
            counted = CountedInformation(X, n_bins, mixed)
        plain = ParzenInformation(X, mixed) if self.information == "parzen" else counted
        return FairInformation(plain, counted, mixed, n_bins)

    def _count_values(
        self, X: Matrix, mixed: Mixed | None, outputs: list[Variable]
    ) -> CountedInformation:
        # Values that hardly repeat would seem to tell everything about any other variable.
        most = min(MAX_BINS, max(X.shape[0] // 2, 2))
        counted = CountedInformation(X, most, mixed)
        full = np.flatnonzero(
            (counted.binned.n_bins >= most) & (self._schema.n_levels == 0)
        ).tolist()
        columns = ((f"{column_label(self._names, j)} of X", dense_columns(X, [j])) for j in full)
        targets = [(output.label, output.values) for output in outputs]
        for label, values in chain(columns, targets * (self.task_ == "regression")):
            if (size := len(np.unique(values))) > most:
                raise ValueError(
                    f"There are {size} different values in {label}, and information='counts' "
                    f"takes at most {most} for {X.shape[0]} rows. Use information='bins'."
                )
        return counted


class MRMR(_InformationSelector):
    """Select features one by one, for most information on the target and least on each other.

    Parameters
    ----------
    n_features_to_select : int or "auto"
        "auto" takes the columns that tell more than chance would, and more than a stronger one
        already does. There may be none.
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
    p_values_, q_values_, nearest_, task_, classes_, notes_
        As for `HSICLasso`.
    """

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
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

    def _select(self, information: FairInformation, worth: Floats, eligible: Bools) -> Floats:
        chosen, self.merits_ = select_greedily(
            worth,
            information.with_column,
            eligible,
            self._most_features,
            quotient=self.criterion == "miq",
        )
        scores = np.zeros(len(eligible))
        scores[chosen] = np.linspace(1, 0, len(chosen), endpoint=False)
        return scores


class FVM(_InformationSelector):
    """The feature vector machine: a Lasso with mutual information in place of inner products.

    Parameters
    ----------
    n_features_to_select : int or "auto"
        The path stops where one more feature would enter. "auto" runs it to its end on the columns
        that `MRMR` would take.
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
    p_values_, q_values_, nearest_, task_, classes_, notes_
        As for `HSICLasso`.
    """

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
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

    def _select(self, information: FairInformation, worth: Floats, eligible: Bools) -> Floats:
        path, set_aside = signed_path(worth, information.with_column, eligible, self._most_features)
        self.path_ = replace(path, feature_names=self._names)
        if len(set_aside) > 0:
            self.notes_.append(
                "Columns were set aside that tied for the last place, or would have made the "
                f"problem indefinite: {self._quote_columns(set_aside)}."
            )
        return np.abs(self.path_.last_coef)
