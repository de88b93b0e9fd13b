"""Its path function fits no intercept, and the centred Gaussian problems need none."""

import celer
import numpy as np

ORDER = "F"


def fit(job):
    if job.task == "cv":
        model = celer.LassoCV(alphas=job.alphas, cv=job.splits, n_jobs=-1).fit(job.X, job.y)
        return [model.alpha_], model.intercept_, model.coef_
    # The tolerance and pruning are its estimators' defaults, which are faster than the function's.
    settings = {"l1_ratio": job.l1_ratio, "tol": 1e-4, "prune": True}
    alphas, coef, _ = celer.celer_path(job.X, job.y, "lasso", alphas=job.alphas, **settings)
    return alphas, np.zeros(len(alphas)), coef.T


def answer(job, fitted):
    return dict(zip(("alphas", "intercept", "coef"), fitted, strict=True))
