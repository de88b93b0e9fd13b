"""The sparse additive model: a group Lasso on a spline basis for each feature."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riata.columns.profile import find_duplicates, profile_columns
from riata.estimators.selector import Selector
from riata.estimators.smooth_inputs import (
    design_problem,
    read_splits,
    read_target,
    read_task,
)
from riata.estimators.smooth_plan import NOT_CONVERGED, read_plan
from riata.estimators.validation import check_count, find_column, profile_finite
from riata.estimators.variables import read_variables
from riata.glm.problem import Solutions
from riata.glm.tuning import Plan, Tuned, tune
from riata.glm.workspace import Workspace
from riata.runtime.arrays import Floats, Ints, Matrix
from riata.runtime.plottable import PlottablePath
from riata.runtime.threads import parallel
from riata.smoothing.splines import Splines, spline_design

_MIN_ROWS = 3
_MOST_BASIS = 20
_CURVE_POINTS = 100
# On an orthonormal basis a 250th of the largest alpha is as good as no penalty, and rare categories
# make smaller ones slow. The grid goes on, to a 4000th, only while the validated loss falls.
_VALIDATED_DEPTH = 0.6


@dataclass(frozen=True)
class AdditivePath(PlottablePath):
    alphas: Floats
    coef: Matrix
    """Sparse, (alphas, features): the standard deviation of each feature's curve."""
    kkt_violation: Floats
    on_basis: Solutions
    """The group Lasso's own solutions."""
    feature_names: list[str] | None


def _may_classify(model: "SpAM") -> bool:
    return getattr(model, "task_", model.task) != "regression"


