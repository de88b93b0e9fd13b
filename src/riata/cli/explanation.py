"""What an answer shows of a selector's `summary()`."""

from collections import Counter
from typing import Any

import polars as pl

from riata.cli.answer import Answer

_FIGURES = ("feature", "score", "relevance", "p_value", "q_value", "frequency", "likely_leak")
_MOST_REDUNDANT = 10
_N_NEAREST = 5
_CANDIDATES = ("unstable", "weak")


def explain(answer: Answer) -> None:
    """Fill in the selected features, what they stand in for, and what became of the others."""
    summary: pl.DataFrame = answer.estimator.summary().fill_nan(None)
    figures = [name for name in _FIGURES if name in summary.columns]
    answer.selected = summary[answer.estimator.indices_].select(figures).to_dicts()

    alike: dict[str, list[dict[str, Any]]] = {}
    redundant = summary.filter(status="redundant").sort(
        "redundancy", descending=True, maintain_order=True
    )
    for name, kept, similarity in redundant["feature", "redundant_with", "redundancy"].rows():
        alike.setdefault(kept, []).append({"feature": name, "similarity": similarity})
    for entry in answer.selected:
        others = alike.get(entry["feature"], [])
        entry |= {"n_redundant": len(others), "redundant": others[:_MOST_REDUNDANT]}

    answer.left_out = dict(Counter(s for s in summary["status"] if s != "selected").most_common())
    if not answer.selected:
        answer.nearest = _nearest(
            summary.filter(pl.col("status").is_in(_CANDIDATES)).select(figures)
        )


def _nearest(weak: pl.DataFrame) -> list[dict[str, Any]]:
    """The candidates that came closest, by the best evidence that the selector has."""
    falling = {"frequency": True, "p_value": False, "relevance": True}
    by = [name for name in falling if name in weak.columns]
    if not by:
        return []
    ordered = weak.sort(by, descending=[falling[name] for name in by], nulls_last=True)
    return ordered.head(_N_NEAREST).drop("score", "likely_leak").to_dicts()
