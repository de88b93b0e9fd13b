"""Which columns of my table matter?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riata.estimators.dependence.hsic_lasso import HSICLasso as HSICLasso
    from riata.estimators.dependence.hsic_measure import hsic as hsic
    from riata.estimators.dependence.hsic_variants import CKTA as CKTA
    from riata.estimators.dependence.hsic_variants import NOCCOLasso as NOCCOLasso
    from riata.estimators.dependence.information import FVM as FVM
    from riata.estimators.dependence.information import MRMR as MRMR
    from riata.estimators.dependence.stepwise import KernelStepwise as KernelStepwise
    from riata.estimators.linear.adaptive import AdaptiveLasso as AdaptiveLasso
    from riata.estimators.linear.adaptive import AdaptiveLassoClassifier as AdaptiveLassoClassifier
    from riata.estimators.linear.lasso import Lasso as Lasso
    from riata.estimators.linear.lasso import LassoClassifier as LassoClassifier
    from riata.estimators.linear.path import fit_path as fit_path
    from riata.estimators.smooth.kernel_lasso import KernelLasso as KernelLasso
    from riata.estimators.smooth.kernel_ridge import (
        KernelLogisticRegression as KernelLogisticRegression,
    )
    from riata.estimators.smooth.kernel_ridge import KernelRidgeRegression as KernelRidgeRegression
    from riata.estimators.smooth.spam import SpAM as SpAM
    from riata.estimators.stability import StabilitySelection as StabilitySelection
    from riata.evaluation.comparison import compare as compare
    from riata.evaluation.datasets import load_boston as load_boston
    from riata.evaluation.generators import make_data1 as make_data1
    from riata.evaluation.generators import make_data2 as make_data2
    from riata.evaluation.generators import make_zou as make_zou
    from riata.glm.families import Binomial as Binomial
    from riata.glm.families import Cox as Cox
    from riata.glm.families import Family as Family
    from riata.glm.families import Gamma as Gamma
    from riata.glm.families import Gaussian as Gaussian
    from riata.glm.families import Multinomial as Multinomial
    from riata.glm.families import Poisson as Poisson
    from riata.report.curves import plot_comparison as plot_comparison
    from riata.report.curves import plot_curves as plot_curves
    from riata.report.features import plot_features as plot_features
    from riata.report.heatmaps import plot_heatmap as plot_heatmap
    from riata.report.heatmaps import plot_similarity as plot_similarity
    from riata.report.paths import plot_cv as plot_cv
    from riata.report.paths import plot_path as plot_path
    from riata.report.scores import plot_relevance as plot_relevance
    from riata.report.scores import plot_scores as plot_scores
    from riata.report.scores import plot_stability as plot_stability
    from riata.runtime.errors import RiataWarning as RiataWarning

# Names load on first use, so that `riata --help` does not wait for scikit-learn and Numba.
_HOMES = {
    "AdaptiveLasso": "estimators.linear.adaptive",
    "AdaptiveLassoClassifier": "estimators.linear.adaptive",
    "Binomial": "glm.families",
    "CKTA": "estimators.dependence.hsic_variants",
    "Cox": "glm.families",
    "FVM": "estimators.dependence.information",
    "Family": "glm.families",
    "Gamma": "glm.families",
    "Gaussian": "glm.families",
    "HSICLasso": "estimators.dependence.hsic_lasso",
    "KernelLasso": "estimators.smooth.kernel_lasso",
    "KernelLogisticRegression": "estimators.smooth.kernel_ridge",
    "KernelRidgeRegression": "estimators.smooth.kernel_ridge",
    "KernelStepwise": "estimators.dependence.stepwise",
    "Lasso": "estimators.linear.lasso",
    "LassoClassifier": "estimators.linear.lasso",
    "MRMR": "estimators.dependence.information",
    "Multinomial": "glm.families",
    "NOCCOLasso": "estimators.dependence.hsic_variants",
    "Poisson": "glm.families",
    "RiataWarning": "runtime.errors",
    "SpAM": "estimators.smooth.spam",
    "StabilitySelection": "estimators.stability",
    "compare": "evaluation.comparison",
    "fit_path": "estimators.linear.path",
    "hsic": "estimators.dependence.hsic_measure",
    "load_boston": "evaluation.datasets",
    "make_data1": "evaluation.generators",
    "make_data2": "evaluation.generators",
    "make_zou": "evaluation.generators",
    "plot_comparison": "report.curves",
    "plot_curves": "report.curves",
    "plot_cv": "report.paths",
    "plot_features": "report.features",
    "plot_heatmap": "report.heatmaps",
    "plot_path": "report.paths",
    "plot_relevance": "report.scores",
    "plot_scores": "report.scores",
    "plot_similarity": "report.heatmaps",
    "plot_stability": "report.scores",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("riata")
    if name not in _HOMES:
        raise AttributeError(f"module 'riata' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"riata.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
