"""Each experiment yields the rows of a table, its header first."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

import riata
from benchmarks.cases import PAPER_SETS
from benchmarks.problems import labelled
from benchmarks.recovery.problems import EASY, FIRST_SEED, HELD_OUT, SHAPES, TUNED, shuffled
from benchmarks.significance.problems import COLUMNS, TARGETS, table

Table = Iterator[list[str]]


class Settings(NamedTuple):
    runs: int
    only: str
    data: Path | None

    @property
    def seeds(self) -> range:
        return range(FIRST_SEED, FIRST_SEED + self.runs)

    def among(self, names) -> list[str]:
        return [name for name in names if re.search(self.only, name)]


def _selected(make, X, y, count):
    return make(count).fit(X, y).indices_


def _top_of_more(make, X, y, count):
    """As the HSIC Lasso paper ranks: the largest coefficients of a longer path."""
    return make(count + 10).fit(X, y).indices_[:count]


def _by_lasso(X, y, count):
    return riata.Lasso(alpha="min").fit(X, y).indices_[:count]


def _by_trees(X, y, count):
    forest = ExtraTreesClassifier if y.dtype.kind == "i" else ExtraTreesRegressor
    importances = forest(n_jobs=-1, random_state=0).fit(X, y).feature_importances_
    return np.argsort(-importances)[:count]


METHODS = {
    "KernelStepwise": partial(_selected, riata.KernelStepwise),
    "HSIC Lasso": partial(_top_of_more, riata.HSICLasso),
    "mRMR": partial(_selected, riata.MRMR),
    "mRMR, Parzen": partial(_selected, partial(riata.MRMR, information="parzen")),
    "extra trees": _by_trees,
    "SpAM": partial(_top_of_more, riata.SpAM),
    "Lasso": _by_lasso,
}


def tuned(settings: Settings) -> Table:
    """The share of the true features found, given their number, with its standard error."""
    return _recovery(TUNED, ["KernelStepwise", "HSIC Lasso"], settings)


def held_out(settings: Settings) -> Table:
    """The share of the true features found, given their number, with its standard error."""
    methods = ["KernelStepwise", "HSIC Lasso", "mRMR", "mRMR, Parzen", "extra trees"]
    return _recovery(HELD_OUT, methods, settings)


def shapes(settings: Settings) -> Table:
    """The share of the true features found, given their number, with its standard error."""
    return _recovery(SHAPES, ["Lasso", "SpAM", "mRMR", "HSIC Lasso", "KernelStepwise"], settings)


def _recovery(problems, methods: list[str], settings: Settings) -> Table:
    yield ["problem", *methods]
    for name in settings.among(problems):
        shares = []
        for seed in settings.seeds:
            X, y, true = shuffled(problems[name], seed)
            shares.append([np.isin(true, METHODS[m](X, y, len(true))).mean() for m in methods])
        yield [name, *map(_mean_and_error, np.transpose(shares))]


def easy(settings: Settings) -> Table:
    """The runs in which "auto" selects the true set, misses a true feature, or adds another."""
    yield ["problem", "runs", "the true set", "misses", "adds"]
    for name in settings.among(EASY):
        counts = np.zeros(3, int)
        for seed in settings.seeds:
            X, y, true = shuffled(EASY[name], seed)
            found, true = set(riata.KernelStepwise().fit(X, y).indices_), set(true)
            counts += found == true, not found >= true, not found <= true
        yield [name, str(settings.runs), *map(str, counts)]


def noise(settings: Settings) -> Table:
    """The runs in which "auto" selects nothing from 120 x 100 noise. Kinds of y take turns."""
    yield ["columns", "runs", "nothing selected"]
    for kind in settings.among(COLUMNS):
        n_empty = 0
        for seed, target in zip(settings.seeds, cycle(TARGETS.values())):
            rng = np.random.default_rng([seed, *kind.encode()])
            X, y = table(kind, rng, 120, 100), target(rng, 120)
            n_empty += len(riata.KernelStepwise().fit(X, y).indices_) == 0
        yield [kind, str(settings.runs), str(n_empty)]


def prediction(settings: Settings) -> Table:
    """Held-out accuracy on the top 10 features, under `compare`."""
    selectors = {"KernelStepwise": riata.KernelStepwise(), "HSIC Lasso": riata.HSICLasso()}
    yield ["data", "splits", *selectors, "splits won, tied, lost"]
    for name in settings.among([*PAPER_SETS, "madelon"]):
        problem = labelled(settings.data / f"{name}.mat")
        scores = riata.compare(
            selectors,
            problem.X,
            problem.y,
            n_features=10,
            n_splits=settings.runs,
            task="classification",
            baselines=False,
            per_split=True,
        )
        method, accuracy = np.asarray(scores["method"]), np.asarray(scores["accuracy"])
        ours, theirs = (accuracy[method == each] for each in selectors)
        record = ", ".join(str(np.sum(np.sign(ours - theirs) == sign)) for sign in (1, 0, -1))
        yield [name, str(settings.runs), f"{ours.mean():.3f}", f"{theirs.mean():.3f}", record]


def _mean_and_error(values) -> str:
    return f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(len(values)):.3f}"


EXPERIMENTS = {
    "tuned": tuned,
    "held-out": held_out,
    "shapes": shapes,
    "easy": easy,
    "noise": noise,
    "prediction": prediction,
}
