"""`riata select` gives what the estimators give, and refuses what it would have to ignore."""

import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse as sp
from typer.testing import CliRunner

import riata
from riata.cli.app import app
from riata.evaluation.datasets import load_boston

rng = np.random.default_rng(0)
X = rng.standard_normal((150, 6))
SIGNAL = X[:, 1] - 0.7 * X[:, 4]
FEATURES = dict(zip("abcdef", X.T, strict=True))
COLUMNS = {
    "price": SIGNAL + 0.3 * rng.standard_normal(150),
    "cost": X[:, 1] + rng.standard_normal(150),
    "state": np.where(SIGNAL + rng.logistic(size=150) / 2 > 0, "well", "ill"),
    "grade": np.digitize(SIGNAL + rng.standard_normal(150) / 2, [-0.5, 0.5]) + 1,
    "visits": rng.poisson(np.exp(1 + SIGNAL / 2)),
    "days": rng.exponential(np.exp(-SIGNAL)),
    "died": (rng.random(150) < 0.7).astype(int),
    "w": rng.uniform(0.5, 2, 150),
    "exposure": rng.normal(0, 0.2, 150),
    "patient": np.repeat([f"p{i}" for i in range(50)], 3),
    "site": np.tile(["north", "south"], 75),
}
SURVIVAL = np.column_stack([COLUMNS["days"], COLUMNS["died"]])


def invoke(path, options):
    return CliRunner().invoke(app, ["select", str(path), *shlex.split(options)])


@pytest.fixture
def select(tmp_path):
    """Run on a file of the features, the columns that `options` name, and `more`."""

    def select(options, **more):
        named = {name: column for name, column in COLUMNS.items() if name in options.split()}
        pl.DataFrame(named | FEATURES | more).write_csv(tmp_path / "data.csv")
        return invoke(tmp_path / "data.csv", options)

    return select


def parsed(result):
    assert result.exit_code == 0, result.output or result.exception
    return json.loads(result.stdout)


def names(answer):
    return [entry["feature"] for entry in answer["selected"]]


def assert_same(answer, model):
    assert names(answer) == ["abcdef"[j] for j in model.indices_]
    scores = [entry["score"] for entry in answer["selected"]]
    assert scores == pytest.approx(model.scores_[model.indices_], rel=1e-4)


def test_hsic_is_the_default_and_finds_a_square(select):
    result = select("--target y -k 2 --drop id --json", y=X[:, 2] ** 2, id=COLUMNS["patient"])
    answer = parsed(result)
    assert names(answer)[0] == "c"
    assert (answer["method"], answer["task"]) == ("hsic", "regression")
    assert (answer["n_samples"], answer["n_features"]) == (150, 6)
    assert [line.split(": ", 1)[1] for line in result.stderr.splitlines()] == answer["notes"]
    assert "--task regression" in result.stderr


@pytest.mark.parametrize(
    ("options", "arguments", "y", "covariates"),
    [
        ("--target state", {}, "state", None),
        ("--target grade --task regression", {"task": "regression"}, "grade", None),
        ("--target price --no-robust", {"robust": False}, "price", None),
        ("--target price --target cost", {}, "price cost", None),
        ("--target price --covariate site", {}, "price", COLUMNS["site"]),
    ],
)
def test_hsic_options(select, options, arguments, y, covariates):
    y = pl.DataFrame({name: COLUMNS[name] for name in y.split()})
    model = riata.HSICLasso(3, **arguments).fit(X, y, covariates=covariates)
    assert_same(parsed(select(f"{options} -k 3 --json")), model)


