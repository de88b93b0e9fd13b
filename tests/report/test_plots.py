"""What the plots draw is what the results and the data hold."""

import datetime
import io
import re
import subprocess
import sys
import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy.stats import CensoredData, ecdf

import riata
from riata.report.data import Column, group_rows
from riata.report.features import kaplan_meier
from riata.report.style import spread
from riata.report.text import feature_labels, literal

AWKWARD = ["$\\frac{a$ and $b_$", "_hidden", "<b>&amp;</b>", "line\nbreak"]


def axes():
    return Figure((6.4, 4.2), layout="constrained").add_subplot()


def texts(ax):
    """Render the figure, and return what it says."""
    ax.figure.savefig(io.BytesIO(), format="png")
    return [text.get_text() for text in ax.findobj(Text)]


def heights(ax, label):
    (found,) = [one for one in ax.get_lines() if one.get_label() == label]
    return found.get_ydata()


def rows(ax):
    """Without the numbers that key a similarity plot's columns to its rows."""
    return [re.sub(r"  \d$", "", label.get_text()) for label in ax.get_yticklabels()]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8)) * np.arange(1, 9)
    X[:, 7] = X[:, 0] + 0.3 * rng.normal(size=200)
    y = X[:, :4] @ [3, -1.5, 1, 0.8] + rng.normal(size=200)
    return pd.DataFrame(X, columns=[*AWKWARD, *"efg", "twin"]), y


@pytest.fixture(scope="module")
def lasso(data):
    return riata.Lasso().fit(*data)


@pytest.fixture(scope="module")
def hsic(data):
    return riata.HSICLasso(4).fit(*data)


def test_a_linear_path_is_drawn_per_standard_deviation_or_as_it_is(data):
    X, y = data
    path = riata.fit_path(X, y)
    coef, scale = path.coef.toarray()[:, 1], X["_hidden"].std(ddof=0)
    np.testing.assert_allclose(heights(path.plot(axes()), "_hidden"), coef * scale)
    np.testing.assert_allclose(heights(path.plot(axes(), standardize=False), "_hidden"), coef)


def test_several_classes_are_drawn_as_a_norm(data):
    X, y = data
    path = riata.fit_path(X, np.digitize(y, [-3, 3]), "multinomial", alphas=10)
    drawn = heights(path.plot(axes(), standardize=False), "_hidden")
    np.testing.assert_allclose(drawn, np.linalg.norm(path.coef.toarray()[..., 1], axis=1))


@pytest.mark.parametrize("name", ["HSICLasso", "FVM", "SpAM"])
def test_every_path_plots_itself_under_the_names_of_the_fit(data, name):
    path = getattr(riata, name)(4).fit(*data).path_
    np.testing.assert_allclose(heights(path.plot(axes()), "_hidden"), path.coef.toarray()[:, 1])


def test_a_wide_path_names_a_few_features_that_do_not_overlap():
    X = np.random.default_rng(0).normal(size=(30, 3000))
    ax = riata.fit_path(X, X[:, 0], l1_ratio=0, alphas=10).plot(axes())
    assert "x0" in texts(ax)
    assert len(ax.get_lines()) <= 101
    boxes = sorted((Text.get_window_extent(label) for label in ax.texts), key=lambda box: box.y0)
    assert len(boxes) == 12
    assert all(low.y1 <= high.y0 + 1 for low, high in pairwise(boxes))


def test_the_cv_curve_has_its_errors_and_both_alphas(lasso):
    ax, results = riata.plot_cv(lasso, axes()), lasso.cv_results_
    dots, _, (bars,) = ax.containers[0]
    np.testing.assert_allclose(dots.get_ydata().astype(float), results["mean"])
    np.testing.assert_allclose(np.ptp(np.array(bars.get_segments())[..., 1], 1), 2 * results["se"])
    marked = [line.get_xdata()[0] for line in ax.get_lines()[-2:]]
    assert marked == [lasso.alpha_1se_, lasso.alpha_min_]
    assert "held-out mean squared error" in texts(ax)


@pytest.mark.parametrize("plot", ["path", "scores", "relevance", "similarity", "heatmap"])
def test_names_stay_as_they_are_written(data, hsic, plot):
    arguments = {"similarity": data[:1], "heatmap": data}.get(plot, ())
    ax = axes()
    assert getattr(riata, f"plot_{plot}")(hsic, *arguments, ax=ax) is ax
    assert {*AWKWARD[:3], "line\\nbreak"} <= {*texts(ax), *rows(ax)}


