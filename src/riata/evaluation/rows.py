"""One side of a split, and the form in which each kind of estimator is given it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import get_tags

from riata.estimators.base import Estimator
from riata.estimators.inputs.frames import UNSEEN
from riata.estimators.inputs.validation import profile_features
from riata.glm.gaps import with_gaps_as
from riata.glm.levels import layout_of, spread_levels
from riata.runtime.arrays import Ints, Matrix

# An estimator that takes no sparse matrix could not hold a column for each of thousands of levels.
_MOST_LEVELS = 100


class Rows(NamedTuple):
    X: Matrix
    """With a code for each level, and NaN for each gap in a number."""
    y: Any
    groups: Ints | None
    n_levels: Ints
    has_gaps: bool
    frame: nw.DataFrame[Any] | None
    """X as it was given, if it has categories."""

    def take(self, rows: Ints) -> "Rows":
        groups = None if self.groups is None else self.groups[rows]
        frame = None if self.frame is None else self.frame[rows]
        return self._replace(X=self.X[rows], y=self.y[rows], groups=groups, frame=frame)

    def select(self, columns: Ints) -> "Rows":
        n_levels = self.n_levels[columns]
        frame = (
            self.frame[:, columns.tolist()] if self.frame is not None and n_levels.any() else None
        )
        gaps = self.has_gaps and len(columns) > 0
        return self._replace(X=self.X[:, columns], n_levels=n_levels, has_gaps=gaps, frame=frame)


class Encoder:
    """Numbers without gaps, by what the training rows show: their levels, and their means."""

    def __init__(self, train: Rows) -> None:
        self._n_levels, self._codes = train.n_levels.copy(), {}
        for j in np.flatnonzero(train.n_levels).tolist():
            counts = np.bincount(train.X[:, j].astype(np.int64), minlength=train.n_levels[j])
            self._n_levels[j] = n_kept = min(int(np.count_nonzero(counts)), _MOST_LEVELS)
            self._codes[j] = np.full(len(counts), UNSEEN)
            self._codes[j][np.argsort(-counts, kind="stable")[:n_kept]] = np.arange(n_kept)
        self._fill = profile_features(train.X, None).mean if train.has_gaps else None
        self.layout = layout_of(self._n_levels)

    def encode(self, rows: Rows) -> Matrix:
        X = rows.X if self._fill is None else with_gaps_as(rows.X, self._fill)
        X = X.copy() if self._codes else X
        for j, codes in self._codes.items():
            X[:, j] = codes[X[:, j].astype(np.int64)]
        return spread_levels(X, self._n_levels)


def input_for(estimator: Any, train: Rows) -> tuple[Callable[[Rows], Any], Ints]:
    """What makes the estimator's X from some rows, and the input column behind each of its own."""
    takes_mixed = _takes_mixed(estimator)
    encoder = None if takes_mixed else Encoder(train)

    def prepare(rows: Rows) -> Any:
        if takes_mixed and rows.frame is not None:
            return rows.frame.to_native()
        X = rows.X if encoder is None else encoder.encode(rows)
        return X.toarray() if sp.issparse(X) and not get_tags(estimator).input_tags.sparse else X

    return prepare, np.arange(len(train.n_levels)) if encoder is None else encoder.layout.feature_of


def _takes_mixed(estimator: Any) -> bool:
    """A wrapper, such as stability selection, takes what the selector in it does."""
    if not isinstance(estimator, Estimator):
        return False
    inner = getattr(estimator, "selector", None)
    return inner is None or _takes_mixed(inner)
