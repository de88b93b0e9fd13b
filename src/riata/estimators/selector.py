"""What every selector shares: the transformer interface, notes and `summary()`."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from riata.estimators.base import Estimator
from riata.estimators.frames import mixed_frame
from riata.estimators.validation import column_names
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.messages import quote_names


class Selector(SelectorMixin, Estimator):
    """Base of all selectors. A `fit` opens with `_start_fit` and closes with `_set_selection`.

    Attributes
    ----------
    indices_ : ndarray
        The selected input columns, best first.
    scores_ : ndarray
        One score per input column; 0 if it is not selected.
    notes_ : list of str
        What the fit decided or noticed, its warnings included.
    """

    _explains = True
    """False in a fit of which only `indices_` will be read, such as one on a subsample."""

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, in their order in X.

        A dataframe with text or dates stays a dataframe, as an array would lose their types.
        """
        if (frame := mixed_frame(X)) is not None:
            self._check_names(X)
            return frame[:, np.flatnonzero(self.get_support()).tolist()].to_native()
        selected = super().transform(X)
        self._check_order(column_names(X))
        return selected

    def _quote_columns(self, columns: Ints) -> str:
        names = getattr(self, "feature_names_in_", None)
        return quote_names((columns if names is None else names[columns]).tolist())

    def _set_selection(self, scores: Floats, constant: Bools, duplicate_of: Ints) -> None:
        """Select the columns with a positive score, and note those that were set aside."""
        self.scores_ = scores
        self._notes_on_data = list(self.notes_)
        self.indices_ = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        self._constant = constant
        self._duplicate_of = np.where(scores > 0, -1, duplicate_of)
        if constant.all():
            self._warn("Every column of X is constant, so nothing is selected.")
        elif constant.any():
            listed = self._quote_columns(np.flatnonzero(constant))
            self.notes_.append(f"Constant columns are never selected: {listed}.")
        if (self._duplicate_of >= 0).any():
            listed = self._quote_columns(np.flatnonzero(self._duplicate_of >= 0))
            self.notes_.append(f"Columns that duplicate another are not selected: {listed}.")

    def _note_smaller_model(self, n_asked: int | None) -> None:
        """For the penalised models, whose paths can skip a size."""
        if n_asked is not None and len(self.indices_) < n_asked:
            self.notes_.append(
                f"Selected {len(self.indices_)} features, fewer than the {n_asked} asked for: "
                "no model on the path has that number."
            )

    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", map("x{}".format, range(len(self.scores_)))))

    def _summary_columns(self) -> dict[str, Any]:
        """The method's own columns of `summary()`."""
        return {}

    def summary(self) -> Any:
        """A dataframe with one row per input column, in input order.

        It is a pandas dataframe if the fit was given one, and a Polars dataframe otherwise.
        `status` is "selected", "not selected", "constant" or "duplicate".
        """
        check_is_fitted(self)
        names = self._feature_names()
        ranks = np.zeros(len(names), np.int64)
        ranks[self.indices_] = np.arange(len(self.indices_)) + 1
        status = np.select(
            [self.scores_ > 0, self._constant, self._duplicate_of >= 0],
            ["selected", "constant", "duplicate"],
            "not selected",
        )
        columns = {
            "feature": names,
            "rank": ranks,
            "score": self.scores_,
            **self._summary_columns(),
            "status": status.tolist(),
            "duplicate_of": [names[j] for j in self._duplicate_of],
        }
        frame = nw.from_dict(columns, backend=self._frame_library)
        # Blanking cells afterwards keeps a column's type even if all of them are blank.
        return frame.with_columns(
            rank=nw.when(nw.col("status") == "selected").then(nw.col("rank")),
            duplicate_of=nw.when(nw.col("status") == "duplicate").then(nw.col("duplicate_of")),
        ).to_native()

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
