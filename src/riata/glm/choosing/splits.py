"""Cross-validation folds."""

import numpy as np

from riata.glm.choosing.workspace import Split
from riata.glm.problem import Problem
from riata.runtime.arrays import Ints, some


def deal_folds(
    problem: Problem, rows: Ints, n_folds: int, groups: Ints | None, rng: np.random.Generator
) -> list[Split]:
    """Shuffled folds of these rows that keep each group whole, stratified by class or event.

    The groups (or rows) are sorted by their rarest class and dealt out like cards.
    """
    units = (
        np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    )
    sizes = np.bincount(units)
    rarest = rarest_labels(units, problem.labels[rows])
    order = rng.permutation(len(sizes))
    order = order[np.lexsort((-sizes[order], rarest[order]))]
    n_folds = min(n_folds, len(sizes))
    fold_of = np.empty(len(sizes), np.int64)
    fold_of[order] = np.arange(len(sizes)) % n_folds
    by_row = fold_of[units]
    return [(rows[by_row != fold], rows[by_row == fold]) for fold in range(n_folds)]


def rarest_labels(units: Ints, labels: Ints) -> Ints:
    """For each unit of rows, the rank of its rarest label, from 0 for the rarest of all."""
    commonness = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(units.max() + 1, len(commonness))
    np.minimum.at(rarest, units, commonness[labels])
    return rarest


def can_fit(problem: Problem, split: Split) -> bool:
    """Whether a split has rows to test on, and its training rows have a finite model."""
    train, test = split
    if len(train) < 2 or len(test) == 0:
        return False
    if problem.is_gaussian:
        return True
    y = problem.y.take(train, axis=1)
    return some(y[2] if problem.family.name == "cox" else y != y[:, :1])


def within(splits: list[Split], rows: Ints) -> list[Split]:
    """The splits, cut down to these rows."""
    return [(train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in splits]
