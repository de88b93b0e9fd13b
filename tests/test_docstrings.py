"""The docstrings, which are the API reference, describe each parameter and fitted attribute."""

import inspect
import re

import pytest
from sklearn.base import BaseEstimator, is_classifier

import riata

PUBLIC = {name: getattr(riata, name) for name in riata.__all__}
ESTIMATORS = [
    name
    for name, thing in PUBLIC.items()
    if inspect.isclass(thing) and issubclass(thing, BaseEstimator)
]
CALLABLES = [name for name in PUBLIC if name != "RiataWarning"]
# scikit-learn's own, which docs/api.md describes once for all.
STANDARD = {"n_features_in_", "feature_names_in_"}


def entries(thing, section):
    """The names in a NumPy-style section that have a description under them."""
    body = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(thing), re.M | re.S)
    heads = re.findall(r"^(\w+(?:, \w+)*).*\n {4}\S", body[1] if body else "", re.M)
    return {name for head in heads for name in head.split(", ")}


def described(name, section):
    """Its own entries, and those of a public name that it points to with "those of"."""
    doc = " ".join(inspect.getdoc(PUBLIC[name]).split())
    others = re.findall(r"those of `(\w+)`", doc)
    return entries(PUBLIC[name], section).union(*(described(other, section) for other in others))


def fitted_attributes(name):
    X, y, _ = riata.make_data1(80, n_features=6)
    found = set()
    for classes in False, True:
        model = PUBLIC[name]()
        if classes == is_classifier(model) or "task" in model.get_params():
            model.fit(X, y > 2 if classes else y)
            found |= {a for a in dir(model) if re.fullmatch(r"[a-z]\w*_", a) and hasattr(model, a)}
    return found - STANDARD


@pytest.mark.parametrize("name", CALLABLES)
def test_each_parameter_is_described(name):
    parameters = set(inspect.signature(PUBLIC[name]).parameters)
    assert parameters - described(name, "Parameters") == set()
    assert entries(PUBLIC[name], "Parameters") - parameters == set()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_fitted_attribute_is_described(name):
    attributes = fitted_attributes(name)
    assert attributes - described(name, "Attributes") == set()
    assert entries(PUBLIC[name], "Attributes") - attributes == set()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_method_is_described(name):
    for method_name, method in inspect.getmembers(PUBLIC[name], inspect.isfunction):
        if method.__module__.startswith("riata") and not method_name.startswith("_"):
            assert method.__doc__, method_name
    extras = set(inspect.signature(PUBLIC[name].fit).parameters) - {"self", "X", "y"}
    assert extras - set(re.findall(r"\w+", PUBLIC[name].fit.__doc__)) == set()
