"""HSIC Lasso with whitened kernels, and without its penalty."""

from collections.abc import Callable

import numpy as np

from riata.dependence.lasso.path import Solution
from riata.estimators.dependence.hsic_lasso import HSICLasso
from riata.estimators.inputs.validation import check_number
from riata.runtime.arrays import Floats

# Whitening magnifies the error of the low-rank factors by up to 1 / epsilon.
_MIN_EPSILON = 1e-4
# The time to the end of a path grows with the square of the features in it.
_MAX_ALIGNED = 1000


class NOCCOLasso(HSICLasso):
    """HSIC Lasso with each feature's centred kernel K replaced by K (K + epsilon n I)^-1.

    That evens out a kernel's components, so the measure depends less on its width. The target's
    kernel is left as it is. The other parameters and the attributes are those of `HSICLasso`, in
    this measure.

    Parameters
    ----------
    epsilon : float
        From 1e-4 to 1. The larger it is, the nearer the result is to HSIC Lasso's.
    """

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
        task: str = "auto",
        robust: bool = True,
        device: str = "auto",
        *,
        epsilon: float = 1e-3,
        width: float = 1.0,
        output_kernel: str = "auto",
        output_width: float = 1.0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(
            n_features_to_select,
            task,
            robust,
            device,
            width=width,
            output_kernel=output_kernel,
            output_width=output_width,
            n_jobs=n_jobs,
        )
        self.epsilon = epsilon

    def _whitening(self) -> float:
        return float(self.epsilon)

    def _check_options(self) -> None:
        super()._check_options()
        check_number("epsilon", self.epsilon, positive=True, at_most=1)
        if self.epsilon < _MIN_EPSILON:
            raise ValueError(f"epsilon must be at least {_MIN_EPSILON}; got {self.epsilon!r}.")


class CKTA(HSICLasso):
    """Centred kernel target alignment: the features with the largest coefficients at alpha = 0.

    The parameters and attributes are those of `HSICLasso`, but `path_` runs on to alpha = 0, and
    `scores_` keeps the largest `n_features_to_select` of its last coefficients. "auto" is as many
    as `HSICLasso` would select.
    """

    def _select(self, solve: Callable[..., Solution], end: float) -> tuple[Solution, Floats]:
        size = self._most_features
        if self._automatic:
            size = int(np.count_nonzero(super()._select(solve, end)[1]))
        max_active = max(size, _MAX_ALIGNED)
        solution = solve(max_active, size * self._explains)
        if (alpha := solution.path.alphas[-1]) > 0:
            self.notes_.append(
                f"The path was stopped at alpha={alpha:.3g}, short of 0, where more than "
                f"{max_active} features would be in."
            )
        scores = solution.path.last_coef
        scores[np.argsort(-scores, kind="stable")[size:]] = 0
        return solution, scores
