"""Driving any scikit-learn selector or model from `compare`."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from riata.estimators.base import seeded_copy
from riata.estimators.inputs.task import Task
from riata.estimators.inputs.validation import check_choice
from riata.estimators.selector import Selector
from riata.estimators.smooth.kernel_ridge import KernelLogisticRegression, KernelRidgeRegression
from riata.evaluation.rows import Rows, input_for
from riata.runtime.arrays import Ints

_SIZE_PARAMETERS = ("n_features_to_select", "k", "max_features")


class Choice(NamedTuple):
    size: int | None
    """How many columns were asked for; None if the selector takes no such request."""
    columns: Ints
    seconds: float


def name_selectors(selectors: Any) -> dict[str, Any]:
    """One selector, a list of them or of (name, selector) pairs, or a dictionary, by name."""
    if isinstance(selectors, Mapping):
        selectors = list(selectors.items())
    named: dict[str, Any] = {}
    for entry in selectors if isinstance(selectors, list | tuple) else [selectors]:
        is_pair = isinstance(entry, tuple) and len(entry) == 2
        name, selector = entry if is_pair else (type(entry).__name__, entry)
        if isinstance(selector, type) or not hasattr(selector, "get_support"):
            raise ValueError(
                "selectors must be scikit-learn selectors, which have get_support, such as "
                f"HSICLasso(); got {selector!r}."
            )
        names = (f"{name} {copy}" if copy > 1 else str(name) for copy in range(1, len(named) + 2))
        named[next(name for name in names if name not in named)] = selector
    if not named:
        raise ValueError("selectors is empty, so there is nothing to compare.")
    return named


def read_model(model: Any, task: Task) -> Any:
    """The estimator that judges a selection."""
    has_classes = task == "classification"
    if isinstance(model, str):
        check_choice("model", model, ("kernel", "boosting"))
        if model == "kernel":
            return (KernelLogisticRegression if has_classes else KernelRidgeRegression)(n_jobs=1)
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        booster = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
        # At the default of 20 rows a leaf, a small table would hardly be split.
        return booster(min_samples_leaf=5)
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise ValueError(f"model must be 'kernel', 'boosting' or an estimator; got {model!r}.")
    if (is_regressor if has_classes else is_classifier)(model):
        raise ValueError(
            f"The task is {task}, which {type(model).__name__} is not for. Change model or task."
        )
    return model


def fit_copy(estimator: Any, X: Any, rows: Rows, task: Task, seed: int, **options: Any) -> Any:
    """Fit a clone. It is told the task, and seeded if it would use NumPy's global generator."""
    estimator = seeded_copy(estimator, seed)
    if isinstance(estimator, Selector) and getattr(estimator, "task", None) == "auto":
        options["task"] = task
    takes_groups = rows.groups is not None and has_fit_parameter(estimator, "groups")
    groups = {"groups": rows.groups} if takes_groups else {}
    return estimator.set_params(**options).fit(X, rows.y, **groups)


def choose(selector: Any, rows: Rows, sizes: list[int], task: Task, seed: int) -> list[Choice]:
    """The selector's best columns for each of the rising `sizes`.

    One that ranks its selection is fitted once. One that does not is fitted for each size. One that
    is given a column for each level selects a category by selecting any of its levels.
    """
    parameter = _size_parameter(selector)
    prepare, feature_of = input_for(selector, rows)
    X = prepare(rows)

    def fit(size: int) -> tuple[Ints, bool, float]:
        asked, start = size, perf_counter()
        while True:
            options = {parameter: asked} if parameter else {}
            own, is_ranked = _best_first(fit_copy(selector, X, rows, task, seed, **options))
            columns = np.array(list(dict.fromkeys(feature_of[own].tolist())), np.int64)
            if not parameter or len(columns) >= size or not asked <= len(own) < len(feature_of):
                return columns, is_ranked, perf_counter() - start
            # Levels of one category took several of the places. A ranking can be cut afterwards.
            asked = min(2 * asked if is_ranked else asked + size - len(columns), len(feature_of))
            start = perf_counter()

    columns, is_ranked, seconds = fit(sizes[-1])
    if is_ranked:
        return [Choice(size, columns[:size], seconds) for size in sizes]
    if parameter is None:
        return [Choice(None, columns, seconds)]
    smaller = [Choice(size, *fit(size)[::2]) for size in sizes[:-1]]
    return [*smaller, Choice(sizes[-1], columns, seconds)]


def _size_parameter(selector: Any) -> str | None:
    parameters = selector.get_params(deep=False)
    if isinstance(selector, Selector) and (
        parameters.get("alpha", "1se") != "1se"
        or parameters.get("max_features") is not None
        or parameters.get("l1_ratio") == 0
        or parameters.get("relax") is True
        or any(np.size(parameters.get(name, 0)) > 1 for name in ("relax", "gamma"))
    ):
        return None  # its own options choose the model, and they exclude a size
    return next((name for name in _SIZE_PARAMETERS if name in parameters), None)


def _best_first(fitted: Any) -> tuple[Ints, bool]:
    """The selected columns, and whether their order means anything."""
    if isinstance(fitted, Selector):
        return fitted.indices_, True
    support = np.asarray(fitted.get_support())
    columns, scores = np.flatnonzero(support), getattr(fitted, "scores_", None)
    if not isinstance(scores, np.ndarray) or scores.shape != support.shape:
        return columns, False
    return columns[np.argsort(-scores[columns], kind="stable")], True
