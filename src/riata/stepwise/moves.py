"""The changes to a model that are worth a trial."""

from collections.abc import Iterable, Iterator

import numpy as np

from riata.runtime.arrays import Floats
from riata.stepwise.columns import FINE, LINE, MEDIUM, WIDE
from riata.stepwise.model import Change, Model
from riata.stepwise.screening import Scores
from riata.stepwise.terms import Term, term_of, without

_N_ALONE, _N_PRODUCTS, _N_JOINS = 5, 4, 3
_SMALL_ORDER, _MAX_ORDER = 3, 8
# The scores are rough, but a column this far behind the best, as a share and in nats, is no rival.
_RIVAL_SHARE, _RIVAL_NATS = 0.5, 4.0
# Nor does a column gain more than this many times its score, and this many nats more.
_MOST_UNDERRATED, _MOST_NATS_MISSED = 3.0, 8.0


def entries(model: Model, scores: Scores, costs: Floats) -> Iterator[Change]:
    """Bring in one column, alone or in a product."""
    extra = costs - costs.min()
    alone, products = scores.alone - extra, scores.products - extra[:, None]
    alone[model.columns] = products[model.columns] = -np.inf
    top = max(alone.max(), products.max(initial=-np.inf))
    least = min(top, _RIVAL_SHARE * top) - _RIVAL_NATS
    for (column,) in _best(alone, _N_ALONE, least):
        yield from singles(column)
    for column, parent in _best(products, _N_PRODUCTS, least):
        yield from _products(model, scores.parents[parent], column)


def are_hopeless(model: Model, scores: Scores, costs: Floats) -> bool:
    """Whether every other column scores far below its cost, as noise does in a long table."""
    best = np.maximum(scores.alone, scores.products.max(axis=1, initial=0))
    return bool(np.delete(_MOST_UNDERRATED * best + _MOST_NATS_MISSED < costs, model.columns).all())


def singles(column: int) -> Iterator[Change]:
    for shape in (LINE, WIDE, MEDIUM):
        yield Change((), ((column, shape),))


def pair_entries(pairs: list[tuple[int, int]]) -> Iterator[Change]:
    for pair in pairs:
        for shape in (LINE, MEDIUM):
            yield Change((), term_of(dict.fromkeys(pair, shape)))


def joins(model: Model, scores: Scores) -> Iterator[Change]:
    """Make a product of columns that are in the model."""
    products = scores.products[model.columns]
    for place, parent in enumerate(scores.parents):
        products[[model.columns.index(column) for column, _ in parent], place] = -np.inf
    for row, place in _best(products, _N_JOINS, 0):
        yield from _products(model, scores.parents[place], model.columns[row])


def reshapes(model: Model, terms: Iterable[Term]) -> Iterator[Change]:
    """Make one kernel of a term wider or narrower, or take the term apart."""
    for term in terms:
        # Trials of large products are slow, so their kernels change all together.
        for parts in [term] if len(term) > _SMALL_ORDER else [(part,) for part in term]:
            for step in (-1, 1):
                shapes = {column: min(max(shape + step, LINE), FINE) for column, shape in parts}
                yield Change((term,), term_of(dict(term) | shapes))
        for column, _ in term:
            yield Change((term,), without(term, column))
            if len(term) > 1 and not _own_terms(model, [column]):
                yield Change((), ((column, LINE),))
                yield Change((), ((column, MEDIUM),))


def exit_of(model: Model, column: int) -> Change:
    """Take out a column's terms, and put back the rest of the strongest product among them."""
    terms = tuple(term for term in model.amplitudes if column in dict(term))
    rests = {without(term, column): model.amplitudes[term] for term in terms}
    new = [rest for rest in rests if rest and rest not in model.amplitudes]
    return Change(terms, max(new, key=rests.__getitem__, default=()))


def _products(model: Model, parent: Term, column: int) -> Iterator[Change]:
    if len(parent) >= _MAX_ORDER:
        return
    if len(parent) > 1:
        for shape in sorted({WIDE, max(MEDIUM, *dict(parent).values())}):
            term = term_of(dict(parent) | {column: shape})
            yield Change((parent, *_own_terms(model, [column])), term)
        if len(parent) < _SMALL_ORDER:
            yield Change((), term_of(dict(parent) | {column: LINE}))
        return
    first = parent[0][0]
    yield Change((), term_of({first: LINE, column: LINE}))
    for shapes in ((LINE, WIDE), (WIDE, LINE), (WIDE, WIDE), (MEDIUM, MEDIUM)):
        term = term_of({first: shapes[0], column: shapes[1]})
        yield Change(_own_terms(model, [first, column]), term)


def _own_terms(model: Model, columns: list[int]) -> tuple[Term, ...]:
    return tuple(term for term in model.amplitudes if len(term) == 1 and term[0][0] in columns)


def _best(scores: Floats, count: int, least: float) -> list[tuple[int, ...]]:
    """The places of the highest scores above `least`."""
    flat = scores.ravel()
    top = np.argpartition(-flat, count)[:count] if len(flat) > count else np.arange(len(flat))
    top = top[flat[top] > least]
    return list(zip(*(axis.tolist() for axis in np.unravel_index(top, scores.shape)), strict=True))
