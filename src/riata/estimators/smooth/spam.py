"""The sparse additive model: a group Lasso on a spline basis for each feature."""

from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import softmax
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riata.columns.profile import find_duplicates
from riata.estimators.inputs.frames import UNSEEN
from riata.estimators.inputs.validation import check_count, find_column, profile_features
from riata.estimators.inputs.variables import read_groups, read_variables
from riata.estimators.linear.encoding import GAP_LEVEL, gap_notes
from riata.estimators.linear.problem import read_model_size
from riata.estimators.linear.targets import Response
from riata.estimators.reasons import Fitted
from riata.estimators.selector import Selector
from riata.estimators.smooth.chance import against_chance
from riata.estimators.smooth.plan import NOT_CONVERGED, read_plan
from riata.estimators.smooth.problem import (
    design_problem,
    read_splits,
    read_target,
)
from riata.glm.choosing.tuning import Plan, Tuned, tune
from riata.glm.choosing.workspace import Workspace
from riata.glm.problem import Problem, Solutions
from riata.runtime.arrays import Bools, Floats, Matrix
from riata.runtime.plottable import PlottablePath
from riata.runtime.threads import parallel
from riata.smoothing.additive import AdditiveDesign

_MIN_ROWS = 3
_MOST_BASIS = 20
_CURVE_POINTS = 100
# On an orthonormal basis a 250th of the largest alpha is as good as no penalty, and rare categories
# make smaller ones slow. The grid goes on, to a 4000th, only while the validated loss falls.
_VALIDATED_DEPTH = 0.6
_GAP_RULE = "take the mean of their curve over the training rows, inside each fold"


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
    n_features_to_select : int or "auto"
        Take the model with this many features, without cross-validation. "auto" leaves it to alpha.
    task : {"auto", "regression", "classification"}
        Classes get a logistic or multinomial model.
    alpha : float, "1se" or "min"
        The penalty, or the rule that chooses it by cross-validation. "1se" also selects nothing
        unless the model or some column is clearly beyond chance.
    n_basis : int
        The degrees of freedom of each curve, a natural cubic spline. 1 is a straight line.
    alphas : int or array
        The length of the grid, or the grid.
    cv : int, splitter or list of splits
        A number gives shuffled folds, stratified by class.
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
        The chosen penalty.
    path_ : AdditivePath
        The `alphas`, and sparse `coef` with each curve's standard deviation at each of them.
    cv_results_ : dict or None
        The arrays "alpha", "mean", "se" and "n_features".
    task_ : str
        The task that was taken.
    classes_ : ndarray
        The labels, if the target is classes.
    notes_ : list of str
        What the fit decided or noticed.
    """

    def __init__(
        self,
        n_features_to_select: int | str = "auto",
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
        """Tune and fit. Rows with one label in `groups` are never on both sides of a split."""
        plan, n_basis = self._read_plan(), int(self.n_basis)
        X, names = self._start_fit(X, y, min_rows=_MIN_ROWS, groups=groups)
        with parallel(self.n_jobs):
            n_gaps = profile_features(X, names).n_gaps
            self.notes_ += gap_notes(self._schema, names, np.flatnonzero(n_gaps), _GAP_RULE)
            response = read_target(y, self.task, len(X), self.clip_y, self._warn)
            self._keep_task(response.classes)
            splits, groups = [], read_groups(groups, len(X))
            if plan.n_features is None and isinstance(plan.rule, str):
                splits = read_splits(
                    self.cv, response, groups, self.random_state, self.notes_.append
                )
            design = AdditiveDesign(X, self._schema.n_levels, n_basis)
            tamed = np.clip(X, *design.limits.T)
            profile = profile_features(tamed, names)
            duplicate_of = find_duplicates(tamed, profile, n_levels=self._schema.n_levels)
            del tamed
            constant = profile.scale == 0
            problem = self._problem(design, response, constant | (duplicate_of >= 0))
            workspace = Workspace(problem, splits)
            folds = [(problem, split) for split in splits]
            tuned = tune(workspace, workspace.tracer(problem), plan, folds)
            data = Fitted(X, n_gaps, problem.outcomes, problem.has_classes, groups=groups)
            if splits and plan.rule == "1se":
                eligible = ~constant & (duplicate_of < 0)
                tuned = against_chance(tuned, data, self._schema, eligible, names, self.notes_)
        self._set_selection(self._keep_model(tuned, design), constant, duplicate_of)
        self._explain(data)
        self._note_smaller_model(plan.n_features)
        return self

    def predict(self, X: Any) -> Any:
        """The fitted number, or the likeliest class."""
        eta = self._eta(X)
        return eta[:, 0] if self.task_ == "regression" else self.classes_[eta.argmax(axis=1)]

    @available_if(_may_classify)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return softmax(self._eta(X), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, or accuracy for classes."""
        predicted = self.predict(X)
        measure = r2_score if self.task_ == "regression" else accuracy_score
        return float(measure(y, predicted, sample_weight=sample_weight))

    def curve(self, feature: int | str, values: Any = None) -> Any:
        """What `feature`, an index or a name, adds to the prediction or to the log odds.

        Returns a dataframe of `value` and `effect`, with an `effect_<class>` for each of more than
        two classes. By default the values are 100 across the feature's training range, or all
        the levels of a category.
        """
        check_is_fitted(self)
        column = find_column(feature, self._feature_names())
        shown, cells = self._read_values(column, values)
        effects = self._terms.at(column, cells)
        labels = [f"effect_{label}" for label in self.classes_] if len(effects) > 1 else ["effect"]
        table = {"value": shown, **dict(zip(labels, effects, strict=True))}
        return nw.from_dict(table, backend=self._frame_library).to_native()

    def _read_values(self, column: int, values: Any) -> tuple[Any, Floats]:
        """As the curve shows them, and as the terms take them."""
        if column in self._schema.levels:
            levels = [GAP_LEVEL if at is None else at for at in self._schema.levels[column]]
            shown = levels if values is None else list(map(str, np.atleast_1d(values)))
            code_of = {level: code for code, level in enumerate(levels)}
            return shown, np.array([code_of.get(level, UNSEEN) for level in shown], np.float64)
        if values is None:
            low, high = self._limits[column]
            values = np.linspace(low, high, _CURVE_POINTS)
        given = read_variables(np.atleast_1d(values), "values")
        if len(given) > 1 or given[0].categorical:
            raise ValueError("values must be one column of numbers.")
        return given[0].values, given[0].values

    def _eta(self, X: Any) -> Floats:
        """(rows, 1) for regression, and (rows, classes) for classes."""
        X, names = self._read_new_rows(X)
        profile_features(X, names)
        eta = np.tile(self.intercept_, (len(X), 1))
        for column in self._terms.columns:
            eta += self._terms.at(column, X[:, column]).T
        is_binary = self.task_ == "classification" and eta.shape[1] == 1
        return np.c_[np.zeros(len(X)), eta] if is_binary else eta

    def _read_plan(self) -> Plan:
        plan = read_plan(self.alpha, self.alphas)
        check_count("n_basis", self.n_basis)
        if self.n_basis > _MOST_BASIS:
            raise ValueError(f"n_basis must be at most {_MOST_BASIS}; got {self.n_basis}.")
        if (size := read_model_size(self.n_features_to_select)) is None:
            return replace(plan, grid=replace(plan.grid, depth=_VALIDATED_DEPTH))
        if self.alpha != "1se":
            raise ValueError("n_features_to_select chooses the model itself. Leave alpha out.")
        return replace(plan, n_features=size)

    def _problem(self, design: AdditiveDesign, response: Response, left_out: Bools) -> Problem:
        table, features = design.table()
        factors, n_levels = np.where(left_out, np.inf, 1)[features], self._schema.n_levels[features]
        problem = design_problem(table, response, factors, features, n_levels)
        return replace(problem, layout=design.layout)

    def _keep_task(self, classes: Any) -> None:
        self.task_ = "regression" if classes is None else "classification"
        if classes is not None:
            self.classes_ = classes
        if self.task == "auto":
            taken = "numbers" if classes is None else f"{len(classes)} classes"
            self.notes_.append(f"y was taken as {taken} (task='{self.task_}').")

    def _keep_model(self, tuned: Tuned, design: AdditiveDesign) -> Floats:
        """Returns the scores."""
        if not tuned.converged:
            self._warn(NOT_CONVERGED)
        path, model = tuned.path, tuned.model
        sizes = design.sizes(path)
        self.path_ = AdditivePath(path.alphas, sizes, path.violation, path, self._names)
        self.cv_results_ = tuned.cv_results(n_features=np.diff(sizes.indptr))
        self.alpha_, self.intercept_ = float(model.alphas[0]), model.intercept[0]
        self._terms, self._limits = design.terms(model), design.limits
        return sizes[[int(np.argmax(path.alphas == self.alpha_))]].toarray()[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        task = getattr(self, "task_", None) if self.task == "auto" else self.task
        if task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        elif task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
