"""Each selected feature against the target, in the form that suits the two."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter

from riata.report import style
from riata.report.data import (
    GROUP_LABEL_WIDTH,
    Column,
    Groups,
    Target,
    group_rows,
    range_starts,
    read_columns,
    read_target,
    sample_rows,
)
from riata.report.results import choose_features, names_of
from riata.report.text import shorten
from riata.runtime.arrays import Floats

Form = Literal["scatter", "boxes", "shares", "survival"]

MOST_PANELS = 12
MOST_DOTS = 600
_MOST_GROUPS = 10
_MOST_CLASSES = 8
_FEW_VALUES = 5
_SURVIVAL_GROUPS = 3
_MOST_MEDIANS = 20


def plot_features(
    selector: Any,
    X: Any,
    y: Any,
    features: Any = None,
    ax: Any = None,
    *,
    output: int = 0,
    names: Any = None,
) -> Any:
    """A panel for each feature against the target. Returns an array of axes.

    Parameters
    ----------
    selector : estimator
        A fitted selector.
    X, y : array or dataframe
        Rows with the fit's columns, and their target.
    features : list, optional
        Indices or names. By default, the best 12 selected.
    ax : Axes or several, optional
        Where to draw; no more features are drawn than it has room for. By default, a new figure.
    output : int
        The column of y to show.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    names = names_of(selector, names)
    chosen = choose_features(selector, features, names, MOST_PANELS)
    axes = style.panels(ax, max(len(chosen), 1))
    if not chosen:
        return np.array([style.say(axes[0])])
    columns = read_columns(selector, X, chosen[: len(axes)], names)
    target = read_target(selector, y, len(columns[0].values), output)
    for panel, column in zip(axes, columns, strict=True):
        draw_feature(panel, column, target)
        style.name_panel(panel, column.name)
    return axes


def draw_feature(ax: Axes, feature: Column, target: Target) -> Form:
    outcome = target.columns[0]
    is_discrete = feature.levels is not None or _takes_few_values(feature.values)
    if target.kind == "survival":
        most = _FEW_VALUES if is_discrete else _SURVIVAL_GROUPS
        _draw_survival(ax, group_rows(feature, most), target.columns)
        return "survival"
    if target.kind == "numbers" and not is_discrete:
        _draw_scatter(ax, feature, outcome)
        return "scatter"
    if target.kind == "numbers":
        _draw_boxes(ax, group_rows(feature, _MOST_GROUPS), outcome)
        style.name_axis(ax.xaxis, shorten(outcome.name))
        return "boxes"
    if is_discrete or (len(outcome.values) > MOST_DOTS and _has_few_classes(outcome)):
        _draw_shares(
            ax, group_rows(feature, _MOST_GROUPS if feature.levels else _MOST_CLASSES), outcome
        )
        return "shares"
    _draw_boxes(ax, group_rows(outcome, _MOST_GROUPS), feature, by_color=True)
    style.name_axis(ax.yaxis, shorten(outcome.name))
    return "boxes"


def _takes_few_values(values: Floats) -> bool:
    return len(range_starts(values[~np.isnan(values)], _FEW_VALUES + 2)) < _FEW_VALUES


def _has_few_classes(outcome: Column) -> bool:
    return len(outcome.levels or ()) <= _MOST_CLASSES


