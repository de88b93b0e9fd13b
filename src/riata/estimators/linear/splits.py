"""From the `cv` argument to training and test rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from riata.glm.choosing.splits import can_fit, deal_folds
from riata.glm.choosing.workspace import Split
from riata.glm.problem import Problem
from riata.runtime.arrays import Bools, Ints

MIN_ROWS = 3


def make_splits(
    cv: Any, problem: Problem, groups: Ints | None, seed: int, note: Callable[[str], None]
) -> list[Split]:
    rows = problem.rows
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"Cross-validation needs at least {MIN_ROWS} rows; got n_samples={len(rows)}."
        )
    if cv is None or isinstance(cv, Integral):
        n_folds = 10 if cv is None else int(cv)
        if n_folds < 2:
            raise ValueError(f"cv must be 2 folds or more; got {cv!r}.")
        splits = deal_folds(problem, rows, n_folds, groups, np.random.default_rng(seed))
        if len(splits) < n_folds:
            units = "rows" if groups is None else "groups"
            note(f"There are only {len(splits)} {units}, so each is a fold of its own.")
    else:
        splits = _from_splitter(cv, problem, groups)
    usable = [split for split in splits if can_fit(problem, split)]
    if not usable:
        raise ValueError(
            "No cross-validation split can be fitted. Each needs test rows, and at least 2 "
            "training rows in which y varies; with groups, that takes at least 2 groups."
        )
    if len(usable) < len(splits):
        note(f"{len(splits) - len(usable)} of {len(splits)} folds had nothing to learn or to test.")
    return usable


def _from_splitter(cv: Any, problem: Problem, groups: Ints | None) -> list[Split]:
    stratified = problem.has_classes or problem.family.name == "cox"
    y = problem.labels if stratified else np.squeeze(problem.y.T)
    counted = problem.weights > 0
    splits: list[Split] = []
    if hasattr(cv, "__len__") and not isinstance(cv, str) and any(map(np.isscalar, cv)):
        raise ValueError(
            "cv must list (train, test) pairs of rows. For each row's fold, pass "
            "PredefinedSplit(folds)."
        )
    for sides in check_cv(cv).split(problem.X, y, groups):
        train, test = (_as_mask(np.asarray(side), len(counted)) for side in sides)
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv puts one of the groups on both sides of a split. Pass a number of folds, "
                "or a splitter that respects groups, such as GroupKFold."
            )
        splits.append(((train & counted).nonzero()[0], (test & counted).nonzero()[0]))
    return splits


def _as_mask(rows: Ints | Bools, n_rows: int) -> Bools:
    mask = np.zeros(n_rows, bool)
    try:
        mask[rows if rows.size > 0 else []] = True
    except IndexError as error:
        raise ValueError(f"A split of cv does not fit the {n_rows} rows of X: {error}.") from error
    if rows.dtype != bool and np.count_nonzero(mask) < rows.size:
        raise ValueError(
            "A split of cv lists a row twice, as a bootstrap does. Draw rows without replacement, "
            "as ShuffleSplit does."
        )
    return mask
