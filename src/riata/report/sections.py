"""The plots that a fitted selector earns in a report, with the words to read them by."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from riata.report import style
from riata.report.curves import draw_curve, effect_limits, plot_comparison
from riata.report.data import Column, Target, read_columns, read_target
from riata.report.features import MOST_DOTS, MOST_PANELS, draw_feature
from riata.report.heatmaps import has_order, plot_heatmap, plot_similarity
from riata.report.page import Plot, Section
from riata.report.paths import plot_cv, plot_path
from riata.report.results import inner, nearest, selected, with_neighbors
from riata.report.scores import plot_relevance, plot_stability
from riata.report.svg import draw
from riata.report.text import shorten

# In inches, such that text comes out the same size in each.
_PANEL, _HALF, _FULL = (3.5, 2.5), 5.3, 10.4
_HEIGHT = 3.5
_MOST_OUTPUTS = 3
_TITLE_WIDTH = 64
_MEANINGS = {
    "scatter": "Dots are rows; the line is their running median, in a band of the middle half.",
    "boxes": "A box holds the middle half of a group, and the black line is its median.",
    "shares": "A bar shows how a group divides among the classes.",
    "survival": "These are Kaplan-Meier curves, for each level or third of the feature.",
}


def selection_sections(selector: Any, X: Any, y: Any, names: list[str]) -> list[Section]:
    sections = [
        feature_section(selector, X, y, names),
        Section("What each feature adds", plots=list(_curves(selector, names))),
        Section("How the features go together", plots=list(_heatmaps(selector, X, y, names))),
        Section("How the choice was made", plots=list(choice_plots(selector, names))),
    ]
    return [section for section in sections if section.plots]


def choice_plots(selector: Any, names: list[str]) -> Iterator[Plot]:
    model = inner(selector)
    if model is not selector:
        caption = "The selection was repeated on random halves of the rows. Blue bars are kept."
        height = max(style.rows_height(min(len(selector.indices_) + 5, 30)), _HEIGHT)
        drawing = draw(partial(plot_stability, selector, names=names), (_HALF, height))
        yield Plot("Stability", drawing, caption)
    if np.count_nonzero(getattr(model, "relevance_", ())) > 1:
        caption = (
            "Every feature by its own dependence on the target; selected ones are blue. A relevant "
            "feature is passed over if others already carry what it tells."
        )
        yield _half("Relevance", partial(plot_relevance, selector, names=names), caption)
    if hasattr(model, "path_") and len(model.path_.alphas) > 1:
        caption = "Features enter from the left as the penalty falls. Strong ones come early."
        yield _half("Solution path", partial(plot_path, model, names=names), caption)
    if getattr(model, "cv_results_", None) is not None:
        caption = (
            "How well each model predicts held-out rows, give or take a standard error. min is the "
            "best; 1se is the simplest within a standard error of it."
        )
        yield _half("Cross-validation", partial(plot_cv, model), caption)


def comparison_plots(table: Any, score: str) -> list[Plot]:
    better = "Higher" if score == "accuracy" else "Lower"
    captions = {
        score: ("Prediction", f"{better} is better. Bands are one standard error either side."),
        "stability": ("Stability", "1 if every split picks the same features; 0 is chance."),
        "redundancy": ("Redundancy", "The mean absolute correlation among the picked features."),
        "seconds": ("Time", "For one selection, on the machine that made this page."),
    }
    return [
        _half(title, partial(plot_comparison, table, measure=measure), caption)
        for measure, (title, caption) in captions.items()
    ]


def _half(title: str, plot: Any, caption: str) -> Plot:
    return Plot(title, draw(plot, (_HALF, _HEIGHT)), caption)


def feature_section(
    selector: Any, X: Any, y: Any, names: list[str], most: int = MOST_PANELS
) -> Section:
    targets = [read_target(selector, y, X.shape[0], 0)]
    if targets[0].kind != "survival" and len(y.shape) > 1:
        outputs = range(1, min(y.shape[1], _MOST_OUTPUTS))
        targets += [read_target(selector, y, X.shape[0], output) for output in outputs]
    candidates = selected(selector) if len(selector.indices_) > 0 else nearest(selector)[:3]
    best = candidates[: most // len(targets)].tolist()
    forms: set[str] = set()

    def plot(column: Column, target: Target, ax: Axes) -> None:
        forms.add(draw_feature(style.styled(ax), column, target))

    plots = [
        _panel(column.name, partial(plot, column, target))
        for column in (read_columns(selector, X, best, names) if best else [])
        for target in targets
    ]
    words = [f"The best {len(best)}."] * (len(best) < len(candidates))
    words += [meaning for form, meaning in _MEANINGS.items() if form in forms]
    if forms - {"scatter"}:
        words.append("In brackets are numbers of rows.")
    if X.shape[0] > MOST_DOTS and forms & {"scatter", "boxes"}:
        words.append("The dots are a random sample; everything else is from all rows.")
    subject = "Each feature" if len(selector.indices_) > 0 else "The nearest candidates"
    return Section(f"{subject} against the target", " ".join(words), plots=plots)


def _panel(name: str, plot: Callable[[Axes], None]) -> Plot:
    return Plot(shorten(name, _TITLE_WIDTH), draw(plot, _PANEL), span="third")


def _curves(selector: Any, names: list[str]) -> Iterator[Plot]:
    best = selector.indices_[:MOST_PANELS].tolist()
    if not hasattr(selector, "curve") or not best:
        return
    limits = effect_limits(selector, best)

    def plot(column: int, ax: Axes) -> None:
        draw_curve(style.styled(ax), selector, column, limits)

    for column in best:
        yield _panel(names[column], partial(plot, column))


def _heatmaps(selector: Any, X: Any, y: Any, names: list[str]) -> Iterator[Plot]:
    shown = with_neighbors(selector)
    if len(shown) < 2:
        return
    n_best = int(np.count_nonzero(selector.scores_[shown]))
    bold = "Selected features" if n_best == len(selector.indices_) else f"The best {n_best}"
    bold += " are in bold"
    bold += ", and their nearest neighbours in grey" * (n_best < len(shown))
    n_ordered = sum(map(has_order, read_columns(selector, X, shown, names)))
    span, width = ("half", _HALF) if len(shown) <= 14 else ("full", _FULL)
    height = 1.9 + 0.16 * len(shown)
    if n_ordered > 1:
        caption = f"{bold}. Red is high, blue low and grey missing. The tree joins those alike."
        caption += " Categories are left out." * (n_ordered < len(shown))
        drawing = draw(partial(plot_heatmap, selector, X, y, names=names), (width, height))
        yield Plot("Values", drawing, caption, span)
    caption = f"{bold}. Dark blocks are features that could stand in for each other."
    drawing = draw(partial(plot_similarity, selector, X, names=names), (width, height + 0.3))
    yield Plot("Similarity", drawing, caption, span)
