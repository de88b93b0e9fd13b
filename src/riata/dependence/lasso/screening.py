"""Which feature enters the path next, found with as few kernel products as possible.

A feature's gradient is its relevance less its redundancies with the active features, weighted by
their coefficients. All of these are non-negative, so lower bounds on the redundancies give an upper
bound on the gradient. Bounds start at 0, and are tightened only while they fail to show that the
feature stays out: from sketches, then from more components, and at last from whole factors.

No redundancy is above 1, so a gradient gains on alpha by at most the falls of alpha and of the
coefficients. The *clock* adds those up, and a feature is not looked at until its lead may be gone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata.dependence.kernels.lanes import LANES
from riata.dependence.lasso.bounds import close_gap, tighten
from riata.dependence.lasso.store import SKETCH, WHOLE, FactorStore
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.simd import round_up
from riata.runtime.threads import parallel_map
from riata.solvers.homotopy import TIE, Entry, Segment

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
        self._clock, self._pace = 0.0, 1.0
        self._safe_until = np.zeros(len(ceiling))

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
        close_gap(self.redundancy[: self.n_seen], self._depth, position, len(self.active))

    def first_entry(self, segment: Segment, barred: list[int]) -> Entry | None:
        store = self._store
        for j in barred:
            self._closed[j] = True
        self._step, self._entering = segment.length, -1
        self._pace = 1 - np.minimum(segment.direction, 0).sum()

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
        self._clock += self._pace * self._step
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

        Returns the rows of `tighten` for the features that may do so, but need more loaded.
        """
        store = self._store

        def scan(part: Ints) -> tuple[Floats, Floats]:
            return tighten(
                *(part, self._ceiling, store.relevance, self.redundancy, self._depth, self._closed),
                *(store.rows, store.variances, store.held, store.start, store.rank),
                *(self.active, segment.alpha, segment.coef, segment.direction, segment.floor),
                *(self._step, self._safe_until, self._clock, self._pace),
            )

        size = max(_SCAN_CELLS // store.rows.shape[1], 1)
        if len(features) > size:
            features = features[self._safe_until[features] <= self._clock + self._pace * self._step]
        size = max(size, -(-len(features) // 8))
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
