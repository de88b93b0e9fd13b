"""Whether a model leaves anything for the columns of a tall X to explain.

The contrast of two nearly equal columns enters a path only after much noise, so the validated
error can rise for a long time and then fall far below its first minimum. Least squares on all
columns sees such a contrast at once, and takes only a few passes over X.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, lsqr

from riata.columns.sources import Source, Stored
from riata.glm.blocks.streamed import StreamedBlock
from riata.glm.gaps import with_gaps_as
from riata.glm.pools import RowPool
from riata.glm.problem import Solutions
from riata.glm.sample import Sample
from riata.runtime.arrays import Floats

# With fewer rows a column, the noise that must enter first doubles the error or worse.
_ROWS_A_COLUMN = 2
# Sees a contrast worth 1% of the residual variance between columns that correlate at 0.9999.
_TOLERANCE = 1e-4
_MAX_STEPS = 60
_CONVERGED = 0, 2
"""Of `lsqr`'s reasons to stop, those that mean that it has found all there is."""


def may_hide_signal(sample: Sample, path: Solutions) -> bool:
    """Whether X may explain more of the last model's residuals than it would of noise."""
    n_rows, n_columns = len(sample.rows), len(sample.usable)
    if n_rows < _ROWS_A_COLUMN * n_columns:
        return False
    columns, coef = sample.from_solution(path, -1)
    pool = sample.pool(columns)
    assert isinstance(pool, RowPool)
    residuals = pool.residuals(coef.reshape(1, -1))[1][0]
    del pool
    design, left_of_noise = _design(sample), np.sqrt(1 - n_columns / n_rows)
    limits = {"atol": _TOLERANCE, "btol": left_of_noise, "iter_lim": _MAX_STEPS}
    return any(
        lsqr(design, own / np.linalg.norm(own), **limits)[1] not in _CONVERGED
        for own in residuals
        if own.any()
    )


def _design(sample: Sample) -> LinearOperator:
    """The usable columns, standardised. Unlike a pool, it is no copy of them."""
    X, rows = sample.problem.X, sample.rows
    columns = sample.usable[sample.usable < X.shape[1]]
    centre, scale, fill = (units[columns] for units in (sample.centre, sample.scale, sample.mean))
    if not sp.issparse(X):
        source = X if isinstance(X, Source) else Stored(X)
        block = StreamedBlock(source, rows, columns, centre, scale, fill)
        return LinearOperator(
            (len(rows), len(columns)),
            lambda coef: block.combine(coef[None])[0],
            lambda residuals: block.correlate(residuals[None])[0],
            dtype=np.float64,
        )
    X = with_gaps_as(X, sample.mean[:-1]) if len(sample.problem.gappy) > 0 else X

    # The vectors have the type of X, which SciPy would otherwise convert.
    def combine(coef: Floats) -> Floats:
        spread = np.zeros(X.shape[1], X.dtype)
        spread[columns] = coef / scale
        return (X @ spread)[rows] - centre @ spread[columns]

    def correlate(residuals: Floats) -> Floats:
        spread = np.zeros(X.shape[0], X.dtype)
        spread[rows] = residuals
        return ((X.T @ spread)[columns] - centre * residuals.sum()) / scale

    return LinearOperator((len(rows), len(columns)), combine, correlate, dtype=np.float64)
