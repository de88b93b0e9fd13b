"""Plots along alpha: the solution path, and the curve of cross-validation."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes

from riata.dependence.lasso.path import HSICPath
from riata.estimators.linear.path import Path
from riata.glm.choosing.cross_validation import Curve
from riata.glm.choosing.scoring import LARGER_IS_BETTER
from riata.report import style
from riata.report.results import fitted, read_names
from riata.report.text import feature_labels
from riata.runtime.arrays import Floats, Ints
from riata.runtime.plottable import PlottablePath

_MOST_NAMED, _MOST_DRAWN = 15, 100
_SCORES = {
    "mse": "mean squared error",
    "mae": "mean absolute error",
    "auc": "AUC",
    "c-index": "C-index",
}


def plot_path(
    path: Any, ax: Axes | None = None, *, standardize: bool = True, names: Any = None
) -> Axes:
    """Each feature's coefficient as alpha falls.

    Up to 100 features are drawn, and the strongest dozen or so named. A feature with several
    coefficients, one for each class, output or level, is drawn as their norm.

    Parameters
    ----------
    path : path or estimator
        A path, or a fitted model with a `path_`, whose chosen alpha is then marked.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    standardize : bool
        Draw linear coefficients per standard deviation of their feature, not in its own units.
    names : list of str, optional
        The columns' labels. By default, those of the fit.
    """
    chosen, selected = None, np.empty(0, int)
    if not isinstance(path, PlottablePath):
        model, path = path, fitted(path, "path_", "solution path")
        chosen, selected = getattr(model, "alpha_", None), model.indices_
    ax = style.styled(ax)
    coef, meaning = _coefficients(path, standardize)
    columns = _strongest(coef if standardize else _coefficients(path, True)[0], selected)
    if len(columns) == 0:
        return style.say(ax, "No feature enters the path.")

    alphas, curves = path.alphas, coef[:, columns].toarray().T
    named = columns if len(columns) <= _MOST_NAMED else columns[: len(style.COLORS)]
    labels = feature_labels(read_names(names, path.feature_names, coef.shape[1]), named)
    colors = [
        style.COLORS[k % len(style.COLORS)] if len(selected) == 0 or j in selected else style.MUTED
        for k, j in enumerate(named)
    ]
    ax.axhline(0, color=style.FAINT, linewidth=0.8)
    marker = "o" if len(alphas) == 1 else None
    for curve, label, color in zip(curves, labels, colors, strict=False):
        width = 0.8 if color == style.MUTED else 1.6
        ax.plot(alphas, curve, color=color, linewidth=width, marker=marker, label=label)
    ax.plot(alphas, curves[len(labels) :].T, color=style.FAINT, linewidth=0.6, zorder=1)
    # Between its knots HSIC Lasso's path is straight in alpha itself.
    _alpha_axis(ax, alphas, logarithmic=not isinstance(path, HSICPath))
    style.name_axis(ax.yaxis, meaning)
    if chosen is not None:
        style.mark_x(ax, chosen, "chosen")
    ends = [(alphas[-1], curve[-1]) for curve in curves[: len(labels)]]
    style.label_at_right(ax, ends, labels, colors)
    return ax


def plot_cv(model: Any, ax: Axes | None = None) -> Axes:
    """The cross-validated score at each alpha, with one standard error either side.

    Lines mark the best alpha and the largest within one standard error of it. Along the top is
    the number of features in the model.

    Parameters
    ----------
    model : estimator
        A fitted model that chose alpha by cross-validation.
    ax : Axes, optional
        Where to draw. By default, a new figure.
    """
    results = fitted(model, "cv_results_", "cross-validated curve")
    if "width" in results:
        raise ValueError(f"{type(model).__name__} tunes a width too, so it has no single curve.")
    ax = style.styled(ax)
    alphas, mean, se = results["alpha"], results["mean"], results["se"]
    scoring = getattr(model, "scoring", "deviance")
    curve = Curve(mean[:, None], se[:, None], scoring in LARGER_IS_BETTER)
    bars: dict[str, Any] = {"ecolor": style.FAINT, "elinewidth": 1}
    ax.errorbar(alphas, mean, se, fmt="o", markersize=2.5, color=style.ACCENT, **bars)

    counted = "n_features" if "n_features" in results else "n_rows"
    sizes, unit = results[counted], counted.removeprefix("n_")
    lines, labels = [], []
    for rule, (place, _), color, dashes in [
        ("1se", curve.within_one_se(), style.CONTRAST, "--"),
        ("min", curve.best(), style.INK, ":"),
    ]:
        # A relaxed model's alphas are the best over all its mixes, and the curve is of one.
        alpha = getattr(model, f"alpha_{rule}_", alphas[place])
        size = sizes[np.argmin(np.abs(alphas - alpha))]
        lines.append(ax.axvline(alpha, color=color, linestyle=dashes, linewidth=1.3))
        labels.append(f"{rule}: alpha {alpha:.3g}, {size:,} {unit[: -1 if size == 1 else None]}")
    style.add_legend(ax, lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)

    _alpha_axis(ax, alphas, logarithmic=True)
    family = getattr(model, "family_", None if hasattr(model, "classes_") else "gaussian")
    scoring = "mse" if (scoring, family) == ("deviance", "gaussian") else scoring
    style.name_axis(ax.yaxis, f"held-out {_SCORES.get(scoring, scoring)}")
    top = ax.secondary_xaxis("top", color=style.FAINT)
    places = np.unique(np.linspace(0, len(alphas) - 1, 8).astype(int))
    top.set_xticks(alphas[places], [f"{size:,}" for size in sizes[places]])
    top.minorticks_off()
    top.tick_params(labelcolor=style.INK, labelsize=style.SMALL)
    style.name_axis(top.xaxis, f"{unit} in the model")
    return ax


def _coefficients(path: Any, standardize: bool) -> tuple[sp.csc_array, str]:
    """One number for each alpha and feature, and what it means."""
    if not isinstance(path, Path):
        meaning = "coefficient" if isinstance(path, HSICPath) else "size of the feature's curve"
        return sp.csc_array(path.coef), meaning
    coef = path.coef.tocoo()
    alphas, columns = coef.coords[0], coef.coords[-1]
    values = coef.data * path.feature_scale[columns] if standardize else coef.data
    meaning = "standardised coefficient" if standardize else "coefficient"
    widths, features = np.bincount(path.coef_features), path.coef_features[columns]
    shape, alone = (coef.shape[0], len(widths)), (widths[features] == 1) & (coef.ndim == 2)
    norms = sp.csc_array((values**2 * ~alone, (alphas, features)), shape).sqrt()
    signed = sp.csc_array((values * alone, (alphas, features)), shape)
    if not alone.all() or coef.ndim > 2:
        meaning = f"{meaning} (levels: norm)" if coef.ndim == 2 else f"norm of the {meaning}s"
    return norms + signed, meaning


def _strongest(coef: sp.csc_array, selected: Ints) -> Ints:
    """The columns to draw: those selected, and then by the area under their curves."""
    area = abs(coef).sum(axis=0)
    others = np.argsort(-area, kind="stable")[: np.count_nonzero(area)]
    return np.r_[selected, others[~np.isin(others, selected)]][:_MOST_DRAWN]


def _alpha_axis(ax: Axes, alphas: Floats, logarithmic: bool) -> None:
    if logarithmic and alphas.min() > 0:
        style.log_x(ax, alphas)
    ax.margins(x=0.02)
    ax.xaxis.set_inverted(True)
    style.name_axis(ax.xaxis, "alpha (the penalty, falling)")
