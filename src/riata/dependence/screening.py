"""Which feature enters the path next, found with as few kernel products as possible.

A feature's gradient is its relevance less its redundancies with the active features, weighted by
their coefficients. All of these are non-negative, so lower bounds on the redundancies give an upper
bound on the gradient. Bounds start at 0, and are tightened only while they fail to show that the
feature stays out: from sketches, then from more components, and at last from whole factors.
"""

from typing import NamedTuple

import numpy as np

from riata.dependence.factors import TILE, inner_product
from riata.dependence.lanes import LANES, fma, load, padded, splat, total, widen
from riata.dependence.store import NOTHING, SKETCH, WHOLE, FactorStore
from riata.runtime.arrays import Bools, Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map
from riata.solvers.homotopy import RESOLUTION, Entry, Segment, entry_step

# A bound of depth d is from the first d tiles of both factors, but the last depth is exact.
_EXACT = 3
# The cells in a first batch of factors, and in a scan that is worth a thread of its own.
_FIRST_BATCH_CELLS = {SKETCH: 2**16, WHOLE: 2**10}
_SCAN_CELLS = 2**18


class _Bounds(NamedTuple):
    """Row j is about feature j; a column is about one active feature."""

    ceiling: Floats
    """An upper bound on the relevance, and a limit on what errors in the bounds can hide."""
    relevance: Floats
    redundancy: Floats
    depth: Ints
    closed: Bools
    """Active or barred."""
    held: Ints
    start: Ints
    rank: Ints
    active: Ints