class SpAM(Selector):
    """Select features, and predict, with a sum of smooth curves in one feature each.

    Parameters
    ----------
    n_features_to_select : int, optional
        Take the model with this many features, without cross-validation.
    task : {"auto", "regression", "classification"}
        Classes get a logistic or multinomial model.
    alpha : float, "1se" or "min"
        The penalty, or the rule that chooses it by cross-validation.
    n_basis : int
        The degrees of freedom of each curve, a natural cubic spline. 1 is a straight line.
    alphas : int or array
        The length of the grid, or the grid.
    cv : int, splitter or list of splits
    clip_y : bool
        Take a wild value of a numeric y as the nearest other value, with a warning.
    n_jobs : int
        Threads to use; -1 is all cores. The result does not depend on it.
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    indices_ : ndarray
        The selected columns, by falling score.
    scores_ : ndarray
        The standard deviation of each column's curve over the training rows.
    intercept_ : ndarray
        One for each curve of a feature: several only for more than two classes.
    alpha_ : float
    path_ : AdditivePath
    cv_results_ : dict or None
        The arrays "alpha", "mean", "se" and "n_features".
    task_ : str
    classes_ : ndarray
    notes_ : list of str
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        task: str = "auto",
        *,
        alpha: float | str = "1se",
        n_basis: int = 4,
        alphas: Any = 50,
        cv: Any = 5,
        clip_y: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.task = task
        self.alpha = alpha
        self.n_basis = n_basis
        self.alphas = alphas
        self.cv = cv
        self.clip_y = clip_y
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with one label in `groups` are never on both sides of a split."""
        plan, n_basis = self._read_plan(), int(self.n_basis)
        X, names = self._start_fit(X, y, min_rows=_MIN_ROWS)
        with parallel(self.n_jobs):
            profile_finite(X, names)
            self.task_ = read_task(self.task, y, len(X))
            response = read_target(y, self.task_, len(X), self.clip_y, self._warn)
            self._keep_classes(response.classes)
            splits = []
            if plan.n_features is None and isinstance(plan.rule, str):
                splits = read_splits(
                    self.cv, response, groups, self.random_state, self.notes_.append
                )
            splines, design = spline_design(X, n_basis)
            tamed = np.clip(X, *splines.limits.T)
            profile = profile_columns(tamed)
            duplicate_of = find_duplicates(tamed, profile)
            del tamed
            factors = np.where(profile.constant | (duplicate_of >= 0), np.inf, 1).repeat(n_basis)
            problem = design_problem(design, response, factors, np.arange(len(factors)) // n_basis)
            workspace = Workspace(problem, splits)
            folds = [(problem, split) for split in splits]
            tuned = tune(workspace, workspace.tracer(problem), plan, folds)
        self._set_selection(self._keep_model(tuned, splines), profile.constant, duplicate_of)
        self._note_smaller_model(self.n_features_to_select)
        return self

    def predict(self, X: Any) -> Any:
        """The fitted number, or the likeliest class."""
        eta = self._eta(X)
        return eta[:, 0] if self.task_ == "regression" else self.classes_[eta.argmax(axis=1)]

    @available_if(_may_classify)
    def predict_proba(self, X: Any) -> Floats:
        return softmax(self._eta(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, or accuracy for classes."""
        predicted = self.predict(X)
        measure = r2_score if self.task_ == "regression" else accuracy_score
        return float(measure(y, predicted, sample_weight=sample_weight))

    def curve(self, feature: int | str, values: Any = None) -> Any:
        """What `feature`, an index or a name, adds to the prediction or to the log odds.

        Returns a dataframe of `value` and `effect`, with an `effect_<class>` for each of more than
        two classes. By default the values are 100 across the feature's training range.
        """
        check_is_fitted(self)
        column = find_column(feature, self._feature_names())
        if values is None:
            low, high = self._limits[column]
            values = np.linspace(low, high, _CURVE_POINTS)
        given = read_variables(np.atleast_1d(values), "values")
        if len(given) > 1 or given[0].categorical:
            raise ValueError("values must be one column of numbers.")
        effects: Floats = np.zeros((len(self.intercept_), len(given[0].values)))
        for place in np.flatnonzero(self._columns == column).tolist():
            effects = self._curves.at(place, given[0].values)
        labels = [f"effect_{label}" for label in self.classes_] if len(effects) > 1 else ["effect"]
        table = {"value": given[0].values, **dict(zip(labels, effects, strict=True))}
        return nw.from_dict(table, backend=self._frame_library).to_native()

    def _eta(self, X: Any) -> Floats:
        """(rows, 1) for regression, and (rows, classes) for classes."""
        X, names = self._read_new_rows(X)
        profile_finite(X, names)
        eta = np.tile(self.intercept_, (len(X), 1))
        for place, column in enumerate(self._columns):
            eta += self._curves.at(place, X[:, column]).T
        is_binary = self.task_ == "classification" and eta.shape[1] == 1
        return np.c_[np.zeros(len(X)), eta] if is_binary else eta

    def _read_plan(self) -> Plan:
        plan = read_plan(self.alpha, self.alphas)
        check_count("n_basis", self.n_basis)
        if self.n_basis > _MOST_BASIS:
            raise ValueError(f"n_basis must be at most {_MOST_BASIS}; got {self.n_basis}.")
        if self.n_features_to_select is None:
            return replace(plan, grid=replace(plan.grid, depth=_VALIDATED_DEPTH))
        check_count("n_features_to_select", self.n_features_to_select)
        if self.alpha != "1se":
            raise ValueError("n_features_to_select chooses the model itself. Leave alpha out.")
        return replace(plan, n_features=int(self.n_features_to_select) * int(self.n_basis))

    def _keep_classes(self, classes: Any) -> None:
        if classes is not None:
            self.classes_ = classes
        if self.task == "auto":
            taken = "numbers" if classes is None else f"{len(classes)} classes"
            self.notes_.append(f"y was taken as {taken} (task='{self.task_}').")

    def _keep_model(self, tuned: Tuned, splines: Splines) -> Floats:
        """Returns the scores."""
        if not tuned.converged:
            self._warn(NOT_CONVERGED)
        path, model = tuned.path, tuned.model
        sizes = self._curve_sizes(path, tuned.problem.X)
        self.path_ = AdditivePath(path.alphas, sizes, path.violation, path, self._names)
        self.cv_results_ = tuned.cv_results(n_features=np.diff(sizes.indptr))
        self.alpha_, self.intercept_ = float(model.alphas[0]), model.intercept[0]
        self._columns, coef = self._by_feature(model)
        self._curves, self._limits = splines.combined(self._columns, coef[:, 0]), splines.limits
        return sizes[[int(np.argmax(path.alphas == self.alpha_))]].toarray()[0]

    def _by_feature(self, models: Solutions) -> tuple[Ints, Floats]:
        """The features in any model, and coefficients as (features, models, outputs, basis)."""
        features = np.unique(models.columns // self.n_basis)
        coef = models.coef_on((features[:, None] * self.n_basis + np.arange(self.n_basis)).ravel())
        coef = coef.reshape(*coef.shape[:2], len(features), self.n_basis)
        return features, coef.transpose(2, 0, 1, 3)

    def _curve_sizes(self, models: Solutions, design: Floats) -> Matrix:
        features, coef = self._by_feature(models)
        basis = design.T.reshape(self.n_features_in_, self.n_basis, -1)
        covariance = np.array([basis[j] @ basis[j].T / len(design) for j in features])
        covariance = covariance.reshape(-1, 1, self.n_basis, self.n_basis)
        sizes = np.sqrt((coef @ covariance * coef).sum(axis=(2, 3)).clip(0))
        place, model = np.nonzero(sizes)
        shape = len(models), self.n_features_in_
        return sp.csr_array((sizes[place, model], (model, features[place])), shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        task = getattr(self, "task_", None) if self.task == "auto" else self.task
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
