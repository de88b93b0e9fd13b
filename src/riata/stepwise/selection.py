"""The whole selection: search, settle the target's scale, search again, and rank."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from riata.dependence.scaling import normal_scores
from riata.runtime.arrays import Floats, Ints
from riata.stepwise.columns import Columns
from riata.stepwise.model import Model
from riata.stepwise.response import class_response, numeric_response
from riata.stepwise.search import Search
from riata.stepwise.terms import Factors
from riata.stepwise.warping import rescaled

MAX_AUTO = 50
_ROUNDS = 2


class Selection(NamedTuple):
    columns: Ints
    """Best first."""
    gains: Floats
    """Positive and falling."""
    n_supported: int
    """How many of the first columns the evidence justifies."""
    products: list[tuple[int, ...]]
    """The sets of columns that act together, among those."""


def select(columns: Columns, target: Floats | Ints, count: int | None) -> Selection:
    """`target` is the codes of classes, or has a row of numbers for each output."""
    if target.ndim == 1:
        response = class_response(target.astype(np.int64))
    else:
        scores = np.array([normal_scores(row) for row in target])
        response = numeric_response(scores, np.ones(columns.n_rows))
    most = min(MAX_AUTO if count is None else count + 2, columns.count)
    model = Model(Factors(columns), response, {})
    search = Search(columns, model)
    search.run(model, 0, most)
    for _ in range(_ROUNDS if target.ndim == 2 else 0):
        known = set(search.best.columns)
        if not known:
            break
        model = rescaled(search.best, target)
        search = Search(columns, model)
        search.run(model, 0, most)
        if set(search.best.columns) == known:
            break

    model = search.best
    if count is not None:
        if max(search.by_size) < count:
            search.run(search.by_size[max(search.by_size)], count, most)
        model = search.by_size[
            min((s for s in search.by_size if s >= count), default=max(search.by_size))
        ]
    return _ranked(search, model, count)


def _ranked(search: Search, model: Model, count: int | None) -> Selection:
    """Order the columns by dropping the least useful, one at a time."""
    order, gains, stages = [], [], [model]
    while model.columns:
        smaller = search.drop_one(model)
        gone = [column for column in model.columns if column not in smaller.columns]
        order += gone
        gains += [(model.evidence - smaller.evidence) / len(gone)] * len(gone)
        stages.append(model := smaller)
    supported = max(stages, key=search.value)
    # A column that only works with a later one shares that one's gain.
    shared = isotonic_regression(np.logaddexp(0, gains[::-1]), increasing=False).x
    falling = np.maximum(shared, 1e-6) * (1 - 1e-9 * np.arange(len(shared)))
    products = [tuple(dict(term)) for term in supported.amplitudes if len(term) > 1]
    ranked = np.array(order[::-1], np.int64)[:count]
    return Selection(ranked, falling[:count], min(len(supported.columns), len(ranked)), products)
