"""Cross-validation for tools that offer only a path."""

import multiprocessing

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

_inherited = None


def fit_with_folds(job, path):
    """`path(job, X, y)` on all rows and, if the job is to cross-validate, in each fold.

    Its last axis holds the coefficients. Folds run in forked processes, which inherit the data and
    any compiled code.
    """
    global _inherited
    coef = path(job, job.X, job.y)
    if job.task == "cv":
        _inherited = job, path
        with threadpool_limits(1), multiprocessing.get_context("fork").Pool() as pool:
            pool.map(_predict_held_out, job.splits, chunksize=1)
    return coef


def _predict_held_out(split):
    (job, path), (train, test) = _inherited, split
    X = job.X[train] if sparse.issparse(job.X) else np.asfortranarray(job.X[train])
    p = X.shape[1]
    return job.X[test] @ path(job, X, job.y[train])[..., :p].reshape(-1, p).T
