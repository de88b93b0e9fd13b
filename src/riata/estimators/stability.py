"""Stability selection: keep what a selector picks again and again on halves of the rows."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from riata.columns.cluster import Clustered, is_dask
from riata.columns.sources import Source
from riata.estimators.base import seeded_copy
from riata.estimators.dependence.base import DependenceSelector
from riata.estimators.dependence.hsic_lasso import HSICLasso
from riata.estimators.halves import Halves, false_selection_bound
from riata.estimators.inputs.task import task_of
from riata.estimators.inputs.validation import (
    check_choice,
    check_count,
    check_number,
    draw_seed,
    profile_features,
)
from riata.estimators.inputs.variables import Variable, joint_classes, read_variables
from riata.estimators.reasons import REDUNDANT, Fitted
from riata.estimators.selector import Selector
from riata.runtime.arrays import Bools, Ints
from riata.runtime.threads import parallel, parallel_map

# On fewer cells a fit is mostly Python, which threads only slow down.
_THREADED_CELLS = 2**17
_MIN_ROWS = 6
# threshold="auto" is the first of these that allows at most one false selection, or else the last.
_THRESHOLDS = np.arange(60, 91) / 100
_FALSE_ALLOWED = 1.0
# An "auto" selector gets spare places in the halves while the bound stays under this.
_FALSE_FROM_SPARE_PLACES = 0.25
_NEAREST_SHOWN = 3


class StabilitySelection(Selector):
    """Keep the features that a selector picks on most halves of the rows.

    The rows are split in two many times (complementary pairs; Shah and Samworth, 2013), with
    classes in proportion, and the selector is fitted on every half.

    Parameters
    ----------
    selector : estimator with `get_support`, or None for `HSICLasso()`
        One whose "auto" tests features against chance settles their number on all the rows.
    n_subsamples : int
        The number of halves, which is even.
    threshold : float or "auto"
        The share of halves, above 0.5, that must pick a feature. "auto" is the lowest from 0.6 to
        0.9 at which `false_selections_bound_` is at most 1, or else 0.9.
    random_state : int, Generator or None
        Seeds the halves.
    n_jobs : int
        Halves fitted at a time, for riata's selectors; -1 is all cores. The result does not depend
        on it.

    Attributes
    ----------
    frequencies_ : ndarray
        The share of halves that picked each column.
    indices_, scores_ : ndarray
        The columns that reach `threshold_`, most frequent first; their frequencies, 0 for the rest.
    threshold_ : float
        The share that was needed.
    false_selections_bound_ : float
        A bound on the expected number of selected features that are noise. It assumes that a half
        picks a noise column no more often than the average column.
    selector_ : estimator
        The selector, fitted on all the rows.
    task_ : str
        The task that was taken.
    notes_ : list of str
        What the fit decided or noticed.
    """

    _streams = True

    def __init__(
        self,
        selector: Any = None,
        *,
        n_subsamples: int = 100,
        threshold: float | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.selector = selector
        self.n_subsamples = n_subsamples
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None, **row_data: Any) -> Self:
        """Fit on every half. Rows with one label in `groups` are never in both halves of a pair.

        `row_data`, such as `covariates`, `sample_weight` or `offset`, has an entry for each row.
        It is split with them and passed to the selector, as is `groups` if the selector takes it.
        """
        self._check_options()
        matrix, names = self._start_fit(X, y, min_rows=_MIN_ROWS, groups=groups, **row_data)
        n_rows, n_columns = matrix.shape
        selector, seed = self._inner(), draw_seed(self.random_state)
        if has_fit_parameter(selector, "groups"):
            row_data["groups"] = groups
        row_data = {name: data for name, data in row_data.items() if data is not None}
        X = matrix if isinstance(matrix, Source) else indexable(X)[0]
        self.selector_ = whole = seeded_copy(selector, seed)
        if isinstance(whole, Selector):
            whole._given_names = self._given_names
        whole.fit(X, y, **row_data)
        profile = profile_features(matrix, names)
        constant, duplicate_of = profile.constant, np.full(n_columns, -1)
        excluded = None
        if isinstance(whole, Selector):
            self.notes_ = list(whole._notes_on_data)
            constant, duplicate_of, excluded = whole._constant, whole._duplicate_of, whole._excluded
        n_candidates = max(int(np.sum(~constant & (duplicate_of < 0))), 1)

        weights = np.broadcast_to(row_data.get("sample_weight", 1), n_rows)
        rows, outputs = np.flatnonzero(weights), read_variables(y, "y", n_rows)
        strata = self._read_strata(outputs)
        if groups is not None:
            groups = joint_classes(read_variables(groups, "groups", n_rows))
        y, *cut = indexable(*(np.asarray(v) if is_dask(v) else v for v in (y, *row_data.values())))
        halves = Halves(
            self._for_halves(n_candidates),
            X,
            y,
            dict(zip(row_data, cut, strict=True)),
            rows,
            _units(groups, rows),
            strata[rows],
            seed,
        )
        choices = self._select_on(halves)
        stable = self._keep_frequencies(choices, n_columns, n_candidates) & ~constant
        self._set_selection(
            np.where(stable, self.frequencies_, 0), constant, duplicate_of, excluded
        )
        # Strong features tie at 1, and then their places within the halves decide.
        places = np.concatenate([np.arange(len(chosen)) for chosen in choices])
        lateness = np.bincount(np.concatenate(choices), places, n_columns)
        self.indices_ = np.lexsort((lateness, -self.scores_))[: len(self.indices_)]
        values, has_classes = [output.values for output in outputs], self.task_ == "classification"
        self._explain(Fitted(matrix, profile.n_gaps, values, has_classes, weights, groups))
        if (gaps := self._reasons.n_gaps).any():
            self.notes_.append(f"There are gaps in {self._quote_columns(np.flatnonzero(gaps))}.")
        self._note_outcome(choices)
        return self

    def _inner(self) -> Any:
        return HSICLasso() if self.selector is None else self.selector

    def _check_options(self) -> None:
        if isinstance(self.selector, type) or not hasattr(self._inner(), "get_support"):
            raise ValueError(
                "selector must be a scikit-learn selector, which has get_support, such as "
                f"HSICLasso(); got {self.selector!r}."
            )
        check_count("n_subsamples", self.n_subsamples)
        if self.n_subsamples % 2:
            raise ValueError(
                f"n_subsamples must be even, as halves come in pairs; got {self.n_subsamples}."
            )
        if isinstance(self.threshold, str):
            check_choice("threshold", self.threshold, ("auto",))
            return
        check_number("threshold", self.threshold, at_most=1)
        if self.threshold <= 0.5:
            raise ValueError(
                f"threshold must be above 0.5 for the bound to hold; got {self.threshold!r}."
            )

    def _read_strata(self, outputs: list[Variable]) -> Ints:
        """What the halves share evenly: classes, or a survival model's events. Sets `task_`."""
        model = getattr(self.selector_, "estimator", self.selector_)
        if is_classifier(model) or is_regressor(model):
            self.task_ = "classification" if is_classifier(model) else "regression"
        else:
            self.task_ = getattr(model, "task_", None) or task_of(outputs)
        if self.task_ == "classification":
            return joint_classes(outputs)
        # An event, or any other outcome that is 0 in most rows, must not fall all in one half.
        return (outputs[-1].values != 0).astype(np.int64)

    def _for_halves(self, n_candidates: int) -> Any:
        """The selector, with what it decided on all the rows settled for every half."""
        selector = clone(self._inner())
        if not isinstance(selector, Selector):
            return selector
        options = selector.get_params(deep=False)
        settled: dict[str, Any] = {"n_jobs": 1, "task": self.task_}
        n_found = len(self.selector_.indices_)
        is_automatic = isinstance(selector, DependenceSelector) and (
            selector.n_features_to_select == "auto"
        )
        if is_automatic and n_found > 0:
            # A rule that keeps noise out of half the rows would often keep everything out.
            bound_of_one = false_selection_bound(_THRESHOLDS[0], self._n_pairs, 1, n_candidates)
            affordable = int(np.sqrt(_FALSE_FROM_SPARE_PLACES / bound_of_one))
            settled["n_features_to_select"] = size = max(n_found, min(2 * n_found, affordable))
            self.notes_.append(
                f"The selector chose {n_found} on all the rows, and each half was asked for {size}."
            )
        return selector.set_params(**{name: settled[name] for name in settled.keys() & options})

    @property
    def _n_pairs(self) -> int:
        return int(self.n_subsamples) // 2

    def _select_on(self, halves: Halves) -> list[Ints]:
        repeats = range(self.n_subsamples)
        is_own = isinstance(halves.selector, Selector)
        # The fit on all the rows has given the warnings that are about the data. riata's selectors
        # are told to be quiet, as Python's filters are shared by all threads.
        with nullcontext() if is_own else warnings.catch_warnings(action="ignore"):
            if isinstance(X := halves.X, Clustered) and X.fits_a_worker:
                return X.spread(replace(halves, X=None).select_with, repeats)
            if isinstance(X, Source) and is_own:
                halves.selector.set_params(n_jobs=self.n_jobs)  # one half's blocks at a time
            if isinstance(X, Source) or not is_own:
                # Others may start threads of their own, or share one generator, as liblinear does.
                return [halves.select(repeat) for repeat in repeats]
            n_cells = len(halves.rows) * self.n_features_in_
            is_brief = isinstance(halves.selector, DependenceSelector) and n_cells < _THREADED_CELLS
            with parallel(1 if is_brief else self.n_jobs):
                return parallel_map(halves.select, repeats, "Halves")

    def _keep_frequencies(self, choices: list[Ints], n_columns: int, n_candidates: int) -> Any:
        """Returns which columns reach the threshold."""
        counts = np.bincount(np.concatenate(choices), minlength=n_columns)
        self.frequencies_ = counts / len(choices)
        thresholds = _THRESHOLDS if self.threshold == "auto" else np.array([self.threshold])
        size = counts.sum() / len(choices)
        bounds = false_selection_bound(thresholds, self._n_pairs, size, n_candidates)
        choice = min(int(np.sum(bounds > _FALSE_ALLOWED)), len(bounds) - 1)
        self.threshold_ = float(thresholds[choice])
        self.false_selections_bound_ = float(bounds[choice])
        return self.frequencies_ >= self.threshold_

    def _note_outcome(self, choices: list[Ints]) -> None:
        rule = f"at least {self.threshold_:.0%} of {len(choices)} half samples"
        if len(self.indices_) > 0:
            bound = self.false_selections_bound_
            promise = (
                f"On average, at most {bound:.2g} such features are noise."
                if bound < len(self.indices_)
                else f"The bound on noise among them, {bound:.1f}, is too loose to say anything."
            )
            self.notes_.append(f"Selected the features picked in {rule}. {promise}")
            return
        note = f"No feature was picked in {rule}."
        if n_empty := sum(len(chosen) == 0 for chosen in choices):
            note += f" The selector picked nothing in {n_empty} of them."
        if self.frequencies_.any():
            nearest = np.argsort(-self.frequencies_, kind="stable")[:_NEAREST_SHOWN]
            listed = (
                f"{self._quote_columns(np.array([j]))} ({self.frequencies_[j]:.0%})"
                for j in nearest[self.frequencies_[nearest] > 0]
            )
            note += f" Most often picked: {', '.join(listed)}."
        self.notes_.append(note)

    def _own_statuses(self) -> dict[str, Bools]:
        """Look-alikes share their picks, so the strongest columns can all fall short."""
        whole = self.selector_
        unstable = whole.get_support()
        if isinstance(whole, Selector):
            stand_in = whole._reasons.stand_in
            is_alike = stand_in.similarity >= REDUNDANT
            unstable |= is_alike & (self.scores_[stand_in.column] == 0)
        return {"unstable": unstable}

    def _summary_columns(self) -> dict[str, Any]:
        inner = self.selector_._summary_columns() if isinstance(self.selector_, Selector) else {}
        return {"frequency": self.frequencies_, **inner}

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), self._inner()
        if hasattr(inner, "__sklearn_tags__") and not isinstance(inner, type):
            tags.input_tags = get_tags(inner).input_tags
            tags.target_tags.multi_output = get_tags(inner).target_tags.multi_output
        return tags


def _units(groups: Ints | None, rows: Ints) -> Ints:
    if groups is None:
        return np.arange(len(rows))
    labels, units = np.unique(groups[rows], return_inverse=True)
    if len(labels) < 2:
        raise ValueError("Halves that keep each of the groups whole need at least 2 groups.")
    return units
