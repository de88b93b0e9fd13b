"""HSIC Lasso and NOCCO Lasso as the paper defines them, to tell what riata's departures cost.

No kernel is scaled to unit norm, nothing is clipped or ranked, and NOCCO whitens the target's
kernel as well as the features'.
"""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin

from riata.dependence.kernels.factors import column_factors
from riata.dependence.kernels.scaling import standardise
from riata.dependence.kernels.target import class_target, factor_target
from riata.solvers.homotopy import RESOLUTION, Entry, Segment, nonnegative_path

_FIRST_CANDIDATES = 1500


class LiteralLasso(SelectorMixin, BaseEstimator):
    """`epsilon` above 0 makes it NOCCO Lasso."""

    def __init__(self, n_features_to_select: int, task: str, epsilon: float = 0.0) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.epsilon = epsilon

    def fit(self, X: np.ndarray, y: np.ndarray) -> "LiteralLasso":
        if self.task == "regression":
            factor = column_factors(_standardised(y[:, None]), self.epsilon)[0]
            target = factor_target(factor, len(y))
        else:  # the centred delta kernel is a projection, which whitening only rescales
            target = class_target(np.unique(y, return_inverse=True)[1])
        rows, starts = column_factors(_standardised(X), self.epsilon)
        rows = rows[:, : len(X)] / np.float32(np.sqrt(1 if self.epsilon else len(X)))
        factors = np.split(rows, starts[1:-1])
        relevance = _products(target.factor, rows, starts[:-1])
        order, size = np.argsort(-relevance, kind="stable"), _FIRST_CANDIDATES
        while True:
            columns = order[:size]
            problem = _Kernels([factors[j] for j in columns], relevance[columns])
            last = nonnegative_path(problem, self.n_features_to_select, relevance.max() + 1)[-1]
            # A feature whose relevance is below alpha cannot be in the solution.
            if size >= (needed := np.sum(relevance > last.alpha)):
                break
            size = needed
        self.scores_ = np.zeros(X.shape[1])
        self.scores_[columns[last.variables]] = last.coef
        self.indices_ = columns[last.variables[np.argsort(-last.coef, kind="stable")]]
        return self

    def _get_support_mask(self) -> np.ndarray:
        return self.scores_ > 0


class _Kernels:
    """The path solver's problem, which tries every feature at every step."""

    def __init__(self, factors: list[np.ndarray], relevance: np.ndarray) -> None:
        self.factors, self.relevance = factors, relevance
        self.rows = np.concatenate(factors)
        self.starts = np.cumsum([0, *map(len, factors[:-1])])
        self.active: list[int] = []
        self.redundancy = np.empty((0, len(factors)))

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        gradient = self.relevance - segment.coef @ self.redundancy
        rate = segment.direction @ self.redundancy
        enters = (rate < 1) & (gradient - segment.alpha * rate > RESOLUTION * self.relevance)
        enters[self.active + barred] = False
        steps = np.full(len(rate), np.inf)
        steps[enters] = (segment.alpha - gradient[enters]).clip(0) / (1 - rate[enters])
        j = int(steps.argmin())
        if steps[j] >= segment.length:
            return None
        diagonal = _products(self.factors[j], self.factors[j], [0])[0]
        return Entry(j, steps[j], self.relevance[j], self.redundancy[:, j], diagonal)

    def activate(self, variable: int) -> None:
        self.active.append(variable)
        products = _products(self.factors[variable], self.rows, self.starts)
        self.redundancy = np.vstack([self.redundancy, products])

    def deactivate(self, position: int) -> None:
        del self.active[position]
        self.redundancy = np.delete(self.redundancy, position, axis=0)


def _standardised(X: np.ndarray) -> np.ndarray:
    points = np.array(X.T, np.float64, order="C")
    standardise(points, 1.0, winsorise=False)
    return points


def _products(factor: np.ndarray, rows: np.ndarray, starts) -> np.ndarray:
    """The inner products of one kernel with those whose factors begin at `starts` in `rows`."""
    cross = factor @ rows.T
    return np.add.reduceat(np.einsum("ij,ij->j", cross, cross), starts, dtype=np.float64)
