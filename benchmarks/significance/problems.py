"""Columns and targets that have nothing to do with each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Draw = Callable[[np.random.Generator, Any], Any]


def _with_gaps(rng: np.random.Generator, shape: Any) -> Any:
    return np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))


def _zipf_levels(rng: np.random.Generator, shape: Any) -> Any:
    shares = 1 / np.arange(1, 41) ** 1.5
    return rng.choice(40, shape, p=shares / shares.sum())


def _with_rare_class(rng: np.random.Generator, n_rows: int) -> Any:
    return rng.permutation(np.where(np.arange(n_rows) < 5, 2, np.arange(n_rows) % 2))


def _categories(codes: Any) -> Any:
    kind = pd.CategoricalDtype(range(codes.max() + 1))
    return pd.DataFrame(dict(enumerate(pd.Categorical.from_codes(c, dtype=kind) for c in codes.T)))


COLUMNS: dict[str, Draw] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "counts": lambda rng, shape: rng.poisson(1.0, shape).astype(float),
    "2% ones": lambda rng, shape: (rng.random(shape) < 0.02).astype(float),
    "95% zeros": lambda rng, shape: (rng.random(shape) < 0.05) * rng.exponential(size=shape),
    "10% gaps": _with_gaps,
    "40 even levels": lambda rng, shape: rng.integers(40, size=shape),
    "40 uneven levels": _zipf_levels,
}
TARGETS: dict[str, Draw] = {
    "numbers": lambda rng, n_rows: rng.normal(size=n_rows),
    "2 classes": lambda rng, n_rows: rng.permutation(np.arange(n_rows) % 2),
    "10 classes": lambda rng, n_rows: rng.permutation(np.arange(n_rows) % 10),
    "a class of 5": _with_rare_class,
}


def table(kind: str, rng: np.random.Generator, n_rows: int, n_columns: int) -> Any:
    """Columns of one of `COLUMNS`, or a "mixture" of them all."""
    if kind == "mixture":
        parts = [table(each, rng, n_rows, n_columns // len(COLUMNS)) for each in COLUMNS]
        return pd.concat(map(pd.DataFrame, parts), axis=1, ignore_index=True)
    cells = COLUMNS[kind](rng, (n_rows, n_columns))
    return _categories(cells) if "levels" in kind else cells


def batches(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
    """Four batches shift and scale the target and every column."""
    batch = rng.integers(4, size=n_rows)
    shifts, scales = 2 * rng.normal(size=(4, n_columns + 1)), rng.uniform(0.3, 2, (4, 1))
    cells = shifts[batch] + scales[batch] * rng.normal(size=(n_rows, n_columns + 1))
    return cells[:, 1:], cells[:, 0], {"covariates": batch}


def age(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
    """A number drives the target and every column."""
    z = rng.normal(size=(n_rows, 1))
    cells = z * rng.uniform(0.5, 1.5, n_columns + 1) + rng.normal(size=(n_rows, n_columns + 1))
    return cells[:, 1:], cells[:, 0], {"covariates": z}


def several(n_numbers: int) -> Callable[..., tuple[Any, Any, dict]]:
    """The effects of a sex, a site and some numbers add up, in the target and every column."""

    def draw(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
        levels = rng.integers([2, 3], size=(n_rows, 2))
        numbers = rng.normal(size=(n_rows, n_numbers))
        effect = levels.sum(axis=1) + numbers.sum(axis=1) / np.sqrt(max(n_numbers, 1))
        cells = effect[:, None] + rng.normal(size=(n_rows, n_columns + 1))
        return cells[:, 1:], cells[:, 0], {"covariates": np.column_stack([levels, numbers])}

    return draw


def subjects(
    even: bool, x_within: float, y_within: float, *, rare: bool = False
) -> Callable[..., tuple[Any, Any, dict]]:
    """Four rows a subject, on average. `x_within` and `y_within` are the spread inside one."""

    def draw(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
        n_subjects = n_rows // 4
        shares = rng.lognormal(0, 1, n_subjects)
        uneven = rng.choice(n_subjects, n_rows, p=shares / shares.sum())
        group = np.arange(n_rows) % n_subjects if even else uneven
        X = rng.normal(size=(n_subjects, n_columns))[group]
        X += x_within * rng.normal(size=X.shape)
        y = rng.normal(size=n_subjects)[group] + y_within * rng.normal(size=n_rows)
        if rare:
            X, y = (X > 1.2).astype(float), y >= np.quantile(y, 0.85)
        return X, y, {"groups": group}

    return draw


def slopes(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
    """Each subject drifts at its own rate over five visits, and is of one of two sites."""
    group, visit = np.divmod(np.arange(n_rows), 5)
    rates = rng.normal(size=(group.max() + 1, n_columns + 1))[group]
    cells = rates * (visit[:, None] - 2) + 0.3 * rng.normal(size=rates.shape) + group[:, None] % 2
    covariates = np.column_stack([visit, group % 2])
    return cells[:, 1:], cells[:, 0], {"groups": group, "covariates": covariates}


def pairs(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
    """Each subject is measured once in each class."""
    group, y = np.divmod(np.arange(n_rows), 2)
    levels = rng.normal(size=(group.max() + 1, n_columns))[group]
    return levels + 0.4 * rng.normal(size=levels.shape), y, {"groups": group}


def risk(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Any, Any, dict]:
    """A number drives the odds of a rare class, and of the ones in rare 0/1 columns."""
    z = rng.normal(size=(n_rows, 1))
    cells = z + rng.normal(size=(n_rows, n_columns + 1)) > 2
    return cells[:, 1:].astype(float), cells[:, 0], {"covariates": z}


DESIGNS = {
    "batches": batches,
    "a numeric covariate": age,
    "a numeric covariate, rare 0/1 and class": risk,
    "sex and site": several(0),
    "sex, site and age": several(1),
    "sex, site and 10 numbers": several(10),
    "pairs": pairs,
    "groups with their own slopes, and covariates": slopes,
    "even groups, both constant within": subjects(True, 0, 0),
    "even groups, y constant within": subjects(True, 1, 0),
    "even groups, both vary": subjects(True, 0.7, 0.7),
    "uneven groups, both constant within": subjects(False, 0, 0),
    "uneven groups, y constant within": subjects(False, 1, 0),
    "uneven groups, both vary": subjects(False, 0.7, 0.7),
    "even groups, rare 0/1 and class": subjects(True, 0, 0, rare=True),
    "uneven groups, rare 0/1 and class": subjects(False, 0, 0, rare=True),
}


def _as_levels(rng: np.random.Generator, X: Any) -> Any:
    return _categories(np.searchsorted(np.quantile(X, np.arange(1, 30) / 30), X))


# Each changes a cell on its own, so a design's columns stay as independent of y as they were.
FORMS: dict[str, Draw] = {
    "as drawn": lambda rng, X: X,
    "skewed": lambda rng, X: np.exp(1.5 * X / X.std()),
    "counts": lambda rng, X: np.round(X / X.std()).clip(0),
    "3% ones": lambda rng, X: (np.quantile(X, 0.97) <= X).astype(float),
    "30 levels": _as_levels,
    "10% gaps": lambda rng, X: np.where(rng.random(X.shape) < 0.1, np.nan, X),
}
