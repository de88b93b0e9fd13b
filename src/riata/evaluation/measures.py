"""What `compare` measures, and the standard errors of its means."""

import numpy as np

from riata.glm.layout import Layout
from riata.runtime.arrays import Floats, Ints, blocks

_BLOCK_COLUMNS = 512


def _unit_columns(X: Floats) -> Floats:
    """Centred and of length 1. A constant column is 0."""
    centred = X.astype(np.float64) - X[0]
    centred -= centred.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)


def correlation(truth: Floats, predicted: Floats) -> float:
    """Pearson's; 0 if either is constant."""
    return float(_unit_columns(np.column_stack([truth, predicted])).prod(axis=1).sum())


def redundancy_rate(X: Floats, layout: Layout | None = None) -> float:
    """The mean absolute correlation between two different features.

    For a category and a number that is the correlation ratio, and for two categories Cramer's V.
    """
    n_columns = X.shape[1]
    if n_columns < 2:
        return np.nan
    unit = _unit_columns(X)
    if layout is not None and layout.has_levels:
        unit *= np.sqrt(1 - X.mean(axis=0) * layout.is_level)
        squares = np.add.reduceat(
            np.add.reduceat((unit.T @ unit) ** 2, layout.starts), layout.starts, 1
        )
        ranks = np.where(squares.diagonal() > 0, squares.diagonal(), 1)
        pairs = np.triu_indices(len(squares), 1)
        return float(np.sqrt(squares / np.minimum.outer(ranks, ranks))[pairs].mean())
    total = sum(np.abs(unit[:, part].T @ unit).sum() for part in blocks(n_columns, _BLOCK_COLUMNS))
    return float(max(total - unit.any(axis=0).sum(), 0) / (n_columns * (n_columns - 1)))


def stability(selections: list[Ints], n_columns: int) -> tuple[float, float]:
    """Nogueira's measure, 1 for equal selections and 0 for random ones, with its jackknife error.

    It is 1 minus the variance of "is selected" between splits, over the variance that random
    selections of the same mean size have.
    """
    counts = np.bincount(np.concatenate(selections), minlength=n_columns).astype(np.float64)
    n_splits, total, squares = len(selections), counts.sum(), float(counts @ counts)

    def measure(n: int, total: float, squares: float) -> float:
        if n < 2 or total in (0, n * n_columns):
            return np.nan
        return 1 - (n * total - squares) / ((n - 1) * total * (1 - total / (n * n_columns)))

    without = [
        measure(n_splits - 1, total - len(chosen), squares - (2 * counts[chosen] - 1).sum())
        for chosen in selections
    ]
    return measure(n_splits, total, squares), float(np.sqrt((n_splits - 1) * np.var(without)))


def mean_and_error(values: Floats, test_to_train: float = 0.0) -> tuple[float, float]:
    """The mean of the values that are not NaN, and its standard error.

    Splits of one data set share their rows, so more of them do not take a score's error to 0.
    `test_to_train`, the ratio of the sides' sizes, allows for that as Nadeau and Bengio do.
    """
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return (float(known[0]) if len(known) else np.nan), np.nan
    return float(known.mean()), float(np.sqrt((1 / len(known) + test_to_train) * known.var(ddof=1)))
