"""Plots of one figure for each feature: scores, relevances and selection frequencies."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from riata.report import style
from riata.report.results import fitted, inner, names_of, nearest, selected
from riata.report.text import feature_labels
from riata.runtime.arrays import Floats, Ints

_MOST_BARS = 30
_RUNNERS_UP = 5
_MOST_NAMED = 12
_MOST_RANKS = 300


def plot_scores(selector: Any, ax: Axes | None = None, *, names: Any = None) -> Axes:
    """A bar for each selected feature, best first, and at most 30.

    If none was selected, it shows the nearest candidates in grey.

    Parameters
    ----------
    selector : estimator
        A fitted selector.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    names, columns, scores = names_of(selector, names), selected(selector), selector.scores_
    relevance = getattr(inner(selector), "relevance_", None)
    if len(columns) > 0:
        meaning, color = "score", style.ACCENT
        meaning += f" (the best {_MOST_BARS} of {len(columns):,})" * (len(columns) > _MOST_BARS)
    elif relevance is not None and relevance.any():
        columns, scores = _runners_up(selector, relevance), relevance
        meaning, color = "relevance (no feature was selected)", style.FAINT
    else:
        return style.say(style.styled(ax))
    ax = _bars(ax, columns[:_MOST_BARS], scores, names, color)
    style.name_axis(ax.xaxis, meaning)
    return ax


def plot_stability(selector: Any, ax: Axes | None = None, *, names: Any = None) -> Axes:
    """How often a `StabilitySelection` saw each feature picked, down to the runners-up.

    Parameters
    ----------
    selector : StabilitySelection
        A fitted one.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    frequencies = fitted(selector, "frequencies_", "selection frequencies")
    best = selected(selector)[: _MOST_BARS - _RUNNERS_UP]
    others = np.where(selector.scores_ > 0, 0, frequencies)
    columns = np.r_[best, _largest(others, max(_RUNNERS_UP, 10 - len(best)))]
    if len(columns) == 0:
        return style.say(style.styled(ax), "No subsample picked a feature.")
    colors = [style.ACCENT] * len(best) + [style.FAINT] * (len(columns) - len(best))
    ax = _bars(ax, columns, frequencies, names_of(selector, names), colors)
    style.mark_x(ax, selector.threshold_, f"threshold {selector.threshold_:.0%}")
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    style.name_axis(ax.xaxis, "share of subsamples that picked it")
    return ax


def plot_relevance(selector: Any, ax: Axes | None = None, *, names: Any = None) -> Axes:
    """Where the selected features stand among all, by their relevance to the target alone.

    Parameters
    ----------
    selector : estimator
        A fitted selector that has `relevance_`.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    relevance = fitted(inner(selector), "relevance_", "relevances")
    names, best = names_of(selector, names), selected(selector)
    ax = style.styled(ax)
    order = np.argsort(-relevance, kind="stable")
    rank_of = np.argsort(order) + 1
    ranks = np.unique(np.geomspace(1, len(order), _MOST_RANKS).round().astype(int))
    ax.plot(ranks, relevance[order[ranks - 1]], "o-", color=style.FAINT, markersize=3, linewidth=1)
    ax.plot(rank_of[best], relevance[best], "o", color=style.ACCENT, markersize=5)
    if len(order) > 100:
        style.log_x(ax, ranks * 1.0)
    else:
        ax.locator_params("x", integer=True)
    ax.set_ylim(min(relevance.min(), 0), 1.05 * relevance.max() or 1)
    style.name_axis(ax.xaxis, f"rank among {len(order):,} features")
    style.name_axis(ax.yaxis, "relevance")
    named = best[:_MOST_NAMED] if len(best) > 0 else _runners_up(selector, relevance)
    colors = [style.ACCENT if len(best) > 0 else style.MUTED] * len(named)
    points = list(zip(rank_of[named], relevance[named], strict=True))
    style.label_at_right(ax, points, feature_labels(names, named), colors)
    return ax


def _runners_up(selector: Any, relevance: Floats) -> Ints:
    columns = nearest(selector)
    return columns if len(columns) > 0 else _largest(relevance, _RUNNERS_UP)


def _largest(values: Floats, count: int) -> Ints:
    return np.argsort(-values, kind="stable")[: min(count, np.count_nonzero(values > 0))]


def _bars(ax: Axes | None, columns: Ints, values: Floats, names: list[str], color: Any) -> Axes:
    ax = style.styled(ax, (style.WIDTH, style.rows_height(len(columns))))
    ax.barh(range(len(columns)), values[columns], 0.72, color=color)
    style.name_rows(ax, feature_labels(names, columns))
    return ax
