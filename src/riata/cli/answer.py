"""The result of a command, ready to print."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riata.cli.loading import Loaded

_NOT_IN_JSON = ("model", "warnings", "selected", "estimator", "loaded")


@dataclass
class Answer:
    method: str
    task: str
    target: list[str]
    n_samples: int
    n_features: int
    selected: list[dict[str, Any]]
    """Best first: "feature", "score", and whichever other figures the method has."""
    notes: list[str]
    model: dict[str, Any] = field(default_factory=dict)
    """What a linear model adds: its family, alpha, intercept and fit."""
    warnings: set[str] = field(default_factory=set)
    """The notes that need a look."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The number of the other features with each status."""
    nearest: list[dict[str, Any]] | None = None
    """If nothing is selected, the features that came closest."""
    stability: dict[str, float] | None = None
    """With --stability: the halves, the share of them that selects, and the bound on noise."""
    estimator: Any = None
    """The fitted selector."""
    loaded: "Loaded | None" = None
    """The data that it was fitted to."""

    def to_json(self) -> str:
        fields = {k: v for k, v in vars(self).items() if k not in _NOT_IN_JSON and v is not None}
        return json.dumps({**fields, **self.model, "selected": self.selected}, indent=2)


@dataclass
class Standings:
    task: str
    target: list[str]
    n_samples: int
    n_features: int
    n_splits: int
    model: str
    results: list[dict[str, Any]]
    """The rows of `compare`'s table."""
    notes: list[str]
    warnings: set[str]

    def to_json(self) -> str:
        return json.dumps({k: v for k, v in vars(self).items() if k != "warnings"}, indent=2)
