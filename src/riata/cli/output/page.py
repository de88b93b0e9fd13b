"""`--report`: a command's answer as an HTML page."""

import platform
import shlex
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import polars as pl

from riata.cli.answer import Answer, Standings
from riata.cli.demo import Lesson
from riata.cli.output import wording
from riata.cli.output.page_tables import (
    answer_table,
    left_out_section,
    lesson_table,
    levels_section,
    standings_table,
)
from riata.cli.output.progress import showing_progress
from riata.cli.output.saving import STANDARD_INPUT, save
from riata.cli.request import LINEAR, Method
from riata.evaluation.trial import ALL, RANDOM
from riata.report.page import Page, Section
from riata.report.sections import (
    choice_plots,
    comparison_plots,
    feature_section,
    selection_sections,
)
from riata.runtime.messages import quote_names

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "polars")
_DEMO_PANELS = 6
_DATA = "What was done to the data"
# How the notes open that belong beside the answer.
_ON_THE_CHOICE = ("Selected ", "Nothing is selected", "No feature ", "No column ", "Ridge drops")
_LOOKS_FOR = {
    "dependence": "It looks for features that the target depends on, in a straight line or not, "
    "and passes over those that repeat each other.",
    "linear": "It fits a linear model, with a penalty that drops the features it can do without.",
    Method.RIDGE: "It fits a linear model that keeps every feature, and ranks them.",
    Method.STEPWISE: "It adds the features that most improve a nonlinear model of those it has.",
    Method.SPAM: "It fits a sum of smooth curves, one for each feature that it keeps.",
}
_CAUTION = "Selection shows association in these rows, not cause."
_ROLES = {
    "drop": "Dropped as asked",
    "covariate": "Adjusted for, though the plots show the values unadjusted",
    "keep": "Kept in the model without a penalty",
    "weights": "Rows were weighted, though not in the plots of features, by",
    "offset": "The offset",
    "groups": "Rows were kept together by",
    "strata": "The strata",
}


@showing_progress("Drawing")
def write_selection(path: Path, answer: Answer, file: Path) -> None:
    X, y, names = answer.loaded.X, answer.loaded.y, answer.loaded.roles.features
    on_the_data = [note for note in _notes(answer) if not note.startswith(_ON_THE_CHOICE)]
    target = ", ".join(answer.target[:3]) + ", …" * (len(answer.target) > 3)
    if answer.model.get("family") == "cox":
        target = f"survival ({target})"
    count, method = len(answer.selected), Method(answer.method)
    features = f"{answer.n_features:,} feature{'s' * (answer.n_features > 1)}"
    title = f"{count:,} of {features} selected" if count else f"None of {features} selected"
    looks_for = _LOOKS_FOR.get(method, _LOOKS_FOR["linear" if method in LINEAR else "dependence"])
    name = wording.TITLES[method] + " with stability selection" * bool(answer.stability)
    lead = f"{name} on {_source(file, answer)}. {looks_for} {_CAUTION}"
    sections = [
        _answer_section(answer),
        *selection_sections(answer.estimator, X, y, names),
        levels_section(answer),
        left_out_section(answer.estimator.summary()),
        Section(_DATA, points=[*on_the_data, *_treatment(answer)]),
    ]
    _write(path, f"{title} for {target}", lead, sections, answer)


def write_standings(path: Path, standings: Standings, file: Path) -> None:
    table = standings.results
    score = "accuracy" if standings.task == "classification" else "mse"
    scoring, *on_the_table = wording.describe_scoring(standings)
    lead = (
        f"{standings.n_features:,} features of {_source(file, standings)}, selected anew within "
        f"each split. {scoring.replace('+/-', '±')}"
    )
    sections = [
        Section("", _verdict(table, score), plots=comparison_plots(table, score)),
        Section("The figures", " ".join(on_the_table), standings_table(standings)),
        Section(_DATA, points=_notes(standings)),
    ]
    _write(path, f"Which method best predicts {standings.target[0]}?", lead, sections, standings)


