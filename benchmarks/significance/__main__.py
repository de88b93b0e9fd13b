"""python -m benchmarks.significance {tail,plain,noise,designs,recovery,cost}"""

import argparse
import re
import time
import warnings

import numpy as np

import riata
from benchmarks.significance.problems import COLUMNS, DESIGNS, FORMS, TARGETS, table
from benchmarks.significance.splitting import dense_factor, tail_chances
from riata.dependence.kernels.scaling import normal_scores, standardise
from riata.evaluation.generators import make_data1, make_data2

METHODS = "HSICLasso", "NOCCOLasso", "CKTA", "FVM", "MRMR", "SpAM"
CHANCES = 1e-2, 1e-4, 1e-6


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def matching(names, pattern):
    return [name for name in names if re.search(pattern, name)]


def fit(options, X, y, k="auto", **row_data):
    task = "regression" if y.dtype.kind == "f" else "classification"
    model = getattr(riata, options.method)(k, task, n_jobs=options.jobs)
    model._explains = options.study == "cost"  # look-alikes and leaks change no selection
    return model.fit(X, y, **row_data)


def scaled(values):
    points = np.array([values], float)
    standardise(points, 1.0, winsorise=True)
    return points[0]


def tail(options):
    """The true chance of a p-value under each of CHANCES, over that chance."""
    row("column", *TARGETS)
    rng = np.random.default_rng(options.seed)
    for kind in matching(COLUMNS, options.kinds):
        cells = []
        for name, draw in TARGETS.items():
            X, y = table(kind, rng, options.rows, 1), draw(rng, options.rows)
            while len(np.unique(X)) == 1:
                X = table(kind, rng, options.rows, 1)
            model, x, coded = fit(options, X, y, 1), np.asarray(X)[:, 0], "levels" in kind
            epsilon = getattr(model, "epsilon", 0.0)
            first = dense_factor(x if coded else scaled(x), coded=coded, epsilon=epsilon)
            numeric = name == "numbers"
            second = dense_factor(scaled(normal_scores(y)) if numeric else y, coded=not numeric)
            levels = [model._significance.critical(np.array([0]), p)[0] for p in CHANCES]
            ratios = tail_chances(first, second, levels, rng) / CHANCES
            cells.append(", ".join(f"{ratio:.2f}" for ratio in ratios))
        row(kind, *cells)


def plain(options):
    """The same by plain counting: `p_values_` of 20,000 normal columns against many targets."""
    rng = np.random.default_rng(options.seed)
    X, chances = rng.normal(size=(options.rows, 20_000)), np.logspace(-1, -6, 6)
    counts = np.zeros(len(chances), int)
    for _ in range(options.runs):
        p_values = fit(options, X, rng.normal(size=options.rows)).p_values_
        counts += (p_values[:, None] <= chances).sum(axis=0)
    row("p at most", *(f"{chance:g}" for chance in chances))
    row("expected", *(f"{chance * X.shape[1] * options.runs:.0f}" for chance in chances))
    row("counted", *counts)


def noise(options):
    """The share of runs in which nothing is selected."""
    row("columns", *TARGETS)
    for kind in matching([*COLUMNS, "mixture"], options.kinds):
        rng = np.random.default_rng(options.seed)
        empty = np.zeros(len(TARGETS))
        for run in range(options.runs):
            if run % 20 == 0:
                X = table(kind, rng, options.rows, options.columns)
            fits = (fit(options, X, draw(rng, options.rows)) for draw in TARGETS.values())
            empty += [len(model.indices_) == 0 for model in fits]
        row(kind, *(f"{share:.1%}" for share in empty / options.runs))


def designs(options):
    """The same with covariates and groups, and the share of p-values under 0.001, over 0.001."""
    forms = matching(FORMS, options.kinds)
    row("design", *forms)
    for name in matching(DESIGNS, options.designs):
        rng, shares = np.random.default_rng(options.seed), np.zeros((len(forms), 2))
        for _ in range(options.runs):
            X, y, row_data = DESIGNS[name](rng, options.rows, options.columns)
            if options.classes and y.dtype.kind == "f":
                y = np.searchsorted(np.quantile(y, [0.3, 0.7]), y)
            for form, own in zip(forms, shares, strict=True):
                model = fit(options, FORMS[form](rng, X), y, **row_data)
                own += len(model.indices_) == 0, np.mean(model.p_values_ < 1e-3) / 1e-3
        row(name, *(f"{empty:.1%} ({ratio:.1f})" for empty, ratio in shares / options.runs))


def recovery(options):
    """The share of runs that select exactly the true set, a false feature, and too few."""
    row("problem", "exact", "with a false one", "without a true one")
    for name, make in {"Data1": make_data1, "Data2": make_data2}.items():
        counts = np.zeros(3)
        for seed in range(options.runs):
            X, y, true = make(options.rows, random_state=options.seed + seed)
            found, true = set(fit(options, X, y).indices_), set(true)
            counts += found == true, bool(found - true), bool(true - found)
        row(name, *(f"{share:.1%}" for share in counts / options.runs))


def cost(options):
    """The least processor time of a fit, in milliseconds."""
    row("shape", "10 features", "auto", "10 features and p-values")
    for shape in (100, 20), (200, 5000), (60, 20_000), (10_000, 1000), (1_000_000, 20):
        X, y, _ = make_data1(*shape)
        calls = (
            lambda X=X, y=y: fit(options, X, y, 10),
            lambda X=X, y=y: fit(options, X, y),
            lambda X=X, y=y: fit(options, X, y, 10).q_values_,
        )
        least = np.full(len(calls), np.inf)
        for _ in range(max(min(10**7 // X.size, 30), 2)):
            for k, call in enumerate(calls):
                start = time.process_time()
                call()
                least[k] = min(least[k], time.process_time() - start)
        row(shape, *(f"{1000 * seconds:.1f}" for seconds in least))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (tail, plain, noise, designs, recovery, cost)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--method", default=METHODS[0], choices=METHODS)
    parser.add_argument("--kinds", default="", help="a pattern for the kinds of column")
    parser.add_argument("--designs", default="", help="a pattern for the designs")
    parser.add_argument("--classes", action="store_true", help="cut the designs' targets in three")
    for name, default in {"rows": 200, "columns": 200, "runs": 200, "seed": 0, "jobs": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", riata.RiataWarning)
    studies[arguments.study](arguments)