class Screening:
    """The HSIC Lasso problem as the homotopy sees it. Features come by falling `ceiling`."""

    def __init__(self, store: FactorStore, ceiling: Floats, columns: Ints, max_active: int) -> None:
        self._store, self._columns = store, columns
        self._negated_ceiling = -ceiling
        self._active: list[int] = []
        shape = len(ceiling), padded(max_active)
        self.bounds = _Bounds(
            ceiling,
            store.relevance,
            np.zeros(shape, np.float32),
            np.zeros(shape, np.int8),
            np.zeros(len(ceiling), bool),
            store.held,
            store.start,
            store.rank,
            np.zeros(max_active, np.int64),
        )
        self._n_seen = 0

    @property
    def active(self) -> list[int]:
        return self._active

    def activate(self, variable: int) -> None:
        self.bounds.active[len(self._active)] = variable
        self.bounds.closed[variable] = True
        self._active.append(variable)

    def deactivate(self, position: int) -> None:
        size = len(self._active)
        self.bounds.closed[self._active.pop(position)] = False
        self.bounds.active[: size - 1] = self._active
        for table in (self.bounds.redundancy[: self._n_seen], self.bounds.depth[: self._n_seen]):
            table[:, position : size - 1] = table[:, position + 1 : size]
            table[:, size - 1] = 0

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        store, bounds = self._store, self.bounds
        for j in barred:
            bounds.closed[j] = True
        self._step, self._entering = segment.length, -1

        # The features in hand usually hold the answer, and a short step rules out many others.
        self._scan(segment, np.flatnonzero(store.held == WHOLE))
        reach = int(self._negated_ceiling.searchsorted(self._step - segment.alpha))
        suspects, steps, needs = self._scan(segment, np.arange(reach))
        growth = {SKETCH: 1, WHOLE: 1}
        while len(suspects) > 0:
            level = int(needs[steps.argmin()])
            size = max(_FIRST_BATCH_CELLS[level] // store.rows.shape[1], 2) * growth[level]
            size = min(size, store.max_batch(level))
            growth[level] *= 2 if size < store.max_batch(level) else 1
            chosen = np.flatnonzero(needs == level)
            if len(chosen) > size:
                chosen = chosen[np.argpartition(steps[chosen], size)[:size]]
            batch = np.sort(suspects[chosen])
            self._n_seen = max(self._n_seen, batch[-1] + 1)
            store.load(batch, level, keep=self._active + [self._entering][self._entering < 0 :])
            found = self._scan(segment, batch)
            steps[chosen] = np.inf
            waiting = steps <= self._step
            suspects, steps, needs = (
                np.concatenate([old[waiting], new])
                for old, new in zip((suspects, steps, needs), found, strict=True)
            )

        for j in barred:
            bounds.closed[j] = False
        j = self._entering
        if j < 0:
            return None
        return Entry(j, self._step, store.relevance[j], bounds.redundancy[j, : len(self._active)])

    def _scan(self, segment: Segment, features: Ints) -> tuple[Ints, Floats, Ints]:
        """Shorten the step where a feature is found to enter sooner.

        Returns those that may do so but need more than is held of them, how soon, and what.
        """
        rows, bounds = self._store.rows, self.bounds
        steps, needs = np.empty(len(features)), np.empty(len(features), np.int8)
        line = segment.alpha, segment.coef, segment.direction

        def scan(part: slice) -> None:
            _tighten(features[part], rows, *bounds, *line, self._step, steps[part], needs[part])

        size = max(_SCAN_CELLS // rows.shape[1], -(-len(features) // 8))
        parallel_map(scan, blocks(len(features), size))
        near = np.flatnonzero(steps < np.inf)
        features, steps, needs = features[near], steps[near], needs[near]
        settled = needs == NOTHING
        for j, step in zip(features[settled].tolist(), steps[settled].tolist(), strict=True):
            tied = self._entering >= 0 and abs(step - self._step) <= (
                0.2 * RESOLUTION * bounds.relevance[j]
            )
            if self._columns[j] < self._columns[self._entering] if tied else step < self._step:
                self._step, self._entering = min(step, self._step), j
        waiting = ~settled & (steps <= self._step)
        return features[waiting], steps[waiting], needs[waiting]


@kernel
def _tighten(
    features: Ints,
    rows: Floats,
    ceiling: Floats,
    relevance: Floats,
    redundancy: Floats,
    depth: Ints,
    closed: Bools,
    held: Ints,
    start: Ints,
    rank: Ints,
    active: Ints,
    alpha: float,
    coef: Floats,
    direction: Floats,
    step: float,
    steps: Floats,
    needs: Ints,
) -> None:
    """For each feature, the soonest it can enter (infinite if not within `step`) and what must be
    loaded to learn more (NOTHING if that figure is exact)."""
    size, stride = len(coef), redundancy.shape[1]
    end = np.zeros(stride)  # the coefficients after `step`
    for k in range(size):
        end[k] = coef[k] + step * direction[k]

    for i in range(len(features)):
        j = features[i]
        steps[i] = np.inf
        if closed[j]:
            continue
        sums = splat(0.0)
        for k in range(0, size, LANES):
            sums = fma(widen(load(redundancy, j * stride + k)), load(end, k), sums)
        excess = ceiling[j] - total(sums) - (alpha - step)
        if excess <= 0:
            continue

        if held[j] != NOTHING:
            for level in range(1, 1 + (_EXACT if held[j] == WHOLE else 1)):
                n_rows = TILE * level if level < _EXACT else len(rows)
                own = rows[start[j] : start[j] + min(rank[j], n_rows)]
                for k in range(size):
                    if depth[j, k] < level and (excess > 0 or level == 1):
                        a = active[k]
                        product = inner_product(
                            own, rows[start[a] : start[a] + min(rank[a], n_rows)]
                        )
                        excess -= (product - redundancy[j, k]) * end[k]
                        redundancy[j, k], depth[j, k] = product, level
            if excess <= 0:
                continue

        explained = rate = 0.0
        unseen = False
        for k in range(size):
            explained += redundancy[j, k] * coef[k]
            rate += redundancy[j, k] * direction[k]
            unseen |= depth[j, k] == 0
        if held[j] == WHOLE:
            steps[i], needs[i] = entry_step(alpha, relevance[j], explained, rate), NOTHING
            if steps[i] < step:
                step = steps[i]
                for k in range(size):
                    end[k] = coef[k] + step * direction[k]
        else:
            gap = max(alpha - ceiling[j] + explained, 0.0)
            steps[i], needs[i] = step * gap / (gap + excess), SKETCH if unseen else WHOLE
