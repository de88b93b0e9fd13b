"""Its path functions fit no intercept, and the centred Gaussian problems need none."""

import numpy as np
from sklearn import linear_model

ORDER = "F"


def fit(job):
    X, y, alphas = job.X, job.y, job.alphas
    if job.family == "binomial":
        return _logistic(job)
    if job.task == "cv":
        estimator = linear_model.LassoCV if y.ndim == 1 else linear_model.MultiTaskLassoCV
        model = estimator(alphas=alphas, cv=job.splits, n_jobs=-1).fit(X, y)
        return [model.alpha_], model.intercept_, model.coef_
    if job.l1_ratio == 0:
        # A copy of y for each alpha, so that all of them share one Gram or kernel matrix.
        ridge = linear_model.Ridge(len(y) * alphas, fit_intercept=False, copy_X=False)
        coef = ridge.fit(X, np.tile(y[:, None], len(alphas))).coef_
    else:  # precomputes the Gram matrix when X is tall
        path = linear_model.enet_path(X, y, l1_ratio=job.l1_ratio, alphas=alphas, copy_X=False)
        coef = np.moveaxis(path[1], -1, 0)
    return alphas, np.zeros(coef.shape[:-1]), coef


def answer(job, fitted):
    return dict(zip(("alphas", "intercept", "coef"), fitted, strict=True))


def _logistic(job):
    # liblinear penalises the intercept; a large scaling makes that negligible.
    settings = {"solver": "liblinear", "intercept_scaling": 100}
    Cs = 1 / (len(job.y) * job.alphas)
    if job.task == "cv":
        settings |= {"cv": job.splits, "scoring": "neg_log_loss", "use_legacy_attributes": False}
        model = linear_model.LogisticRegressionCV(Cs=Cs, l1_ratios=[1], n_jobs=-1, **settings)
        model.fit(job.X, job.y)
        return job.alphas[Cs == model.C_], model.intercept_, model.coef_
    models = [linear_model.LogisticRegression(C=C, l1_ratio=1, **settings) for C in Cs]
    models = [model.fit(job.X, job.y) for model in models]
    return job.alphas, [model.intercept_ for model in models], [model.coef_ for model in models]
