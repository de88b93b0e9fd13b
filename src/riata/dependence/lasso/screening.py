"""Which feature enters the path next, found with as few kernel products as possible.

A feature's gradient is its relevance less its redundancies with the active features, weighted by
their coefficients. All of these are non-negative, so lower bounds on the redundancies give an upper
bound on the gradient. Bounds start at 0, and are tightened only while they fail to show that the
feature stays out: from sketches, then from more components, and at last from whole factors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata.dependence.kernels.factors import TILE
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.products import inner_product, sketch_product
from riata.dependence.lasso.store import SKETCH, WHOLE, FactorStore
from riata.runtime.arrays import Bools, Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.simd import load, round_up, splat, total
from riata.runtime.threads import parallel_map
from riata.solvers.homotopy import TIE, Entry, Segment, entry_step

# A bound of depth 1 is from the first tiles of both factors. Depth 2 adds the product of their
# second tiles, and depth 3 that of each first with the other's second. The last depth is exact.
_EXACT = 4
# The cells in a first batch of factors, and in a scan that is worth a thread of its own.
_FIRST_BATCH_CELLS = {SKETCH: 2**16, WHOLE: 2**10}
_SCAN_CELLS = 2**18
# The tables start with room for this many active features, and double when they are full.
_FIRST_ROOM = 64


class Screening:
    """The HSIC Lasso problem as the homotopy sees it.

    The store's features come by falling `ceiling`, an upper bound on their relevance that also
    covers the errors of their sketches.
    """

    def __init__(self, store: FactorStore, ceiling: Floats, max_active: int) -> None:
        self._store, self._ceiling, self._negated_ceiling = store, ceiling, -ceiling
        shape = len(ceiling), round_up(min(max_active, _FIRST_ROOM), LANES)
        self.redundancy = np.zeros(shape, np.float32)
        """Lower bounds, with a row for each feature and a column for each active one."""
        self._depth = np.zeros(shape, np.int8)
        self._closed = np.zeros(len(ceiling), bool)  # active or barred
        self._everyone = np.arange(len(ceiling))
        self.active = np.empty(0, np.int64)
        self.n_seen = 0
        """The features after this many have never been sketched."""
        self._step, self._entering = 0.0, -1

    def activate(self, variable: int) -> None:
        self._closed[variable] = True
        self.active = np.concatenate([self.active, [variable]])
        if len(self.active) > self.redundancy.shape[1]:
            self.redundancy, self._depth = (
                self._doubled(self.redundancy),
                self._doubled(self._depth),
            )

    def _doubled(self, table: NDArray[Any]) -> NDArray[Any]:
        wider = np.zeros((len(table), 2 * table.shape[1]), table.dtype)
        wider[: self.n_seen, : table.shape[1]] = table[: self.n_seen]
        return wider

    def deactivate(self, position: int) -> None:
        self._closed[self.active[position]] = False
        self.active = np.delete(self.active, position)
        _close_gap(self.redundancy[: self.n_seen], self._depth, position, len(self.active))

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        store = self._store
        for j in barred:
            self._closed[j] = True
        self._step, self._entering = segment.length, -1

        # Whole factors usually hold the answer, and a short step rules out many other features.
        self._settle(segment, store.whole)
        self._settle(segment, self._everyone[: min(self._reach(segment), self.n_seen)])
        while self.n_seen < self._reach(segment):
            batch = self._everyone[self.n_seen :][: self._batch_size(SKETCH, self.n_seen // 2)]
            self.n_seen += len(batch)
            self._load(batch, SKETCH)
            self._settle(segment, batch)

        for j in barred:
            self._closed[j] = False
        j = self._entering
        if j < 0:
            return None
        return Entry(j, self._step, store.relevance[j], self.redundancy[j, : len(self.active)])

    def _reach(self, segment: Segment) -> int:
        """How many features are relevant enough to enter within the step."""
        return int(self._negated_ceiling.searchsorted(self._step - segment.alpha))

    def _batch_size(self, level: int, wanted: int) -> int:
        smallest = max(_FIRST_BATCH_CELLS[level] // self._store.rows.shape[1], 2)
        return min(max(smallest, wanted), self._store.max_batch(level))

    def _load(self, features: Ints, level: int) -> None:
        keep = (
            self.active if self._entering < 0 else np.concatenate([self.active, [self._entering]])
        )
        self._store.load(features, level, keep)

    def _settle(self, segment: Segment, features: Ints) -> None:
        """Load more of `features`, nearest first, until each is ruled out or its step is known."""
        n_loaded = 0
        while len(features) > 0 and len(suspects := self._scan(segment, features)) > 0:
            suspects = suspects[suspects[:, 1].argsort()]
            features, level = suspects[:, 0].astype(np.int64), int(suspects[0, 2])
            batch = features[suspects[:, 2] == level][: self._batch_size(level, n_loaded // 2)]
            self._load(np.sort(batch), level)
            n_loaded += len(batch)

    def _scan(self, segment: Segment, features: Ints) -> Floats:
        """Shorten the step wherever a feature is found to enter sooner.

        Returns the rows of `_tighten` for the features that may do so, but need more loaded.
        """
        store = self._store

        def scan(part: Ints) -> tuple[Floats, Floats]:
            return _tighten(
                *(part, self._ceiling, store.relevance, self.redundancy, self._depth, self._closed),
                *(store.rows, store.variances, store.held, store.start, store.rank),
                *(self.active, segment.alpha, segment.coef, segment.direction, segment.floor),
                self._step,
            )

        size = max(_SCAN_CELLS // store.rows.shape[1], -(-len(features) // 8))
        if len(features) <= size:
            entries, suspects = scan(features)
        else:
            found = parallel_map(scan, [features[part] for part in blocks(len(features), size)])
            entries, suspects = (np.concatenate(rows) for rows in zip(*found, strict=True))

        for feature, step in entries.tolist():
            j, rival = int(feature), self._entering
            tied = rival >= 0 and abs(step - self._step) <= TIE * store.relevance[j]
            if store.columns[j] < store.columns[rival] if tied else step < self._step:
                self._step, self._entering = min(step, self._step), j
        return suspects[suspects[:, 1] <= self._step] if len(suspects) > 0 else suspects


@kernel
def _close_gap(redundancy: Floats, depth: Ints, position: int, size: int) -> None:
    """Delete a column of both tables, which leaves `size` in use."""
    for j in range(len(redundancy)):
        for k in range(np.uint64(position), np.uint64(size)):
            later = k + np.uint64(1)
            redundancy[j, k], depth[j, k] = redundancy[j, later], depth[j, later]
        redundancy[j, size], depth[j, size] = 0, 0


@kernel
def _tighten(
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
) -> tuple[Floats, Floats]:
    """Tighten the bounds of `features` as far as is needed, or as what is held of them allows.

    Of those not ruled out within `step`, returns a row (feature, its step) for each that is exact,
    and a row (feature, the least its step can be, the level it needs) for each that is not.
    """
    size, stride = len(active), redundancy.shape[1]
    entries, suspects = np.empty((len(features), 2)), np.empty((len(features), 3))
    n_entries = n_suspects = 0
    end = np.empty(stride, np.float32)  # the coefficients after `step`
    for k in range(stride):
        end[k] = coef[k] + step * direction[k] if k < size else 0.0

    for j in features:
        sums = splat(np.float32(0), LANES)
        for k in range(0, size, LANES):
            sums += load(redundancy, j * stride + k, LANES) * load(end, k, LANES)
        excess = ceiling[j] - total(sums) - (alpha - step)
        if excess <= 0 or closed[j]:
            continue

        deepest = _EXACT if held[j] == WHOLE else 1 if held[j] == SKETCH else 0
        for level in range(1, deepest + 1):
            for k in range(size):
                if depth[j, k] < level and (excess > 0 or level == 1):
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
