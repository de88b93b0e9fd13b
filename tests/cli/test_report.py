"""`--report`: one page that holds the answer, needs nothing else, and keeps names as text."""

import json
import shlex
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import riata
from riata.cli.app import app
from riata.cli.output.page import _verdict
from riata.cli.output.wording import number

NAMES = ["</style><script>alert(1)</script>", "$x_$ & {{7*7}}", "_発現量", '"><img src=x>']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1][0], []).append(data.strip())

    def says(self, words):
        return any(words in text for texts in self.texts.values() for text in texts)


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    columns = dict(zip(NAMES, X.T, strict=True))
    columns["twin"] = X[:, 0] + 0.3 * rng.normal(size=150)
    columns["flat"] = np.ones(150)
    columns["<i>y</i>"] = 2 * X[:, 0] - X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=150)
    pl.DataFrame(columns).write_csv(tmp_path / "my table.csv")
    return tmp_path / "my table.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(*arguments, report=tmp_path / "page.html"):
        arguments = [*map(str, arguments), "--report", str(report)]
        monkeypatch.setattr(sys, "argv", ["riata", *arguments])
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        return result, Page(report) if result.exit_code == 0 else None

    return run


def test_the_page_holds_the_answer_as_text_and_needs_nothing_else(run, file):
    settings = dict(dict.items(matplotlib.rcParams))
    result, page = run("select", file, "--target", "<i>y</i>", "-k", 3, "--json")
    selected = json.loads(result.stdout)["selected"]
    assert page.texts["h1"] == ["3 of 6 features selected for <i>y</i>"]
    assert page.texts["bdi"][:3] == [entry["feature"] for entry in selected]
    assert all(page.says(number(entry["score"])) for entry in selected)
    assert set(NAMES[1:3]) <= set(page.texts["text"])  # within the plots
    assert page.says(f"like {NAMES[0]} (0.9")
    assert page.says("Constant columns are never selected: 'flat'")
    assert shlex.split(page.texts["pre"][0]) == sys.argv
    assert page.says(f"riata {riata.__version__}")

    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = {a[name] for _, a in page.tags for name in ("href", "clip-path") if name in a}
    assert {link.strip("url()") for link in links if not link.startswith("data:")} <= {
        f"#{one}" for one in ids
    }
    assert dict(dict.items(matplotlib.rcParams)) == settings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--method", "lasso"], "Cross-validation"),
        (["--method", "spam", "-k", 1], "What each feature adds"),
        (["--stability", "-k", 1], "such features are noise"),
        (["--method", "stepwise"], "improves the joint model"),
        (["--method", "lasso", "--alpha", 1000], "None of 6 features selected"),
    ],
)
def test_each_method_shows_what_it_has(run, file, options, words):
    assert run("select", file, "--target", "<i>y</i>", *options)[1].says(words)


def test_an_empty_answer_shows_the_nearest_candidates(run, file):
    result, page = run("select", file, "--target", NAMES[3], "--json")
    nearest = [entry["feature"] for entry in json.loads(result.stdout)["nearest"]]
    assert page.texts["bdi"][: len(nearest)] == nearest
    assert page.says("The nearest candidates against the target")


def test_a_category_has_a_coefficient_for_each_level(run, file):
    table = pl.read_csv(file)
    table.with_columns(side=pl.Series(np.where(table["<i>y</i>"] > 0, "<up>", "down"))).write_csv(
        file
    )
    result, page = run("select", file, "--target", "<i>y</i>", "--method", "ridge", "--json")
    (side,) = [e for e in json.loads(result.stdout)["selected"] if e["feature"] == "side"]
    assert "<up>" in page.texts["bdi"]
    assert page.says(number(side["levels"]["<up>"]))


def test_compare(run, file):
    options = "--method", "mrmr", "-k", 1, "-k", 3, "--splits", 2, "--json"
    result, page = run("compare", file, "--target", "<i>y</i>", *options)
    best = json.loads(result.stdout)["results"][1]
    assert page.says(
        f"mrmr with 3 features scored best, with a mean squared error of {best['mse']:#.4g}"
    )
    assert "random features" in page.texts["text"]


def test_demo(run):
    _, page = run("demo")
    assert page.texts["bdi"][0] == "lstat"
    assert page.says("ethically troubled")


def test_a_page_that_cannot_be_written_is_refused_before_any_work(run, file, tmp_path):
    before = file.read_bytes()
    for report, cause in [
        (file, "is an input"),
        (tmp_path / "page.pdf", "must end in .html"),
        (tmp_path / "absent" / "page.html", "Cannot write"),
    ]:
        result, _ = run("select", file, "--target", "misspelt", report=report)
        assert result.exit_code == 2
        assert cause in result.stderr
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == before


def test_the_verdict_says_when_all_the_features_do_better():
    methods = ["hsic", "hsic", "lasso", "mrmr", "random features", "all features"]
    mse = [8.0, 2.8, 3.0, 5.0, 9.0, 0.4]
    table = pl.DataFrame({"method": methods, "m": [1, 5, 5, 5, 5, 9], "mse": mse, "mse_se": 0.5})
    assert _verdict(table, "mse") == (
        "Of the methods, hsic with 5 features scored best, with a mean squared error of 2.800. It "
        "is within a standard error of lasso. A model on all features did better, with 0.4000."
    )
