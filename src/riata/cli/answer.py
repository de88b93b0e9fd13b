"""The result of a selection, ready to print."""

import json
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Answer:
    method: str
    task: str
    target: list[str]
    n_samples: int
    n_features: int
    selected: list[dict[str, Any]]
    """Best first: "feature", "score", and "relevance" or "coefficient"."""
    notes: list[str]
    model: dict[str, Any] = field(default_factory=dict)
    """What a linear model adds: its family, alpha, intercept and fit."""
    warnings: set[str] = field(default_factory=set)
    """The notes that need a look."""

    def to_json(self) -> str:
        fields = {k: v for k, v in vars(self).items() if k not in ("model", "warnings", "selected")}
        return json.dumps({**fields, **self.model, "selected": self.selected}, indent=2)
