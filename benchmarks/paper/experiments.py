"""Each experiment yields the rows of a table, its header first."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

import riata
from benchmarks import problems
from benchmarks.paper import published
from benchmarks.paper.literal import LiteralLasso
from benchmarks.paper.published import ROWS, SETS, SIZES

METHODS = {
    "HSIC Lasso": riata.HSICLasso,
    "NOCCO Lasso": riata.NOCCOLasso,
    "SpAM": riata.SpAM,
    "FVM": riata.FVM,
    "mRMR": riata.MRMR,
    "cKTA": riata.CKTA,
}
GAUSSIAN_OUTPUT = "HSIC Lasso, Gaussian output"
VARIANTS = {
    GAUSSIAN_OUTPUT: partial(riata.HSICLasso, output_kernel="gaussian"),
    "literal HSIC Lasso": LiteralLasso,
    "literal NOCCO Lasso": partial(LiteralLasso, epsilon=1e-3),
}
LITERAL_RUNS = (
    *((name, "HSIC Lasso") for name in (*SETS, "trim32")),
    *((name, "NOCCO Lasso") for name in ("orlraws10P", "TOX-171", "trim32")),
)
GENERATORS = {"Data1": riata.make_data1, "Data2": riata.make_data2}
MIXED = "Data1, half the columns 0/1"
SYNTHETIC_RUNS = 100
SPLITS = {"HSIC Lasso": 100, "NOCCO Lasso": 100, "FVM": 15, "mRMR": 15, "cKTA": 15}
FEW_SPLITS = 10  # for the rest
SPARE_FEATURES = 10

Table = Iterator[list[str]]


def recovery(data: Path, scale: float) -> Table:
    """The share of the true features among the top 4 (Data1) or 3 (Data2)."""
    yield ["data", "method", "runs", *(f"n = {n}" for n in ROWS)]
    runs = _scaled(SYNTHETIC_RUNS, scale)
    for name, by_method in published.RECOVERY.items():
        for method, figures in by_method.items():
            shares = (_recovered(name, method, n, runs) for n in ROWS)
            yield [name, method, str(runs), *map(_cell, shares, figures)]


def widths(data: Path, scale: float) -> Table:
    """HSIC Lasso's recovery with other widths of the kernel on a feature."""
    yield ["data", "width", "runs", *(f"n = {n}" for n in ROWS)]
    runs = _scaled(SYNTHETIC_RUNS, scale)
    for name in GENERATORS:
        for width in 0.5, 1.0, 1.5:
            options = {} if width == 1 else {"width": width}
            shares = (_recovered(name, "HSIC Lasso", n, runs, **options) for n in ROWS)
            yield [name, str(width), str(runs), *map(_cell, shares)]


def accuracy(data: Path, scale: float) -> Table:
    """Held-out accuracy for each number of features m, and its mean over them."""
    yield ["data", "method", "splits", *(f"m = {m}" for m in SIZES), "mean"]
    for place, name in enumerate(SETS):
        for method, figures in published.ACCURACY.items():
            scores = _held_out(data / f"{name}.mat", method, scale)
            yield [name, method, *_by_size(scores, figures[place])]


def stratified(data: Path, scale: float) -> Table:
    """Mean accuracy when each class has its share of every test set, as `compare` has it."""
    methods = "HSIC Lasso", "NOCCO Lasso"
    yield ["data", "splits", *methods]
    for name in SETS[2:]:
        means = [
            _held_out(data / f"{name}.mat", m, scale / 2, StratifiedShuffleSplit).mean(axis=0)
            for m in methods
        ]
        figures = [published.ACCURACY[method][SETS.index(name)] for method in methods]
        yield [name, str(len(means[0])), *map(_cell, means, figures)]


def trim32(data: Path, scale: float) -> Table:
    """The correlation of TRIM32's held-out expression with its prediction."""
    yield ["method", "splits", *(f"m = {m}" for m in SIZES), "mean"]
    for method in METHODS:
        scores = _held_out(data / "trim32.npz", method, scale)
        yield [method, *_by_size(scores, published.TRIM32_CORRELATION.get(method))]


