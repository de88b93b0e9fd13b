"""The estimators are ordinary scikit-learn citizens, and light to import."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from selectors_under_test import DEPENDENCE_CLASSES, EVERY, FEW_LINEAR, LINEAR, for_each
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import riata

LINEAR_NAMES = ["Lasso", "AdaptiveLasso", "LassoClassifier", "AdaptiveLassoClassifier"]
QUICK = {"alphas": 3, "alpha_min_ratio": 0.1, "cv": 2}
ONE_OUTPUT = [s for s in EVERY if s.family in ("gaussian", "binomial", "multinomial")]


# The checks' tiny random data sets have rare classes and nothing to select.
@pytest.mark.filterwarnings("ignore::riata.RiataWarning", "ignore:No features were selected")
@parametrize_with_checks(
    [
        *(make() for make in DEPENDENCE_CLASSES.values()),
        *(getattr(riata, name)(**QUICK) for name in LINEAR_NAMES),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::riata.RiataWarning", "ignore:No features were selected")
@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("name", LINEAR_NAMES)
def test_the_strictest_check_at_default_settings(name, layout):
    """It asks for 1e-7 of a nearly perfect fit, which the short grid above never reaches."""
    check = getattr(estimator_checks, f"check_sample_weight_equivalence_on_{layout}_data")
    check(name, getattr(riata, name)())


@for_each(ONE_OUTPUT)
def test_grid_search_over_a_selector_in_a_pipeline(subject):
    final = LogisticRegression() if "nomial" in subject.family else LinearRegression()
    pipeline = make_pipeline(subject.estimator(), final)
    option = f"{pipeline.steps[0][0]}__n_features_to_select"
    search = GridSearchCV(pipeline, {option: [1, 3]}, cv=3, error_score="raise")
    search.fit(*subject.data(200, 8))
    assert search.best_params_ == {option: 3}
    assert_array_equal(search.best_estimator_[0].get_support(indices=True), [0, 1, 2])


@for_each([subject for subject in LINEAR if "cox" not in subject.family])
def test_grid_search_over_a_final_step(subject):
    pipeline = make_pipeline(StandardScaler(), subject.estimator())
    option = f"{pipeline.steps[1][0]}__alpha"
    search = GridSearchCV(pipeline, {option: [1e3, 0.01]}, cv=2, error_score="raise")
    assert search.fit(*subject.data(120, 6)).best_params_ == {option: 0.01}


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@for_each(ONE_OUTPUT)
def test_set_output_keeps_the_names_of_the_selected_columns(subject, library):
    X, y = subject.data(200, 6)
    frame = library.DataFrame(dict(zip("abcdef", X.T, strict=True)))
    selector = subject.estimator(n_features_to_select=3).set_output(transform=library.__name__)
    selected = selector.fit_transform(frame, y)
    assert isinstance(selected, library.DataFrame)
    assert list(selected.columns) == list(selector.get_feature_names_out()) == ["a", "b", "c"]
    assert_array_equal(selected.to_numpy(), X[:, :3])
    assert isinstance(selector.summary(), library.DataFrame)
    assert list(selector.summary()["feature"]) == list("abcdef")


@for_each(EVERY)
def test_pickle_and_clone(subject):
    X, y = subject.data(100, 6)
    model = subject.fit(X, y)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.transform(X), model.transform(X))
    assert_array_equal(clone(model).fit(X, y).scores_, model.scores_)
    if subject.linear:
        assert_array_equal(restored.predict(X), model.predict(X))
        assert_array_equal(restored.path_.predict(X), model.path_.predict(X))


@for_each(FEW_LINEAR)
def test_a_pickle_holds_no_training_data(subject):
    X, y = subject.data(2000, 6)
    model = subject.fit(X, y, alphas=3)
    saved = pickle.dumps(model)
    assert len(saved) < X[:, 0].nbytes
    path = pickle.loads(saved).path_
    assert_allclose(path.coef_at(model.alpha_)[0], model.coef_.squeeze())
    with pytest.raises(ValueError, match="does not hold the training data"):
        path.coef_at(0.0123)
    assert model.path_.coef_at(0.0123)[0].any()


@for_each(FEW_LINEAR)
def test_a_refit_forgets_the_earlier_fit(subject):
    X, y = subject.data(100, 6)
    reused = subject.fit(np.c_[X, np.ones(100)], y).set_params(alpha=0.05).fit(X, y)
    fresh = subject.fit(X, y, alpha=0.05)
    assert vars(reused).keys() == vars(fresh).keys()
    assert reused.notes_ == fresh.notes_
    assert_array_equal(reused.coef_, fresh.coef_)


# scikit-learn imports pandas and Rich if it finds them, so here they are not to be found.
FIT_ARRAYS = f"""
import sys

class NotInstalled:
    def find_spec(self, name, path, target=None):
        if name in ("pandas", "rich"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NotInstalled())
import numpy as np
import riata

X = np.random.default_rng(0).standard_normal((60, 5))
y = (X[:, 0] + X[:, 1] + np.sin(np.arange(60)) > 0).astype(int)
riata.fit_path(X, y)
for name in ("HSICLasso", "NOCCOLasso", "CKTA", "FVM", "MRMR"):
    getattr(riata, name)(2).fit(X, y).transform(X)
for name in {LINEAR_NAMES}:
    getattr(riata, name)(alphas=10, cv=3).fit(X, y).predict(X)
print(*sorted(sys.modules.keys() & {{"matplotlib", "polars", "typer"}}), end="")
"""


def test_fitting_arrays_needs_no_table_or_terminal_library():
    result = subprocess.run([sys.executable, "-c", FIT_ARRAYS], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
