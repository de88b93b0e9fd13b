"""The result of a command, ready to print."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from riata.cli.loading import Loaded

_NOT_IN_JSON = ("model", "warnings", "selected", "estimator", "loaded")


@dataclass
class Answer:
    method: str
    task: str
    target: list[str]
    n_samples: int
    n_features: int
    notes: list[str]
    estimator: Any
    """The fitted selector."""
    loaded: "Loaded"
    """The data that it was fitted to."""
    selected: list[dict[str, Any]] = field(default_factory=list)
    """Best first: "feature", "score", and whichever other figures the method has."""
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
    results: "pl.DataFrame"
    """`compare`'s table."""
    notes: list[str]
    warnings: set[str]

    def to_json(self) -> str:
        fields = {k: v for k, v in vars(self).items() if k != "warnings"}
        return json.dumps(fields | {"results": self.results.to_dicts()}, indent=2)
