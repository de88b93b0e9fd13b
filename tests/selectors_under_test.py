"""Every selector with every kind of target, behind one `fit`, for tests that apply to them all."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from glm.problems import MAIN_FAMILIES, estimator_for, make_problem
from glm.reference import FAMILIES

import riata

# A short grid and few folds keep a fit to a few milliseconds.
_QUICK = {"alphas": 8, "alpha_min_ratio": 0.03, "cv": 3}
DEPENDENCE_CLASSES = {
    "hsic": riata.HSICLasso,
    "nocco": riata.NOCCOLasso,
    "ckta": riata.CKTA,
    "fvm": riata.FVM,
    "mrmr": riata.MRMR,
    "mrmr_parzen": partial(riata.MRMR, criterion="miq", information="parzen"),
    "stepwise": riata.KernelStepwise,
}


@dataclass(frozen=True)
class Subject:
    method: str
    family: str

    def __str__(self):
        return f"{self.method}-{self.family}"

    @property
    def linear(self):
        return self.method in ("lasso", "adaptive")

    def data(self, *shape, **options):
        """By default 200 x 40 normal columns, and a y that depends on the first three."""
        problem = make_problem(self.family, *shape, **options)
        return problem.X, problem.y

    def estimator(self, **options):
        problem = make_problem(self.family, 3, 3)
        if self.linear:
            return estimator_for(problem, self.method == "adaptive", **_QUICK | options)
        task = "classification" if problem.has_classes else "regression"
        make = partial(riata.SpAM, alphas=12) if self.method == "spam" else None
        make = make or DEPENDENCE_CLASSES[self.method]
        return make(**{"n_features_to_select": 5, "task": task} | options)

    def fit(self, X, y, **options):
        names = options.keys() & {"sample_weight", "offset", "groups", "covariates"}
        row_data = {name: options.pop(name) for name in names}
        return self.estimator(**options).fit(X, y, **row_data)

    def folds(self, splits):
        """The option that fixes the folds, for a method that has any."""
        return {"cv": splits} if self.linear else {}


LASSOS = [Subject("lasso", family) for family in FAMILIES]
LINEAR = LASSOS + [Subject("adaptive", family) for family in MAIN_FAMILIES]
DEPENDENCE = [
    Subject(method, family)
    for method in DEPENDENCE_CLASSES
    for family in ("gaussian", "multi_gaussian", "multinomial")
]
KERNEL = [subject for subject in DEPENDENCE if subject.method in ("hsic", "nocco", "ckta")]
ADDITIVE = [Subject("spam", family) for family in ("gaussian", "multinomial")]
EVERY = LINEAR + DEPENDENCE + ADDITIVE
# Each estimator class and each shape of y, for behaviour in which the family has no part.
FEW_LINEAR = [Subject("lasso", family) for family in ("gaussian", "multinomial", "cox")] + [
    Subject("adaptive", family) for family in ("multi_gaussian", "binomial")
]
FEW = FEW_LINEAR + DEPENDENCE + ADDITIVE


def for_each(subjects, *families):
    """Parametrise `subject`, keeping only families whose name has one of the given parts."""
    chosen = [s for s in subjects if not families or any(part in s.family for part in families)]
    return pytest.mark.parametrize("subject", chosen, ids=str)


def assert_same_selection(model, expected, columns=None):
    """`columns` tells which column of `expected` each column of `model` is."""
    scores = expected.scores_ if columns is None else expected.scores_[columns]
    assert len(expected.indices_) >= 3
    np.testing.assert_array_equal(model.get_support(), scores > 0)
    np.testing.assert_allclose(
        model.scores_ / model.scores_.max(), scores / scores.max(), atol=1e-3
    )
