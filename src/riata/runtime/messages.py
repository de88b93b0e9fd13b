"""Wording that messages and readers share."""

import unicodedata
from collections.abc import Sequence
from typing import Any

# Control characters, direction overrides and line separators act on a display instead of showing.
_ACTIVE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"  # part of ordinary Persian and Indic spelling

GAP_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?")
"""How people write a missing value, in lower case."""


def default_names(n_columns: int) -> list[str]:
    """For columns that have none: x0, x1, ..., as scikit-learn calls them."""
    return [f"x{j}" for j in range(n_columns)]


def quote_names(names: Sequence[Any], limit: int = 5) -> str:
    """The first few names, labels or column numbers, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + more


def visible(text: str) -> str:
    """`text` with anything that a terminal or a page would act on spelt out."""
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _ACTIVE_CATEGORIES and c not in _JOINERS else c
        for c in text
    )
