"""The instance-wise nonlinear Lasso: a kernel matrix as the design, so that it selects rows."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from riata.estimators.linear.targets import Response
from riata.estimators.smooth.kernel_model import KernelModel
from riata.estimators.smooth.plan import NOT_CONVERGED, read_plan
from riata.estimators.smooth.problem import design_problem
from riata.glm.choosing.tuning import Plan, Tuned, tune
from riata.glm.choosing.workspace import Split, Workspace
from riata.runtime.arrays import Floats, Ints
from riata.smoothing.gaussian import gaussian

_MIN_RATIO = 1e-5
_MOST_VIOLATION = 1e-3


class KernelLasso(RegressorMixin, KernelModel):
    """Regression by a sparse sum of Gaussian kernels around training rows (Roth 2004).

    Parameters
    ----------
    alpha : float, "1se" or "min"
        The penalty, as in `Lasso`, or the rule that chooses it by cross-validation.
    width : float or list
        As in `KernelLogisticRegression`. Of a list, the one with the least error is taken.
    alphas : int or array
        The length of each width's grid, or the grid.
    clip_y : bool
        As in `SpAM`.
    cv, max_centers, n_jobs, random_state
        As in `KernelLogisticRegression`.

    Attributes
    ----------
    support_ : ndarray
        The training rows that were kept, by falling size of their coefficient.
    dual_coef_ : ndarray
        Their coefficients.
    intercept_, alpha_, width_ : float
        Those of the chosen model.
    cv_results_ : dict or None
        At `width_`, the arrays "alpha", "mean", "se" and "n_rows".
    notes_ : list of str
        What the fit decided or noticed.
    """

    def __init__(
        self,
        alpha: float | str = "1se",
        width: Any = (0.25, 0.5, 1.0, 2.0),
        alphas: Any = 40,
        cv: Any = 5,
        *,
        clip_y: bool = True,
        max_centers: int = 500,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.width = width
        self.alphas = alphas
        self.cv = cv
        self.clip_y = clip_y
        self.max_centers = max_centers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any) -> Floats:
        """The fitted number."""
        return self._values(X)[:, 0]

    def _read_plan(self) -> Plan:
        return read_plan(self.alpha, self.alphas, _MIN_RATIO)

    def _tunes_alpha(self) -> bool:
        return isinstance(self._read_plan().rule, str)

    def _solve(
        self,
        distances: Floats,
        centres: Ints,
        widths: list[float],
        response: Response,
        splits: list[Split],
    ) -> None:
        def fit_at(width: float) -> Tuned:
            problem = design_problem(gaussian(distances, width), response)
            workspace = Workspace(problem, splits)
            # A fold's kernels stand around its training rows only.
            trained = [np.where(np.isin(centres, train), 1, np.inf) for train, _ in splits]
            folds = list(zip(map(problem.with_factors, trained), splits, strict=True))
            return tune(workspace, workspace.tracer(problem), self._read_plan(), folds)

        fits = ((width, fit_at(width)) for width in widths)
        self.width_, tuned = min(fits, key=lambda fit: fit[1].score)
        model = tuned.model
        # Neighbouring kernels are so alike that their coefficients can still trade places when the
        # function has settled. So optimality is judged, not the size of the last step.
        if model.violation[0] > _MOST_VIOLATION * model.alphas[0] and not model.converged[0]:
            self._warn(NOT_CONVERGED)
        order = np.argsort(-np.abs(model.coef[0, 0]), kind="stable")
        self.support_, self.dual_coef_ = centres[model.columns[order]], model.coef[0, 0, order]
        self.alpha_, self.intercept_ = float(model.alphas[0]), float(model.intercept[0, 0])
        self.cv_results_ = tuned.cv_results(n_rows=tuned.path.n_features)
