"""A model's columns in order, and how many of them its evidence justifies."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from riata.runtime.arrays import Floats
from riata.stepwise.columns import MEDIUM
from riata.stepwise.model import Model
from riata.stepwise.search import Search
from riata.stepwise.terms import term_of

_TILTS = 0.7 ** np.arange(10)
_MAX_PUSHES, _MAX_DRAWS = 512, 256
_CLEAR_GAIN, _CLEAR_SHARE = 5.0, 0.01


class Step(NamedTuple):
    """From one model to the next, in the order that dropping the least useful column reverses."""

    before: Model
    after: Model

    @property
    def columns(self) -> list[int]:
        return [column for column in self.after.columns if column not in self.before.columns]

    @property
    def gain(self) -> float:
        return self.after.evidence - self.before.evidence


def steps_to(search: Search, model: Model) -> list[Step]:
    steps = []
    while model.columns:
        steps.append(Step(search.drop_one(model), model))
        model = steps[-1].before
    return steps[::-1]


def supported(search: Search, proven: set[int]) -> tuple[Model, dict[int, float]]:
    """The best model once gains are put right; and by how much each dropped column's was wrong.

    The `proven` columns have passed already, on a scale with lighter tails.
    """
    steps = steps_to(search, search.best)
    excess = [0.0 if proven >= set(step.columns) else overstatement(step) for step in steps]
    models = [search.by_size[0], *(step.after for step in steps)]
    size = int(np.argmax(list(map(search.value, models)) - np.cumsum([0, *excess])))
    dropped = {j: excess[k] for k in range(size, len(steps)) for j in steps[k].columns}
    return models[size], dropped


def overstatement(step: Step) -> float:
    """How much of a step's gain comes from taking the noise to be normal and even.

    A rare value that meets a rare class is a far smaller surprise than a normal law makes it.
    The step's push on the fitted values is held, and the chance that it agrees so well with the
    residuals is bounded under their own distribution, and under their own spread row by row.
    """
    residuals = step.before.residuals
    push = residuals - step.before.scaled(step.after.errors)
    agreement, size = np.vdot(push, residuals), np.vdot(push, push)
    if agreement <= 0 or step.gain <= 0:
        return 0.0
    normal_rate = agreement**2 / (2 * size)
    tilts = _TILTS * (agreement / size)
    rate = np.max(tilts * agreement - _log_moments(push, residuals, tilts))
    return step.gain * (1 - min(rate / normal_rate, 1 / max(_unevenness(step), 1)))


def _unevenness(step: Step) -> float:
    """The variance of the errors where the step pushes, over their mean variance.

    Each row is left out, or its own error would steer the push on it.
    """
    if len(step.after.columns) == 1:  # if the column is noise, all rows are alike
        return 1.0
    before, after = (model.left_out_errors()[0] for model in step)
    push, errors = step.after.scaled(before - after), step.after.scaled(after)
    return np.square((push * errors).sum(axis=0)).sum() / np.vdot(push, push) / np.mean(errors**2)


def _log_moments(push: Floats, residuals: Floats, tilts: Floats) -> Floats:
    """For each tilt t, the sum over rows i of log E exp(t push_i . r), with r any residual."""
    push, repeats = _thinned(push, _MAX_PUSHES)
    draws, chances = _thinned(residuals, _MAX_DRAWS)
    chances /= chances.sum()
    draws -= (draws @ chances)[:, None]
    products = push.T @ draws
    tops = products.max(axis=1)
    products -= tops[:, None]
    return np.array([repeats @ (t * tops + np.log(np.exp(t * products) @ chances)) for t in tilts])


def _thinned(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """At most `count` columns, the largest among them, and how many each stands for."""
    order = np.argsort(-np.linalg.norm(rows, axis=0), kind="stable")
    if len(order) <= count:
        return rows.copy(), np.ones(len(order))
    half = count // 2
    rest = order[half:][np.argsort(rows[0, order[half:]], kind="stable")]
    evenly = rest[((np.arange(half) + 0.5) * len(rest) / half).astype(np.int64)]
    return rows[:, np.r_[order[:half], evenly]], np.repeat([1, len(rest) / half], half)


def interactions(model: Model) -> list[list[int]]:
    """The columns of each product that fits clearly better than their sum.

    With many rows, a slightly wrong scale of y is enough to favour a product.
    """
    found = []
    for product in (term for term in model.amplitudes if len(term) > 1):
        parts = (term_of({column: max(shape, MEDIUM)}) for column, shape in product)
        terms = dict.fromkeys(parts, model.amplitudes[product])
        terms |= {term: size for term, size in model.amplitudes.items() if term != product}
        added = Model(model.factors, model.response, terms)
        share = np.mean(added.errors**2) - np.mean(model.errors**2)
        if model.evidence - added.evidence > _CLEAR_GAIN and share > _CLEAR_SHARE:
            found.append([column for column, _ in product])
    return found


def shares(gains: list[float], n_values: int) -> Floats:
    """The falling, positive shares of variance that successive gains in evidence stand for."""
    if not gains:
        return np.empty(0)
    unexplained = np.exp(-2 * np.cumsum(np.logaddexp(0, gains)) / n_values)
    # A column that only works with a later one shares that one's gain.
    pooled = isotonic_regression(-np.diff(unexplained, prepend=1), increasing=False).x
    return np.maximum(pooled, 1e-12) * (1 - 1e-9 * np.arange(len(pooled)))