@pytest.mark.parametrize(
    ("options", "arguments", "row_data"),
    [
        ("lasso", {}, {}),
        ("lasso --alpha 0.02 --weights w", {"alpha": 0.02}, {"sample_weight": "w"}),
        ("lasso --alpha BIC --offset exposure", {"alpha": "bic"}, {"offset": "exposure"}),
        ("lasso --folds 4 --seed 3", {"cv": 4, "random_state": 3}, {}),
        ("lasso --folds 3 --groups patient", {"cv": 3}, {"groups": "patient"}),
        ("lasso --keep a", {"penalty_factor": [0, 1, 1, 1, 1, 1]}, {}),
        ("lasso -k 4", {"n_features_to_select": 4}, {}),
        ("elastic-net", {"l1_ratio": 0.5}, {}),
        ("elastic-net --l1-ratio 0.2", {"l1_ratio": 0.2}, {}),
        ("ridge", {"l1_ratio": 0}, {}),
        ("adaptive-lasso", {}, {}),
        ("adaptive-lasso --pilot ols", {"pilot": "ols"}, {}),
    ],
)
def test_linear_options(select, options, arguments, row_data):
    estimator = riata.AdaptiveLasso if "adaptive" in options else riata.Lasso
    row_data = {argument: COLUMNS[name] for argument, name in row_data.items()}
    model = estimator(**arguments).fit(X, COLUMNS["price"], **row_data)
    answer = parsed(select(f"--target price --json --method {options}"))
    assert_same(answer, model)
    assert answer["alpha"] == pytest.approx(model.alpha_)


@pytest.mark.parametrize(
    ("options", "family", "y"),
    [
        ("--target state", "binomial", COLUMNS["state"]),
        ("--target grade", "multinomial", COLUMNS["grade"]),
        ("--target grade --task regression", "gaussian", COLUMNS["grade"]),
        ("--target visits", "gaussian", COLUMNS["visits"]),
        ("--target visits --family poisson", "poisson", COLUMNS["visits"]),
        ("--target days --family gamma", "gamma", COLUMNS["days"]),
        ("--time days --event died", "cox", SURVIVAL),
        ("--target days --event died", "cox", SURVIVAL),
        ("--target price --target cost", "gaussian", np.c_[COLUMNS["price"], COLUMNS["cost"]]),
    ],
)
def test_families(select, options, family, y):
    estimator = riata.LassoClassifier if "nomial" in family else riata.Lasso
    answer = parsed(select(f"{options} --method lasso --json"))
    assert answer["family"] == family
    assert_same(answer, estimator(family=family).fit(X, y))
    table = select(f"{options} --method lasso").stdout
    assert f"({family}): {len(answer['selected'])} of 6 features, 150 rows" in table


@pytest.mark.parametrize(("method", "name"), [("hsic", "HSICLasso"), ("lasso", "Lasso")])
def test_stability(select, method, name):
    selector = getattr(riata, name)(n_features_to_select=2)
    model = riata.StabilitySelection(selector, random_state=3)
    model.fit(X, COLUMNS["price"], groups=COLUMNS["patient"])
    options = f"--target price --method {method} -k 2 --stability --seed 3 --groups patient --json"
    answer = parsed(select(options))
    assert_same(answer, model)
    assert answer["stability"]["false_selections_bound"] == model.false_selections_bound_


def test_by_default_the_data_says_how_many(select):
    assert names(parsed(select("--target price --json"))) == ["b", "e"]
    empty = parsed(select("--target exposure --json"))
    model = riata.HSICLasso().fit(X, COLUMNS["exposure"])
    assert empty["selected"] == []
    assert [entry["feature"] for entry in empty["nearest"]] == ["abcdef"[j] for j in model.nearest_]
    result = select("--target exposure")
    assert "These came nearest" in result.stdout
    assert "no column depends on the target" in result.stderr


def test_groups_reach_the_p_values(select):
    model = riata.HSICLasso(3).fit(X, COLUMNS["cost"], groups=COLUMNS["patient"])
    selected = parsed(select("--target cost --groups patient -k 3 --json"))["selected"]
    assert [e["p_value"] for e in selected] == pytest.approx(model.p_values_[model.indices_], 1e-3)


def test_stepwise(select):
    model = riata.KernelStepwise().fit(X, COLUMNS["price"])
    assert_same(parsed(select("--target price --method stepwise -k auto --json")), model)


def test_the_answer_names_look_alikes_and_leaks(select):
    twin = X[:, 1] + 0.3 * np.roll(X[:, 0], 1)
    answer = parsed(select("--target price -k 2 --json", twin=twin))
    assert [other["feature"] for other in answer["selected"][0]["redundant"]] == ["twin"]
    assert answer["left_out"] == {"weak": 4, "redundant": 1}
    assert re.search(r" b .* twin", select("--target price -k 2", twin=twin).stdout)
    result = select("--target price -k 2", total=2 * COLUMNS["price"])
    assert "Warning: Likely leak: the target is all but determined" in result.stderr


