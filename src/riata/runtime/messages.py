"""Wording that messages share."""

from collections.abc import Sequence
from typing import Any


def quote_names(names: Sequence[Any], limit: int = 5) -> str:
    """The first few names, labels or column numbers, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + more
