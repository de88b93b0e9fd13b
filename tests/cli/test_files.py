"""One table, saved in every format and shape, gives one answer; and `--output` is safe."""

import csv
import json
import os
import shlex
import zipfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from typer.testing import CliRunner

import riata
from riata.cli.app import app

N = 80
rng = np.random.default_rng(0)
GENES = pl.DataFrame(rng.standard_normal((N, 5)) * [1, 1e-12, 1, 1, 1], schema=list("abcde"))
SAMPLES = pl.DataFrame(
    {
        "sample": [f"{i:03}" for i in rng.permutation(N)],
        "y": GENES["b"] * 1e12 + GENES["d"] ** 2 + 0.1 * rng.standard_normal(N),
        "batch": rng.choice(["one", "two"], N),
    }
)
MIXED = GENES.with_columns(
    SAMPLES["batch"].clone().scatter([3, 4], None),
    a=GENES["a"].clone().scatter([0, 7], None),
    smokes=GENES["d"].abs() > 1,
    day=pl.Series([date(2024, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 99, N)]),
    name=pl.Series([f"p{i}" for i in range(N)]),
    visit=pl.Series(np.arange(N) + 1),
    y=SAMPLES["y"],
)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(options, **more):
    return CliRunner().invoke(app, ["select", *shlex.split(options)], **more)


def answer(options, **more):
    result = run(f"{options} --target y -k 3 --json", **more)
    assert result.exit_code == 0, result.output or result.exception
    return json.loads(result.stdout)


def error(options):
    result = run(options)
    assert (result.exit_code, result.stdout) == (2, ""), result.exception
    return result.stderr


def assert_selects_like(found, X, y, **row_data):
    model = riata.HSICLasso(3).fit(X, y, **row_data)
    expected = {X.columns[j]: model.scores_[j] for j in model.indices_}
    assert {e["feature"]: e["score"] for e in found["selected"]} == pytest.approx(expected, 1e-3)
    assert found["n_samples"] == len(X)


def write_workbook(frame, path):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Read me").write(0, 0, "The data is on the next sheet.")
        book.add_worksheet("Data").write(0, 1, "A title")
        frame.write_excel(book, "Data", position=(2, 1))


def write_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", frame.write_csv())


