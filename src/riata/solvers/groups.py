"""The groups of columns that coordinate descent visits, and the curvature it assumes in each."""

from functools import partial
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints, blocks
from riata.runtime.compiled import kernel
from riata.runtime.simd import store, total
from riata.runtime.threads import parallel_map
from riata.solvers.design import (
    LANES,
    Design,
    SparseDesign,
    chunk_of,
    chunks,
    column_product,
    read,
    zeros,
)
from riata.solvers.penalty import Penalty
from riata.solvers.vectors import dot

# Single precision cannot tell a smaller curvature, relative to the group's largest, from 0.
_LEAST_CURVATURE = 1e-6
_MOST_ROTATED = 100
# An update still descends where the true curvature is under twice the one assumed.
_OVERSHOOT = 1.5
# Curvatures within this share of their mean are taken as one.
_NEARLY_EVEN = 0.4
_PIECE = 1 << 19


class Groups(NamedTuple):
    """A group is updated along its principal axes, so that correlation within it costs nothing."""

    columns: Ints
    """Sorted by group."""
    starts: Ints
    axis_starts: Ints
    """Where each group's axes begin; -1 if they are its columns."""
    axes: Floats
    """For each group a square matrix, one axis a column."""
    separate: Bools
    """Whether no two of a group's columns share a row, like the levels of a sparse category."""
    is_even: Bools
    """Whether it has one norm, no bounds, and one curvature for all its columns."""


