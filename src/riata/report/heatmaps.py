"""Clustered heatmaps of the selected features and their neighbours."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from scipy.cluster.hierarchy import dendrogram, linkage

from riata.columns.likeness import all_pairs
from riata.report import style
from riata.report.data import Column, Target, group_rows, read_columns, read_target, sample_rows
from riata.report.results import names_of, with_neighbors
from riata.report.text import feature_labels, literal, shorten
from riata.runtime.arrays import Bools, Floats, Ints

_SIMILARITY_ROWS = 2048
_VALUE_ROWS, _MOST_STRIPES = 20_000, 200
_MOST_CLASSES = 12
_LONGEST_UPRIGHT = 10
_TREE_WIDTH = 0.12
_COLOR_RANGE = 2.5


def plot_similarity(selector: Any, X: Any, ax: Axes | None = None, *, names: Any = None) -> Axes:
    """How alike each two of the selected features (in bold) and their neighbours are.

    The measure is the squared correlation, or its like for categories, on at most 2048 rows.

    Parameters
    ----------
    selector : estimator
        A fitted selector.
    X : array or dataframe
        Rows with the fit's columns.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    names, shown = names_of(selector, names), with_neighbors(selector)
    ax = style.styled(ax, (style.WIDTH, style.rows_height(len(shown)) + 1))
    if not shown:
        return style.say(ax)
    similarity = similarities(read_columns(selector, X, shown, names))
    order = _cluster(ax, similarity, len(shown))
    image = _image(ax, similarity[np.ix_(order, order)], "Blues", 0, 1)
    columns = np.array(shown)[order]
    across = down = feature_labels(names, columns)
    if max(map(len, down)) > _LONGEST_UPRIGHT:  # they would take the room of the cells
        across = [str(place + 1) for place in range(len(down))]
        down = [f"{label} {place:>2}" for label, place in zip(down, across, strict=True)]
    _name_features(ax, down, selector.scores_[columns] > 0, len(shown))
    rotation = 90 if across is down else 0
    ax.set_xticks(np.arange(len(shown)) + 0.5, across, rotation=rotation, **literal(*across))
    _add_scale(ax, image, "similarity")
    return ax


