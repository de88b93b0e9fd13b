"""What every selector shares: the transformer interface, notes and `summary()`."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from riata.columns.likeness import Matches
from riata.dependence.lasso.neighbors import Neighborhood
from riata.estimators.base import Estimator
from riata.estimators.inputs.frames import Schema, as_source, mixed_frame
from riata.estimators.inputs.validation import column_names
from riata.estimators.reasons import NEAR, REDUNDANT, Fitted, Reasons, find_reasons
from riata.runtime.arrays import Bools, Floats, Ints, every, some
from riata.runtime.messages import default_names, quote_names
from riata.runtime.threads import parallel


class Selector(SelectorMixin, Estimator):
    """Base of all selectors.

    A `fit` opens with `_start_fit`, and closes with `_set_selection` and `_explain`.

    Attributes
    ----------
    indices_ : ndarray
        The selected input columns, best first.
    scores_ : ndarray
        One score per input column; 0 if it is not selected.
    notes_ : list of str
        What the fit decided or noticed, its warnings included.
    """

    n_jobs: int | None
    _explains = True
    """False in a fit of which only `indices_` will be read, such as one on a subsample."""

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, in their order in X.

        A dataframe with text or dates stays a dataframe, as an array would lose their types.
        """
        if (frame := mixed_frame(X)) is not None:
            self._check_names(X)
            return frame[:, np.flatnonzero(self.get_support()).tolist()].to_native()
        if as_source(X) is not None:  # only the selected columns are read
            self._check_names(X)
            return X[:, self.get_support(indices=True)]
        selected = super().transform(X)
        self._check_order(column_names(X))
        return selected

    def _quote_columns(self, columns: Ints) -> str:
        names = self._own_names()
        return quote_names((columns if names is None else names[columns]).tolist())

    def _set_selection(
        self, scores: Floats, constant: Bools, duplicate_of: Ints, excluded: Bools | None = None
    ) -> None:
        """Select the columns with a positive score, and note those that were set aside."""
        # Ridge gives a column and its copy one score, and rounding must not put the copy first.
        if len(copies := (duplicate_of >= 0).nonzero()[0]) > 0:
            originals = scores[duplicate_of[copies]]
            is_tied = np.isclose(scores[copies], originals, rtol=1e-6, atol=0)
            scores[copies[is_tied]] = originals[is_tied]
        self.scores_ = scores
        self._notes_on_data = list(self.notes_)
        self.indices_ = (-scores).argsort(kind="stable")[: np.count_nonzero(scores)]
        self._constant = constant
        self._excluded = np.zeros(len(scores), bool) if excluded is None else excluded
        self._duplicate_of = np.where(scores > 0, -1, duplicate_of)
        self._reasons = Reasons.none(len(scores))
        identifier = self._schema.identifier
        if some(identifier):
            listed = self._quote_columns(np.flatnonzero(identifier))
            self.notes_.append(f"Columns that only identify the rows were set aside: {listed}.")
        if every(constant):
            what = "constant or an identifier" if identifier.any() else "constant"
            self._warn(f"Every column of X is {what}, so nothing is selected.")
        elif some(constant & ~identifier):
            listed = self._quote_columns(np.flatnonzero(constant & ~identifier))
            self.notes_.append(f"Constant columns are never selected: {listed}.")
        if some(self._duplicate_of >= 0):
            listed = self._quote_columns(np.flatnonzero(self._duplicate_of >= 0))
            self.notes_.append(f"Columns that duplicate another are not selected: {listed}.")

    def _explain(self, data: Fitted, measured: Neighborhood | None = None) -> None:
        """Find what `summary()` says of look-alikes, gaps and leaks, and note the leaks."""
        if not self._explains:
            return
        relevance = getattr(self, "relevance_", None)
        with parallel(self.n_jobs):
            self._reasons = find_reasons(data, self._schema, self.indices_, relevance, measured)
        for what, leaks in ("values", self._reasons.value_leak), ("gaps", self._reasons.gap_leak):
            if some(leaks):
                self.notes_.append(
                    f"Likely leak: y is all but determined by the {what} of "
                    f"{self._quote_columns(np.flatnonzero(leaks))}. Drop any column that is known "
                    "only once y is."
                )

    def _note_smaller_model(self, n_asked: int | None) -> None:
        """For the penalised models, whose paths can skip a size."""
        if n_asked is not None and len(self.indices_) < n_asked:
            self.notes_.append(
                f"Selected {len(self.indices_)} features, fewer than the {n_asked} asked for: "
                "no model on the path has that number."
            )

    def _feature_names(self) -> list[str]:
        names = self._own_names()
        return default_names(len(self.scores_)) if names is None else names.tolist()

    def _own_names(self) -> Any:
        """scikit-learn keeps only names that are text, but genes and years are named by numbers."""
        names = self._names
        is_unnamed = names is None or all(name == str(j) for j, name in enumerate(names))
        return getattr(self, "feature_names_in_", None) if is_unnamed else np.array(names, object)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the selected columns, in their order in X."""
        check_is_fitted(self)
        names = self._own_names() if input_features is None else input_features
        return super().get_feature_names_out(names)

    def _summary_columns(self) -> dict[str, Any]:
        """The method's own columns of `summary()`."""
        return {}

    def _own_statuses(self) -> dict[str, Bools]:
        """The method's own reasons for leaving out a column that is not weak."""
        return {}

    def summary(self) -> Any:
        """A dataframe with one row per input column, in input order.

        It is a pandas dataframe if the fit was given one, and a Polars dataframe otherwise.
        `status` says why a column is in or out: "selected", "redundant", "weak", "duplicate",
        "constant", "identifier" or "excluded". `duplicate_of` and `redundant_with` name the column
        that took its place, and `redundancy` is how like the latter it is, from 0 to 1. `nearest`
        is the column most like it, selected or not, with its `similarity`. `likely_leak` marks a
        column that all but determines the target. Stability selection also has "unstable".
        """
        check_is_fitted(self)
        names, reasons = self._feature_names(), self._reasons
        ranks = np.zeros(len(names), np.int64)
        ranks[self.indices_] = np.arange(len(self.indices_)) + 1
        statuses = {
            "selected": self.scores_ > 0,
            "identifier": self._schema.identifier,
            "constant": self._constant,
            "excluded": self._excluded,
            "duplicate": self._duplicate_of >= 0,
            "redundant": reasons.stand_in.similarity >= REDUNDANT,
            **self._own_statuses(),
        }
        columns = {
            "feature": names,
            "rank": ranks,
            "score": self.scores_,
            **self._summary_columns(),
            "status": np.select(list(statuses.values()), list(statuses), "weak").tolist(),
            "duplicate_of": [names[j] for j in self._duplicate_of],
            "redundant_with": [names[j] for j in reasons.stand_in.column],
            "redundancy": reasons.stand_in.similarity,
            "nearest": [names[j] for j in reasons.nearest.column],
            "similarity": reasons.nearest.similarity,
            "n_gaps": reasons.n_gaps,
            "likely_leak": reasons.value_leak | reasons.gap_leak,
        }
        status = nw.col("status")
        shown_if = {
            "rank": status == "selected",
            "duplicate_of": status == "duplicate",
            **dict.fromkeys(["redundant_with", "redundancy"], status == "redundant"),
            **dict.fromkeys(["nearest", "similarity"], nw.col("similarity") >= NEAR),
        }
        # Blanking cells afterwards keeps a column's type even if all of them are blank.
        blanked = {name: nw.when(shown).then(nw.col(name)) for name, shown in shown_if.items()}
        frame = nw.from_dict(columns, backend=self._frame_library)
        return frame.with_columns(**blanked).to_native()

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.scores_ > 0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scores_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FittedColumns(NamedTuple):
    names: list[str] | None
    schema: Schema
    stand_in: Matches
    """Each column's most similar selected one, as `summary()` gives it."""


def columns_of(selector: Selector) -> FittedColumns:
    """What a fitted selector knows of its input columns, for the plots."""
    return FittedColumns(selector._names, selector._schema, selector._reasons.stand_in)
