"""Bad input gets a ValueError that names its cause."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from glm import reference
from glm.problems import fit_model, fit_path, make_problem
from selectors_under_test import EVERY, FEW, FEW_LINEAR, KERNEL, Subject, for_each

import riata

NAMES_Y = r"\by\b"
NOT_FINITE = pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])


@pytest.mark.parametrize("value", [np.inf, -np.inf])
@for_each(FEW)
def test_an_infinite_cell_of_x(subject, value):
    X, y = subject.data(50, 6)
    X[11, 3] = value
    with pytest.raises(ValueError, match=r"(?i)column 3\b"):
        subject.fit(X, y)
    with pytest.raises(ValueError, match=r"(?i)column 'd'"):
        subject.fit(pd.DataFrame(X, columns=list("abcdef")), y)
    if subject.linear:
        with pytest.raises(ValueError, match=r"(?i)column 3\b"):
            subject.fit(sp.csr_array(X), y)


@NOT_FINITE
@for_each(EVERY)
def test_a_cell_of_y_that_is_not_finite(subject, value):
    X, y = subject.data(50, 6)
    y = y.astype(float)
    reference.as_columns(y)[11, 0] = value
    with pytest.raises(ValueError, match=NAMES_Y):
        subject.fit(X, y)


@for_each(EVERY)
def test_a_y_that_does_not_vary(subject):
    """One value, one class, or no event."""
    X, y = subject.data(50, 6)
    if "cox" in subject.family:
        y[:, 1] = 0
    else:
        y[:] = 1 if "nomial" in subject.family else 0.1
    with pytest.raises(ValueError, match=NAMES_Y):
        subject.fit(X, y)


@for_each(FEW)
def test_a_y_of_another_length(subject):
    X, y = subject.data(50, 6)
    with pytest.raises(ValueError, match="49"):
        subject.fit(X, y[:49])


@for_each(FEW)
def test_an_x_with_a_column_for_each_sample(subject):
    X, y = subject.data(50, 12)
    with pytest.raises(ValueError, match=r"y has 50 rows, but 12 are needed.*transpose"):
        subject.fit(X.T, y)


@for_each(FEW)
def test_the_name_of_a_column_in_place_of_y(subject):
    X = pd.DataFrame(subject.data(50, 3)[0], columns=["rooms", "age", "price"])
    with pytest.raises(ValueError, match=r"values, not its name: pass df\['price'\]"):
        subject.fit(X, "price")


@for_each(EVERY, "nomial")
def test_fractional_classes(subject):
    X, y = subject.data(50, 6)
    with pytest.raises(ValueError, match=r"fraction|continuous"):
        subject.fit(X, y + X[:, 0])


@pytest.mark.parametrize(
    "weights",
    [
        np.r_[-1, np.ones(49)],
        np.zeros(50),
        np.r_[np.nan, np.ones(49)],
        np.ones(49),
        np.full(50, 1e308),
    ],
    ids=["negative", "all zero", "missing", "short", "huge"],
)
@for_each(FEW_LINEAR)
def test_impossible_weights(subject, weights):
    with pytest.raises(ValueError, match="weight"):
        subject.fit(*subject.data(50, 6), sample_weight=weights)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("alpha", "1SE"),
        ("alpha", -1),
        ("alphas", 0),
        ("alphas", [0.1, -0.1]),
        ("alphas", [0.1, np.nan]),
        ("alphas", np.array([0.2, np.nan, 0.1])),
        ("alphas", np.array([0.2, np.inf, 0.1])),
        ("alphas", np.array([2, -1, 1])),
        ("alphas", np.array([True, False])),
        ("alpha_min_ratio", 2),
        ("family", "gausian"),
        ("l1_ratio", 1.5),
        ("scoring", "devience"),
        ("scoring", "c-index"),
        ("standardize", "no"),
        ("fit_intercept", "no"),
        ("relax", [0.5, 2]),
        ("max_features", -1),
        ("n_features_to_select", 2.5),
        ("penalty_factor", [1, 1]),
        ("penalty_factor", [1, 1, 1, -1]),
        ("penalty_factor", [1, 1, 1, np.nan]),
        ("feature_groups", [0, 0, 1]),
        ("bounds", (0.5, 1)),
        ("bounds", ([0, 0], 1)),
        ("offset", np.zeros(49)),
        ("offset", np.full(50, np.nan)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@for_each([Subject("lasso", "gaussian"), Subject("adaptive", "binomial")])
def test_a_bad_option_of_a_linear_model(subject, option, value):
    with pytest.raises(ValueError, match=option):
        subject.fit(*subject.data(50, 4), **{option: value})


@pytest.mark.parametrize(("option", "value"), [("pilot", "rigde"), ("gamma", -1), ("gamma", [])])
@for_each([subject for subject in FEW_LINEAR if subject.method == "adaptive"])
def test_a_bad_option_of_the_adaptive_lasso(subject, option, value):
    with pytest.raises(ValueError, match=option):
        subject.fit(*subject.data(50, 4), **{option: value})


@pytest.mark.parametrize(
    ("option", "value"), [("task", "clasification"), ("robust", "no"), ("n_features_to_select", 0)]
)
@for_each(KERNEL)
def test_a_bad_option_of_a_kernel_method(subject, option, value):
    with pytest.raises(ValueError, match=option):
        subject.fit(*subject.data(50, 4), **{option: value})


def test_a_misspelt_tie_rule():
    with pytest.raises(ValueError, match="ties"):
        fit_path(make_problem("cox", 50, 4), family=riata.Cox(ties="efrom"))


@pytest.mark.parametrize("fit", [fit_path, fit_model])
@pytest.mark.parametrize(
    ("family", "spoil"),
    [
        ("poisson", lambda y: np.r_[-1, y[1:]]),
        ("gamma", lambda y: np.r_[0, y[1:]]),
        ("binomial", lambda y: np.arange(len(y)) % 3),
        ("cox", lambda y: y[:, 0]),
        ("cox", lambda y: y[:, ::-1]),
        ("cox", lambda y: np.c_[y[:, 0] + 1, y]),
    ],
    ids=["negative count", "zero amount", "three classes", "no events", "swapped", "late start"],
)
def test_a_y_that_the_family_cannot_model(family, spoil, fit):
    problem = make_problem(family, 50, 4)
    with pytest.raises(ValueError, match=NAMES_Y):
        fit(problem.but(y=spoil(problem.y)))


@pytest.mark.parametrize("fit", [fit_path, fit_model])
def test_options_that_contradict_each_other(fit):
    problem = make_problem("gaussian", 50, 4)
    with pytest.raises(ValueError, match="strata"):
        fit(problem.but(strata=np.arange(50) % 2))
    with pytest.raises(ValueError, match="group"):
        fit(problem.but(feature_groups=[0, 0, 1, 1], penalty_factor=[1, 2, 1, 1]))


@pytest.mark.parametrize("strata", [None, np.full(50, 7)], ids=["none", "unseen"])
def test_survival_curves_need_a_known_stratum(strata):
    problem = make_problem("cox", 50, 4, strata=np.arange(50) % 2)
    model = fit_model(problem, alpha=0.1)
    with pytest.raises(ValueError, match="strat"):
        model.predict_survival(problem.X, strata=strata)