def output_kernel(data: Path, scale: float) -> Table:
    """HSIC Lasso's mean accuracy with the delta kernel, and with a Gaussian on the class codes."""
    yield ["data", "splits", "delta", "Gaussian", "difference"]
    for name in SETS:
        gaussian = _held_out(data / f"{name}.mat", GAUSSIAN_OUTPUT, scale).mean(axis=0)
        delta = _held_out(data / f"{name}.mat", "HSIC Lasso", scale).mean(axis=0)[: len(gaussian)]
        yield [name, str(len(gaussian)), *map(_cell, (delta, gaussian, delta - gaussian))]


def literal(data: Path, scale: float) -> Table:
    """The defaults beside the methods as the paper defines them, on the same splits."""
    yield ["data", "method", "splits", "riata", "as defined", "difference"]
    for name, method in LITERAL_RUNS:
        if name in SETS:
            file, figure = data / f"{name}.mat", published.ACCURACY[method][SETS.index(name)]
        else:
            file, figure = data / f"{name}.npz", published.TRIM32_CORRELATION[method]
        ours, theirs = (
            _held_out(file, m, scale).mean(axis=0) for m in (method, f"literal {method}")
        )
        cells = _cell(ours, figure), _cell(theirs, figure), _cell(theirs - ours)
        yield [name, method, str(len(ours)), *cells]


def literal_recovery(data: Path, scale: float) -> Table:
    """The same two, by the share of true features recovered from 100 rows."""
    yield ["data", "method", "runs", "riata", "as defined", "difference"]
    runs = _scaled(SYNTHETIC_RUNS, scale)
    for name in (*GENERATORS, MIXED):
        for method in "HSIC Lasso", "NOCCO Lasso":
            ours, theirs = (_recovered(name, m, 100, runs) for m in (method, f"literal {method}"))
            yield [name, method, str(runs), *map(_cell, (ours, theirs, theirs - ours))]


EXPERIMENTS = {
    e.__name__: e
    for e in (
        recovery,
        widths,
        accuracy,
        stratified,
        trim32,
        output_kernel,
        literal,
        literal_recovery,
    )
}


@cache
def _recovered(name: str, method: str, n_rows: int, runs: int, **options) -> np.ndarray:
    shares = []
    for seed in range(runs):
        X, y, true = GENERATORS["Data1" if name == MIXED else name](n_rows, random_state=seed)
        if name == MIXED:
            irrelevant = X[:, X.shape[1] // 2 :]
            irrelevant[:] = irrelevant > 0
        selector = _selector(method, len(true) + SPARE_FEATURES, "regression", **options).fit(X, y)
        shares.append(np.isin(true, selector.indices_[: len(true)]).mean())
    return np.array(shares)


@cache
def _held_out(file: Path, method: str, scale: float, splitter: type = ShuffleSplit) -> np.ndarray:
    """Scores as (sizes, splits). Every method gets the same splits."""
    has_classes = file.suffix == ".mat"
    problem = (problems.labelled if has_classes else problems.regression)(file)
    n_splits = _scaled(SPLITS.get(method.removeprefix("literal "), FEW_SPLITS), scale)
    task = "classification" if has_classes else "regression"
    table = riata.compare(
        _selector(method, max(SIZES), task),
        problem.X,
        problem.y,
        SIZES,
        cv=splitter(n_splits, test_size=0.2, random_state=0),
        task=task,
        baselines=False,
        per_split=True,
        progress=False,
    )
    return table["accuracy" if has_classes else "correlation"].to_numpy().reshape(len(SIZES), -1)


def _selector(method: str, size: int, task: str, **options):
    return (METHODS | VARIANTS)[method](size, task, **options)


def _scaled(runs: int, scale: float) -> int:
    return max(round(runs * scale), 2)


def _by_size(scores: np.ndarray, figure: float | None) -> list[str]:
    means = [f"{mean:.3f}" for mean in scores.mean(axis=1)]
    return [str(scores.shape[1]), *means, _cell(scores.mean(axis=0), figure)]


def _cell(values: np.ndarray, figure: float | None = None) -> str:
    """The mean, its standard error and the published figure; bold if two errors short of that."""
    mean, error = values.mean(), values.std(ddof=1) / np.sqrt(len(values))
    text = f"{mean:.3f} ± {error:.3f}"
    if figure is None:
        return text
    return f"**{text}** ({figure})" if mean + 2 * error < figure else f"{text} ({figure})"
