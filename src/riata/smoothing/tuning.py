"""Choosing a kernel ridge fit's width and penalty by cross-validation."""

from collections.abc import Sequence

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel_map
from riata.smoothing.gaussian import KernelFactor
from riata.smoothing.ridge import RidgeFits

# Each side of a split is cut to this many rows. The penalty is on the summed loss, so the best one
# hardly depends on their number.
_MOST_ROWS = 2000
_TOLERANCE = 1e-2
# Smaller penalties, which cost the most, are not tried once the loss is this far past its minimum.
_OVERFITTED = 1.05
_WORST_LOG_LOSS = -np.log(1e-5)


def validation_losses(
    distances: Floats,
    factors: Sequence[KernelFactor],
    alphas: Sequence[float],
    y: Floats,
    has_classes: bool,
    splits: Sequence[tuple[Ints, Ints]],
) -> Floats:
    """The mean held-out log loss or squared error, as (factors, falling alphas); NaN if untried."""
    splits = [(_thinned(train, y), _thinned(test, y)) for train, test in splits]
    n_tested = sum(len(test) for _, test in splits)
    rows = np.unique(np.concatenate([side for split in splits for side in split]))
    distances, y = distances[rows], y[:, rows]
    splits = [(np.searchsorted(rows, train), np.searchsorted(rows, test)) for train, test in splits]

    def losses_of(factor: KernelFactor) -> Floats:
        features = factor.features(distances)
        folds = [
            (RidgeFits(features[train], y[:, train], has_classes), features[test].T, y[:, test])
            for train, test in splits
        ]
        losses = np.full(len(alphas), np.nan)
        for index, alpha in enumerate(alphas):
            total = 0.0
            for fits, held_out, truth in folds:
                coef, intercept = fits.solve(alpha, _TOLERANCE)
                total += _loss(truth, coef @ held_out + intercept[:, None], has_classes)
            losses[index] = total / n_tested
            if losses[index] > _OVERFITTED * losses[: index + 1].min():
                break
        return losses

    return np.array(parallel_map(losses_of, factors))


def _thinned(rows: Ints, y: Floats) -> Ints:
    """At most `_MOST_ROWS`, at evenly spaced ranks of y, so that classes keep their shares."""
    if len(rows) <= _MOST_ROWS:
        return rows
    ranks = ((np.arange(_MOST_ROWS) + 0.5) * len(rows) / _MOST_ROWS).astype(np.int64)
    return rows[np.lexsort(y[:, rows])[ranks]]


def _loss(y: Floats, eta: Floats, has_classes: bool) -> float:
    if not has_classes:
        return float(np.square(y - eta).sum())
    eta = eta - eta.max(axis=0)
    losses = np.log(np.exp(eta).sum(axis=0)) - (y * eta).sum(axis=0)
    return float(np.minimum(losses, _WORST_LOG_LOSS).sum())
