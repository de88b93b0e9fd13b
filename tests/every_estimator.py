"""A quick instance of each public estimator, with a table for it."""

import numpy as np
from sklearn.base import clone, is_classifier

import riata

_SHORT = {"alphas": 8, "alpha_min_ratio": 0.03, "cv": 3}
ESTIMATORS = [
    riata.Lasso(**_SHORT),
    riata.LassoClassifier(**_SHORT),
    riata.AdaptiveLasso(**_SHORT),
    riata.AdaptiveLassoClassifier(**_SHORT),
    riata.HSICLasso(3),
    riata.NOCCOLasso(3),
    riata.CKTA(3),
    riata.FVM(3),
    riata.MRMR(3),
    riata.SpAM(3, alphas=8),
    riata.KernelStepwise(3),
    riata.StabilitySelection(riata.HSICLasso(3), n_subsamples=4),
    riata.KernelLasso(cv=3, max_centers=20),
    riata.KernelRidgeRegression(cv=3, max_centers=20),
    riata.KernelLogisticRegression(cv=3, max_centers=20),
]


def table_for(estimator, n_rows=100, n_columns=8):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(n_rows)
    return X, y > 0 if is_classifier(estimator) else y


def answer(estimator, X, y):
    """The scores or the predictions of a fresh fit."""
    model = clone(estimator).fit(X, y)
    if hasattr(model, "scores_"):
        return model.scores_
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)
