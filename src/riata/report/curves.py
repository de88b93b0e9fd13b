"""SpAM's curves, and `compare`'s."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from matplotlib.axes import Axes

from riata.estimators.selector import columns_of
from riata.report import style
from riata.report.data import MISSING
from riata.report.features import MOST_PANELS
from riata.report.results import choose_features, fitted, names_of
from riata.report.text import shorten
from riata.runtime.messages import quote_names

_MOST_LEVELS = 10
_MEANINGS = {
    "accuracy": "held-out accuracy",
    "mse": "held-out mean squared error",
    "correlation": "held-out correlation",
    "redundancy": "redundancy",
    "stability": "stability",
    "seconds": "seconds to select",
}
_BASELINES = {"all features": "--", "random features": ":"}


def plot_curves(model: Any, features: Any = None, ax: Any = None, *, names: Any = None) -> Any:
    """What each feature adds to a `SpAM`'s prediction, on one scale. Returns an array of axes.

    Parameters
    ----------
    model : SpAM
        A fitted model.
    features : list, optional
        Indices or names. By default, the best 12 selected.
    ax : Axes or several, optional
        Where to draw; no more features are drawn than it has room for. By default, a new figure.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    fitted(model, "curve", "additive curves")
    names = names_of(model, names)
    chosen = choose_features(model, features, names, MOST_PANELS)
    axes = style.panels(ax, max(len(chosen), 1))
    if not chosen:
        return np.array([style.say(axes[0])])
    limits = effect_limits(model, chosen[: len(axes)])
    for panel, column in zip(axes, chosen, strict=False):
        draw_curve(panel, model, column, limits)
        style.name_panel(panel, names[column])
    return axes


def effect_limits(model: Any, columns: list[int]) -> tuple[float, float]:
    effects = np.concatenate([_curve(model, column)[:, 1:].to_numpy() for column in columns])
    margin = 0.05 * np.ptp(effects) or 1
    return effects.min() - margin, effects.max() + margin


def draw_curve(ax: Axes, model: Any, column: int, limits: tuple[float, float]) -> None:
    """A line for a number, and a dot for each level of a category."""
    curve = _curve(model, column)
    effects = curve.columns[1 : 1 + len(style.COLORS)]
    ax.set_prop_cycle(color=style.COLORS)
    ax.locator_params(nbins=4)
    meaning = "effect" + " on the log odds" * hasattr(model, "classes_")
    values = curve.select(effects).to_numpy()
    if curve["value"].dtype.is_numeric():
        ax.axhline(0, color=style.FAINT, linewidth=0.8)
        lines = ax.plot(curve["value"].to_numpy(), values)
        ax.set_ylim(limits)
        if column in columns_of(model).schema.dates:
            style.as_dates(ax.xaxis)
        style.name_axis(ax.yaxis, meaning)
    else:
        rows = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_LEVELS])
        levels = curve["value"].cast(nw.String).fill_null(MISSING).to_list()
        ax.axvline(0, color=style.FAINT, linewidth=0.8)
        lines = ax.plot(values[rows], np.arange(len(rows)), "o", markersize=4)
        ax.set_xlim(limits)
        style.name_rows(ax, [shorten(levels[row], 20) for row in rows])
        style.name_axis(ax.xaxis, meaning + f" (largest {len(rows)})" * (len(rows) < len(levels)))
    if len(effects) > 1:
        style.legend_above(ax, lines, [shorten(e.removeprefix("effect_"), 14) for e in effects])


def _curve(model: Any, column: int) -> nw.DataFrame[Any]:
    return nw.from_native(model.curve(column), eager_only=True)


def plot_comparison(table: Any, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
    """Each method's score against its number of features, with one standard error either side.

    Parameters
    ----------
    table : dataframe
        What `compare` returns.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    measure : str, optional
        One of its columns. By default, `accuracy` or `mse`.
    """
    frame = nw.from_native(table, eager_only=True)
    if "split" in frame.columns:
        raise ValueError("plot_comparison takes the table of means. Leave out per_split=True.")
    measures = [name for name in _MEANINGS if name in frame.columns]
    measure = measure or next(iter(measures), None)
    if measure not in measures:
        raise ValueError(f"The table has {quote_names(measures, 6)} to plot; got {measure!r}.")
    ax = style.styled(ax)
    methods = np.array(frame["method"].to_list())
    figures = frame.select(nw.col("m", measure, f"{measure}_se").cast(nw.Float64)).to_numpy()
    figures[:, 0] = np.where(np.isnan(figures[:, 0]), frame["n_selected"].to_numpy(), figures[:, 0])
    scored = ~np.isnan(figures[:, 1])
    ends, labels, colors = [], [], []
    for place, method in enumerate(dict.fromkeys(methods[scored].tolist())):
        m, mean, se = figures[scored & (methods == method)].T
        color = style.MUTED if method in _BASELINES else style.COLORS[place % len(style.COLORS)]
        look: dict[str, Any] = {"color": color, "linestyle": _BASELINES.get(method, "-")}
        if method == "all features":
            ax.axhline(mean[0], linewidth=1.2, label=method, **look)
            m = figures[methods != method, 0].max(keepdims=True)
        else:
            ax.plot(m, mean, marker="o", markersize=4, linewidth=1.6, label=method, **look)
            ax.fill_between(m, mean - se, mean + se, color=color, alpha=0.1, linewidth=0)
            if len(m) == 1:
                ax.vlines(m, mean - se, mean + se, color=color, alpha=0.4)
        ends.append((m[-1], mean[-1]))
        labels.append(shorten(method))
        colors.append(color)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    style.name_axis(ax.xaxis, "number of features")
    style.name_axis(ax.yaxis, _MEANINGS[measure])
    style.label_at_right(ax, ends, labels, colors)
    return ax
