"""The whole selection: search, settle the target's scale, search again, and rank."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from riata.dependence.scaling import normal_scores
from riata.runtime.arrays import Floats, Ints
from riata.stepwise.columns import LINE, MEDIUM, Columns
from riata.stepwise.model import Model
from riata.stepwise.response import Response, class_response, numeric_response
from riata.stepwise.screening import score_columns
from riata.stepwise.search import Search
from riata.stepwise.terms import Factors
from riata.stepwise.warping import rescaled

MAX_AUTO = 50
_MARGIN = 0.5
_SCALE_ROUNDS = 2
_SPARE = 2
_STAND_IN_COST = 1.5
RESTARTS, DEPTH, POOL, SPREAD, FILL = 0, 0, 0, 0, 1


class Selection(NamedTuple):
    columns: Ints
    """Best first."""
    shares: Floats
    """The share of the target's variance that each adds to those before it. Positive and falling."""
    n_supported: int
    """How many of the first columns the evidence justifies."""
    products: list[tuple[int, ...]]
    """The sets of columns that act together, among those."""


def select(columns: Columns, target: Floats, count: int | None) -> Selection:
    """`target` is the codes of classes, or has a row of numbers for each output."""
    has_classes = target.ndim == 1
    response = class_response(target.astype(np.int64)) if has_classes else _ranked_response(target)
    empty = Model(Factors(columns), response, {})
    marginal = score_columns(columns, empty).alone
    costs = np.full(columns.count, np.log(columns.count) + _MARGIN)
    most = min(MAX_AUTO if count is None else count + _SPARE, columns.count)

    search = _explore(columns, empty, costs, marginal, count, most)
    for _ in range(0 if has_classes else _SCALE_ROUNDS):
        known = set(search.best.columns)
        if not known:
            break
        search = _explore(columns, rescaled(search.best, target), costs, marginal, count, most)
        if set(search.best.columns) == known:
            break

    model = supported = search.best
    spread: list[int] = []
    if SPREAD and not has_classes and len(model.columns) < (count or most):
        spread = _spread_columns(columns, model, costs, most)
    wanted = len(model.columns) if count is None else count - len(spread)
    if len(model.columns) < wanted:
        costs = costs.copy()
        if FILL:
            favoured = marginal > costs
            favoured[model.columns] = True
            costs[favoured] = np.minimum(_STAND_IN_COST, costs[favoured])
        costs[spread] = np.inf
        start = search.by_size.get(wanted, model)
        search = Search(columns, model, costs)
        search.run(model, wanted, min(wanted + 1, columns.count), pairs=False)
        if start is not model and not set(spread) & set(start.columns):
            search.run(start, wanted, min(wanted + 1, columns.count), pairs=False)
        larger = [size for size in search.by_size if size >= wanted]
        model = search.by_size[min(larger, default=max(search.by_size))]
    elif len(model.columns) > wanted:
        model = search.by_size.get(wanted, model)
    order, gains = _ranked(search, model)
    n_supported = len(set(order) & set(supported.columns))
    order[n_supported:n_supported], gains[n_supported:n_supported] = spread, [0.0] * len(spread)
    products = [tuple(dict(term)) for term in supported.amplitudes if len(term) > 1]
    shares = _shares(np.array(gains), response.values.size)
    return Selection(np.array(order, np.int64)[:count], shares[:count], n_supported + len(spread), products)


def _ranked_response(outputs: Floats) -> Response:
    scores = np.array([normal_scores(row) for row in outputs])
    return numeric_response(scores, np.ones(outputs.shape[1]))


def _explore(
    columns: Columns, start: Model, costs: Floats, marginal: Floats, count: int | None, most: int
) -> Search:
    search = Search(columns, start, costs)
    search.run(start, 0, most)
    if POOL and len(search.best.columns) < (count or most):
        best = search.best
        pool = [j for j in np.argsort(-score_columns(columns, best).alone)[:POOL].tolist() if j not in best.columns]
        model = Model(best.factors, best.response, best.amplitudes | {((j, MEDIUM),): 0.1 for j in pool})
        while len(model.columns) > min(len(best.columns) + 2, most):
            model = search.drop_one(model)
        search.run(model, min(len(best.columns) + 4, most), most)
    tried: list[int] = []
    for _ in range(RESTARTS):
        best = search.best
        if len(best.columns) >= (count or most):
            break
        entered = search.run(best, min(len(best.columns) + DEPTH, most), most, tried)
        tried = tried + entered[:1] if search.best is best else []
    return search


def _spread_columns(columns: Columns, model: Model, costs: Floats, most: int) -> list[int]:
    errors, inflation = model.left_out_errors()
    sizes = np.linalg.norm(errors, axis=0) / np.sqrt(inflation) / model.response.root_weights
    if np.ptp(sizes) == 0:
        return []
    costs = costs + 1
    costs[model.columns] = 0
    start = Model(model.factors, _ranked_response(sizes[None]), {})
    search = Search(columns, start, costs)
    search.run(start, 0, most, pairs=False)
    return [column for column in search.best.columns if column not in model.columns]


def _ranked(search: Search, model: Model) -> tuple[list[int], list[float]]:
    """The columns, best first, by dropping the least useful in turn; and the evidence of each."""
    order: list[int] = []
    gains: list[float] = []
    while model.columns:
        smaller = search.drop_one(model)
        gone = [column for column in model.columns if column not in smaller.columns]
        order, gains = gone + order, [(model.evidence - smaller.evidence) / len(gone)] * len(gone) + gains
        model = smaller
    return order, gains


def _shares(gains: Floats, n_values: int) -> Floats:
    if len(gains) == 0:
        return gains
    unexplained = np.exp(-2 * np.cumsum(np.logaddexp(0, gains)) / n_values)
    # A column that only works with a later one shares that one's gain.
    shares = isotonic_regression(-np.diff(unexplained, prepend=1), increasing=False).x
    return np.maximum(shares, 1e-12) * (1 - 1e-9 * np.arange(len(shares)))
