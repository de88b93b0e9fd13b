"""The whole selection: search, settle the target's scale, search again, and rank."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.stepwise.columns import MEDIUM, Columns
from riata.stepwise.model import Model
from riata.stepwise.pairs import pair_limit
from riata.stepwise.ranking import interactions, shares, steps_to, supported
from riata.stepwise.response import class_response, rank_response
from riata.stepwise.search import Search
from riata.stepwise.terms import Factors
from riata.stepwise.warping import rescaled

# The log prior odds against a column are the log of their number, plus a margin. Against one that
# is related to the target, as a filler, they are far lower.
_MARGIN, _SPREAD_MARGIN, _FILLER_COST = 1.0, 1.0, 1.5
# With very many rows the slightest effect is significant. It must also explain this share of what
# is left.
_NEGLIGIBLE = 1e-3
_SCALE_ROUNDS, _SPARE_COLUMNS, _FIRST_REACH = 2, 2, 12
_POOL, _POOL_AMPLITUDE = 12, 0.1
# With more rows, a column that matters does not hide behind the noise columns.
_MAX_POOL_ROWS = 1000


class Selection(NamedTuple):
    columns: Ints
    """Best first."""
    shares: Floats
    """The share of the target's variance that each adds to those before it."""
    n_supported: int
    """How many of the first columns the evidence justifies."""
    products: list[list[int]]
    """The sets of those that act together."""
    spread: list[int]
    """Those that change only the spread of the target."""
    n_paired: int
    """How many columns the search for pairs covers."""


class _Found(NamedTuple):
    search: Search
    model: Model
    """The one that the evidence justifies."""
    costs: Floats
    """The search's, raised for the columns whose gain it overstated."""


def select(columns: Columns, target: Floats, most: int, *, exactly: bool) -> Selection:
    """Select `most` columns, or unless `exactly`, those of them that the evidence justifies.

    `target` is the codes of classes, or has a row of numbers for each output.
    """
    if columns.count == 0:
        return Selection(np.arange(0), np.empty(0), 0, [], [], 0)
    has_classes = target.ndim == 1
    response = class_response(target.astype(np.int64)) if has_classes else rank_response(target)
    costs = np.full(
        columns.count, max(np.log(columns.count) + _MARGIN, _NEGLIGIBLE * columns.n_rows / 2)
    )
    explorer = _Explorer(columns, most)
    empty = Model(Factors(columns), response, {})
    first = explorer.explore(empty, costs)
    found, spread = (first, []) if has_classes else explorer.refine(first, target, costs)
    search, model = found.search, found.model
    if exactly and len(model.columns) + len(spread) < most:
        related = first.search.marginal > first.costs
        search, model = explorer.fill(found, related, spread)
    steps = steps_to(search, model)
    order = [column for step in steps for column in step.columns]
    gains = [step.gain / len(step.columns) for step in steps for _ in step.columns]
    n_known = len(set(order) & set(found.model.columns))
    order[n_known:n_known], gains[n_known:n_known] = spread, [0.0] * len(spread)
    order = order[:most]
    products = [tuple(j for j in order if j in product) for product in interactions(found.model)]
    return Selection(
        np.array(order, np.int64),
        shares(gains, response.values.size)[:most],
        min(n_known + len(spread), most),
        [list(product) for product in dict.fromkeys(products) if len(product) > 1],
        spread,
        pair_limit(columns.n_rows, len(response.values)),
    )