def test_long_names_are_cut_but_stay_distinct():
    names = ["a" * 40 + middle + "z" * 40 for middle in "12"] + ["長" * 40]
    first, second, wide = feature_labels(names, range(3))
    assert first != second
    assert len(first) < 32
    assert len(wide) < 15


def test_japanese_is_drawn_in_a_font_that_has_it(lasso):
    if literal("発") == literal(""):
        pytest.skip("No Japanese font is installed.")
    names = [f"発現量{j}" for j in range(8)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each letter that it cannot draw
        assert "発現量0" in texts(riata.plot_scores(lasso, axes(), names=names))


def test_bars_are_the_scores(lasso):
    bars = riata.plot_scores(lasso, axes()).patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], lasso.scores_[lasso.indices_])


def test_stability_shows_the_runners_up_and_the_threshold(data):
    model = riata.StabilitySelection(riata.HSICLasso(3), n_subsamples=10).fit(*data)
    ax = riata.plot_stability(model, axes())
    expected = np.sort(model.frequencies_[model.frequencies_ > 0])[::-1]
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], expected)
    assert ax.get_lines()[0].get_xdata()[0] == model.threshold_


@pytest.mark.parametrize("selector", ["hsic", "lasso"])
def test_heatmaps_put_a_neighbour_beside_its_feature(data, selector, request):
    model = request.getfixturevalue(selector)
    ax = riata.plot_similarity(model, data[0], axes())
    first, twin = rows(ax).index(AWKWARD[0]), rows(ax).index("twin")
    assert abs(first - twin) == 1
    assert ax.images[0].get_array()[first, twin] > 0.7
    ax = riata.plot_heatmap(model, *data, axes())
    stripe = ax.images[0].get_array()[rows(ax).index("twin")]
    assert np.corrcoef(stripe, data[0]["twin"][np.argsort(data[1])])[0, 1] > 0.99


@pytest.mark.parametrize("library", [pd, pl])
def test_each_kind_of_column_against_classes_and_numbers(library):
    X = library.DataFrame(
        {
            "site": ["_a", "_a", "$b$", None] * 175,
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(700)],
            "dose": [None if i % 7 == 0 else float(i % 100) for i in range(700)],
        }
    )
    y = np.array(["ill", "well", "well", "ill", "well", "well", "well", "ill"] * 88)[:700]
    model = riata.HSICLasso(1).fit(X, y)
    site, days, dose = riata.plot_features(model, X, y, [0, 1, 2], [axes(), axes(), axes()])
    assert rows(site) == ["$b$ (175)", "_a (350)", "missing (175)"]
    np.testing.assert_allclose([bar.get_width() for bar in site.containers[0]], [0, 88 / 350, 1])
    assert rows(days)[0].startswith("2020-01-01 to 2020-03")
    assert rows(dose)[-1] == "missing (100)"

    y = np.arange(700) / 7
    model = riata.HSICLasso(1).fit(X, y)
    days, dose = riata.plot_features(model, X, y, ["day", "dose"], [axes(), axes()])
    assert "2021" in texts(days)
    assert "median of 100 missing" in texts(dose)
    assert dose.get_lines()[-1].get_ydata()[0] == np.median(y[::7])


@pytest.mark.parametrize(("count", "grid"), [(1, (1, 1)), (3, (1, 3)), (4, (2, 2)), (5, (2, 3))])
def test_panels_fill_their_grid_evenly(data, hsic, count, grid):
    panels = riata.plot_features(hsic, *data, features=range(count))
    assert panels[0].get_subplotspec().get_topmost_subplotspec().get_geometry()[:2] == grid


def test_many_rows_are_thinned_and_a_wild_one_is_off_the_scale():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    y = X[:, 0].copy()
    model = riata.Lasso(alpha=0.1).fit(X, y)
    (ax,) = riata.plot_features(model, sp.csr_array(X), y, ax=axes())
    dots, median = ax.get_lines()
    assert len(dots.get_xdata()) == 600
    np.testing.assert_allclose(median.get_ydata(), median.get_xdata())
    X[0, 0] = 1e6
    (ax,) = riata.plot_features(model, X[:100], y[:100], ax=axes())
    assert ax.get_xlim()[1] < 5
    assert "1 off the scale" in texts(ax)


