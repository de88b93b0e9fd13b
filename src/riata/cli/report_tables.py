"""The tables of `--report`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from riata.cli import terminal
from riata.cli.answer import Answer, Standings
from riata.cli.demo import Lesson
from riata.cli.request import LINEAR, Method
from riata.report.page import Field, Section

_MOST_SELECTED, _MOST_LEFT_OUT = 300, 12
_STAND_INS = 3
_MEANINGS = {
    "relevance": "how much the target depends on this feature alone.",
    "coefficient": "what one more unit of the feature adds to the linear predictor.",
    "q-value": "the false discovery rate at which the feature, taken alone, is related to the "
    "target.",
}
_SCORES = {
    **dict.fromkeys(LINEAR, "the size of the coefficient per standard deviation of the feature."),
    Method.SPAM: "the standard deviation of the feature's curve.",
}
_LEFT_OUT = {
    "redundant": "like a selected feature",
    "weak": "too weak",
    "duplicate": "a copy of another column",
    "constant": "constant",
    "excluded": "excluded by its penalty",
    "identifier": "an identifier of the rows",
}


def selected_table(answer: Answer, summary: pl.DataFrame) -> list[Field]:
    entries = answer.selected[:_MOST_SELECTED]
    names = [entry["feature"] for entry in entries]
    rows = summary.drop_nulls("rank").sort("rank").head(len(entries))
    scores = rows["score"].to_numpy()
    meaning = _SCORES.get(Method(answer.method), "its weight in the selection, given the others.")
    if hasattr(answer.estimator, "frequencies_"):
        meaning = "the share of random halves of the rows on which it was selected."
    cut = f"the best {len(entries)} are listed; --output saves them all."
    fields = [
        Field("#", _ranks(names), "rank", cut * (len(entries) < len(answer.selected))),
        Field("feature", names, "name"),
        Field("score", _numbers(scores), meaning=meaning, bars=(scores / scores.max()).tolist()),
    ]
    figures = [terminal.figures_of(entry) for entry in entries]
    headers = dict.fromkeys(header for each in figures for header in each)
    fields += [
        Field(h, _numbers(each.get(h) for each in figures), meaning=_MEANINGS.get(h, ""))
        for h in headers
        if h != "score"
    ]
    return fields + _q_values(rows) + _stand_ins(names, summary)


def left_out_section(summary: pl.DataFrame) -> Section:
    """How many columns are out for each reason, and the ones that came nearest to being in."""
    rest = summary.filter(pl.col("status") != "selected")
    if rest.is_empty():
        return Section("")
    counts = dict(rest["status"].value_counts().iter_rows())
    reasons = (
        f"{why} ({counts[status]:,})" for status, why in _LEFT_OUT.items() if status in counts
    )
    text = f"Reasons: {', '.join(reasons)}"
    keys = [key for key in ("frequency", "relevance", "redundancy") if key in rest.columns]
    rows = rest.sort(keys, descending=True, nulls_last=True, maintain_order=True)
    if len(rows) > 2 * _MOST_LEFT_OUT:
        if keys[0] == "redundancy":  # nothing ranks the weak ones
            rows = rows.filter(pl.col("status") != "weak")
        rows = rows.head(_MOST_LEFT_OUT)
        text += f". Here are {len(rows)} of them" * (len(rows) > 0) + "; --output lists them all"
    fields = [
        Field("feature", rows["feature"].to_list(), "name"),
        *(Field(key, _numbers(rows[key])) for key in keys[:-1]),
        *_q_values(rows, explained=len(rest) == len(summary)),
        Field("why", [_reason(row) for row in rows.iter_rows(named=True)], "remark"),
    ]
    return Section("What was left out", f"{text}.", fields if len(rows) > 0 else ())


def standings_table(standings: Standings) -> list[Field]:
    (header, *methods), *figures = zip(*terminal.tabulate_standings(standings), strict=True)
    return [
        Field(header, methods, "name"),
        *(Field(name, [cell.replace("+/-", "±") for cell in cells]) for name, *cells in figures),
    ]


def lesson_table(lesson: Lesson) -> list[Field]:
    """The demo's features, best first and with a bar for each one's score."""
    score_of = dict(zip(lesson.names, lesson.selector.scores_, strict=True))
    rows = [row for row in lesson.rows if row and row[0] in score_of]
    rows.sort(key=lambda row: -score_of[row[0]])
    names, *columns = zip(*rows, strict=True)
    scores = np.array([score_of[name] for name in names])
    return [
        Field("feature", names, "name"),
        Field("score", _numbers(scores), bars=(scores / scores.max()).tolist()),
        *(
            Field(*pair)
            for pair in zip(lesson.headers[1:], columns, strict=True)
            if pair[0] != "score"
        ),
    ]


def _ranks(names: list[str]) -> list[str]:
    return [str(rank + 1) for rank in range(len(names))]


def _numbers(values: Iterable[float | None]) -> list[str]:
    return ["" if value is None else terminal.number(value) for value in values]


def _q_values(rows: pl.DataFrame, explained: bool = True) -> list[Field]:
    if "q_value" not in rows.columns:
        return []
    cells = ["" if q is None else "< 1e-10" if q < 1e-10 else f"{q:.2g}" for q in rows["q_value"]]
    return [Field("q-value", cells, meaning=_MEANINGS["q-value"] * explained)]


def _stand_ins(names: list[str], summary: pl.DataFrame) -> list[Field]:
    like = summary.filter(pl.col("status").is_in(["redundant", "duplicate"]))
    found = defaultdict(list)
    for row in like.sort("redundancy", descending=True, maintain_order=True).iter_rows(named=True):
        how = "a copy" if row["status"] == "duplicate" else f"{row['redundancy']:.2f}"
        found[row["duplicate_of"] or row["redundant_with"]].append(f"{row['feature']} ({how})")
    cells = [
        ", ".join(found[name][:_STAND_INS])
        + f" and {len(found[name]) - _STAND_INS:,} more" * (len(found[name]) > _STAND_INS)
        for name in names
    ]
    meaning = "features that were left out and are like this one, from 0 to 1."
    return [Field("also stands for", cells, "remark", meaning)] if any(cells) else []


def _reason(row: dict[str, Any]) -> str:
    if row["status"] == "redundant":
        return f"like {row['redundant_with']} ({row['redundancy']:.2f})"
    if row["status"] == "duplicate":
        return f"a copy of {row['duplicate_of']}"
    return _LEFT_OUT[row["status"]]
