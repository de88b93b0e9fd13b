"""One pass over columns of X that measures each against a target."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.lanes import LANES
from riata.dependence.kernels.target import MIN_REMAINDER, Target
from riata.dependence.relevance import coded, dense, sparse
from riata.runtime.arena import new_arena
from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.simd import aligned, round_up
from riata.runtime.threads import parallel_map

_PANEL_ROWS = 2**14


@dataclass(frozen=True)
class Survey:
    """What the pass tells of each column."""

    relevance: Floats
    """The normalised HSIC with the target."""
    norm: Floats
    """The Frobenius norm of the kernel; 0 if it is constant or the covariates explain it."""
    error: Floats
    """A bound on the relative error of both."""
    handicap: Floats
    """What a column of categories gains in relevance, by chance, from having over two levels."""
    trace: Floats
    """That of the kernel at unit norm."""
    sums: Floats
    """A row of `kernels.sums` for each column, before covariates are removed."""


def survey_columns(kernels: FeatureKernels, target: Target, columns: Ints | None = None) -> Survey:
    """Measure the sorted `columns`, or all of them. Each block of X is measured where it lies."""
    columns = np.arange(kernels.X.shape[1]) if columns is None else columns
    # Under permutation the mean of tr(K L) is tr(K) tr(L) / (n - 1), and here tr(K) = |K|^2.
    chance = target.trace / max(kernels.X.shape[0] - 1 - len(target.covariates), 1)
    parts = kernels.map_blocks(partial(_survey_block, *_panels(target), chance), columns)
    return Survey(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Survey)))


def _survey_block(
    panels: Floats,
    n_target_panels: int,
    chance: float,
    kernels: FeatureKernels,
    columns: Ints,
    _: Ints,
) -> Survey:
    block, n_rows = kernels.X, kernels.X.shape[0]
    panels = np.require(panels, requirements="W")  # from a worker's message it comes read-only
    is_coded, thin = kernels.is_coded(columns), sparse.is_thin(block, columns)
    results = np.empty((len(columns), dense.N_RESULTS))

    def measure(places: Ints) -> None:
        own, some = results[places], columns[places]
        if is_coded[places[0]]:
            coded.measure(kernels.codes(some), panels, n_target_panels, own)
        elif thin[places[0]]:
            points, rows = sparse.stored_points(block, some, kernels.width, kernels.robust)
            sparse.measure(points, rows, kernels.epsilon, panels, n_target_panels, own, new_arena())
        else:
            dense.measure(
                kernels.points(some), kernels.epsilon, panels, n_target_panels, own, new_arena()
            )
        results[places] = own

    kinds = np.flatnonzero(~is_coded & ~thin), np.flatnonzero(is_coded)
    size = kernels.block_columns
    tasks: list[Ints] = [kind[part] for kind in kinds for part in blocks(len(kind), size)]
    tasks += sparse.batches(block, columns, np.flatnonzero(thin & ~is_coded))
    parallel_map(measure, tasks, "Measuring columns")

    dependence, norm, whole_norm, trace = results[:, :4].T
    # At any width, a kernel that varies at all has a norm far above this; a constant's is rounding.
    least = 1e-8 * (1 / kernels.epsilon if kernels.epsilon else n_rows)
    usable = (norm > MIN_REMAINDER * whole_norm) & (whole_norm > np.where(is_coded, 0, least))
    inverse = np.divide(1, norm, out=np.zeros(len(columns)), where=usable)
    error = dense.WHITENED_ERROR if kernels.epsilon else dense.ERROR
    return Survey(
        np.minimum(dependence * inverse, 1),
        norm * usable,
        error * whole_norm * inverse,
        is_coded * np.maximum(norm - 1, 0) * chance,
        trace * inverse,
        results[:, 4:],
    )


def _panels(target: Target) -> tuple[Floats, int]:
    """The components as `dense.measure` takes them, and how many panels are the target's."""
    groups = [
        rows[part]
        for rows in (target.factor, target.covariates)
        for part in blocks(len(rows), LANES)
    ]
    panels = aligned((len(groups), target.factor.shape[1], LANES), np.float32)

    def fill(part: slice) -> None:
        for panel, rows in zip(panels, groups, strict=True):
            panel[part, : len(rows)] = rows[:, part].T
            panel[part, len(rows) :] = 0

    parallel_map(fill, blocks(panels.shape[1], _PANEL_ROWS))
    return panels, round_up(len(target.factor), LANES) // LANES
