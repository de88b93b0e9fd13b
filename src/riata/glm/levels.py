"""From a matrix with a code for each category to a design with a 0/1 column for each level."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from riata.columns.gaps import profile_with_gaps
from riata.columns.profile import ColumnProfile
from riata.columns.sources import Source
from riata.glm.gaps import gap_weights
from riata.glm.layout import Layout
from riata.glm.problem import Problem
from riata.runtime.arrays import Floats, Ints, Matrix, blocks, read_only, some
from riata.runtime.compiled import kernel
from riata.runtime.threads import parallel_map

# A design stays dense while it is at most this many times as wide as the table, or this small.
_MOST_WIDENING = 12
_FEW_CELLS = 1 << 18
_MOST_DENSE_LEVELS = 200
_ROWS = 256


def layout_of(n_levels: Ints) -> Layout:
    widths = np.maximum(n_levels, 1)
    return Layout(np.arange(len(widths)).repeat(widths), (n_levels > 0).repeat(widths))


def spread_levels(X: Matrix, n_levels: Ints) -> Matrix:
    """The design. A level that the fit did not meet has no column, and gaps stay NaN."""
    if not n_levels.any():
        return X
    layout, n_rows = layout_of(n_levels), len(X)
    shape = n_rows, len(layout.feature_of)
    if isinstance(X, Source):
        own = layout.feature_of
        levels = np.where(n_levels[own] > 0, np.arange(len(own)) - layout.starts[own], np.nan)
        return X.take_columns(own, levels)
    is_narrow = shape[1] <= _MOST_WIDENING * len(n_levels) or n_rows * shape[1] <= _FEW_CELLS
    if is_narrow and n_levels.max() <= _MOST_DENSE_LEVELS:
        # A tall design is read a fold's rows at a time, and a wide one a few columns at a time.
        design = np.zeros(shape, order="C" if n_rows > shape[1] else "F")
        given = read_only(X), n_levels, layout.starts, design
        parallel_map(lambda rows: _spread(*given, rows.start, rows.stop), blocks(n_rows, _ROWS))
        return design
    cells = np.where(n_levels > 0, X >= 0, X)
    columns = layout.starts + np.where(n_levels > 0, X.clip(0), 0)
    row_starts = np.arange(n_rows + 1) * len(n_levels)
    index = sp.get_index_dtype(maxval=max(X.size, shape[1]))
    arrays = cells.ravel(), columns.astype(index).ravel(), row_starts.astype(index)
    sparse = sp.csr_array(arrays, shape).tocsc()
    sparse.eliminate_zeros()
    return sparse


@kernel
def _spread(X: Floats, n_levels: Ints, starts: Ints, design: Floats, top: int, bottom: int) -> None:
    """Fill some rows of a design of zeros."""
    for j in range(len(n_levels)):
        for i in range(top, bottom):
            if n_levels[j] == 0:
                design[i, starts[j]] = X[i, j]
            elif 0 <= X[i, j] < n_levels[j]:
                design[i, starts[j] + np.int64(X[i, j])] = 1.0


def as_filled(profile: ColumnProfile, X: Matrix, weights: Floats) -> ColumnProfile:
    """The profile that X would have with each column's mean in its gaps."""
    if not some(profile.n_gaps):
        return profile
    missing = profile.n_gaps / len(weights)
    if (weights != weights[0]).any():
        missing = gap_weights(X, weights) / weights.sum()
    scale = profile.scale * np.sqrt(np.maximum(1 - missing, 0))
    return replace(profile, scale=scale, n_gaps=np.zeros_like(profile.n_gaps))


def with_levels_spread(problem: Problem, n_levels: Ints) -> Problem:
    """The problem on the design. A category's levels take its options, and form one group."""
    layout, design = layout_of(n_levels), spread_levels(problem.X, n_levels)
    own, groups = layout.feature_of, problem.feature_groups
    return replace(
        problem,
        X=design,
        profile=as_filled(profile_with_gaps(design, problem.weights), design, problem.weights),
        factors=problem.factors[own],
        feature_groups=own if groups is None else groups[own],
        lower=problem.lower[own],
        upper=problem.upper[own],
        layout=layout,
        gappy=layout.starts[problem.gappy],
    )