def test_strata(select):
    model = riata.Lasso(0.05, family="cox").fit(X, SURVIVAL, strata=COLUMNS["site"])
    options = "--time days --event died --strata site --method lasso --alpha 0.05 --json"
    assert_same(parsed(select(options)), model)


def test_coefficients_say_which_class_they_favour(select):
    table = select("--target state --method lasso").stdout
    assert "log odds of 'well' against 'ill'" in table
    best = parsed(select("--target grade --method lasso --json"))["selected"][0]
    assert best["feature"] == "b"
    assert best["coefficient"]["1"] < 0 < best["coefficient"]["3"]


def test_a_category_has_a_coefficient_for_each_level(select):
    level = np.tile(["x", "y", "z"], 50)
    y = COLUMNS["price"] + 2 * (level == "z")
    more = {"a": level, "y": y}  # before the others, so that it moves their coefficients
    answer = parsed(select("--target y --method lasso --alpha 0.001 --json", **more))
    found = {entry["feature"]: entry for entry in answer["selected"]}
    design = np.c_[X[:, 1:], level == "y", level == "z", np.ones(150)]
    b, _, _, e, _, of_y, of_z, _ = np.linalg.lstsq(design, y)[0]
    levels = found["a"]["levels"]
    coefficients = [found[name]["coefficient"] for name in "be"]
    contrasts = [levels[name] - levels["x"] for name in "yz"]
    assert coefficients + contrasts == pytest.approx([b, e, of_y, of_z], abs=0.01)
    assert "= z" in select("--target y --method lasso", **more).stdout


def test_ridge_k_shows_the_top_of_the_full_model(select):
    full = parsed(select("--target price --method ridge --json"))
    top = parsed(select("--target price --method ridge -k 2 --json"))
    assert top["selected"] == full["selected"][:2]
    assert any("Ridge drops no features" in note for note in top["notes"])


def test_a_long_ridge_table_is_cut_but_its_json_is_not(select):
    more = {f"noise{j}": np.roll(X[:, 0], j + 1) for j in range(54)}
    assert "... and 10 more" in select("--target price --method ridge", **more).stdout
    assert len(names(parsed(select("--target price --method ridge --json", **more)))) == 60


def test_an_identifier_is_not_a_target(select):
    result = select("--target id --method lasso", id=[f"s{i % 140}" for i in range(150)])
    assert result.exit_code == 2
    assert "140 different labels in 150 rows" in result.stderr


def test_the_table_shows_glmnets_boston_fit(tmp_path):
    features, medv, columns = load_boston()
    pl.DataFrame(features, schema=columns).with_columns(medv=medv).write_csv(tmp_path / "b.csv")
    table = invoke(tmp_path / "b.csv", "--target medv --method lasso --alpha 0.41587054295").stdout
    assert "8 of 13 features, 506 rows" in table
    assert re.search(r"RMSE 5\.0(29|30); R2 0\.7004", table)  # glmnet: 5.0295
    table = invoke(tmp_path / "b.csv", "--target medv --method lasso --alpha 0.02118501942").stdout
    assert re.search(r"\d +nox +[\d.]+ +-16\.58\s", table)
    assert "Intercept: 34.93" in table


@pytest.mark.parametrize("method", ["hsic", "lasso"])
def test_a_sparse_mat_file_answers_like_a_dense_npz(tmp_path, method):
    thinned = X * (np.abs(X) > 0.5)
    scipy.io.savemat(tmp_path / "s.mat", {"X": sp.csc_array(thinned), "Y": COLUMNS["price"]})
    np.savez(tmp_path / "d.npz", X=thinned, y=COLUMNS["price"])
    for name in ("s.mat", "d.npz"):
        answer = parsed(invoke(tmp_path / name, f"--method {method} -k 2 --drop x0 --json"))
        assert names(answer) == ["x1", "x4"]


