"""The slow reference and the glmnet recordings agree, so either can judge riata."""

import numpy as np
import pytest
from glm import reference, reference_cv
from glm.recordings import coefficients, folds_of, load, problem_of
from numpy.testing import assert_allclose

CONVERGED = 1e-7
WITH_FOLD_PATHS = [key for key, cv in load("cross_validation").items() if cv["fold_paths"]]


@pytest.mark.parametrize("key", load("paths"))
def test_recorded_path_is_converged(key):
    path = load("paths")[key]
    violation = reference.worst_violation(problem_of(key), path["alphas"], *coefficients(path))
    assert violation < (CONVERGED / 5 if "gaussian" in key else CONVERGED)


@pytest.mark.parametrize("family", reference.FAMILIES)
def test_checker_notices_a_wrong_model(family):
    key = f"{family}-tall-lasso"
    problem, path = problem_of(key), load("paths")[key]
    alpha, (coef, intercept) = path["alphas"][3], (part[3] for part in coefficients(path))
    assert reference.kkt_violation(problem, alpha, coef * 1.001, intercept) > 1e-5
    assert reference.kkt_violation(problem, alpha * 1.001, coef, intercept) > 1e-5
    assert reference.kkt_violation(problem, alpha, coef, intercept * 1.01 + 0.001) > 1e-5
    assert reference.kkt_violation(problem, alpha, coef * 0, intercept) > 1e-2
    assert reference.kkt_violation(problem.but(bounds=(0, 9)), alpha, coef, intercept) == np.inf


@pytest.mark.parametrize("key", [key for key in load("paths") if key.startswith("cox")])
def test_cox_deviance_is_glmnets(key):
    problem, path = problem_of(key), load("paths")[key]
    null = reference.deviance(problem, problem.offsets)
    ratios = [1 - reference.deviance(problem, problem.eta(c, 0)) / null for c in path["coef"]]
    assert_allclose(ratios, path["deviance_ratio"], atol=1e-7)


@pytest.mark.parametrize("key", WITH_FOLD_PATHS)
def test_scores_are_glmnets(key):
    problem, cv = problem_of(key), load("cross_validation")[key]
    splits = reference_cv.splits_of(folds_of(key))
    fold_paths = [coefficients(path) for path in cv["fold_paths"]]
    for (train, _), path in zip(splits, fold_paths, strict=True):
        assert reference.worst_violation(problem.rows(train), cv["alphas"], *path) < CONVERGED
    for scoring, recorded in cv["scores"].items():
        mean, se = reference_cv.cv_curve(problem, splits, fold_paths, scoring)
        assert_allclose([mean, se], [recorded["mean"], recorded["se"]], atol=1e-7)
        chosen = [cv["alphas"][i] for i in reference_cv.best_and_1se(mean, se, scoring)]
        assert chosen == [recorded["min"], recorded["1se"]]


@pytest.mark.parametrize("key", load("relaxed"))
def test_recorded_refits_are_unpenalised_on_the_active_set(key):
    problem, relaxed = problem_of(key), load("relaxed")[key]
    penalized, _ = coefficients(relaxed["penalized"])
    for support, coef, intercept in zip(penalized, *coefficients(relaxed["refitted"]), strict=True):
        active = np.atleast_2d(support).any(axis=0)
        restricted = problem.but(penalty_factor=np.where(active, 1, np.inf))
        assert reference.kkt_violation(restricted, 0, coef, intercept) < CONVERGED


@pytest.mark.parametrize("key", load("survival"))
def test_survival_curves_are_glmnets(key):
    curves = load("survival")[key]
    expected = reference.survival(problem_of(key), curves["coef"], range(4), curves["times"])
    assert_allclose(curves["survival"], expected, atol=1e-8)