def test_survival_curves_are_kaplan_meier():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=200), rng.normal(size=200)]
    y = np.c_[np.ceil(10 * rng.exponential(np.exp(-X[:, 0]))), rng.random(200) < 0.7]
    (ax,) = riata.plot_features(riata.Lasso(alpha=0.05, family="cox").fit(X, y), X, y, 0, axes())
    for level, curve in zip([0, 1], ax.get_lines(), strict=True):
        time, event = y[X[:, 0] == level].T
        expected = ecdf(CensoredData.right_censored(time, event == 0)).sf
        np.testing.assert_allclose(curve.get_ydata(), expected.evaluate(curve.get_xdata()))
    late_entry = np.array([[0, 0, 2], [1, 3, 4], [1, 1, 0.0]])
    np.testing.assert_allclose(kaplan_meier(*late_entry, np.array([0, 1, 3])), [1, 0.5, 0.25])


def test_spams_curves_share_a_scale(data):
    model = riata.SpAM(2).fit(*data)
    first, second = riata.plot_curves(model, ax=[axes(), axes()])
    expected = model.curve(int(model.indices_[0]))["effect"]
    np.testing.assert_allclose(first.get_lines()[-1].get_ydata(), expected)
    assert first.get_ylim() == second.get_ylim()


def test_spams_dates_and_categories():
    step = np.arange(300)
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(4 * i) for i in range(300)]
    X = pl.DataFrame({"day": days, "site": ["_a", "$b$", "c"] * 100})
    model = riata.SpAM(2).fit(X, np.sin(step / 60) + step % 3)
    day, site = riata.plot_curves(model, ["day", "site"], [axes(), axes()])
    assert "2022" in texts(day)
    assert rows(site) == ["$b$", "_a", "c"]
    np.testing.assert_allclose(site.get_lines()[-1].get_xdata(), model.curve("site")["effect"])


def test_compares_curves(data):
    table = riata.compare({"_$m$": riata.MRMR()}, *data, [1, 3], n_splits=2)
    ax = riata.plot_comparison(table, axes())
    np.testing.assert_allclose(heights(ax, "_$m$"), table["mse"][:2])
    assert {"_$m$", "all features", "random features"} <= set(texts(ax))
    with pytest.raises(ValueError, match="got 'accuracy'"):
        riata.plot_comparison(table, axes(), measure="accuracy")


def test_an_empty_selection_says_so(data):
    model = riata.Lasso(alpha=1e3).fit(*data)
    for ax in [
        riata.plot_path(model, axes()),
        riata.plot_scores(model, axes()),
        riata.plot_similarity(model, data[0], axes()),
        riata.plot_heatmap(model, *data, axes()),
        *riata.plot_features(model, *data, ax=axes()),
    ]:
        assert ax.texts[0].get_text().startswith("No feature")


def test_a_plot_that_cannot_be_made_names_the_cause(data, hsic):
    X, y = data
    with pytest.raises(ValueError, match="HSICLasso has no cross-validated curve"):
        riata.plot_cv(hsic)
    with pytest.raises(ValueError, match="not fitted"):
        riata.plot_scores(riata.HSICLasso())
    with pytest.raises(ValueError, match="columns that the selector was fitted on"):
        riata.plot_features(hsic, X[X.columns[::-1]], y, ax=axes())
    with pytest.raises(ValueError, match="names has 1 entries"):
        riata.plot_scores(hsic, names=["a"])


def test_matplotlib_loads_only_for_a_plot_and_keeps_its_settings():
    script = """
import sys, numpy, riata
path = riata.fit_path(numpy.eye(9), numpy.arange(9.0))
assert "matplotlib" not in sys.modules
import matplotlib; matplotlib.use("svg")
before = dict(matplotlib.rcParams)
figure = path.plot().figure
assert matplotlib.pyplot.gcf() is figure and dict(matplotlib.rcParams) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from([0, np.nan]) | st.floats(-1e12, 1e12), min_size=1, max_size=60),
    st.integers(2, 8),
)
def test_ranges_are_in_order_and_none_is_empty(values, most):
    values = np.array(values, float)
    groups, gaps = group_rows(Column("x", values), most), np.isnan(values)
    assert (groups.sizes > 0).all()
    assert len(groups.labels) <= most + gaps.any()
    assert (np.diff(groups.codes[np.argsort(values)]) >= 0).all()
    assert (np.array(groups.labels)[groups.codes] == "missing").tolist() == gaps.tolist()


@settings(max_examples=40)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=15))
def test_labels_keep_their_order_and_their_distance(wanted):
    places = spread(np.array(wanted), 0.06)[np.argsort(wanted, kind="stable")]
    assert (np.diff(places) > 0.06 - 1e-9).all()
    assert -1e-9 <= places[0] <= places[-1] <= 1 + 1e-9
