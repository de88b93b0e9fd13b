"""What the plots read from a fitted estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from riata.estimators.inputs.validation import find_column
from riata.estimators.reasons import REDUNDANT
from riata.estimators.selector import columns_of
from riata.runtime.arrays import Ints
from riata.runtime.messages import default_names

Names = Sequence[str] | None

_MOST_SELECTED, _MOST_WITH_NEIGHBORS = 20, 32
_NEIGHBORS_EACH = 3


def fitted(model: Any, attribute: str, meaning: str) -> Any:
    """An attribute of a fitted model. `meaning` words the error if it has none."""
    check_is_fitted(model)
    value = getattr(model, attribute, None)
    if value is None:
        raise ValueError(f"This {type(model).__name__} has no {meaning} to plot.")
    return value


def selected(selector: Any) -> Ints:
    return np.asarray(fitted(selector, "indices_", "selected features"))


def nearest(selector: Any) -> Ints:
    """The columns that came nearest to being selected, if the method can tell."""
    return np.asarray(getattr(inner(selector), "nearest_", ()), np.int64)


def inner(selector: Any) -> Any:
    """The selector within a `StabilitySelection`, as fitted on all rows; any other as it is."""
    return getattr(selector, "selector_", selector)


def read_names(given: Any, own: Names, n_features: int) -> list[str]:
    """The names that the caller gives, or else those of the fit, or else x0, x1, ..."""
    if given is None:
        return default_names(n_features) if own is None else list(own)
    if len(given) != n_features:
        raise ValueError(f"names has {len(given)} entries, but there are {n_features} features.")
    return [str(name) for name in given]


def names_of(selector: Any, given: Any) -> list[str]:
    n_features = len(fitted(selector, "scores_", "selected features"))
    return read_names(given, columns_of(selector).names, n_features)


def choose_features(selector: Any, features: Any, names: list[str], most: int) -> list[int]:
    """The columns that `features` gives by index or name; by default the best `most`."""
    if features is None:
        return selected(selector)[:most].tolist()
    return [find_column(one, names) for one in (features if np.ndim(features) else [features])]


def with_neighbors(selector: Any) -> list[int]:
    """The best selected columns, then as many of their nearest neighbours as can be read."""
    best = selected(selector)[:_MOST_SELECTED].tolist()
    match = columns_of(selector).stand_in
    near = np.flatnonzero((match.similarity >= REDUNDANT) & (selector.scores_ == 0))
    near = near[np.argsort(-match.similarity[near], kind="stable")]
    kept = [j for column in best for j in near[match.column[near] == column][:_NEIGHBORS_EACH]]
    return (best + near[np.isin(near, kept)].tolist())[:_MOST_WITH_NEIGHBORS]
