"""What the plots read from a fitted estimator."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted


def fitted(model: Any, attribute: str, meaning: str) -> Any:
    """An attribute of a fitted model. `meaning` words the error if it has none."""
    check_is_fitted(model)
    value = getattr(model, attribute, None)
    if value is None:
        raise ValueError(f"This {type(model).__name__} has no {meaning} to plot.")
    return value


def names_of(selector: Any) -> Sequence[str] | None:
    return getattr(selector, "_names", None)
