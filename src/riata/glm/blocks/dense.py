"""A block of columns of a dense X."""

import numpy as np

from riata.columns.sources import Source
from riata.runtime.arrays import Floats, Ints, blocks, positions_in, read_only
from riata.runtime.compiled import kernel
from riata.runtime.matmul import gram, inner_products, multiply, padded
from riata.runtime.simd import round_up
from riata.runtime.threads import parallel_map
from riata.solvers.design import Design, dense_design

# Work is cut into pieces of about this many cells, which the threads share.
_PIECE = 1 << 19
_MOST_GRAM_PIECES = 8
_UNWEIGHTED = np.empty(0)


class DenseBlock:
    def __init__(
        self,
        X: Floats | Source,
        rows: Ints,
        columns: Ints,
        centre: Floats,
        scale: Floats,
        fill: Floats,
        old: "DenseBlock | None",
    ) -> None:
        self.columns, self.n_stored, self._n_rows = columns, len(columns) * len(rows), len(rows)
        sources = np.full(len(columns), -1)
        if old is not None:
            sources = positions_in(old.columns, columns)
        if isinstance(X, Source):
            X, fetched = X.read_shared(columns[(sources < 0) & (columns < X.shape[1])])
            columns = np.searchsorted(fetched, columns)  # the intercept stays one past the last
        self.values = values = padded(len(columns), len(rows))
        """Padded, one row per column."""
        known = values if old is None else old.values
        # Rows of a C-ordered X are read a few at a time, so that their pages stay in the TLB.
        run = 16 if X.flags.c_contiguous else len(rows)
        source = read_only(X), rows, columns, centre, scale, fill, known, sources, run
        parallel_map(
            lambda part: _gather(*source, part.start, part.stop, values),
            blocks(len(columns), max(_PIECE // len(rows), 64)),
        )
        self._pieces = self._cut(_PIECE // max(len(columns), 1))

    def _cut(self, n_rows: int) -> list[tuple[int, int]]:
        return [(part.start, part.stop) for part in blocks(self._n_rows, round_up(n_rows + 1, 256))]

    def combine(self, coefs: Floats) -> Floats:
        coefs, eta = np.ascontiguousarray(coefs), np.empty((len(coefs), self._n_rows))
        parallel_map(lambda part: multiply(coefs, self.values, *part, eta), self._pieces)
        return eta

    def correlate(self, residuals: Floats) -> Floats:
        left = np.ascontiguousarray(residuals), np.arange(len(residuals)), _UNWEIGHTED
        right = self.values, np.arange(len(self.columns))
        pieces = parallel_map(lambda part: inner_products(*left, *right, part, False), self._pieces)
        return sum(pieces[1:], pieces[0])

    def gram(self, weights: Floats, left: Ints, right: Ints) -> Floats:
        operands = self.values, left, np.ascontiguousarray(weights), self.values, right
        pieces = parallel_map(
            lambda part: inner_products(*operands, part, left is right),
            self._cut(self._n_rows // _MOST_GRAM_PIECES + 2048),
        )
        return sum(pieces[1:], pieces[0])

    def kernel(self, weights: Floats) -> Floats:
        roots = np.sqrt(weights)[:, None]

        def fill(part: slice, tile: Floats) -> None:
            np.multiply(self.values[part], roots[part], out=tile)

        return gram(len(self.columns), self._n_rows, fill)

    def dense(self, positions: Ints) -> Floats:
        return self.values[positions, : self._n_rows]

    def design(self) -> tuple[Design, None]:
        columns = self.values[:, : self._n_rows]
        return dense_design(columns.shape, columns.__getitem__), None


@kernel
def _gather(
    X: Floats,
    rows: Ints,
    columns: Ints,
    centre: Floats,
    scale: Floats,
    fill: Floats,
    known: Floats,
    sources: Ints,
    run: int,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    """Fill rows of `out`: from `known` where `sources` is not -1, and otherwise from X."""
    missing, n_missing = np.empty(stop - start, np.int64), 0
    for position in range(start, stop):
        out[position, len(rows) :].fill(0.0)
        if sources[position] >= 0:
            old, new = known[sources[position]], out[position]
            for i in range(len(rows)):
                new[i] = old[i]
        elif columns[position] == X.shape[1]:
            for i in range(len(rows)):
                out[position, i] = 1.0
        else:
            missing[n_missing] = position
            n_missing += 1
    for top in range(0, len(rows), run):
        some_rows = rows[top : top + run]
        for position in missing[:n_missing]:
            j, target = np.uint64(columns[position]), out[position, top:]
            shift, factor, gap = centre[position], 1 / scale[position], fill[position]
            for i in range(len(some_rows)):
                cell = np.float64(X[np.uint64(some_rows[i]), j])
                target[i] = ((gap if np.isnan(cell) else cell) - shift) * factor
