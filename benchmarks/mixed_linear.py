"""What categories and gaps cost the linear models, beside a plain array of the encoded size.

    python -m benchmarks.mixed_linear [--data DIR] [--only PATTERN] [--jobs N]

DIR holds adult.csv.gz and nhanes.csv.gz. With BENCHMARK_R set, cv.glmnet is timed on their model
matrices; an Adaptive Lasso there is a ridge cv.glmnet and then a weighted one. With --jobs 1 the
times are CPU times.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import riata
from riata.estimators.encoding import spread_levels
from riata.estimators.frames import read_features

_GLMNET = """
suppressMessages(library(glmnet)); a <- commandArgs(TRUE)
d <- matrix(readBin(a[1], "double", file.size(a[1]) / 8), as.integer(a[2]))
y <- d[, 1]; x <- as(d[, -1], "CsparseMatrix"); f <- rep_len(1:10, nrow(x))
cat(system.time({
  w <- rep(1, ncol(x))
  if (a[3] == "adaptive") {
    ridge <- cv.glmnet(x, y, family = "binomial", alpha = 0, foldid = f)
    w <- 1 / pmax(abs(coef(ridge, "lambda.min")[-1] * apply(d[, -1], 2, sd)), 1e-8)
  }
  cv.glmnet(x, y, family = "binomial", penalty.factor = w, foldid = f)
})[["user.self"]])
"""


def real_tables(folder: Path) -> Iterator[tuple[str, Any, Any]]:
    for name, target, leaks in ("adult", "income", []), ("nhanes", "Diabetes", ["DiabetesAge"]):
        table = pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None).drop_nulls(target)
        yield name, table.drop(target, *leaks), (table[target] == table[target].max()).to_numpy()


def made_tables() -> Iterator[tuple[str, Any, Any]]:
    rng = np.random.default_rng(0)
    for n_rows, n_columns in (500, 20), (100_000, 200), (300, 10_000):
        for share in 0.05, 0.4:
            X = rng.standard_normal((n_rows, n_columns))
            y = X[:, :5].sum(axis=1) + 2 * rng.standard_normal(n_rows)
            X[rng.random(X.shape) < share] = np.nan
            yield f"gaps-{n_rows}x{n_columns}-{share:.0%}", X, y
    for n_rows, n_columns in (500, 20), (100_000, 40), (300, 1000):
        codes = rng.integers(5, size=(n_rows, n_columns))
        y = rng.standard_normal(5)[codes[:, :5]].sum(axis=1) + 2 * rng.standard_normal(n_rows)
        text = pl.DataFrame(codes).select(pl.all().replace_strict(dict(enumerate("abcde"))))
        yield f"levels-{n_rows}x{n_columns}", text.cast(pl.Categorical), y


def model_matrix(X: Any) -> Any:
    matrix, schema = read_features(X)
    design = spread_levels(matrix, schema.n_levels)
    design = design.toarray() if hasattr(design, "toarray") else design
    return np.where(np.isnan(design), np.ma.masked_invalid(design).mean(axis=0).filled(0), design)


def seconds(model: Any, X: Any, y: Any) -> float:
    clock, times = time.process_time if model.n_jobs == 1 else time.perf_counter, []
    while len(times) < 3 and sum(times) < 3:
        start = clock()
        model.fit(X, y)
        times.append(clock() - start)
    return min(times)


def glmnet_seconds(rscript: str, plain: Any, y: Any, kind: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, plain].T.tofile(data := Path(folder, "data"))
        (script := Path(folder, "time.R")).write_text(_GLMNET)
        return float(subprocess.check_output([rscript, script, data, str(len(y)), kind]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--jobs", type=int, default=-1)
    options, rscript = parser.parse_args(), os.environ.get("BENCHMARK_R")
    print("| case | as given | plain array | ratio | cv.glmnet, one core |\n|---|---|---|---|---|")
    for tables in (real_tables(options.data) if options.data else [], made_tables()):
        for name, X, y in tables:
            for kind in "lasso", "adaptive":
                if not re.search(options.only, f"{name}-{kind}"):
                    continue
                is_real = y.dtype == bool
                make = "Adaptive" * (kind == "adaptive") + "Lasso" + "Classifier" * is_real
                model, plain = getattr(riata, make)(n_jobs=options.jobs), model_matrix(X)
                given, bare = seconds(model, X, y), seconds(model, plain, y)
                peer = (
                    f"{glmnet_seconds(rscript, plain, y, kind):.1f}" if rscript and is_real else ""
                )
                row = f"{name}-{kind}", f"{given:.3f}", f"{bare:.3f}", f"{given / bare:.1f}", peer
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
