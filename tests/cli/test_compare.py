"""`riata compare`, and the nonlinear methods of `riata select`, give what the library gives."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse as sp
from typer.testing import CliRunner

import riata
from riata.cli.app import app

X, Y, _ = riata.make_data1(90, 6)
LABELS = np.where(Y > 2, "high", "low")
PATIENTS = np.arange(90) // 3
CLASSES = {"nocco": "NOCCOLasso", "ckta": "CKTA", "fvm": "FVM", "mrmr": "MRMR", "spam": "SpAM"}


@pytest.fixture
def run(tmp_path):
    def run(command, options, y=Y, **more):
        columns = dict(zip("abcdef", X.T, strict=True)) | {"y": y} | more
        pl.DataFrame(columns).write_csv(tmp_path / "data.csv")
        arguments = [command, str(tmp_path / "data.csv"), "--target", "y", *shlex.split(options)]
        return CliRunner().invoke(app, arguments)

    return run


def parsed(result):
    assert result.exit_code == 0, result.output or result.exception
    return json.loads(result.stdout)


def assert_same_selection(answer, model):
    selected = {entry["feature"]: entry["score"] for entry in answer["selected"]}
    assert list(selected) == ["abcdef"[j] for j in model.indices_]
    assert list(selected.values()) == pytest.approx(model.scores_[model.indices_], rel=1e-4)


@pytest.mark.parametrize("y", [Y, LABELS], ids=["numbers", "classes"])
@pytest.mark.parametrize("method", CLASSES)
def test_each_method_selects_as_its_class_does(run, method, y):
    answer = parsed(run("select", f"--method {method} -k 3 --json", y))
    assert_same_selection(answer, getattr(riata, CLASSES[method])(3).fit(X, y))
    assert "3 of 6 features" in run("select", f"--method {method} -k 3", y).stdout


def test_spam_takes_the_options_of_cross_validation(run):
    options = "--method spam --alpha min --folds 3 --seed 4 --groups id --json"
    model = riata.SpAM(alpha="min", cv=3, random_state=4).fit(X, Y, groups=PATIENTS)
    assert_same_selection(parsed(run("select", options, id=PATIENTS + 100)), model)


@pytest.mark.parametrize(
    ("y", "lasso", "score"), [(Y, riata.Lasso, "mse"), (LABELS, riata.LassoClassifier, "accuracy")]
)
def test_compare_gives_the_librarys_table(run, y, lasso, score):
    options = "--method hsic --method lasso -k 2 -k 4 --splits 2 --seed 3 --groups id --json"
    answer = parsed(run("compare", options, y, id=PATIENTS + 100))
    selectors = {"hsic": riata.HSICLasso(), "lasso": lasso()}
    table = riata.compare(selectors, X, y, [2, 4], n_splits=2, groups=PATIENTS, random_state=3)
    assert [(row["method"], row["m"]) for row in answer["results"]] == table["method", "m"].rows()
    assert [row[score] for row in answer["results"]] == pytest.approx(table[score].to_list())


def test_the_table_of_a_sparse_file_by_boosting(tmp_path):
    scipy.io.savemat(tmp_path / "s.mat", {"X": sp.csc_array(X), "Y": Y})
    options = shlex.split("--method mrmr -k 6 --splits 2 --boosting")
    shown = CliRunner().invoke(app, ["compare", str(tmp_path / "s.mat"), *options]).stdout
    row = riata.compare(riata.MRMR(), X, Y, 6, n_splits=2, model="boosting").row(0, named=True)
    assert f"{row['mse']:#.4g} +/- {row['mse_se']:#.4g}" in shown
    assert all(text in shown for text in ("all features", "random features", "gradient boosting"))


def test_a_warning_of_compare_names_the_column_and_the_line(run):
    wild = np.where(np.arange(90) == 70, 1e6, Y)
    result = run("compare", "--method spam -k 2 --splits 2", wild)
    assert "Warning: spam: Wild values of the target" in result.stderr
    assert "1e+06 at line 72" in result.stderr


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("compare", "-k 0", "-k must be 1 or more"),
        ("compare", "--splits 1", "--splits must be 2 or more"),
        ("compare", "--target a", "Give one --target"),
        ("compare", "--task classification", "Use --task regression"),
        ("select", "--method spam --target a", "Give one --target"),
        ("select", "--method spam --alpha bic", "1se or min"),
        ("select", "--method spam --keep a", "--keep does not apply"),
        ("select", "--method mrmr --covariate a", "--covariate does not apply"),
    ],
)
def test_bad_input_exits_with_its_cause(run, command, options, message):
    result = run(command, options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
