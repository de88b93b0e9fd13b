"""Its LassoCV fails with scikit-learn 1.9, so both tasks use its path function.

That fits no intercept, and the centred Gaussian problems need none.
"""

import celer
import numpy as np

from benchmarks.adapters.folds import fit_with_folds

ORDER = "F"


def fit(job):
    return fit_with_folds(job, _path)


def answer(job, fitted):
    return {"alphas": job.alphas, "intercept": np.zeros(len(fitted)), "coef": fitted}


def _path(job, X, y):
    # The tolerance and pruning are the defaults of its estimators, looser than the function's.
    settings = {"l1_ratio": job.l1_ratio, "tol": 1e-4, "prune": True}
    return celer.celer_path(X, y, "lasso", alphas=job.alphas, **settings)[1].T
