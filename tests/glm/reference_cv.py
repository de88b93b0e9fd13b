"""Cross-validation by the book: one fit for each fold, scored on the rows that it left out."""

import numpy as np
from glm import reference

LARGER_IS_BETTER = ("auc", "c-index")


def scorings(family):
    if family.startswith("cox"):
        return ["deviance", "c-index"]
    classes = ["misclassification"] if "nomial" in family else []
    return ["deviance", "mse", "mae", *classes, *(["auc"] if family == "binomial" else [])]


def splits_of(folds):
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def concordance(should_exceed, eta, weights):
    """The weighted share of the marked pairs (i, j) with eta_i > eta_j; a tie counts half."""
    pair_weights = should_exceed * np.outer(weights, weights)
    agreement = (1 + np.sign(eta[:, None] - eta)) / 2
    return (pair_weights * agreement).sum() / pair_weights.sum()


def comparable_pairs(y):
    """Row i has its event while row j is still at risk."""
    stop, event = y[:, -2], y[:, -1] > 0
    start = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf)
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event)
    return event[:, None] & outlives & (start < stop[:, None])


def row_losses(problem, eta, scoring):
    y, mu = reference.targets(problem, eta), reference.mean(problem, eta)
    if problem.family == "binomial":
        y, mu = np.c_[1 - y, y], np.c_[1 - mu, mu]
    if scoring == "mse":
        return ((y - mu) ** 2).sum(axis=1)
    if scoring == "mae":
        return np.abs(y - mu).sum(axis=1)
    if scoring == "misclassification":
        return mu.argmax(axis=1) != problem.y
    if problem.has_classes:
        return -2 * (y * np.log(np.clip(mu, 1e-5, 1 - 1e-5))).sum(axis=1)
    return reference.unit_deviance(problem, eta)


def fold_score(problem, train, test, eta, scoring):
    held_out = problem.rows(test)
    if scoring == "auc":
        return concordance(held_out.y[:, None] > held_out.y, eta[test, 0], held_out.weights)
    if scoring == "c-index":
        return concordance(comparable_pairs(held_out.y), eta[test, 0], held_out.weights)
    if problem.is_cox:
        both = np.r_[train, test]
        added = reference.deviance(problem.rows(both), eta[both])
        added -= reference.deviance(problem.rows(train), eta[train])
        return added / held_out.weights.sum()
    return np.average(row_losses(held_out, eta[test], scoring), weights=held_out.weights)


def cv_curve(problem, splits, fold_paths, scoring="deviance"):
    """The mean and its standard error at each alpha, from each fold's (coefs, intercepts)."""
    scores = [
        [
            fold_score(problem, train, test, problem.eta(coef, intercept), scoring)
            for coef, intercept in zip(*path, strict=True)
        ]
        for (train, test), path in zip(splits, fold_paths, strict=True)
    ]
    weights = [problem.weights[test].sum() for _, test in splits]
    se = reference.weighted_sd(np.array(scores), weights) / np.sqrt(len(splits) - 1)
    return np.average(scores, axis=0, weights=weights), se


def best_and_1se(mean, se, scoring="deviance"):
    """Two positions on a decreasing grid."""
    loss = -np.asarray(mean) if scoring in LARGER_IS_BETTER else np.asarray(mean)
    best = np.argmin(loss)
    return best, np.argmax(loss <= loss[best] + se[best])
