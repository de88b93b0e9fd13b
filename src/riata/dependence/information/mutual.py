"""The mutual information, in nats, of one variable with every column of X."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy.special import entr, ndtr, ndtri

from riata.dependence.information.binning import PANEL, Mixed, bin_columns
from riata.runtime.arrays import Floats, Ints, Matrix, blocks
from riata.runtime.compiled import inlined, kernel
from riata.runtime.lazy import cached_property
from riata.runtime.simd import aligned, broadcast, load, splat, store
from riata.runtime.threads import parallel_map

PARZEN_RANKS = 64
"""The Parzen density rounds ranks to this many levels."""
PARZEN_EDGES = np.linspace(-2.8, 2.8, 15)
"""It is integrated over the cells between and beyond these normal scores."""

_TASK_CELLS = 2**20
# One pass over the rows counts this many bins in registers, in bytes that hold this many rows.
_BINS_A_PASS = 3
_RUN = 255


class Information(ABC):
    """The columns of X, ready to be measured against any variable."""

    def __init__(
        self, X: Matrix, n_bins: int, *, keep_levels: bool, mixed: Mixed | None = None
    ) -> None:
        self.n_bins, self._keep_levels = n_bins, keep_levels
        self.binned = bin_columns(X, n_bins, keep_levels=keep_levels, mixed=mixed)
        self._n_rows, self._n_columns = X.shape
        self.entropy = self._joint_entropy_with_classes(np.zeros(X.shape[0], np.int64))

    def with_column(self, j: int) -> Floats:
        return self._with_bins(self.binned.column(j))

    def with_numbers(self, values: Floats) -> Floats:
        return self._with_bins(self.bins_of(values))

    def bins_of(self, values: Floats) -> Ints:
        binned = bin_columns(values[:, None].copy(), self.n_bins, keep_levels=self._keep_levels)
        return binned.column(0)

    def with_classes(self, codes: Ints) -> Floats:
        shares = np.bincount(codes) / len(codes)
        return self._information(shares, self._joint_entropy_with_classes(codes))

    @abstractmethod
    def _with_bins(self, bins: Ints) -> Floats: ...

    @abstractmethod
    def _joint_entropy_with_classes(self, codes: Ints) -> Floats: ...

    def _information(self, shares: Floats, joint_entropy: Floats) -> Floats:
        return np.maximum(self.entropy + entr(shares).sum() - joint_entropy, 0)

    def _by_panels(self, measure: Callable[[slice, Floats], None], task_cells: int) -> Floats:
        """Let `measure` fill in a row of results for each of some panels, until all are done."""
        results = np.empty((len(self.binned.panels), PANEL))
        size = max(task_cells // (PANEL * self._n_rows), 1)
        parallel_map(lambda part: measure(part, results[part]), blocks(len(results), size))
        return results.ravel()[: self._n_columns]


class CountedInformation(Information):
    """From the table of counts of two variables' bins."""

    def __init__(self, X: Matrix, n_bins: int, mixed: Mixed | None = None) -> None:
        # Whole numbers add up alike in any order, so tables with the same counts tie exactly.
        self._unit = 2.0**-56
        self._terms = np.rint(entr(np.arange(X.shape[0] + 1) / X.shape[0]) / self._unit).astype(
            np.int64
        )
        super().__init__(X, n_bins, keep_levels=True, mixed=mixed)

    def _with_bins(self, bins: Ints) -> Floats:
        return self.with_classes(bins)

    def take(self, columns: Ints) -> "CountedInformation":
        """The same for some of the columns, numbered anew."""
        some = copy(self)
        some.binned, some._n_columns = self.binned.take(columns), len(columns)
        some.entropy, some.n_filled = self.entropy[columns], self.n_filled[columns]
        return some

    @cached_property
    def n_filled(self) -> Floats:
        """The number of each column's bins that are not empty."""
        return self.sum_over_bins(np.minimum(np.arange(self._n_rows + 1), 1))

    def sum_over_bins(self, terms: Ints) -> Floats:
        """For each column, the sum over its bins of `terms[the size of the bin]`."""
        return self._sum_over_cells(np.zeros(self._n_rows, np.int64), terms)

    def _joint_entropy_with_classes(self, codes: Ints) -> Floats:
        return self._sum_over_cells(codes, self._terms) * self._unit

    def _sum_over_cells(self, codes: Ints, terms: Ints) -> Floats:
        by_class, sizes = codes.argsort(kind="stable"), np.bincount(codes)
        n_bins = self.binned.most_bins

        def measure(part: slice, out: Floats) -> None:
            _sum_terms(self.binned.panels[part], n_bins[part], by_class, sizes, terms, out)

        return self._by_panels(measure, _TASK_CELLS)


