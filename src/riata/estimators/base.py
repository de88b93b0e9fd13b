"""What every estimator shares: opening a fit, its notes, and checking the rows that come later."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from riata.estimators.inputs.frames import Schema, read_features
from riata.estimators.inputs.validation import check_aligned, column_names, frame_library
from riata.runtime.arrays import Matrix
from riata.runtime.errors import warn


class Estimator(BaseEstimator):
    _streams = False
    """Whether the fit can take X that is sparse, or a `Source`."""
    _given_names: list[str] | None = None
    _given_schema: Schema | None = None

    def _start_fit(
        self, X: Any, y: Any, *, min_rows: int, **per_row: Any
    ) -> tuple[Matrix, list[str] | None]:
        """Validate X, remember its names, and return it with them.

        `per_row` has the fit's other arguments with an entry for each row.
        """
        # If this fit fails, the model before must not be applied to the new columns.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if type(X) is np.ndarray and X.ndim == 2 and y is not None:
            self.n_features_in_ = X.shape[1]  # it has no names to look for
        else:
            validate_data(self, X, y, skip_check_array=True)
        check_aligned(X, y=y, **per_row)
        self.notes_: list[str] = []
        self._frame_library, self._names = frame_library(X), column_names(X)
        if self._names is None and self._given_names is not None:
            self._names = self._given_names
            self.feature_names_in_ = np.array(self._names, object)
        sparse = self.__sklearn_tags__().input_tags.sparse
        matrix, self._schema = read_features(
            X, accept_sparse=sparse, min_rows=min_rows, stream=self._streams
        )
        self._schema = self._given_schema or self._schema
        self.notes_ += self._schema.notes
        return matrix, self._names

    def _read_new_rows(self, X: Any) -> tuple[Matrix, list[str] | None]:
        """The rows to predict for and their names, checked against the columns of the fit."""
        check_is_fitted(self)
        names, sparse = column_names(X), self.__sklearn_tags__().input_tags.sparse
        if names:
            self._check_names(X)
        matrix = self._schema.encode(X, accept_sparse=sparse, stream=self._streams)
        if not names:
            validate_data(self, matrix, reset=False, skip_check_array=True)
        return matrix, names

    def _check_names(self, frame: Any) -> None:
        validate_data(self, frame, reset=False, skip_check_array=True)
        self._check_order(column_names(frame))

    def _check_order(self, names: list[str] | None) -> None:
        """scikit-learn compares names only if they are text, which pandas' default ones are not."""
        if names and self._names and names != self._names and set(names) == set(self._names):
            raise ValueError("The feature names of X must be in the same order as in fit.")

    def _warn(self, message: str) -> None:
        self.notes_.append(message)
        warn(message, stacklevel=3)

    def __sklearn_clone__(self) -> Any:
        copy = super().__sklearn_clone__()
        if self._given_schema is not None:
            copy._given_schema = self._given_schema
        return copy

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self._streams
        return tags


def describe_columns(estimator: Estimator, names: list[str], schema: Schema | None) -> None:
    """Tell a coming fit what its X cannot carry, being a file's sparse matrix or a `Source`.

    `schema` says how columns of other kinds have already become numbers.
    """
    estimator._given_names, estimator._given_schema = names, schema


def seeded_copy(estimator: Any, seed: int) -> Any:
    """A clone, seeded wherever it would use NumPy's global generator."""
    estimator = clone(estimator)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))
