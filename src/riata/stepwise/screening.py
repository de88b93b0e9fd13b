"""Score every column against a model's residuals, alone and in products with its terms.

A score is the gain in evidence that the column's sketch would bring, taking its rows as unrelated.
For a column alone, that is HSIC with the residuals, less what the model already knows of it.
"""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats
from riata.stepwise.columns import LINE, MEDIUM, Columns, Sketch
from riata.stepwise.model import Model
from riata.stepwise.terms import Term

# The prior variance of each wave, for a straight, a bent and a wiggly effect.
_PROFILES = np.array([[1, 0, 0, 0], [1, 1, 0.1, 0.02], [0.5, 0.5, 0.7, 0.4]], np.float32)
_SIGNAL = 15.0
"""The ratio of signal to noise, over all rows, of an effect that is only just found."""
_MAX_PARENTS, _MAX_PRODUCT_OUTPUTS, _MAX_EXPLAINED = 10, 3, 96
_COLUMN_COMPONENTS, _TERM_COMPONENTS = 2, 40


class Scores(NamedTuple):
    alone: Floats
    """One for each column."""
    products: Floats
    """A row for each column, with one for each of `parents`."""
    parents: list[Term]


def score_columns(columns: Columns, model: Model) -> Scores:
    root_weights = model.response.root_weights
    residuals = model.residuals * root_weights
    n_outputs, n_rows = residuals.shape
    explained = model.explained(_MAX_EXPLAINED) * root_weights
    probes = np.concatenate([residuals, explained], dtype=np.float32).T
    weights = np.square(root_weights, dtype=np.float32)
    prior = _PROFILES.T * np.float32(_SIGNAL / (n_rows * np.sqrt(n_outputs)))
    parents = _parents(model)
    product_probes, product_costs, members = _product_probes(model, parents)

    def score(sketch: Sketch) -> tuple[Floats, Floats]:
        squares = np.square(sketch.rows @ probes)
        information = np.square(sketch.rows) @ weights - squares[:, n_outputs:].sum(axis=1)
        variance = prior[sketch.wave]
        spread = 1 + variance * np.maximum(information, 0)[:, None]
        fit = squares[:, :n_outputs].sum(axis=1, keepdims=True) * variance / spread
        alone = sketch.by_column(fit - n_outputs * np.log(spread)).max(axis=1)

        n_lines, n_simple = np.searchsorted(sketch.wave, [1, 2])
        products = np.square(sketch.rows[:n_simple] @ product_probes) @ members - product_costs
        products[n_lines:] = np.maximum(products[n_lines:] - 2, 0)  # a bend must earn its place
        return alone, sketch.by_column(products)

    alone, products = zip(*columns.map_sketches(score), strict=True)
    return Scores(np.concatenate(alone) / 2, np.concatenate(products) / 2, parents)


def _parents(model: Model) -> list[Term]:
    """The model's products and its single columns, the strongest first."""
    parents: list[Term] = []
    for term in sorted(model.amplitudes, key=model.amplitudes.__getitem__, reverse=True):
        parents += [term] * (len(term) > 1) + [((column, LINE),) for column, _ in term]
    return list(dict.fromkeys(parents))[:_MAX_PARENTS]


def _product_probes(model: Model, parents: list[Term]) -> tuple[Floats, Floats, Floats]:
    """Residuals times each parent's components, each parent's cost, and which probes are whose."""
    root_weights = model.response.root_weights
    residuals = model.worst_residuals(_MAX_PRODUCT_OUTPUTS)
    n_rows = len(root_weights)
    probes, costs = [np.empty((0, n_rows))], []
    for parent in parents:
        if len(parent) == 1:
            rows, variances = model.factors.of_term(((parent[0][0], MEDIUM),))
            kept = slice(max(_COLUMN_COMPONENTS, np.count_nonzero(variances > variances[0] / 4)))
        else:
            (rows, variances), kept = model.factors.of_term(parent), slice(_TERM_COMPONENTS)
        rows = rows[kept][:_TERM_COMPONENTS] * root_weights
        signal = max(_SIGNAL, n_rows / 20) * variances[: len(rows)]
        rows *= np.sqrt(signal / (1 + signal) / (np.vecdot(rows, rows) + 1e-300))[:, None]
        probes.append((rows[:, None] * residuals).reshape(-1, n_rows))
        costs.append(len(residuals) * np.log1p(signal).sum())
    members = np.repeat(np.eye(len(parents), dtype=np.float32), list(map(len, probes[1:])), axis=0)
    return np.concatenate(probes, dtype=np.float32).T, np.array(costs, np.float32), members
