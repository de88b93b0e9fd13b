"""Adaptive Lasso (Zou 2006) as scikit-learn estimators."""

from typing import Any

import numpy as np

from riata.estimators.inputs.validation import check_choice, read_candidates
from riata.estimators.linear.lasso import Lasso, LassoClassifier
from riata.estimators.linear.model import LinearModel
from riata.estimators.linear.problem import read_model_size
from riata.glm.choosing.adaptive import tune_adaptive
from riata.glm.choosing.criteria import CRITERIA
from riata.glm.choosing.pilot import PILOTS, Pilot
from riata.glm.choosing.tuning import Plan, Tuned
from riata.glm.choosing.workspace import Workspace
from riata.runtime.arrays import Ints


class _Adaptive(LinearModel):
    pilot: Any
    gamma: Any

    def _gammas(self) -> list[float]:
        return read_candidates("gamma", self.gamma, positive=True)

    def _read_plan(self) -> Plan:
        check_choice("pilot", self.pilot, PILOTS)
        if len(self._gammas()) > 1 and read_model_size(self.n_features_to_select) is not None:
            raise ValueError("With n_features_to_select nothing is tuned, so give a single gamma.")
        return super()._read_plan()

    def _needs_validation(self, plan: Plan) -> bool:
        tunes_gamma = len(self._gammas()) > 1 and plan.rule not in CRITERIA
        return tunes_gamma or super()._needs_validation(plan)

    def _tune(self, workspace: Workspace, plan: Plan, groups: Ints | None, seed: int) -> Tuned:
        pilot = Pilot(workspace, self.pilot, groups, seed)
        tuned, self.gamma_, factors = tune_adaptive(pilot, self._gammas(), plan)
        self.penalty_factor_ = workspace.problem.by_feature(factors)
        if not np.isfinite(self.penalty_factor_).any():
            self.notes_.append("The pilot kept no column, so none can be selected.")
        return tuned

    def _summary_columns(self) -> dict[str, Any]:
        return super()._summary_columns() | {"penalty_factor": self.penalty_factor_}


class AdaptiveLasso(_Adaptive, Lasso):
    """The Lasso with each penalty factor divided by a pilot coefficient to the power gamma.

    The pilot's coefficients are standardised, so units do not matter, and it is fitted anew inside
    every fold. All other parameters and attributes are those of `Lasso`.

    Parameters
    ----------
    pilot : "ridge", "ols" or "lasso"
        Ridge is tuned by generalised cross-validation and the Lasso by an inner cross-validation.
        "ols" is the unpenalised fit, and needs more rows than columns.
    gamma : float or list
        The power. From a list, the one with the best score is taken.

    Attributes
    ----------
    gamma_ : float
        The gamma that was taken.
    penalty_factor_ : ndarray
        The factors of the final fit; infinite for the columns that the pilot dropped.
    """

    def __init__(
        self,
        pilot: str = "ridge",
        gamma: Any = 1.0,
        *,
        alpha: float | str = "1se",
        l1_ratio: float = 1.0,
        family: Any = "gaussian",
        alphas: Any = 100,
        cv: Any = 10,
        penalty_factor: Any = None,
        scoring: str = "deviance",
        feature_groups: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        max_features: int | None = None,
        n_features_to_select: int | str = "auto",
        relax: Any = False,
        alpha_min_ratio: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())


class AdaptiveLassoClassifier(_Adaptive, LassoClassifier):
    """Adaptive Lasso for two classes or more.

    The pilot's parameters and attributes are those of `AdaptiveLasso`, and the others are those of
    `LassoClassifier`.
    """

    def __init__(
        self,
        pilot: str = "ridge",
        gamma: Any = 1.0,
        *,
        alpha: float | str = "1se",
        l1_ratio: float = 1.0,
        family: Any = "auto",
        alphas: Any = 100,
        cv: Any = 10,
        penalty_factor: Any = None,
        scoring: str = "deviance",
        feature_groups: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        max_features: int | None = None,
        n_features_to_select: int | str = "auto",
        relax: Any = False,
        alpha_min_ratio: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())