@dataclass(frozen=True)
class _Explorer:
    columns: Columns
    most: int

    @property
    def _reach(self) -> int:
        """A search that overshoots can drop an early mistake."""
        return min(self.most + _SPARE_COLUMNS, self.columns.count)

    def explore(self, start: Model, costs: Floats) -> _Found:
        """Search ever further, while most of what is found holds up.

        With uneven noise, as from a rare class, noise columns seem to pay one after another.
        """
        search, proven = Search(self.columns, start, costs), set(start.columns)
        reach = min(max(_FIRST_REACH, 2 * len(proven)), self._reach)
        while True:
            self._sweep(search, start, reach)
            model, overstated = supported(search, proven)
            if reach == self._reach or 2 * len(model.columns) <= reach:
                break
            if len(search.best.columns) < reach - _SPARE_COLUMNS:
                break
            start, reach = search.best, min(2 * reach, self._reach)
        costs = costs.copy()
        costs[list(overstated)] += list(overstated.values())
        return _Found(search, model, costs)

    def _sweep(self, search: Search, start: Model, reach: int) -> None:
        """Forwards from `start`, then backwards from a pool of the best columns left."""
        search.run(start, 0, reach)
        best, size = search.best, len(search.best.columns)
        if size < min(self.most, reach) and self.columns.n_rows <= _MAX_POOL_ROWS:
            leading = np.argsort(-search.scores(best).alone)[:_POOL].tolist()
            pool = {((j, MEDIUM),): _POOL_AMPLITUDE for j in leading if j not in best.columns}
            model = Model(best.factors, best.response, best.amplitudes | pool)
            while len(model.columns) > size + _SPARE_COLUMNS:
                model = search.drop_one(model)
            search.run(model, size + 2 * _SPARE_COLUMNS, reach)

    def refine(self, found: _Found, target: Floats, costs: Floats) -> tuple[_Found, list[int]]:
        """Search again on better scales of a numeric target. Also returns the spread's columns."""
        found = self._rescale(found, target, costs)
        spread = self.spread_columns(found)
        if not spread:
            return found, spread
        # A column that changes the spread is often one half of a product.
        costs, model = costs.copy(), found.model
        costs[spread] = _FILLER_COST
        terms = model.amplitudes | {((j, MEDIUM),): _POOL_AMPLITUDE for j in spread}
        wider = self.explore(Model(model.factors, model.response, terms), costs)
        if set(wider.model.columns) <= {*model.columns, *spread}:
            return found, spread
        found = self._rescale(wider, target, costs)
        return found, self.spread_columns(found)

    def _rescale(self, found: _Found, target: Floats, costs: Floats) -> _Found:
        for _ in range(_SCALE_ROUNDS):
            known = set(found.model.columns)
            if not known:
                break
            found = self.explore(rescaled(found.model, target), costs)
            if set(found.model.columns) == known:
                break
        if 0 < len(found.model.columns) < self.most and self.columns.n_rows <= _MAX_POOL_ROWS:
            # The scale that evens out the noise can bend a weak additive effect out of sight.
            plain = self.explore(rescaled(found.model, target, warp=False), costs)
            if set(plain.model.columns) > set(found.model.columns):
                return plain
        return found

    def spread_columns(self, found: _Found) -> list[int]:
        """The other columns that explain the size of a model's errors."""
        model = found.model
        room = min(self.most, self.columns.count) - len(model.columns)
        errors, inflation = model.left_out_errors()
        sizes = np.linalg.norm(errors, axis=0) / np.sqrt(inflation) / model.response.root_weights
        # Rounding must not order errors that are equal.
        sizes = np.round(sizes / sizes.max(), 9)
        # What is left of an exact formula is the model's own error, not noise.
        is_exact = np.square(model.errors).sum(axis=1).max() < model.response.floor
        if room <= 0 or is_exact or np.ptp(sizes) == 0:
            return []
        costs = found.costs + _SPREAD_MARGIN
        costs[model.columns] = 0
        start = Model(model.factors, rank_response(sizes[None]), {})
        search = Search(self.columns, start, costs)
        search.run(start, 0, min(len(model.columns) + _FIRST_REACH, self._reach), pairs=False)
        return [j for j in supported(search, set())[0].columns if j not in model.columns][:room]

    def fill(self, found: _Found, related: Bools, taken: list[int]) -> tuple[Search, Model]:
        """Go on past the evidence. A stand-in for a chosen column serves better than noise."""
        wanted, costs = self.most - len(taken), found.costs.copy()
        related[found.model.columns] = True
        costs[related] = np.minimum(_FILLER_COST, costs[related])
        costs[taken] = np.inf
        search = Search(self.columns, found.model, costs)
        seen = found.search.by_size.get(wanted)
        for start in [found.model] + (
            [seen] if seen and not set(taken) & set(seen.columns) else []
        ):
            search.run(start, wanted, min(wanted + 1, self.columns.count), pairs=False)
        enough = [size for size in search.by_size if size >= wanted]
        return search, search.by_size[min(enough, default=max(search.by_size))]
