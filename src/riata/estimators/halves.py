"""Complementary pairs of half samples, and the bound on false selections that they allow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from riata.columns.sources import Source
from riata.estimators.base import seeded_copy
from riata.estimators.selector import Selector
from riata.glm.choosing.splits import rarest_labels
from riata.runtime.arrays import Floats, Ints
from riata.runtime.errors import withheld_warnings


@dataclass(frozen=True)
class Halves:
    """All that one repeat needs. Repeats share nothing else, so they can run anywhere."""

    selector: Any
    X: Any
    y: Any
    row_data: Mapping[str, Any]
    rows: Ints
    """The rows that take part. The next two have an entry for each."""
    units: Ints
    """Numbered from 0. Rows of one unit stay together."""
    strata: Ints
    seed: int

    def split(self, pair: int) -> tuple[Ints, Ints]:
        """The units are shuffled, sorted by their rarest stratum, and dealt out in turn."""
        rng = np.random.default_rng([self.seed, pair])
        rarest = rarest_labels(self.units, self.strata)
        order, first = rng.permutation(len(rarest)), np.zeros(len(rarest), bool)
        first[order[np.argsort(rarest[order], kind="stable")][::2]] = True
        return self.rows[first[self.units]], self.rows[~first[self.units]]

    def select(self, repeat: int) -> Ints:
        """The columns chosen on one half, best first. Repeats 2i and 2i + 1 make a pair."""
        rows = self.split(repeat // 2)[repeat % 2]
        selector = seeded_copy(self.selector, (self.seed + repeat) % 2**32)
        if isinstance(selector, Selector):
            selector._explains = False
        row_data = {name: _safe_indexing(data, rows) for name, data in self.row_data.items()}
        X = self.X.take_rows(rows) if isinstance(self.X, Source) else _safe_indexing(self.X, rows)
        try:
            with withheld_warnings():
                selector.fit(X, _safe_indexing(self.y, rows), **row_data)
        except ValueError as error:
            raise ValueError(
                f"Stability selection fits on halves of the rows, and a half of {len(rows)} could "
                f"not be fitted: {error}"
            ) from error
        if isinstance(selector, Selector):
            return selector.indices_
        return np.flatnonzero(selector.get_support())

    def select_with(self, X: Any, repeat: int) -> Ints:
        """For a worker, to which X came by another way."""
        return replace(self, X=X).select(repeat)


def false_selection_bound(thresholds: Any, n_pairs: int, size: float, n_columns: int) -> Floats:
    """The expected number of false features that reach each threshold, at most.

    `size` is the mean number that a half selects. This is the bound of Shah and Samworth (2013)
    for unimodal frequencies, and their bound with no such assumption where the first has no force.
    """
    step = 1 / (2 * n_pairs)
    # A frequency is a multiple of the step, so to reach a threshold is to reach the next multiple.
    tau = np.ceil(np.asarray(thresholds) / step - 1e-9) * step
    chance = (size / n_columns) ** 2
    general = 1 / (2 * tau - 1)
    with np.errstate(divide="ignore"):
        low = 1 / (2 * (2 * tau - 1 - step))
    unimodal = np.where(tau <= 0.75, low, 4 * (1 - tau + step) / (1 + 2 * step))
    holds = (chance <= 1 / 3) & (tau > 0.5 + max(1.5 * step, min(chance, step + 0.75 * chance)))
    return np.minimum(np.where(holds, unimodal, general) * chance, 1) * n_columns