WRITERS = {
    "t.csv": pl.DataFrame.write_csv,
    "[t]*.parquet" if os.name == "posix" else "[t].parquet": lambda f, p: f.write_parquet(p),
    "t.xlsx": write_workbook,
    "t.csv.zip": write_zip,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_mixed_table_in_each_format(name):
    WRITERS[name](MIXED.with_columns(MIXED["y"].clone().scatter([1, 2], None)), name)
    found = answer(f"{name} --output out.parquet")
    kept = MIXED.filter(~pl.int_range(N).is_in([1, 2]))
    assert_selects_like(found, kept.drop("y"), kept["y"])
    assert f"Rows with no value in 'y' are left out: 2 of {N}." in found["notes"]
    saved = pl.read_parquet("out.parquet")
    assert saved["feature"].to_list() == MIXED.columns
    relevance = riata.HSICLasso(3).fit(kept.drop("y"), kept["y"]).relevance_
    assert saved["relevance"][:-1].to_numpy() == pytest.approx(relevance, abs=1e-4)


def test_standard_input():
    assert_selects_like(answer("-", input=MIXED.write_csv()), MIXED.drop("y"), MIXED["y"])


def test_a_long_file_is_read_on_another_thread(monkeypatch):
    MIXED.write_csv("t.csv")
    expected = answer("t.csv")
    monkeypatch.setattr("riata.cli.selection._LONG_TEXT_BYTES", 0)
    assert answer("t.csv") == expected
    assert "Did you mean 'day'" in error("t.csv --target days")


def test_sheets():
    write_workbook(MIXED, "t.xlsx")
    assert "Sheet 'Data' is read" in answer("t.xlsx")["notes"][0]
    assert answer("t.xlsx --sheet data") == answer("t.xlsx --sheet 2")
    assert "The sheets are 'Read me', 'Data'" in error("t.xlsx --sheet Date")
    assert "'batch', line 4" in error("t.xlsx --target batch --task regression")
    assert "--sheet does not apply" in error("t.csv --sheet Data")


def genes_in_rows(frame):
    return frame.transpose(include_header=True, header_name="gene", column_names=SAMPLES["sample"])


@pytest.mark.parametrize("name", WRITERS)
def test_genes_in_rows_and_samples_in_another_order(name):
    WRITERS[name](genes_in_rows(GENES).insert_column(1, pl.Series("about", ["text"] * 5)), name)
    SAMPLES[2:].reverse().write_csv("s.csv")
    found = answer(f"{name} --transpose --samples s.csv --covariate batch")
    assert_selects_like(found, GENES[2:], SAMPLES["y"][2:], covariates=SAMPLES["batch"][2:])
    assert any(f"not in s.csv are left out, 2 of {N}" in note for note in found["notes"])


def test_a_row_of_labels_among_the_genes():
    frame = GENES.with_columns(
        y=pl.when(SAMPLES["y"] > 1).then(pl.lit("ill")).otherwise(pl.lit("well"))
    )
    genes_in_rows(frame.select("y", *"abcde").cast(pl.String)).rename({"gene": ""}).write_csv(
        "t.csv"
    )
    assert_selects_like(answer("t.csv --transpose"), GENES, frame["y"])


def test_row_numbers_do_not_match_two_files():
    GENES.select(SAMPLES["sample"], pl.all()).to_pandas().to_csv("t.csv")
    SAMPLES.reverse().select("y", "sample").to_pandas().to_csv("s.csv")
    assert_selects_like(answer("t.csv --samples s.csv"), GENES, SAMPLES["y"])


def test_samples_that_cannot_be_matched():
    GENES.select(SAMPLES["sample"], pl.all()).write_csv("t.csv")
    SAMPLES.select("y", id="sample").write_csv("s.csv")
    assert "No sample name is in both" in error("t.csv --samples s.csv --target y")
    assert_selects_like(answer("t.csv --samples s.csv --id id"), GENES, SAMPLES["y"])
    pl.concat([SAMPLES, SAMPLES[:1]]).write_csv("s.csv")
    assert f"both line 2 and line {N + 2}" in error("t.csv --samples s.csv --target y")
    SAMPLES.with_columns(a=1).write_csv("s.csv")
    assert "'a' is in both files" in error("t.csv --samples s.csv --target y --covariate a")


def test_a_npy_file_takes_its_samples_in_order():
    np.save("x.npy", GENES.to_numpy())
    SAMPLES.select("y").write_csv("s.csv")
    X = pl.DataFrame(GENES.to_numpy(), schema=[f"x{j}" for j in range(5)])
    assert_selects_like(answer("x.npy --samples s.csv"), X, SAMPLES["y"])
    SAMPLES[1:].write_csv("s.csv")
    assert f"{N - 1} rows for {N} samples" in error("x.npy --samples s.csv --target y")


@pytest.mark.parametrize("store", [np.array, sp.csr_matrix])
def test_anndata(store):
    anndata = pytest.importorskip("anndata")
    from riata.tables.files import read_table

    data = anndata.AnnData(store(GENES.to_numpy()), SAMPLES.to_pandas().set_index("sample"))
    data.var_names = GENES.columns
    data.write_h5ad("t.h5ad")
    found = answer("t.h5ad --covariate batch --output out.json")
    assert_selects_like(found, GENES, SAMPLES["y"], covariates=SAMPLES["batch"])
    assert pl.read_json("out.json")["feature"].to_list() == ["y", "batch", *"abcde"]
    assert sp.issparse(read_table(Path("t.h5ad")).matrix(["a"])) == (store is sp.csr_matrix)


def test_categorical():
    codes = pl.Series("code", np.digitize(SAMPLES["y"], [-1, 0, 1, 2]) * 7 % 5)
    GENES.with_columns(codes, SAMPLES["y"]).write_csv("t.csv")
    X = GENES.with_columns(codes.cast(pl.String).cast(pl.Categorical))
    assert_selects_like(answer("t.csv --categorical code"), X, SAMPLES["y"])


@pytest.mark.parametrize("european", [False, True])
def test_a_stray_word_is_named_and_can_be_a_gap(european):
    spoilt = GENES["d"].cast(pl.String).scatter(5, "broken")
    text = GENES.with_columns(spoilt, SAMPLES["y"]).write_csv()
    Path("t.csv").write_text(text.replace(",", ";").replace(".", ",") if european else text)
    assert "line 7: 'broken' is not a number" in error("t.csv --target y")
    X = GENES.with_columns(GENES["d"].clone().scatter(5, None))
    assert_selects_like(answer("t.csv --missing broken"), X, SAMPLES["y"])


@pytest.mark.parametrize("name", [*WRITERS, "t.npz"])
def test_too_large_for_memory(name, monkeypatch):
    WRITERS.get(name, lambda _, path: np.savez(path, X=GENES.to_numpy()))(MIXED, name)
    monkeypatch.setattr("riata.tables.limits._ALWAYS_FITS", 0)
    monkeypatch.setattr("riata.tables.limits.free_memory", lambda: 1000)
    assert "GB of memory" in error(f"{name} --target y")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.h5ad", "t.npy", "t.zip"])
def test_a_damaged_file(name):
    Path(name).write_text("a,y\n1,2\n")
    assert "damaged" in error(f"{name} --target y")


def test_output_runs_no_formula_and_keeps_its_accents():
    names = ["=1+1", "a;+1", "-b", "@c", "年齢"]
    GENES.rename(dict(zip("abcde", names, strict=True))).hstack(SAMPLES).write_csv("t.csv")
    answer("t.csv --drop sample --covariate batch --output out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["feature"] for row in rows[:5]] == ["'=1+1", "a;'+1", "'-b", "'@c", "年齢"]
    assert [row["status"] for row in rows[5:]] == ["dropped", "target", "covariate"]
    assert not any(cell.startswith(("=", "-b", "@")) for row in rows for cell in row.values())
    answer("t.csv --drop sample --output out.json")
    assert [row["feature"] for row in json.loads(Path("out.json").read_text())][:5] == names


@pytest.mark.skipif(os.name != "posix", reason="needs links")
@pytest.mark.parametrize(
    ("output", "message"),
    [
        *((name, "is an input") for name in ("t.csv", "s.csv", "soft.csv", "hard.csv")),
        ("absent/out.csv", "Cannot write"),
        ("out.xlsx", "must end in"),
    ],
)
def test_output_is_refused_before_the_file_is_read(output, message):
    for name in ("t.csv", "s.csv"):
        Path(name).write_text("not a table")
    os.symlink("t.csv", "soft.csv")
    os.link("t.csv", "hard.csv")
    assert message in error(f"t.csv --samples s.csv --target y --output {output}")
    assert {path.read_text() for path in Path().iterdir()} == {"not a table"}


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    MIXED.write_csv("t.csv")
    Path("out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space left" in error("t.csv --target y --output out.csv")
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["out.csv", "t.csv"]


@pytest.mark.parametrize("marks", [",.", ";,"])
def test_a_code_for_a_gap_is_one_however_it_is_written(marks):
    table = GENES.with_columns(y=SAMPLES["y"])
    for name, gap in ("gaps.csv", None), ("coded.csv", -999.0):
        holed = {c: table[c].clone().scatter([k, 9], gap) for k, c in enumerate("dy")}
        text = table.with_columns(**holed).write_csv()
        Path(name).write_text(text.translate(str.maketrans(",.", marks)))
    assert answer("coded.csv --missing -999") == answer("gaps.csv")


@pytest.mark.parametrize(
    ("codes", "are_labels"),
    [(["02134", "10001", "94110"], True), (["0830", "1200", "1745"], False)],
)
def test_postcodes_are_labels_but_hours_are_numbers(codes, are_labels):
    which = np.arange(N) % 3
    GENES.with_columns(z=np.array(codes)[which], y=GENES["a"] + 3 * which).write_csv("t.csv")
    found = answer("t.csv --method lasso")["selected"][0]
    assert (found["feature"], list(found.get("levels") or [])) == ("z", codes * are_labels)


def test_samples_that_are_numbered_in_order_are_matched_by_number():
    numbers = [str(i + 1) for i in range(N)]
    SAMPLES.with_columns(sample=pl.Series(numbers)).reverse().write_csv("s.csv")
    GENES.transpose(include_header=True, column_names=numbers).write_csv("t.csv")
    np.savez("t.npz", X=GENES.to_numpy(), feature_names=GENES.columns, sample_names=numbers)
    for file in "t.csv --transpose", "t.npz":
        assert_selects_like(answer(f"{file} --samples s.csv"), GENES, SAMPLES["y"])


def test_ages_are_not_taken_for_the_numbers_of_samples():
    SAMPLES.with_columns(sample=pl.int_range(N)).write_csv("s.csv")
    GENES.select(pl.Series("age", 20 + np.arange(N) // 2), pl.all()).write_csv("t.csv")
    assert "has no column 'age'" in error("t.csv --samples s.csv --target y")


def test_genes_keep_their_names_beside_row_numbers():
    SAMPLES.write_csv("s.csv")
    genes_in_rows(GENES).with_row_index("", 1).write_csv("t.csv")
    assert_selects_like(answer("t.csv --transpose --samples s.csv"), GENES, SAMPLES["y"])


def test_one_workbook_holds_the_genes_and_the_samples():
    import xlsxwriter

    with xlsxwriter.Workbook("t.xlsx") as book:
        genes_in_rows(GENES).write_excel(book, "Counts")
        SAMPLES.reverse().write_excel(book, "Samples")
    assert_selects_like(answer("t.xlsx --transpose --samples t.xlsx"), GENES, SAMPLES["y"])


@pytest.mark.parametrize("role", ["", "--covariate t"])
def test_times_of_day_are_numbers(role):
    minutes = np.random.default_rng(1).integers(1440, size=N)
    table = GENES.with_columns(y=SAMPLES["y"] + minutes / 400)
    table.with_columns(t=minutes / 1440).write_csv("days.csv")
    clock = pl.Series([f"{m // 60:02}:{m % 60:02}" for m in minutes])
    table.with_columns(t=clock).write_csv("clock.csv")
    found, expected = (
        {entry["feature"]: entry["score"] for entry in answer(f"{name} {role}")["selected"]}
        for name in ("clock.csv", "days.csv")
    )
    assert found == pytest.approx(expected, rel=1e-4)