def _draw_scatter(ax: Axes, feature: Column, outcome: Column) -> None:
    """Some of the rows, under the running median and quartiles of all."""
    gaps = np.isnan(feature.values)
    x, y = feature.values[~gaps], outcome.values[~gaps]
    shown = sample_rows(len(x), MOST_DOTS)
    _dots(ax, x[shown], y[shown], style.ACCENT)
    n_ranges = min(len(x) // 10, round(1.2 * len(x) ** (1 / 3)), _MOST_MEDIANS)
    if n_ranges > 2:
        codes = np.searchsorted(range_starts(x, n_ranges), x, side="right").astype(np.uint8)
        parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        centres = [np.median(x[rows]) for rows in parts]
        low, median, high = np.array([np.percentile(y[rows], [25, 50, 75]) for rows in parts]).T
        ax.fill_between(centres, low, high, color=style.CONTRAST, alpha=0.18, linewidth=0)
        ax.plot(centres, median, color=style.CONTRAST, linewidth=1.8)
    if gaps.any():
        level = float(np.median(outcome.values[gaps]))
        line = ax.axhline(level, color=style.INK, linestyle=":", linewidth=1.2)
        style.legend_above(ax, [line], [f"median of {gaps.sum():,} missing"])
    n_off = _scale(ax.xaxis, x[shown], feature) + _scale(ax.yaxis, y[shown], outcome)
    _note_off_scale(ax, n_off)
    style.name_axis(ax.yaxis, shorten(outcome.name))


def _draw_boxes(ax: Axes, groups: Groups, column: Column, by_color: bool = False) -> None:
    """A row for each group: the quartiles and median of all its values, under some of them."""
    labels, dots = [], []
    jitter = np.random.default_rng(0)
    for row, label in enumerate(groups.labels):
        values = column.values[groups.codes == row]
        known = values[~np.isnan(values)]
        gaps = f", {len(values) - len(known):,} missing" * (len(known) < len(values))
        labels.append(f"{shorten(label, GROUP_LABEL_WIDTH)} ({len(known):,}{gaps})")
        if len(known) == 0:
            continue
        color = style.COLORS[row] if by_color else style.ACCENT
        low, median, high = np.percentile(known, [25, 50, 75])
        (box,) = ax.barh(row, high - low, 0.7, low, color=color, alpha=0.18)
        box.sticky_edges.x.clear()
        most = max(MOST_DOTS * len(values) // len(column.values), MOST_DOTS // 20)
        dots.append(known[sample_rows(len(known), most)])
        _dots(ax, dots[-1], row + jitter.uniform(-0.25, 0.25, len(dots[-1])), color)
        ax.plot([median] * 2, [row - 0.33, row + 0.33], color=style.INK, linewidth=1.6)
    style.name_rows(ax, labels)
    _note_off_scale(ax, _scale(ax.xaxis, np.concatenate(dots), column))


def _draw_shares(ax: Axes, groups: Groups, outcome: Column) -> None:
    """A bar for each group, divided among the classes."""
    classes = group_rows(outcome, _MOST_CLASSES)
    shape = len(classes.labels), len(groups.labels)
    counts = np.bincount(classes.codes * shape[1] + groups.codes, minlength=shape[0] * shape[1])
    shares = counts.reshape(shape) / groups.sizes
    order, colors = np.arange(shape[0]), style.COLORS
    if shape[0] == 2:  # the rarer class starts at the axis, where its bars can be compared
        order, colors = np.argsort(classes.sizes, kind="stable"), (style.ACCENT, style.PALE)
    lefts = np.cumsum(shares[order], axis=0) - shares[order]
    bars = [
        ax.barh(range(shape[1]), shares[k], 0.78, left, color=color)
        for k, left, color in zip(order, lefts, colors, strict=False)
    ]
    style.name_rows(ax, _counted(groups))
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    style.name_axis(ax.xaxis, shorten(outcome.name))
    style.legend_above(ax, bars, [shorten(classes.labels[k], 14) for k in order])


def _draw_survival(ax: Axes, groups: Groups, columns: list[Column]) -> None:
    *start, stop, event = (column.values for column in columns)
    # The last few rows at risk would stretch the axis and say little.
    times = np.linspace(stop.min(initial=0), np.percentile(stop, 98, method="higher"), 200)
    lines = []
    for group, color in zip(range(len(groups.labels)), style.COLORS, strict=False):
        rows = groups.codes == group
        followed = times[times <= stop[rows].max()]
        share = kaplan_meier(start[0][rows] if start else None, stop[rows], event[rows], followed)
        lines += ax.step(followed, share, where="post", color=color, linewidth=1.5)
    ax.set_ylim(0, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.name_axis(ax.xaxis, shorten(columns[-2].name))
    style.name_axis(ax.yaxis, "without the event")
    style.legend_above(ax, lines, _counted(groups))


def kaplan_meier(start: Floats | None, stop: Floats, event: Floats, times: Floats) -> Floats:
    """The estimated share that is without the event at each of `times`."""
    moments, n_events = np.unique(stop[event == 1], return_counts=True)
    entered = len(stop) if start is None else np.searchsorted(np.sort(start), moments)
    at_risk = entered - np.searchsorted(np.sort(stop), moments)
    return np.r_[1, np.cumprod(1 - n_events / at_risk)][np.searchsorted(moments, times, "right")]


def _counted(groups: Groups) -> list[str]:
    pairs = zip(groups.labels, groups.sizes, strict=True)
    return [f"{shorten(label, GROUP_LABEL_WIDTH)} ({size:,})" for label, size in pairs]


def _dots(ax: Axes, x: Floats, y: Floats, color: str) -> None:
    ax.plot(x, y, "o", color=color, alpha=0.5, markersize=3, markeredgewidth=0)


def _scale(axis: Axis, values: Floats, column: Column) -> int:
    """Set the ticks, and leave out values so wild that they would flatten the rest. Counts them."""
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10]))
    if column.is_date:
        style.as_dates(axis)
        return 0
    low, high = np.percentile(values, 2, method="higher"), np.percentile(values, 98, method="lower")
    tame = values[np.abs(values - (low + high) / 2) <= 8 * (high - low)]
    if low >= high or len(tame) == len(values):
        return 0
    margin = 0.05 * np.ptp(tame)
    limits = tame.min() - margin, tame.max() + margin
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": limits})
    return len(values) - len(tame)


def _note_off_scale(ax: Axes, count: int) -> None:
    if count:
        place: dict[str, Any] = {"ha": "right", "va": "top", "transform": ax.transAxes}
        ax.text(1, 1, f"{count} off the scale", color=style.MUTED, fontsize=style.SMALL, **place)