class ParzenInformation(Information):
    """From a density that puts a Gaussian window, of Scott's width, on each row's normal scores."""

    def __init__(self, X: Matrix, mixed: Mixed | None = None) -> None:
        scores = ndtri((np.arange(PARZEN_RANKS) + 0.5) / PARZEN_RANKS)
        edges = np.r_[-np.inf, PARZEN_EDGES, np.inf]
        self._windows = np.diff(ndtr((edges - scores[:, None]) * X.shape[0] ** (1 / 6)))
        super().__init__(X, PARZEN_RANKS, keep_levels=False, mixed=mixed)

    def _with_bins(self, bins: Ints) -> Floats:
        weights = self._windows[bins] / self._n_rows
        return self._information(weights.sum(axis=0), self._joint_entropy(weights))

    def _joint_entropy_with_classes(self, codes: Ints) -> Floats:
        classes, width = np.arange(codes.max() + 1), self._windows.shape[1]
        entropy = np.zeros(self._n_columns)
        for part in blocks(len(classes), width):
            members = codes[:, None] == part.start + np.arange(width)
            entropy += self._joint_entropy(members / self._n_rows)
        return entropy

    def _joint_entropy(self, weights: Floats) -> Floats:
        """`weights[i]` spreads row i's share over the cells of the other variable."""

        def measure(part: slice, out: Floats) -> None:
            sums = aligned((PANEL, PARZEN_RANKS, weights.shape[1]))
            for panel, entropy in zip(self.binned.panels[part], out, strict=True):
                _spread(panel, weights, sums)
                joint = (self._windows.T @ sums).reshape(PANEL, -1)
                entropy[:] = -np.vecdot(joint, np.log(joint + 1e-300))

        return self._by_panels(measure, _TASK_CELLS // 8)


@intrinsic
def _tally(_: Any, counts: Any, bins: Any, wanted: Any) -> Any:
    """Add 1 to each of `counts` whose entry of `bins` is `wanted`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte = builder.trunc(args[2], ir.IntType(8))
        equal = builder.icmp_unsigned("==", args[1], broadcast(builder, byte, bins.width))
        return builder.add(args[0], builder.zext(equal, args[0].type))

    return counts(counts, bins, types.intp), emit


@kernel
def _sum_terms(
    panels: Ints, n_bins: Ints, by_class: Ints, sizes: Ints, terms: Ints, out: Floats
) -> None:
    """For each column, the sum of `terms[count]` over its table of counts against the classes."""
    most_bins = 0
    for count in n_bins:
        most_bins = max(most_bins, count)
    run = np.empty((most_bins + _BINS_A_PASS, PANEL), np.uint8)
    counts = np.zeros(run.shape, np.uint32)
    left, sums = np.empty(PANEL, np.uint32), np.empty(PANEL, np.int64)
    for k in range(len(panels)):
        panel, n_counted, stop = panels[k], n_bins[k] - 1, 0
        sums[:] = 0
        for size in sizes:
            start, stop = stop, stop + size
            for first in range(start, stop, _RUN):
                _count_run(panel, by_class, first, min(first + _RUN, stop), n_counted, run)
                for b in range(n_counted):
                    for j in range(PANEL):
                        counts[b, j] += run[b, j]
            left[:] = size  # what is left at the end is the count of the last bin
            for b in range(n_counted):
                for j in range(PANEL):
                    sums[j] += terms[counts[b, j]]
                    left[j] -= counts[b, j]
                    counts[b, j] = 0
            for j in range(PANEL):
                sums[j] += terms[left[j]]
        for j in range(PANEL):
            out[k, j] = sums[j]


@inlined
def _count_run(panel: Ints, rows: Ints, first: int, stop: int, n_bins: int, run: Ints) -> None:
    """`run[b, j]` becomes the number of `rows[first:stop]` that column j has in bin b."""
    for b in range(0, n_bins, _BINS_A_PASS):
        c0 = c1 = c2 = splat(np.uint8(0), PANEL)
        for i in range(first, stop):
            row = load(panel, PANEL * rows[np.uint64(i)], PANEL)
            c0, c1, c2 = _tally(c0, row, b), _tally(c1, row, b + 1), _tally(c2, row, b + 2)
        store(run, PANEL * b, c0)
        store(run, PANEL * (b + 1), c1)
        store(run, PANEL * (b + 2), c2)


@kernel
def _spread(panel: Ints, weights: Floats, sums: Floats) -> None:
    """`sums[j, b]` becomes the sum of the weights of the rows that column j has in bin b."""
    for j in range(PANEL):
        sums[j] = 0
        for i in range(len(panel)):
            at = 16 * (j * PARZEN_RANKS + panel[i, j])
            store(sums, at, load(sums, at, 16) + load(weights, 16 * i, 16))
