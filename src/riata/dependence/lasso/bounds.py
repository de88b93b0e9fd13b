"""The tables of lower bounds on redundancies that `screening` keeps, and their tightening."""

import numpy as np

from riata.dependence.kernels.factors import TILE
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.products import inner_product, sketch_product
from riata.dependence.lasso.store import SKETCH, WHOLE
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import inlined, kernel
from riata.runtime.simd import load, prefetch, splat, total
from riata.solvers.homotopy import entry_step

# A bound of depth 1 is from the first tiles of both factors. Depth 2 adds the product of their
# second tiles, and depth 3 that of each first with the other's second. The last depth is exact.
_EXACT = 4
# So many cells of the next feature are fetched while one is worked on, a cache line at a time.
_PREFETCHED, _LINE = 768, 16


@kernel
def close_gap(redundancy: Floats, depth: Ints, position: int, size: int) -> None:
    """Delete a column of both tables, which leaves `size` in use."""
    for j in range(len(redundancy)):
        for k in range(np.uint64(position), np.uint64(size)):
            later = k + np.uint64(1)
            redundancy[j, k], depth[j, k] = redundancy[j, later], depth[j, later]
        redundancy[j, size], depth[j, size] = 0, 0


@inlined
def _explained(redundancy: Floats, j: int, coef: Floats, size: int) -> float:
    sums = splat(np.float32(0), LANES)
    for k in range(0, size, LANES):
        sums += load(redundancy, j * len(coef) + k, LANES) * load(coef, k, LANES)
    return total(sums)


@kernel
def tighten(
    features: Ints,
    ceiling: Floats,
    relevance: Floats,
    redundancy: Floats,
    depth: Ints,
    closed: Bools,
    rows: Floats,
    variances: Floats,
    held: Ints,
    start: Ints,
    rank: Ints,
    active: Ints,
    alpha: float,
    coef: Floats,
    direction: Floats,
    floor: float,
    step: float,
    safe_until: Floats,
    clock: float,
    pace: float,
) -> tuple[Floats, Floats]:
    """Tighten the bounds of `features` as far as is needed, or as what is held of them allows.

    Of those not ruled out within `step`, returns a row (feature, its step) for each that is exact,
    and a row (feature, the least its step can be, the level it needs) for each that is not.
    """
    size, stride, length = len(active), redundancy.shape[1], rows.shape[1]
    now, end = np.empty(stride, np.float32), np.empty(stride, np.float32)  # before and after `step`
    for k in range(stride):
        now[k] = coef[k] if k < size else 0.0
        end[k] = coef[k] + step * direction[k] if k < size else 0.0

    open_features, n_open = np.empty(len(features), np.int64), 0
    for j in features:
        if safe_until[j] <= clock + pace * step and not closed[j]:
            safe_until[j] = clock + alpha - ceiling[j] + _explained(redundancy, j, now, size)
            open_features[n_open] = j
            n_open += ceiling[j] - _explained(redundancy, j, end, size) > alpha - step

    entries, suspects = np.empty((n_open, 2)), np.empty((n_open, 3))
    n_entries = n_suspects = 0
    for place in range(n_open):
        j, following = open_features[place], open_features[min(place + 1, n_open - 1)]
        for at in range(0, min(min(rank[following], 2 * TILE) * length, _PREFETCHED), _LINE):
            prefetch(rows, start[following] * length + at)
        excess = ceiling[j] - _explained(redundancy, j, end, size) - (alpha - step)
        deepest = _EXACT if held[j] == WHOLE else 0
        if held[j] == SKETCH:
            deepest = 1 if rank[j] == TILE else _EXACT - 1
        level = 0
        while level < deepest and excess > 0:
            level += 1
            for k in range(np.uint64(size)):
                if depth[j, k] >= level:
                    continue
                own, other = start[j], start[active[k]]
                ranks = rank[j], rank[active[k]]
                product: float = np.float64(redundancy[j, k])
                if level == 1:
                    product = sketch_product(rows, own, other)
                elif level == _EXACT:
                    product = inner_product(rows, variances, own, ranks[0], other, ranks[1])
                elif level == 2 and min(ranks) > TILE:
                    product += sketch_product(rows, own + TILE, other + TILE)
                elif min(ranks) > TILE:
                    product += sketch_product(rows, own, other + TILE)
                    product += sketch_product(rows, own + TILE, other)
                excess -= (product - redundancy[j, k]) * end[k]
                redundancy[j, k], depth[j, k] = product, level
                if excess <= 0 and level > 1:
                    break
        if excess <= 0:
            continue

        explained = rate = 0.0
        need = WHOLE
        for k in range(size):
            explained += redundancy[j, k] * coef[k]
            rate += redundancy[j, k] * direction[k]
            need = SKETCH if depth[j, k] == 0 else need
        if held[j] == WHOLE:
            own_step = entry_step(alpha, relevance[j], explained, rate, floor)
            entries[n_entries, 0], entries[n_entries, 1] = j, own_step
            n_entries += 1
            step = min(step, own_step)
            for k in range(size):
                end[k] = coef[k] + step * direction[k]
        else:
            gap = max(alpha - ceiling[j] + explained, 0.0)
            suspects[n_suspects, 0], suspects[n_suspects, 2] = j, need
            suspects[n_suspects, 1] = step * gap / (gap + excess)
            n_suspects += 1
    return entries[:n_entries], suspects[:n_suspects]