@pytest.mark.parametrize("method", ["hsic", "lasso"])
def test_notes_name_the_columns_of_a_sparse_matrix(tmp_path, method):
    columns = np.c_[X, np.zeros((150, 2)), X[:, 1]]
    columns[9, 2] = 1e6
    scipy.io.savemat(tmp_path / "s.mat", {"X": sp.csc_array(columns), "Y": COLUMNS["price"]})
    notes = invoke(tmp_path / "s.mat", f"--method {method} -k 2 --drop x0").stderr
    assert "never selected: 'x6', 'x7'." in notes
    assert "not selected: 'x8'." in notes
    assert ("1e+06 in column 'x2'" in notes) == (method == "lasso")


def test_a_warning_is_printed_once(select):
    result = select("--target y -k 2", y=["odd", *COLUMNS["state"][1:]])
    assert result.stderr.count("'odd'") == 1
    assert result.stderr.count("Warning: ") == 1
    assert "odd" not in result.stdout


@pytest.mark.parametrize(
    "name", ["[bold]x[/red]", ":smile:", "\x1b[2Jx\x9b\u202e", "^x$", "n" * 200]
)
def test_names_stay_text(select, name):
    more = {name: SIGNAL, "y": COLUMNS["price"], f"{name}2": np.ones(150)}
    result = select("--target y -k 1", **more)
    spelt_out = name.encode("unicode_escape").decode()
    assert spelt_out in result.stdout
    assert spelt_out in result.stderr  # the note on the constant column
    assert result.output.replace("\n", "").isprintable()
    assert names(parsed(select("--target y -k 1 --json", **more))) == [name]


@pytest.mark.parametrize("method", ["hsic", "lasso"])
@pytest.mark.parametrize("name", ["^x$", "*"])
def test_a_category_named_like_a_pattern(select, name, method):
    more = {name: COLUMNS["site"], "y": COLUMNS["price"] + 5 * (COLUMNS["site"] == "north")}
    assert names(parsed(select(f"--target y --method {method} --json", **more)))[0] == name


def test_a_stray_word_among_a_few_codes_is_a_warning(select):
    codes = ["oops", *map(str, COLUMNS["grade"][1:])]
    assert "Warning: Text that is mostly numerals" in select("--target price", code=codes).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Name the column to explain with --target"),
        ("--target prize --drop price", "no column 'prize'. Did you mean 'price'?"),
        ("--target price --drop PRICE", "both --target and --drop"),
        ("--target price --method lasso --keep a --drop a", "both --drop and --keep"),
        ("--target price --drop a,b", "Repeat the option for each column"),
        ("--target price --method lasso --family gamma", "needs the target to be above 0"),
        ("--target price -k 0", "-k must be 1 or more"),
        ("--target price --alpha 1", "--alpha does not apply to --method hsic"),
        ("--target price --seed 0", "--seed does not apply to --method hsic"),
        ("--time days --event died", "--time does not apply to --method hsic"),
        ("--target price --method lasso --covariate a", "--covariate does not apply"),
        ("--target price --method ridge --l1-ratio 0.5", "--l1-ratio does not apply"),
        ("--target price --method elastic-net --l1-ratio nan", "--l1-ratio must be from 0 to 1"),
        ("--target price --method lasso --alpha best", "--alpha must be a number"),
        ("--target price --method lasso --alpha 1 -k 2", "both set the penalty"),
        ("--target price --method lasso --alpha aic --folds 5", "--folds is for cross-validation"),
        ("--target price --method lasso -k 2 --groups site", "--groups is for cross-validation"),
        ("--target days --method lasso --family cox", "needs --event"),
        ("--target days --method lasso --strata site", "needs --event"),
        ("--target days --method lasso --event died --family poisson", "for Cox models"),
        ("--target state --method lasso --family binomial --task regression", "Leave out --task"),
        ("--target state --method lasso --family poisson", "'state', line 2"),
        ("--target price --target state --method lasso", "'state', line 2"),
        ("--target price --target cost --method lasso --family gamma", "Only the gaussian"),
        ("--target price --method lasso -k 1 --keep a --keep b", "-k counts the 2 columns"),
        ("--target grade --method lasso --offset w", "--offset does not apply"),
        ("--target price --method lasso --weights b", "--weights is negative at line 2"),
        ("--target price --method adaptive-lasso -k 2 --folds 3", "--folds is for"),
        ("--target price --task classification", "--task regression"),
    ],
)
def test_bad_input_exits_with_one_message(select, options, message):
    result = select(options)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
