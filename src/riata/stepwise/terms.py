"""The terms of a model. Each is a product of kernels on one column or several."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from riata.runtime.arrays import Floats, Ints, blocks
from riata.stepwise.columns import LINE, Columns
from riata.stepwise.response import Response

Term: TypeAlias = tuple[tuple[int, int], ...]
"""Pairs of a column and the shape of its kernel, sorted."""

# Components are kept down to these shares of the largest one's variance.
_DETAIL, _PRODUCT_DETAIL = 2e-5, 2e-4
_PRODUCT_RANKS, _PRODUCT_CELLS = (24, 160), 2**24
_CACHED_CELLS, _CELLS_IN_CACHE = 2**25, 2**16


def term_of(shapes: dict[int, int]) -> Term:
    return tuple(sorted(shapes.items()))


def without(term: Term, column: int) -> Term:
    return tuple(part for part in term if part[0] != column)


def columns_of(terms: Iterable[Term]) -> set[int]:
    return {column for term in terms for column, _ in term}


class Factor(NamedTuple):
    """Centred rows F, largest first, of a kernel F'F whose diagonal is 1 on average."""

    rows: Floats
    variances: Floats


_OfColumn: TypeAlias = Callable[[int, int], Factor]


class Factors:
    """The factor of any term, with the latest ones kept."""

    def __init__(self, columns: Columns) -> None:
        affordable = min(columns.n_rows // 3, _PRODUCT_CELLS // columns.n_rows)
        max_rank = int(np.clip(affordable, *_PRODUCT_RANKS))
        n_cached = _CACHED_CELLS // (columns.n_rows * max_rank)
        n_singles = max(8 * n_cached, 16)
        # Caches of methods would make a cycle, and outlive the fit.
        of_column = lru_cache(n_singles)(partial(_of_column, columns))
        make = partial(_of_term, of_column, max_rank)
        # Products are many times larger, and must not push the single columns out.
        singles, products = (lru_cache(n)(make) for n in (n_singles, max(n_cached, 2)))
        self.of_term = lambda term: singles(term) if len(term) == 1 else products(term)
        self.stacked = lru_cache(3)(partial(_stacked, self.of_term))


def _stacked(
    of_term: Callable[[Term], Factor], terms: tuple[Term, ...], response: Response
) -> tuple[Floats, Ints]:
    """The weighted rows of the intercept and of each term, and how many each has."""
    parts = [np.ones((1, len(response.root_weights))), *(of_term(term).rows for term in terms)]
    rows = np.concatenate(parts)
    rows *= response.root_weights
    return rows, np.array([len(part) for part in parts])


def _of_term(of_column: _OfColumn, max_rank: int, term: Term) -> Factor:
    is_single = len(term) == 1
    rows, variances = of_column(*term[0]) if is_single else _of_product(of_column, max_rank, term)
    total = variances.sum() + 1e-300
    return Factor(np.divide(rows, np.sqrt(total), None if is_single else rows), variances / total)


def _of_column(columns: Columns, column: int, shape: int) -> Factor:
    rows = columns.factor(column, shape)
    variances = np.vecdot(rows, rows) / rows.shape[1]
    kept = variances >= _DETAIL * variances.max()
    return Factor(rows[kept], variances[kept])


def _of_product(of_column: _OfColumn, max_rank: int, term: Term) -> Factor:
    """The largest products of one component from each column."""
    weights, choices, parts = np.ones(1), np.empty((1, 0), np.int64), []
    for column, shape in term:
        rows, variances = of_column(column, shape)
        if shape != LINE:  # the constant that centring took from the Gaussian kernel
            level = max(1 - variances.sum(), variances[0])
            rows = np.concatenate([np.full((1, rows.shape[1]), np.sqrt(level)), rows])
            variances = np.concatenate([[level], variances])
        products = np.outer(weights, variances).ravel()
        # Components of equal weight stay or go together, whichever column comes first.
        cut = np.sort(products)[-max_rank - 1] if len(products) > max_rank else 0
        top = products.max()
        kept = np.flatnonzero(products > min(max(1.0001 * cut, _PRODUCT_DETAIL * top), top / 2))
        kept = kept[np.argsort(-products[kept], kind="stable")[:max_rank]]
        earlier, own = np.divmod(kept, len(variances))
        weights, choices = products[kept], np.column_stack([choices[earlier], own])
        parts.append(rows)
    # A few rows at a time, as temporaries of a long table's size cost more than the arithmetic.
    rows, variances = np.empty((len(choices), parts[0].shape[1])), np.empty(len(choices))
    for some in blocks(len(choices), _CELLS_IN_CACHE // rows.shape[1] + 1):
        own = rows[some]
        own[:] = parts[0][choices[some, 0]]
        for part, choice in zip(parts[1:], choices[some].T[1:], strict=True):
            own *= part[choice]
        own -= own.mean(axis=1, keepdims=True)
        variances[some] = np.vecdot(own, own) / rows.shape[1]
    order = np.argsort(-variances)[: max(np.count_nonzero(variances > 1e-20), 1)]
    return Factor(rows[order], variances[order])