def find_groups(design: Design, penalty: Penalty, n_columns: int) -> Groups:
    labels = penalty.group_of[:n_columns]
    columns = np.argsort(labels, kind="stable")
    starts = np.append(np.flatnonzero(np.diff(labels[columns], prepend=-1)), n_columns)
    sizes = np.diff(starts)
    separate, is_even = sizes == 1, sizes == 1
    if isinstance(design, SparseDesign) and not separate.all():
        separate = _share_no_row(design, columns, starts)
    # A rotation keeps a norm and an even ridge term as they are, but not bounds.
    bounded = (np.isfinite(penalty.lower) | np.isfinite(penalty.upper))[columns]
    is_free = ~np.logical_or.reduceat(bounded, starts[:-1])
    may_turn = is_free & ~separate & (sizes <= _MOST_ROTATED)
    pieces = [
        chosen[part]
        for size in set(sizes[may_turn].tolist())
        for chosen in [np.flatnonzero(may_turn & (sizes == size))]
        for part in blocks(len(chosen), 1 + _PIECE // (size * design.n_rows))
    ]
    members = [columns[starts[piece, None] + np.arange(sizes[piece[0]])] for piece in pieces]
    axis_starts, axes = np.full(len(sizes), -1), np.empty(0)
    for piece, (even, own) in zip(
        pieces, parallel_map(partial(_axes, design), members), strict=True
    ):
        is_even[piece] = even
        axis_starts[piece[~even]] = len(axes) + np.arange(len(own)) * own.shape[1] ** 2
        axes = np.append(axes, own)
    has_one_norm = len(labels) == len(penalty.group_of) or labels[0] == penalty.group_of[n_columns]
    return Groups(columns, starts, axis_starts, axes, separate, is_even & is_free & has_one_norm)


def _axes(design: Design, members: Ints) -> tuple[Bools, Floats]:
    """Which of these groups bend about equally in all directions, and the axes of the others."""
    grams = grams_of(design, members)
    squares, level = grams @ grams, np.trace(grams, axis1=1, axis2=2)[:, None, None]
    spread = np.abs(grams - level * np.eye(members.shape[1]) / members.shape[1]).sum(axis=2)
    is_even = spread.max(axis=1) <= _NEARLY_EVEN * level[:, 0, 0] / members.shape[1]
    # The levels of a category are even but for one direction, in which nothing ever moves.
    excess = squares * level - grams * np.trace(squares, axis1=1, axis2=2)[:, None, None]
    is_even |= (np.abs(excess) <= _LEAST_CURVATURE * level**3).all(axis=(1, 2))
    return is_even, np.linalg.eigh(grams[~is_even])[1]


@kernel
def _share_no_row(design: SparseDesign, columns: Ints, starts: Ints) -> Bools:
    separate, last_group = np.ones(len(starts) - 1, np.bool_), np.full(design.n_rows, -1)
    for g in range(len(separate)):
        for j in columns[starts[g] : starts[g + 1]]:
            for row in design.indices[design.indptr[j] : design.indptr[j + 1]]:
                separate[g] &= last_group[row] != g
                last_group[row] = g
    return separate


@kernel
def grams_of(design: Design, members: Ints) -> Floats:
    """The cross-products of the columns in each row of `members`."""
    n_groups, size = members.shape
    grams = np.empty((n_groups, size, size))
    ones, spread = np.ones(design.n_rows, np.float32), np.zeros(design.n_rows, np.float32)
    for g in range(n_groups):
        _fill_gram(design, members[g], ones, spread, grams[g])
    return grams


@kernel
def _fill_gram(design: Design, members: Ints, weights: Floats, spread: Floats, out: Floats) -> None:
    """`spread` is a column of zeros, before and after."""
    for a, j in enumerate(members):
        for chunk in chunks(design, j):
            row, values = chunk_of(design, j, chunk)
            store(spread, row, values * read(design, weights, row))
        for b in range(a + 1):
            out[a, b] = out[b, a] = column_product(design, members[b], spread)
        for chunk in chunks(design, j):
            store(spread, chunk_of(design, j, chunk)[0], zeros(design))


@kernel
def fill_curvatures(design: Design, groups: Groups, weights: Floats, out: Floats) -> None:
    """For each output, axis and lane, a curvature that makes the update descend.

    `weights` is (lanes, outputs, rows), or has just one of both. Its last lane fills the rest.
    """
    n_lanes, n_outputs, n_columns = len(weights), weights.shape[1], len(groups.columns)
    found, spread = np.empty(n_columns), np.zeros(design.n_rows, np.float32)
    for k in range(len(out)):
        for lane in range(LANES):
            if lane < n_lanes and k < n_outputs:
                _fill_axes(design, groups, weights[lane, k], spread, found)
            for place in range(n_columns):
                out[k, np.uint64(place * LANES + lane)] = found[place]


@kernel
def _fill_axes(
    design: Design, groups: Groups, weights: Floats, spread: Floats, out: Floats
) -> None:
    for g in range(len(groups.axis_starts)):
        first, size = groups.starts[g], groups.starts[g + 1] - groups.starts[g]
        if groups.separate[g]:
            for place in range(first, first + size):
                j, squares = groups.columns[place], zeros(design)
                for chunk in chunks(design, j):
                    row, values = chunk_of(design, j, chunk)
                    squares += values * values * read(design, weights, row)
                out[place] = total(squares) + 1e-100
            continue
        gram = np.empty((size, size))
        _fill_gram(design, groups.columns[first : first + size], weights, spread, gram)
        if groups.axis_starts[g] >= 0:
            axes = groups.axes[groups.axis_starts[g] :][: size * size].reshape(size, size)
            gram = _turned(_turned(gram, axes), axes)
        _dominate(gram, groups.is_even[g], out[first:])


@kernel
def _turned(matrix: Floats, axes: Floats) -> Floats:
    """matrix' axes."""
    result = np.zeros(matrix.shape)
    for b in range(len(axes)):
        for a in range(len(axes)):
            for c in range(len(axes)):
                result[a, c] += matrix[b, a] * axes[b, c]
    return result


@kernel
def _dominate(gram: Floats, is_even: bool, out: Floats) -> None:
    """The diagonal, raised where Gershgorin's bound says that it may be too small."""
    floor, squares, trace = 1e-100, 0.0, 1e-100
    for a in range(len(gram)):
        squares, trace = squares + dot(gram[a], gram[a]), trace + gram[a, a]
        floor = max(floor, _LEAST_CURVATURE * gram[a, a])
    for a in range(len(gram)):
        gram[a, a] = np.sqrt(max(gram[a, a], floor))
    common = squares / trace  # a mean of the eigenvalues, in which 0 does not count
    for a in range(len(gram)):
        others = 0.0
        for b in range(len(gram)):
            others += abs(gram[a, b]) / gram[b, b] if b != a else 0.0
        out[a] = gram[a, a] * max(gram[a, a], (gram[a, a] + others) / _OVERSHOOT)
        common = max(common, out[a])
    for a in range(len(gram) if is_even else 0):
        out[a] = common
