"""Choosing a kernel ridge fit's width and penalty by cross-validation."""

from collections.abc import Sequence

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel_map
from riata.smoothing.gaussian import KernelFactor, gaussian
from riata.smoothing.ridge import SquaresFits, ridge_fits

# Each side of a split is cut to this many rows. The penalty is on the summed loss, so the best one
# hardly depends on their number.
_MOST_ROWS = 2000
_SOFTMAX_TOLERANCE, _SQUARES_TOLERANCE = 1e-2, 1e-8
# Smaller penalties, which cost the most, are not tried once the loss is this far past its minimum.
_OVERFITTED = 1.05
_WORST_LOG_LOSS = -np.log(1e-5)


def validation_losses(
    distances: Floats,
    centres: Ints,
    widths: Sequence[float],
    alphas: Sequence[float],
    y: Floats,
    has_classes: bool,
    splits: Sequence[tuple[Ints, Ints]],
) -> Floats:
    """Each held-out log loss or squared error, as (widths, falling alphas, rows), or NaN."""
    splits = [(_thinned(train, y), _thinned(test, y)) for train, test in splits]
    n_tested = sum(len(test) for _, test in splits)
    tolerance = _SOFTMAX_TOLERANCE if has_classes else _SQUARES_TOLERANCE
    # Where every row is a centre, least squares needs no factor of the kernel.
    is_whole = len(centres) == len(distances) and not has_classes
    if not is_whole:
        rows = np.unique(np.concatenate([side for split in splits for side in split]))
        between_centres, distances, y = distances[centres], distances[rows], y[:, rows]
        splits = [(rows.searchsorted(train), rows.searchsorted(test)) for train, test in splits]

    def losses_at(width: float) -> Floats:
        if is_whole:
            features = gaussian(distances, width)
        else:
            features = KernelFactor(between_centres, width).features(distances)
        folds = [
            (
                SquaresFits.on_kernel(features, y, train)
                if is_whole
                else ridge_fits(features[train], y[:, train], has_classes),
                features[test].T,
                y[:, test],
            )
            for train, test in splits
        ]
        losses, least = np.full((len(alphas), n_tested), np.nan), np.inf
        for row, alpha in zip(losses, alphas, strict=True):
            by_fold = []
            for fits, held_out, truth in folds:
                coef, intercept = fits.solve(alpha, tolerance)
                by_fold.append(_losses(truth, coef @ held_out + intercept[:, None], has_classes))
            np.concatenate(by_fold, out=row)
            least = min(least, row.sum())
            if row.sum() > _OVERFITTED * least:
                break
        return losses

    return np.array(parallel_map(losses_at, widths))


def smoothest_good(losses: Floats) -> tuple[int, int]:
    """The first model whose loss is within one standard error of the least, paired row by row.

    Widths and alphas both fall, so the first is the smoothest. Among many candidates the least
    loss is often a rough model's luck.
    """
    by_model = losses.reshape(-1, losses.shape[2])
    excess = by_model - by_model[np.nanargmin(by_model.mean(axis=1))]
    good = excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(losses.shape[2])
    return divmod(int(good.argmax()), losses.shape[1])


def _thinned(rows: Ints, y: Floats) -> Ints:
    """At most `_MOST_ROWS`, at evenly spaced ranks of y, so that classes keep their shares."""
    if len(rows) <= _MOST_ROWS:
        return rows
    ranks = ((np.arange(_MOST_ROWS) + 0.5) * len(rows) / _MOST_ROWS).astype(np.int64)
    return rows[np.lexsort(y[:, rows])[ranks]]


def _losses(y: Floats, eta: Floats, has_classes: bool) -> Floats:
    if not has_classes:
        return np.square(y - eta)[0]
    eta = eta - eta.max(axis=0)
    return np.minimum(np.log(np.exp(eta).sum(axis=0)) - (y * eta).sum(axis=0), _WORST_LOG_LOSS)
