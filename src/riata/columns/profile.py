"""One pass over X: each column's mean and scale, and which columns are constant or copies."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp

from riata.columns.sources import Source, dense_columns, map_columns, take_rows
from riata.runtime.arrays import (
    Bools,
    Floats,
    Ints,
    Matrix,
    are_consecutive,
    blocks,
    read_only,
    some,
)
from riata.runtime.compiled import kernel
from riata.runtime.lazy import cached_property
from riata.runtime.simd import prefetch
from riata.runtime.threads import parallel_map

_TILE_ROWS = 8192
_TILE_COLUMNS = 1024
_MARK_CELLS = 2**19
_PATTERN_CELLS = 2**15
# Standardised columns that agree this closely in every row are one variable. The slack covers
# the rounding of a copy that was shifted, rescaled or stored in single precision.
_SAME_COLUMN = 1e-6
_ROUNDING = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class ColumnProfile:
    """Weighted statistics with one entry a column. They are not finite where X is not."""

    origin: Floats
    """A typical cell. Sums taken about it lose nothing to a large offset or a lone outlier."""
    mean: Floats
    scale: Floats
    """The 1/n standard deviation; exactly 0 for a constant column."""
    peakedness: Floats
    """Near 1 if one cell holds nearly all the variance; near 3/n for a normal column."""
    fingerprint: Floats
    """Equal for columns that are the same up to shift, scale and sign."""
    n_gaps: Ints
    """The cells that `gaps.profile_with_gaps` left out."""
    n_rows: int

    @cached_property
    def constant(self) -> Bools:
        """One value and gaps are two values."""
        return (self.scale == 0) & (self.n_gaps % self.n_rows == 0)


def profile_columns(X: Matrix, weights: Floats | None = None) -> ColumnProfile:
    """Profile a contiguous float array, a CSC matrix or a source. Rows of weight 0 do not count."""
    n_rows = X.shape[0]
    shares = np.ones(n_rows) if weights is None else weights.astype(np.float64)
    probe, heaviest = np.empty(n_rows), np.zeros(3, np.int64)
    _weigh_rows(shares, probe, heaviest)
    typical = take_rows(X, heaviest)
    if not isinstance(typical, np.ndarray):
        typical = dense_columns(typical, np.arange(X.shape[1]))
    first, second, third = typical[0], typical[1], typical[2]
    middle = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    origin = middle.astype(np.float64)
    sums = _power_sums(X, origin, shares, probe)
    _sums_to_statistics(origin, sums)
    no_gaps = np.zeros(len(origin), np.int64)
    return ColumnProfile(origin, sums[0], sums[1], sums[2], sums[3], no_gaps, n_rows)


@kernel
def _weigh_rows(weights: Floats, probe: Floats, heaviest: Ints) -> None:
    """Scale `weights` to a sum of 1. Fill a scrambled probe that sums to 0, and the 3 top rows."""
    total = probe_total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total
        bits = np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        probe[i] = np.int64(bits) * 2.0**-62 * np.sqrt(weights[i])
        probe_total += probe[i]
    first, second, third, least = -1, -1, -1, 0.0
    for i in range(len(weights)):
        probe[i] -= weights[i] * probe_total
        if weights[i] > least:
            third = i
            if second < 0 or weights[i] > weights[second]:
                second, third = i, second
            if first < 0 or weights[i] > weights[first]:
                first, second = i, first
            least = 0.0 if third < 0 else weights[third]
    first = max(first, 0)
    heaviest[0], heaviest[1] = first, first if second < 0 else second
    heaviest[2] = first if third < 0 else third


@kernel
def _sums_to_statistics(origin: Floats, sums: Floats) -> None:
    """In place: the four power sums become the mean, scale, peakedness and fingerprint."""
    for j in range(len(origin)):
        offset, squares = sums[0, j], sums[1, j]
        mean, variance = origin[j] + offset, squares - offset * offset
        scale = np.sqrt(variance)
        scale = 0.0 if variance < 0 or scale <= _ROUNDING * abs(mean) else scale
        sums[0, j], sums[1, j] = mean, scale
        sums[2, j], sums[3, j] = sums[2, j] / (squares * squares), abs(sums[3, j]) / scale


def find_duplicates(
    X: Matrix, profile: ColumnProfile, weights: Floats | None = None, n_levels: Ints | None = None
) -> Ints:
    """For each column, the first column that equals it up to shift, scale and sign; else -1.

    Their gaps must agree too. Columns with `n_levels` above 2 are equal up to their levels' names.
    """
    rows = np.ones(X.shape[0], bool) if weights is None else weights > 0
    duplicate_of, is_number = np.full(X.shape[1], -1), profile.scale > 0
    if n_levels is not None and some(n_levels):
        is_number &= n_levels <= 2
        first_with: dict[bytes, int] = {}
        for j, pattern in _level_patterns(X, np.flatnonzero(n_levels > 2), rows):
            first = first_with.setdefault(hashlib.sha256(pattern).digest(), j)
            duplicate_of[j] = first if first != j else -1

    varying = is_number.nonzero()[0]
    order = varying[profile.fingerprint[varying].argsort()]
    prints = profile.fingerprint[order]
    if not some(close := prints[1:] - prints[:-1] <= _SAME_COLUMN):
        return duplicate_of
    suspects = np.union1d(order[1:][close], order[:-1][close])
    if 4 * len(suspects) > len(varying) > _TILE_COLUMNS and not sp.issparse(X):
        suspects = varying  # runs of columns are read faster than a choice of them

    # Among many columns some fingerprints meet by chance. More probes tell those apart.
    probes = np.random.default_rng(1).random((3, X.shape[0]))
    probes -= (probes @ rows / rows.sum())[:, None]
    probes = (probes * (rows * (4 / np.sqrt(rows.sum())))).T
    moments = profile.mean, profile.scale, profile.n_gaps > 0
    marks = np.concatenate(map_columns(partial(_marks, *moments, probes), X, suspects))
    by_mark = np.argsort(marks[:, 0])
    _link_equal_marks(suspects[by_mark], marks[by_mark], duplicate_of)
    return duplicate_of


def _level_patterns(X: Matrix, columns: Ints, rows: Bools) -> Iterator[tuple[int, bytes]]:
    """Each column of codes, with every level renamed to the first of `rows` that has it."""
    for part in blocks(len(columns), _PATTERN_CELLS // len(rows) + 1):
        levels = dense_columns(X, columns[part]).T.compress(rows, axis=1).astype(np.int64)
        n_columns, n_rows = levels.shape
        levels += (levels.max() + 1) * np.arange(n_columns)[:, None]
        first_rows = np.full(levels[-1].max() + 1, n_rows, np.int32)
        row_numbers = np.tile(np.arange(n_rows, dtype=np.int32), n_columns)
        np.minimum.at(first_rows, levels.ravel(), row_numbers)
        renamed = first_rows.astype(np.min_scalar_type(n_rows))[levels]
        patterns = map(np.ndarray.tobytes, renamed)
        yield from zip(columns[part].tolist(), patterns, strict=True)


def _marks(
    mean: Floats, scale: Floats, has_gaps: Bools, probes: Floats, X: Matrix, *columns: Ints
) -> Floats:
    def mark(part: slice) -> Floats:
        places, own = (numbers[part] for numbers in columns)
        if not has_gaps[own].any():
            is_run = are_consecutive(places)
            values = X[:, places[0] : places[-1] + 1] if is_run else X[:, places]
            values = values if sp.issparse(X) else values - mean[own]
            return np.abs(values.T @ probes) / scale[own, None]
        values = (dense_columns(X, places) - mean[own]).T
        gaps = np.isnan(values)
        return np.abs(np.where(gaps, 0, values) @ probes) / scale[own, None] + gaps @ probes

    n_cells = X.nnz // X.shape[1] + 1 if sp.issparse(X) and not has_gaps.any() else X.shape[0]
    return np.concatenate(parallel_map(mark, blocks(len(columns[0]), _MARK_CELLS // n_cells + 1)))


@kernel
def _link_equal_marks(columns: Ints, marks: Floats, duplicate_of: Ints) -> None:
    """`marks` is sorted by its first entry, so equal rows are near each other."""
    leader = np.arange(len(columns))
    first = columns.copy()
    for i in range(len(columns)):
        other = i - 1
        while other >= 0 and marks[i, 0] - marks[other, 0] <= _SAME_COLUMN:
            gap = 0.0
            for k in range(marks.shape[1]):
                gap = max(gap, abs(marks[i, k] - marks[other, k]))
            if gap <= _SAME_COLUMN:
                leader[i] = leader[other]
                first[leader[i]] = min(first[leader[i]], columns[i])
                break
            other -= 1
    for i in range(len(columns)):
        if first[leader[i]] != columns[i]:
            duplicate_of[columns[i]] = first[leader[i]]


def _power_sums(X: Matrix, origin: Floats, weights: Floats, probe: Floats) -> Floats:
    """With d = x - origin, the sums of w d, w d^2, (w d^2)^2 and probe d, a row each."""
    n_rows, n_columns = X.shape
    if isinstance(X, Source):
        sums = np.zeros((4, n_columns))
        with np.errstate(all="ignore"):  # infinities are for the caller to name
            for own, more in X.uncut().map(partial(_sum_block, origin, weights, probe)):
                sums[:, own] += more
        return sums
    if not isinstance(X, np.ndarray):
        sums = np.zeros((4, n_columns))
        arrays = read_only(X.data), read_only(X.indices), read_only(X.indptr)
        parallel_map(
            lambda part: _sum_sparse(*arrays, origin, weights, probe, part.start, part.stop, sums),
            blocks(n_columns, 8 * _TILE_COLUMNS),
        )
        return sums

    row_blocks = blocks(n_rows, _TILE_ROWS)
    subtotals = np.zeros((len(row_blocks), 4, n_columns))
    add, source = (_sum_by_column, X.T) if X.flags.f_contiguous else (_sum_by_row, X)

    def add_tile(tile: tuple[int, slice]) -> None:
        index, columns = tile
        rows = row_blocks[index]
        bounds = rows.start, rows.stop, columns.start, columns.stop
        add(read_only(source), origin, weights, probe, bounds, subtotals[index])

    column_blocks = blocks(n_columns, _TILE_COLUMNS)
    parallel_map(add_tile, [(i, part) for i in range(len(row_blocks)) for part in column_blocks])
    if len(subtotals) == 1:
        return subtotals[0]
    with np.errstate(all="ignore"):
        return subtotals.sum(axis=0)


def _sum_block(
    origin: Floats, weights: Floats, probe: Floats, block: Floats, rows: slice, columns: Ints
) -> tuple[Ints, Floats]:
    return columns, _power_sums(block, origin[columns], weights[rows], probe[rows])


@kernel
def _terms(deviation: float, weight: float, probe: float) -> tuple[float, float, float, float]:
    square = weight * deviation * deviation
    return weight * deviation, square, square * square, probe * deviation


@kernel
def _sum_by_row(
    X: Floats, origin: Floats, weights: Floats, probe: Floats, tile: tuple[int, ...], sums: Floats
) -> None:
    top, bottom, left, right = tile
    origin = origin[left:right]
    s0, s1 = sums[0, left:right], sums[1, left:right]
    s2, s3 = sums[2, left:right], sums[3, left:right]
    for i in range(top, bottom, 4):  # several rows a turn cut the traffic to the sums
        k, m, n = min(i + 1, bottom - 1), min(i + 2, bottom - 1), min(i + 3, bottom - 1)
        w = weights[i], weights[k] * (k - i), weights[m] * (m - k), weights[n] * (n - m)
        u = probe[i], probe[k] * (k - i), probe[m] * (m - k), probe[n] * (n - m)
        for line in range(left, right, 64 // X.itemsize):
            for row in range(i + 8, i + 12):
                prefetch(X, row * X.shape[1] + line)
        for j in range(np.uint64(right - left)):
            column = np.uint64(left) + j
            a = _terms(X[i, column] - origin[j], w[0], u[0])
            b = _terms(X[k, column] - origin[j], w[1], u[1])
            c = _terms(X[m, column] - origin[j], w[2], u[2])
            d = _terms(X[n, column] - origin[j], w[3], u[3])
            s0[j] += a[0] + b[0] + c[0] + d[0]
            s1[j] += a[1] + b[1] + c[1] + d[1]
            s2[j] += a[2] + b[2] + c[2] + d[2]
            s3[j] += a[3] + b[3] + c[3] + d[3]


@kernel
def _sum_by_column(
    Xt: Floats, origin: Floats, weights: Floats, probe: Floats, tile: tuple[int, ...], sums: Floats
) -> None:
    top, bottom, left, right = tile
    weights, probe = weights[top:bottom], probe[top:bottom]
    for j in range(left, right):
        column = Xt[j, top:bottom]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(bottom - top):
            a = _terms(column[i] - origin[j], weights[i], probe[i])
            s0, s1, s2, s3 = s0 + a[0], s1 + a[1], s2 + a[2], s3 + a[3]
        sums[0, j], sums[1, j], sums[2, j], sums[3, j] = s0, s1, s2, s3


@kernel
def _sum_sparse(
    data: Floats,
    indices: Ints,
    indptr: Ints,
    origin: Floats,
    weights: Floats,
    probe: Floats,
    left: int,
    right: int,
    sums: Floats,
) -> None:
    n_counted = np.count_nonzero(weights)
    for j in range(left, right):
        s0 = s1 = s2 = s3 = stored_weight = stored_probe = 0.0
        n_stored = 0
        for entry in range(indptr[j], indptr[j + 1]):
            i = indices[entry]
            a = _terms(data[entry] - origin[j], weights[i], probe[i])
            s0, s1, s2, s3 = s0 + a[0], s1 + a[1], s2 + a[2], s3 + a[3]
            stored_weight += weights[i]
            stored_probe += probe[i]
            n_stored += weights[i] > 0
        if n_stored < n_counted:  # the zeros, all at once; the probe sums to 0
            a = _terms(-origin[j], 1 - stored_weight, -stored_probe)
            s0, s1, s2, s3 = s0 + a[0], s1 + a[1], s2 + a[2] / (n_counted - n_stored), s3 + a[3]
        sums[0, j], sums[1, j], sums[2, j], sums[3, j] = s0, s1, s2, s3
