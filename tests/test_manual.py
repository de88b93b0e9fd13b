"""The examples in the manual run as printed."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"


def run_examples(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    return names


@pytest.mark.parametrize("page", ["linear-models.md", "glmnet.md"])
def test_the_examples_run_and_fit_boston(page):
    assert run_examples(page)["model"].r2_ > 0.69


def test_the_example_of_the_kernel_models_finds_data1s_features():
    assert sorted(run_examples("kernel-models.md")["spam"].indices_[:4]) == [0, 1, 2, 3]


def test_the_example_of_stability_selection_finds_data2s_features():
    assert sorted(run_examples("summary.md")["stable"].indices_) == [0, 1, 2]


def test_the_example_of_compare_beats_random_features():
    *selected, random, _ = run_examples("compare.md")["table"]["mse"]
    assert max(selected) < random


def test_the_example_of_dataframes_selects_whole_columns():
    assert list(run_examples("dataframes.md")["model"].get_feature_names_out()) == ["dose", "city"]


def test_the_example_of_the_plots_draws_data1s_features():
    ax = run_examples("plots.md")["ax"]
    pyplot.close("all")
    assert {"x0", "x1", "x2", "x3"} <= {label.get_text() for label in ax.get_yticklabels()}