def write_demo(path: Path, lessons: list[Lesson]) -> None:
    sections = [section for lesson in lessons for section in _lesson_sections(lesson)]
    lead = "Three ways to find out, on built-in data."
    page = Page("Which columns of my table matter?", lead, sections, _command(), _versions())
    save(path, page.render())


def _lesson_sections(lesson: Lesson) -> Iterator[Section]:
    selector, names = lesson.selector, lesson.names
    y = pl.Series(lesson.target, lesson.y)
    panels = feature_section(selector, lesson.X, y, names, most=_DEMO_PANELS)
    table = lesson_table(lesson)
    text = f"{lesson.opening} {lesson.closing}".replace("`", "'")
    yield Section(lesson.title, text, table, list(choice_plots(selector, names)))
    yield Section("", panels.text, plots=panels.plots)


def _write(
    path: Path, title: str, lead: str, sections: list[Section], result: Answer | Standings
) -> None:
    warnings = [note for note in result.notes if note in result.warnings]
    sections = [one for one in sections if one.text or one.table or one.plots or one.points]
    save(path, Page(title, lead, sections, _command(), _versions(), warnings).render())


def _notes(result: Answer | Standings) -> list[str]:
    return [note for note in result.notes if note not in result.warnings]


def _source(file: Path, result: Answer | Standings) -> str:
    name = "standard input" if file == STANDARD_INPUT else file.name
    return f"{name} ({result.n_samples:,} rows)"


def _command() -> str:
    return shlex.join(["riata", *sys.argv[1:]])


def _versions() -> str:
    others = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return f"riata {version('riata')} on Python {platform.python_version()}, with {others}."


def _answer_section(answer: Answer) -> Section:
    why = [note for note in _notes(answer) if note.startswith(_ON_THE_CHOICE)]
    model = list(wording.describe_model(answer.model)) if answer.model else []
    if answer.selected:
        return Section("", table=answer_table(answer), points=why + model)
    why += ["These came nearest:"] * bool(answer.nearest)
    return Section("", " ".join(why), answer_table(answer), points=model)


def _treatment(answer: Answer) -> Iterator[str]:
    for option, meaning in _ROLES.items():
        if columns := answer.loaded.roles.of.get(option):
            yield f"{meaning}: {quote_names(columns, limit=20)}."
    options = answer.estimator.get_params()
    if options.get("robust") or options.get("selector__robust"):
        ranked = ", and the target was taken by its ranks" * (answer.task == "regression")
        yield f"Features were standardised with far outliers pulled in{ranked}."
    elif answer.model:
        yield "Features were standardised for the fit. Coefficients are in their own units."


def _verdict(table: pl.DataFrame, score: str) -> str:
    """The best method, those that it does not clearly beat, and a baseline that clearly wins."""
    loss = -pl.col(score) if score == "accuracy" else pl.col(score)
    ranked = table.with_columns(loss=loss).sort("loss", nulls_last=True, maintain_order=True)
    best = ranked.filter(~pl.col("method").is_in([ALL, RANDOM])).row(0, named=True)
    others = ranked.filter(pl.col("method") != best["method"]).unique(
        "method", keep="first", maintain_order=True
    )
    behind, error = pl.col("loss") - best["loss"], best[f"{score}_se"] or 0
    text = (
        f"Of the methods, {best['method']} with {best['m']:,} feature{'s' * (best['m'] > 1)} "
        f"scored best, with {'an accuracy' if score == 'accuracy' else 'a mean squared error'} of "
        f"{wording.number(best[score])}."
    )
    if close := others.filter(behind.abs() <= error)["method"].to_list():
        text += f" It is within a standard error of {', '.join(close)}."
    for name, value in others.filter(behind < -error)["method", score].rows():
        text += f" A model on {name} did better, with {wording.number(value)}."
    return text
