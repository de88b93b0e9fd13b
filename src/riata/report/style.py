"""The look that the plots share. It is set on each plot's axes, never in `rcParams`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from scipy.optimize import isotonic_regression

from riata.report.text import literal, shorten
from riata.runtime.arrays import Floats

# Paul Tol's schemes, which stay distinct for colour-blind readers, in an order that does on white.
COLORS: tuple[str, ...] = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#aa4499", "#999933"),
    *("#332288", "#33bbee", "#882255", "#117733", "#ee3377", "#664433"),
)
ACCENT, CONTRAST = COLORS[:2]
INK, MUTED, FAINT, PALE = "#22292f", "#66707a", "#c5cbd1", "#dfe5ea"
SMALL = 9
WIDTH, HEIGHT = 6.4, 4.2
_PANEL_SIZE = 3.6, 2.6
_PANELS_ACROSS = 3


def new_figure(size: tuple[float, float]) -> Figure:
    """A figure that `plt.show()` and notebooks know of."""
    from matplotlib import pyplot  # a caller who brings axes may have no use for a back end

    return pyplot.figure(figsize=size, layout="constrained")


def styled(ax: Axes | None, size: tuple[float, float] = (WIDTH, HEIGHT)) -> Axes:
    """`ax`, or else new axes of this size."""
    ax = new_figure(size).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(FAINT)
    ax.tick_params(color=FAINT, labelcolor=INK, labelsize=SMALL)
    return ax


def panels(ax: Any, count: int) -> Any:
    """An array of `count` axes: the first of those given, or else a new grid."""
    if ax is None:
        down = math.ceil(count / _PANELS_ACROSS)
        across = math.ceil(count / down)
        figure = new_figure((_PANEL_SIZE[0] * across, _PANEL_SIZE[1] * down))
        cells = figure.add_gridspec(down, across)
        # In a grid of its own, one panel's long labels do not narrow the others.
        ax = [figure.add_subplot(cells[place].subgridspec(1, 1)[0]) for place in range(count)]
    return np.array([styled(one) for one in np.ravel(ax)[:count]])


def rows_height(n_rows: int) -> float:
    return 1.2 + 0.2 * max(n_rows, 3)


def say(ax: Axes, message: str = "No feature was selected.") -> Axes:
    """Stand in for a plot that has nothing to show."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Label rows at 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), labels, **literal(*labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_axis(axis: Axis, label: str) -> None:
    axis.set_label_text(label, color=MUTED, fontsize=SMALL, **literal(label))


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Matplotlib would hide a label that starts with "_", so the texts are set afterwards."""
    spacing: dict[str, Any] = {"handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 1.2}
    legend = ax.legend(
        handles, ["-"] * len(labels), frameon=False, fontsize=SMALL, **spacing, **options
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **literal(label))


def legend_above(ax: Axes, handles: list[Any], labels: list[str]) -> None:
    across = max(1, min(len(labels), 36 // (max(map(len, labels)) + 5)))
    place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0, "borderpad": 0.2}
    add_legend(ax, handles, labels, ncols=across, labelspacing=0.2, **place)


def name_panel(ax: Axes, name: str) -> None:
    """A title that clears any legend above the axes."""
    legend = ax.get_legend()
    clearance = 72 * legend.get_window_extent().height / ax.figure.dpi if legend else 0
    title = shorten(name, 36)
    look: dict[str, Any] = {"fontsize": SMALL + 1, "fontweight": "bold", "color": INK}
    ax.set_title(title, y=1, pad=4 + clearance, **look, **literal(title))


def mark_x(ax: Axes, x: float, label: str) -> None:
    ax.axvline(x, color=INK, linewidth=0.8, linestyle="--")
    place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "ha": "center", "va": "bottom"}
    ax.annotate(label, (x, 1), fontsize=SMALL, color=INK, **place)


def as_dates(axis: Axis) -> None:
    """For days since 1970, which is how Matplotlib counts them unless its epoch was changed."""
    if date2num(np.datetime64(0, "D")) == 0:
        axis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axis.set_major_formatter(ConciseDateFormatter(locator))


def log_x(ax: Axes, values: Floats) -> None:
    """A logarithmic axis for `values`, with plain numbers for ticks."""
    ax.set_xscale("log")
    decades = np.log10(values.max() / values.min())
    if decades < 0.7:
        ax.xaxis.set_major_locator(MaxNLocator(5))
    else:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.1 else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_locator(NullLocator())


def label_at_right(
    ax: Axes, points: Sequence[tuple[float, float]], labels: Sequence[str], colors: Sequence[str]
) -> None:
    """Name points in the right margin, each as near its own height as the others allow."""
    if not labels:
        return
    low, high = ax.get_ylim()
    heights = (np.array([y for _, y in points]) - low) / (high - low)
    # The layout, which has yet to run, may take some of the axes' height.
    points_high = 0.9 * 72 * ax.bbox.height / ax.figure.dpi
    places = spread(heights, min(1.25 * SMALL / points_high, 1 / len(labels)))
    for point, place, label, color in zip(points, places, labels, colors, strict=True):
        leader = {"arrowstyle": "-", "relpos": (0, 0.5), "patchA": None, "shrinkB": 1}
        ax.annotate(
            label,
            point,
            (1.05, place),
            textcoords="axes fraction",
            arrowprops={**leader, "color": color, "linewidth": 0.5, "alpha": 0.5},
            annotation_clip=False,
            color=color,
            fontsize=SMALL,
            va="center",
            **literal(label),
        )


def spread(heights: Floats, gap: float) -> Floats:
    """The nearest heights within 0 to 1 that keep their order and are `gap` apart."""
    order = np.argsort(heights, kind="stable")
    steps = gap * np.arange(len(heights))
    places = np.empty(len(heights))
    places[order] = isotonic_regression(heights[order] - steps).x.clip(0, 1 - steps[-1]) + steps
    return places
