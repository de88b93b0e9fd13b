"""The groups of columns that coordinate descent visits, and the curvature it assumes in each."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.simd import store, total
from riata.solvers.design import Design, SparseDesign, chunk_of, chunks, column_product, read, zeros
from riata.solvers.penalty import Penalty

# Single precision cannot tell a smaller curvature, relative to the group's largest, from 0.
_LEAST_CURVATURE = 1e-6
_MOST_ROTATED = 100
# An update still descends where the true curvature is under twice the one assumed.
_OVERSHOOT = 1.5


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
    may_be_round: Bools
    """Whether it has one norm, no bounds, and one curvature for all its columns."""


def find_groups(design: Design, penalty: Penalty, n_columns: int) -> Groups:
    labels = penalty.group_of[:n_columns]
    columns = np.argsort(labels, kind="stable")
    starts = np.append(np.flatnonzero(np.diff(labels[columns], prepend=-1)), n_columns)
    sizes = np.diff(starts)
    # A rotation keeps a norm and an even ridge term as they are, but not bounds.
    bounded = (np.isfinite(penalty.lower) | np.isfinite(penalty.upper))[columns]
    is_free = ~np.logical_or.reduceat(bounded, starts[:-1])
    rotated = (sizes > 1) & (sizes <= _MOST_ROTATED) & is_free
    separate = sizes == 1
    if isinstance(design, SparseDesign) and not separate.all():
        separate = _share_no_row(design, columns, starts)
    rotated &= ~separate
    axis_starts = np.where(rotated, np.cumsum(rotated * sizes**2) - sizes**2, -1)
    axes = np.empty(np.sum(rotated * sizes**2))
    for size in set(sizes[rotated].tolist()):
        chosen = rotated & (sizes == size)
        members = columns[starts[:-1][chosen, None] + np.arange(size)]
        vectors = np.linalg.eigh(grams_of(design, members))[1]
        axes[axis_starts[chosen, None] + np.arange(size**2)] = vectors.reshape(len(members), -1)
    has_one_norm = len(labels) == len(penalty.group_of) or labels[0] == penalty.group_of[n_columns]
    may_be_round = (sizes == 1) & is_free & has_one_norm
    return Groups(columns, starts, axis_starts, axes, separate, may_be_round)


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
def curvatures(design: Design, groups: Groups, weights: Floats) -> Floats:
    """For each row of `weights` and each axis, a curvature that makes the update descend."""
    result = np.empty((len(weights), len(groups.columns)))
    spread = np.zeros(design.n_rows, np.float32)
    for k in range(len(weights)):
        own = weights[k]
        for g in range(len(groups.axis_starts)):
            first, size = groups.starts[g], groups.starts[g + 1] - groups.starts[g]
            if groups.separate[g]:
                for place in range(first, first + size):
                    j, squares = groups.columns[place], zeros(design)
                    for chunk in chunks(design, j):
                        row, values = chunk_of(design, j, chunk)
                        squares += values * values * read(design, own, row)
                    result[k, place] = total(squares) + 1e-100
                continue
            gram = np.empty((size, size))
            _fill_gram(design, groups.columns[first : first + size], own, spread, gram)
            if groups.axis_starts[g] >= 0:
                axes = groups.axes[groups.axis_starts[g] :][: size * size].reshape(size, size)
                gram = _turned(_turned(gram, axes), axes)
            _dominate(gram, result[k, first:])
    return result


@kernel
def _turned(matrix: Floats, axes: Floats) -> Floats:
    """matrix' axes."""
    result = np.zeros_like(matrix)
    for b in range(len(axes)):
        for a in range(len(axes)):
            for c in range(len(axes)):
                result[a, c] += matrix[b, a] * axes[b, c]
    return result


@kernel
def _dominate(gram: Floats, out: Floats) -> None:
    """The diagonal, raised where Gershgorin's bound says that it may be too small."""
    floor = 1e-100
    for a in range(len(gram)):
        floor = max(floor, _LEAST_CURVATURE * gram[a, a])
    for a in range(len(gram)):
        gram[a, a] = np.sqrt(max(gram[a, a], floor))
    for a in range(len(gram)):
        others = 0.0
        for b in range(len(gram)):
            others += abs(gram[a, b]) / gram[b, b] if b != a else 0.0
        out[a] = gram[a, a] * max(gram[a, a], (gram[a, a] + others) / _OVERSHOOT)