def plot_heatmap(
    selector: Any, X: Any, y: Any, ax: Axes | None = None, *, output: int = 0, names: Any = None
) -> Axes:
    """The standardised values of the selected features (in bold) and their neighbours.

    Features are clustered, and the rows of X run from left to right in the order of the target.
    Beyond 200, a stripe is the mean of several. Categories have no order, and are left out.

    Parameters
    ----------
    selector : estimator
        A fitted selector.
    X, y : array or dataframe
        Rows with the fit's columns, and their target.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    output : int
        The column of y to show.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    names, shown = names_of(selector, names), with_neighbors(selector)
    columns = read_columns(selector, X, shown, names) if shown else []
    shown = [j for j, column in zip(shown, columns, strict=True) if has_order(column)]
    ax = style.styled(ax, (style.WIDTH, style.rows_height(len(shown))))
    if not shown:
        return style.say(ax, "Every selected feature is a category.") if columns else style.say(ax)
    columns = [column for column in columns if has_order(column)]
    target = read_target(selector, y, len(columns[0].values), output)
    key = target.columns[-2 if target.kind == "survival" else 0]
    rows = sample_rows(len(key.values), _VALUE_ROWS)
    rows = rows[np.argsort(key.values[rows], kind="stable")]
    stripes = np.linspace(0, len(rows), min(len(rows), _MOST_STRIPES) + 1).astype(int)[:-1]
    values = np.ma.masked_invalid([_standardised(column.values[rows]) for column in columns])
    totals = np.ma.array(np.add.reduceat(values.filled(0), stripes, axis=1))
    means = totals / np.add.reduceat(~np.ma.getmaskarray(values), stripes, axis=1, dtype=int)

    order = _cluster(ax, similarities(columns), len(stripes))
    limit = min(_COLOR_RANGE, float(np.abs(means).filled(0).max())) or 1
    image = _image(ax, means[order], "RdBu_r", -limit, limit)
    leaves = np.array(shown)[order]
    _name_features(ax, feature_labels(names, leaves), selector.scores_[leaves] > 0, len(stripes))
    _mark_target(ax, target, key, rows, len(stripes))
    _add_scale(ax, image, "standard deviations from the mean")
    return ax


def has_order(column: Column) -> bool:
    return column.levels is None or column.levels == ["false", "true"]


def similarities(columns: list[Column]) -> Floats:
    rows = sample_rows(len(columns[0].values), _SIMILARITY_ROWS)
    matrix = np.array([column.values[rows] for column in columns]).T
    n_levels = np.array([0 if c.levels is None else len(c.levels) + 1 for c in columns])
    return all_pairs(np.where(np.isnan(matrix) & (n_levels > 0), n_levels - 1, matrix), n_levels)


def _standardised(values: Floats) -> Floats:
    """With the tails pulled in, so that one wild value does not wash out the rest."""
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return values
    low, high = np.percentile(known, 1, method="higher"), np.percentile(known, 99, method="lower")
    if low < high:
        values, known = values.clip(low, high), known.clip(low, high)
    return (values - known.mean()) / (known.std() or 1)


def _cluster(ax: Axes, similarity: Floats, width: int) -> Ints:
    """Draw the tree to the right of `width`, and return the order of its leaves."""
    if len(similarity) == 1:
        return np.zeros(1, np.int64)
    distances = 1 - similarity[np.triu_indices(len(similarity), 1)]
    tree = dendrogram(linkage(distances, "average", optimal_ordering=True), no_plot=True)
    # SciPy puts the leaves at 5, 15, ...
    x, y = width * (1.01 + _TREE_WIDTH * np.array(tree["dcoord"])), np.array(tree["icoord"]) / 10
    breaks = np.full((len(x), 1), np.nan)
    ax.plot(np.c_[x, breaks].ravel(), np.c_[y - 0.5, breaks].ravel(), color=style.MUTED, lw=0.7)
    return np.array(tree["leaves"])


def _image(ax: Axes, cells: Floats, colors: str, low: float, high: float) -> AxesImage:
    n_rows, width = cells.shape
    palette = colormaps[colors].with_extremes(bad=style.FAINT)
    extent = 0, width, n_rows - 0.5, -0.5
    options: dict[str, Any] = {"aspect": "auto", "interpolation": "none", "origin": "upper"}
    return ax.imshow(cells, palette, vmin=low, vmax=high, extent=extent, **options)


def _name_features(ax: Axes, labels: list[str], is_selected: Bools, width: int) -> None:
    style.name_rows(ax, labels)
    for text, bold in zip(ax.get_yticklabels(), is_selected, strict=True):
        text.set(**{"fontweight": "bold"} if bold else {"color": style.MUTED})
    ax.set_xlim(0, width * (1.02 + _TREE_WIDTH))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def _mark_target(ax: Axes, target: Target, key: Column, rows: Ints, width: int) -> None:
    """Along the bottom: the classes with lines between them, or some of the target's values."""
    ordered = Column(key.name, key.values[rows], key.levels)
    if target.kind == "classes" and len(key.levels or ()) <= _MOST_CLASSES:
        groups = group_rows(ordered, _MOST_CLASSES)
        sizes = groups.sizes * width / len(rows)
        ends = np.cumsum(sizes)
        ax.vlines(ends[:-1], -0.5, ax.get_ylim()[0] - 0.1, color=style.INK, linewidth=0.8)
        places, labels = ends - sizes / 2, [shorten(label, 16) for label in groups.labels]
    else:
        places = np.linspace(0.02, 0.98, 5) * width
        values = ordered.values[(places * len(rows) / width).astype(int)]
        labels = [shorten(key.levels[int(v)], 16) if key.levels else key.show(v) for v in values]
    room = np.diff(places).min(initial=width) / width
    upright = max(map(len, labels)) > 40 * room
    ax.set_xticks(places, labels, rotation=90 * upright, **literal(*labels))
    style.name_axis(ax.xaxis, f"rows, in the order of {shorten(key.name)}")


def _add_scale(ax: Axes, image: AxesImage, meaning: str) -> None:
    bar = ax.figure.colorbar(
        image, ax=ax, location="top", shrink=0.5, aspect=30, anchor=(0, 0), pad=0.02
    )
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=style.SMALL, labelcolor=style.MUTED, length=0)
    bar.ax.locator_params(nbins=4)
    style.name_axis(bar.ax.xaxis, meaning)
