"""At default settings riata gives what glmnet gives when it is made to converge."""

import numpy as np
import pytest
import scipy.sparse as sp
from glm.problems import assert_same_models, fit_model, fit_path, path_coefficients
from glm.recordings import coefficients, folds_of, load, problem_of
from glm.reference_cv import splits_of
from numpy.testing import assert_allclose, assert_array_equal

CV_CASES = [(key, name) for key, cv in load("cross_validation").items() for name in cv["scores"]]


@pytest.mark.parametrize("layout", [np.asarray, sp.csc_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("key", load("paths"))
def test_path(key, layout):
    problem, recorded = problem_of(key), load("paths")[key]
    path = fit_path(problem.but(X=layout(problem.X)), alphas=recorded["alphas"])
    coef, intercept = coefficients(recorded)
    assert_allclose(path.alphas, recorded["alphas"], rtol=1e-12)
    assert path.coef.shape == coef.shape
    assert path.intercept.shape == intercept.shape
    assert_same_models(problem, path_coefficients(path), (coef, intercept))
    assert_allclose(path.deviance_ratio, recorded["deviance_ratio"], atol=1e-5)
    if "multinomial" in key:
        assert_allclose(path.intercept.mean(axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("key", load("grids"))
def test_automatic_grid(key):
    recorded = load("grids")[key]
    expected = np.geomspace(recorded["first"], recorded["last"], recorded["length"])
    # glmnet fits a family object's unpenalised columns loosely. test_path.py has the exact start.
    is_loose = key.startswith("gamma") and key.endswith("combined")
    assert_allclose(fit_path(problem_of(key)).alphas, expected, rtol=1e-4 if is_loose else 1e-5)


@pytest.mark.parametrize(("key", "scoring"), CV_CASES)
def test_cross_validation(key, scoring):
    cv = load("cross_validation")[key]
    recorded = cv["scores"][scoring]
    splits = splits_of(folds_of(key))
    model = fit_model(problem_of(key), alphas=cv["alphas"], cv=splits, scoring=scoring)
    assert_allclose(model.cv_results_["alpha"], cv["alphas"], rtol=1e-12)
    # In this case one fold's first model ties two classes of 30 rows, and rounding decides.
    first = int((key, scoring) == ("multinomial_ungrouped-tall-lasso", "misclassification"))
    for name in ("mean", "se"):
        ours, theirs = model.cv_results_[name][first:], recorded[name][first:]
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    assert model.alpha_min_ == pytest.approx(recorded["min"])
    assert model.alpha_ == model.alpha_1se_ == pytest.approx(recorded["1se"])


def blend(relaxed, position, mix):
    pairs = zip(coefficients(relaxed["penalized"]), coefficients(relaxed["refitted"]), strict=True)
    return tuple(mix * ours[position] + (1 - mix) * refit[position] for ours, refit in pairs)


def slack_for(mix):
    """glmnet takes a mix of 0 as 1e-5. Either reading passes."""
    return 30 if mix == 0 else 1


@pytest.mark.parametrize("mix", [0, 0.5, 1])
@pytest.mark.parametrize("key", load("relaxed"))
def test_relaxed_model_and_its_cv_curve(key, mix):
    problem, relaxed = problem_of(key), load("relaxed")[key]
    model = fit_model(problem, alpha=relaxed["alphas"][2], relax=[mix])
    fitted = model.coef_, model.intercept_
    assert_same_models(problem, fitted, blend(relaxed, 2, mix), slack_for(mix))

    model = fit_model(problem, alphas=relaxed["alphas"], cv=splits_of(folds_of(key)), relax=[mix])
    for name in ("mean", "se"):
        expected = relaxed[name][relaxed["mixes"].index(mix)]
        assert_allclose(model.cv_results_[name], expected, rtol=5e-5, atol=5e-5)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("key", load("relaxed"))
def test_relaxed_mix_is_tuned_with_alpha(key, rule):
    problem, relaxed = problem_of(key), load("relaxed")[key]
    alpha, mix = relaxed[rule]["alpha"], relaxed[rule]["mix"]
    splits = splits_of(folds_of(key))
    model = fit_model(problem, alpha=rule, alphas=relaxed["alphas"], cv=splits, relax=True)
    assert (model.alpha_, model.mix_) == pytest.approx((alpha, mix))
    expected = blend(relaxed, relaxed["alphas"].index(alpha), mix)
    assert_same_models(problem, (model.coef_, model.intercept_), expected, slack_for(mix))


@pytest.mark.parametrize("key", load("survival"))
def test_survival_curves(key):
    problem, recorded = problem_of(key), load("survival")[key]
    new = problem.rows(slice(4))
    times, curves = fit_model(problem, alpha=recorded["alpha"]).predict_survival(
        new.X, times=recorded["times"], offset=new.offset, strata=new.strata
    )
    assert_array_equal(times, recorded["times"])
    assert_allclose(curves, recorded["survival"], atol=1e-5)
