"""Reads the glmnet output that tests/fixtures/record_glmnet.R recorded.

A recording's key is "model-shape-setting".
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from glm.reference import Problem

FIXTURES = Path(__file__).parents[1] / "fixtures"


@cache
def load(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


def problem_of(key):
    model_name, shape, setting_name = key.split("-")
    inputs = load("inputs")
    model = inputs["models"][model_name]
    data = {name: np.array(values) for name, values in inputs["data"][shape].items()}
    data["bounds"] = data["lower"], data["upper"]
    if not model_name.startswith("multi"):
        data["offset"] = data["offset"][:, 0]
    options = {**inputs["settings"][setting_name], **model, "y": data[model["y"]]}
    options = {name: data[name] if value is True else value for name, value in options.items()}
    return Problem(data["X"], **options)


def folds_of(key):
    return np.array(load("inputs")["data"][key.split("-")[1]]["folds"])


def coefficients(recording):
    return np.array(recording["coef"], float), np.array(recording["intercept"], float)
