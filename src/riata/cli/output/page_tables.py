"""The tables of `--report`."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from riata.cli.answer import Answer, Standings
from riata.cli.demo import Lesson
from riata.cli.output import wording
from riata.cli.request import LINEAR, Method
from riata.report.page import Field, Section

_MOST_ROWS, _MOST_LEFT_OUT = 300, 12
_KINDS = {"feature": "name", "level": "name", "why": "remark", "stands in for": "remark"}
_MEANINGS = {
    "frequency": "the share of random halves of the rows on which it was selected.",
    "relevance": "how much the target depends on this feature alone.",
    "coefficient": "what one more unit of the feature adds to the linear predictor.",
    "q-value": "the false discovery rate at which the feature, taken alone, is related to the "
    "target.",
    "stands in for": "features that are like this one and were left out.",
}
_SCORES = {
    **dict.fromkeys(LINEAR, "the size of its coefficients, per standard deviation of the feature."),
    Method.SPAM: "the standard deviation of the feature's curve.",
    Method.STEPWISE: "how much it improves the joint model.",
}
_LEFT_OUT = {
    "redundant": "like a selected feature",
    "unstable": "picked by too few halves",
    "weak": "too weak",
    "duplicate": "a copy of another column",
    "constant": "constant",
    "excluded": "excluded by its penalty",
    "identifier": "an identifier of the rows",
}


def answer_table(answer: Answer) -> list[Field]:
    """The selected features, or else those that came nearest."""
    entries = (answer.selected or answer.nearest or [])[:_MOST_ROWS]
    if not entries:
        return []
    score = _SCORES.get(Method(answer.method), "its weight in the selection, given the others.")
    first, *rest = _fields([_cells(entry) for entry in entries], score=score)
    names = Field("feature", [entry["feature"] for entry in entries], "name")
    if not answer.selected:
        return [names, first, *rest]
    cut = f"the best {len(entries)} are listed; --output saves them all."
    ranks = [str(rank + 1) for rank in range(len(entries))]
    return [
        Field("#", ranks, "rank", cut * (len(entries) < len(answer.selected))),
        names,
        replace(first, bars=[entry["score"] / entries[0]["score"] for entry in entries]),
        *rest,
    ]


def levels_section(answer: Answer) -> Section:
    """A linear model's coefficients for the levels of its categories."""
    rows = [
        {"feature": entry["feature"], "level": level, **wording.cells_of({"coefficient": value})}
        for entry in answer.selected
        for level, value in entry.get("levels", {}).items()
    ]
    text = "What each level adds to the linear predictor. Compare the levels of one feature."
    text += f" These are the first {_MOST_ROWS}; --json lists them all." * (len(rows) > _MOST_ROWS)
    if not rows or len(rows[0]) == 2:  # too many classes for a table
        return Section("")
    return Section("The levels of the categories", text, _fields(rows[:_MOST_ROWS], coefficient=""))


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
    if len(rest) == len(summary):  # the answer has listed the nearest
        rows = rows.filter(pl.col("status") != "weak")
    if len(rows) > 2 * _MOST_LEFT_OUT:
        if keys[0] == "redundancy":  # nothing ranks the weak ones
            rows = rows.filter(pl.col("status") != "weak")
        rows = rows.head(_MOST_LEFT_OUT)
        text += f". Here are {len(rows)} of them" * (len(rows) > 0) + "; --output lists them all"
    shown = [
        {"feature": row["feature"], **wording.cells_of(row | {"score": None}), "why": _reason(row)}
        for row in rows.iter_rows(named=True)
    ]
    fields = [replace(field, meaning="") for field in _fields(shown)]
    return Section("What was left out", f"{text}.", fields)


def standings_table(standings: Standings) -> list[Field]:
    (header, *methods), *figures = zip(*wording.tabulate_standings(standings), strict=True)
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
        Field("score", list(map(wording.number, scores)), bars=(scores / scores.max()).tolist()),
        *(
            Field(*pair)
            for pair in zip(lesson.headers[1:], columns, strict=True)
            if pair[0] != "score"
        ),
    ]


def _cells(entry: dict[str, Any]) -> dict[str, str]:
    return wording.cells_of(entry) | ({"coefficient": "by level"} if "levels" in entry else {})


def _fields(rows: list[dict[str, str]], **meanings: str) -> list[Field]:
    """Rows of cells by header, as columns. Remarks come last."""
    headers = dict.fromkeys(header for row in rows for header in row)
    fields = [
        Field(
            header,
            [row.get(header, "") for row in rows],
            _KINDS.get(header, "number"),
            (_MEANINGS | meanings).get(header, ""),
        )
        for header in headers
    ]
    return sorted(fields, key=lambda field: field.kind == "remark")


def _reason(row: dict[str, Any]) -> str:
    if row["status"] == "redundant":
        return f"like {row['redundant_with']} ({row['redundancy']:.2f})"
    if row["status"] == "duplicate":
        return f"a copy of {row['duplicate_of']}"
    return _LEFT_OUT[row["status"]]
