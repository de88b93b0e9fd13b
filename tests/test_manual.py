"""The examples in the README and the manual run as printed, and no page is left out.

A page's `python` blocks and `riata` commands run in order, in a folder of their own. A `text` block
straight after one is what it prints. To renew the pictures that they save, run this file with
`--basetemp=DIR` and copy them from there to docs/images.
"""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from typer.main import get_command
from typer.testing import CliRunner

import riata
from riata.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\S*)[^\n]*\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?")
# A line of usage, and one that would write to the shell's start-up files.
NOT_TO_RUN = re.compile(r"\bFILE\b|--install-completion")

# What a page's text says of its examples, given the names that they define.
CLAIMS = {
    "linear-models.md": lambda names: names["model"].r2_ > 0.69,
    "glmnet.md": lambda names: names["model"].r2_ > 0.69,
    "hsic-lasso.md": lambda names: sorted(names["selector"].indices_) == [0, 1, 2, 3],
    "kernel-models.md": lambda names: sorted(names["spam"].indices_[:4]) == [0, 1, 2, 3],
    "summary.md": lambda names: sorted(names["stable"].indices_) == [0, 1, 2],
    "compare.md": lambda names: names["table"]["mse"][:-2].max() < names["table"]["mse"][-2],
    "plots.md": lambda names: (
        {"x0", "x1", "x2", "x3"} <= {label.get_text() for label in names["ax"].get_yticklabels()}
    ),
}


def text_of(page):
    return PAGES[page].read_text("utf-8")


def write_users_files():
    """The files that the pages suppose a reader has."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 6)).round(3)
    signal = 3 * values[:, 0] + rng.normal(size=60)
    features = pl.DataFrame(values, schema=["age", *(f"g{j}" for j in range(5))])
    samples = pl.DataFrame(
        {
            "sample_id": [f"s{i}" for i in range(60)],
            "disease": np.where(signal > 0, "ill", "healthy"),
            "batch": rng.choice(["spring", "autumn"], 60),
        }
    )
    features.hstack(samples).write_csv("genes.csv")
    features.with_columns(price=signal).write_csv("houses.csv")
    days, died = np.exp(5 - signal / 3), rng.random(60) < 0.7
    features.with_columns(days=days, died=died).write_csv("trial.csv")
    by_gene = features.transpose(include_header=True, column_names=samples["sample_id"])
    Path("expression.tsv.gz").write_bytes(gzip.compress(by_gene.write_csv(separator="\t").encode()))
    samples.write_excel("patients.xlsx")


def run_commands(script):
    """Run the `riata` commands of a shell block, and return their standard output.

    Installing, testing and building the site are for .ci/run, and the benchmarks take too long.
    """
    printed = ""
    for command in re.split(r"\n|&&", script.replace("\\\n", " ")):
        program, *arguments = shlex.split(command, comments=True) or [""]
        if Path(program).name != "riata":
            assert not re.search(r"\briata (select|compare|demo)", command), "cannot be run"
        elif NOT_TO_RUN.search(command):
            root = get_command(app)
            parameters = root.commands.get(arguments[0], root).params
            assert set(re.findall(r"(?<![\w-])--?[\w-]+", command)) <= {
                option for parameter in parameters for option in parameter.opts
            }
        else:
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{command}\n{result.output}"
            printed += result.stdout
    return printed


def assert_same_output(printed, shown):
    """The same words, and numbers that differ by no more than their rounding might."""
    message = f"The example prints:\n{printed}"
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split(), message
    numbers = [[float(number) for number in NUMBER.findall(text)] for text in (printed, shown)]
    assert numbers[0] == pytest.approx(numbers[1], rel=1e-2), message


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in text_of(page)])
def test_the_examples_run_as_printed(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    request.addfinalizer(lambda: pyplot.close("all"))
    write_users_files()
    text, names = text_of(page), {}
    for block in BLOCK.finditer(text):
        language, code, shown = block.groups()
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # for a traceback
            exec(compile(lines_above + code, PAGES[page], "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = run_commands(code)
        else:
            assert language in {"text", "r", "{eval-rst}", "{include}", "{toctree}"}
            continue
        if shown is not None:
            assert_same_output(printed, shown)
    assert page not in CLAIMS or CLAIMS[page](names)


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"README.md", "index.md"}))
def test_each_page_is_in_the_readmes_table_and_the_sites_navigation(page):
    assert re.search(rf"^\| \[[^\]]+\]\(docs/{page}\) \|", text_of("README.md"), re.M)
    assert page.removesuffix(".md") in text_of("index.md").splitlines()


def test_each_public_name_is_in_the_api_reference():
    assert set(riata.__all__) <= {line.strip() for line in text_of("api.md").splitlines()}


def test_each_picture_is_shown_and_small():
    manual = "".join(map(text_of, PAGES))
    for picture in ROOT.glob("docs/images/*"):
        assert f"images/{picture.name})" in manual
        assert picture.stat().st_size < 80_000
