"""Kernel logistic regression and kernel ridge regression, with width and penalty tuned."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from riata.estimators.inputs.validation import read_candidates
from riata.estimators.linear.targets import Response
from riata.estimators.smooth.kernel_model import KernelModel
from riata.glm.choosing.workspace import Split
from riata.runtime.arrays import Floats, Ints
from riata.smoothing.gaussian import KernelFactor
from riata.smoothing.ridge import ridge_fits
from riata.smoothing.tuning import smoothest_good, validation_losses

_ALPHAS = (1e2, 1e1, 1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
_WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)  # the last is as good as linear
_TOLERANCE = 1e-10


class _RidgeModel(KernelModel):
    def __init__(
        self,
        alpha: Any = _ALPHAS,
        width: Any = _WIDTHS,
        cv: Any = 3,
        *,
        max_centers: int = 500,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.width = width
        self.cv = cv
        self.max_centers = max_centers
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _tunes_alpha(self) -> bool:
        return len(read_candidates("alpha", self.alpha, positive=True)) > 1

    def _solve(
        self,
        distances: Floats,
        centres: Ints,
        widths: list[float],
        response: Response,
        splits: list[Split],
    ) -> None:
        alphas = sorted(read_candidates("alpha", self.alpha, positive=True), reverse=True)
        y, has_classes = response.y, response.classes is not None
        best_width = best_alpha = 0
        self.cv_results_ = None
        if splits:
            losses = validation_losses(distances, centres, widths, alphas, y, has_classes, splits)
            best_width, best_alpha = smoothest_good(losses)
            self.cv_results_ = {
                "width": np.array(widths),
                "alpha": np.array(alphas),
                "mean": losses.mean(axis=2),
            }
        factor, self.alpha_ = (
            KernelFactor(distances[centres], widths[best_width]),
            alphas[best_alpha],
        )
        fits = ridge_fits(factor.features(distances), y, has_classes)
        coef, self.intercept_ = fits.solve(self.alpha_, _TOLERANCE)
        self.width_, self.support_ = factor.width, centres[factor.kept]
        self.dual_coef_ = factor.dual(coef)
        if has_classes:
            self.classes_: Any = response.classes


class KernelLogisticRegression(ClassifierMixin, _RidgeModel):
    """Multinomial logistic regression on a Gaussian kernel, tuned by cross-validated log loss.

    It takes the widest kernel, and then the largest alpha, within one standard error of the best.

    Parameters
    ----------
    alpha : float or list
        The penalty, or those to choose from. The objective is the summed log loss plus alpha / 2
        times the squared kernel norm of each class's function.
    width : float or list
        The kernel is exp(-d / (2 width^2)), with d the mean squared difference of two rows over the
        standardised columns.
    cv : int, splitter or list of splits
        A number gives shuffled, stratified folds.
    max_centers : int
        With more rows than this, the function is a sum of kernels around this many of them.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    alpha_, width_ : float
        Those of the chosen model.
    support_ : ndarray
        The training rows that are centres of kernels.
    dual_coef_, intercept_ : ndarray
        (classes, centres) and (classes,).
    cv_results_ : dict or None
        "width", "alpha", and the loss "mean" as (widths, alphas). It is NaN for the small alphas
        that were skipped because the loss had already turned upwards.
    classes_ : ndarray
        The labels, sorted.
    notes_ : list of str
        What the fit decided or noticed.
    """

    def decision_function(self, X: Any) -> Floats:
        """A column for each class; for two classes, the log odds of the second."""
        values = self._values(X)
        return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return softmax(self._values(X), axis=1)

    def predict(self, X: Any) -> Any:
        """The most probable class."""
        best = self._values(X).argmax(axis=1)
        return self.classes_[best]


class KernelRidgeRegression(RegressorMixin, _RidgeModel):
    """Ridge regression on a Gaussian kernel: the loss is half the squared error.

    All other parameters and attributes are those of `KernelLogisticRegression`. There are no
    classes, so `dual_coef_` has one row.

    Parameters
    ----------
    clip_y : bool
        As in `SpAM`.
    """

    def __init__(
        self,
        alpha: Any = _ALPHAS,
        width: Any = _WIDTHS,
        cv: Any = 3,
        *,
        clip_y: bool = True,
        max_centers: int = 500,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            alpha, width, cv, max_centers=max_centers, n_jobs=n_jobs, random_state=random_state
        )
        self.clip_y = clip_y

    def predict(self, X: Any) -> Floats:
        """The fitted number."""
        return self._values(X)[:, 0]
