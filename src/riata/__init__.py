"""Which columns of my table matter?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riata.estimators.adaptive import AdaptiveLasso as AdaptiveLasso
    from riata.estimators.hsic_lasso import HSICLasso as HSICLasso
    from riata.estimators.hsic_measure import hsic as hsic
    from riata.estimators.lasso import Lasso as Lasso
    from riata.estimators.linear_path import fit_path as fit_path
    from riata.runtime.errors import RiataWarning as RiataWarning

# Names load on first use, so that `riata --help` does not wait for scikit-learn and Numba.
_HOMES = {
    "AdaptiveLasso": "estimators.adaptive",
    "HSICLasso": "estimators.hsic_lasso",
    "Lasso": "estimators.lasso",
    "RiataWarning": "runtime.errors",
    "fit_path": "estimators.linear_path",
    "hsic": "estimators.hsic_measure",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("riata")
    if name not in _HOMES:
        raise AttributeError(f"module 'riata' has no attribute {name!r}")
    return getattr(import_module(f"riata.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
