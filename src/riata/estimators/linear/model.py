"""What the four linear estimators share: options, `fit` and the fitted attributes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from riata.estimators.inputs.validation import (
    check_choice,
    check_number,
    draw_seed,
    read_candidates,
)
from riata.estimators.inputs.variables import read_groups, read_variables
from riata.estimators.linear.encoding import FILLED, Encoding, gap_notes
from riata.estimators.linear.path import Path, predict_eta, weak_reference
from riata.estimators.linear.problem import (
    NOT_CONVERGED,
    PenaltyOptions,
    Prepared,
    build_problem,
    read_grid,
    read_model_size,
)
from riata.estimators.linear.splits import make_splits
from riata.estimators.linear.targets import Response, read_response
from riata.estimators.reasons import Fitted
from riata.estimators.selector import Selector
from riata.glm.choosing.criteria import CRITERIA
from riata.glm.choosing.goodness import measure_fit
from riata.glm.choosing.scoring import predictors, scorings_for
from riata.glm.choosing.tuning import Plan, Tuned, tune
from riata.glm.choosing.workspace import Workspace
from riata.glm.families import Family
from riata.glm.levels import layout_of
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel

_GLMNET_MIXES = (1.0, 0.75, 0.5, 0.25, 0.0)


class LinearModel(Selector):
    """See `Lasso` for the parameters and attributes."""

    _streams = True
    alpha: Any
    alphas: Any
    alpha_min_ratio: Any
    cv: Any
    family: Any
    max_features: Any
    n_features_to_select: Any
    n_jobs: Any
    random_state: Any
    relax: Any
    scoring: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments untouched, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        strata: Any = None,
    ) -> Self:
        """Fit the path and choose a model on it.

        A `sample_weight` of 0 deletes a row, and whole numbers count as repeated rows. `offset` is
        added to the linear predictor. Rows with one label in `groups` are never on both sides of a
        split. Each of the `strata` of a Cox model has its own baseline hazard.
        """
        family, plan = self._read_family(), self._read_plan()
        given_x = weak_reference(X)
        X, names = self._start_fit(
            X,
            y,
            min_rows=2,
            sample_weight=sample_weight,
            offset=offset,
            groups=groups,
            strata=strata,
        )
        n_rows = X.shape[0]
        options = PenaltyOptions(*(getattr(self, name) for name in PenaltyOptions.__annotations__))
        with parallel(self.n_jobs):
            columns = read_variables(y, "y", n_rows)
            response = read_response(
                family, columns, sample_weight, offset, strata, as_classes=is_classifier(self)
            )
            prepared = build_problem(X, self._schema.n_levels, names, response, options, self._warn)
            problem = prepared.problem
            self.notes_ += gap_notes(self._schema, names, prepared.gappy, FILLED)
            self._encoding = Encoding(self._schema, names, problem.profile.mean)
            check_choice("scoring", self.scoring, scorings_for(problem))
            groups = read_groups(groups, n_rows)
            seed = draw_seed(self.random_state)
            splits = []
            if self._needs_validation(plan):
                splits = make_splits(self.cv, problem, groups, seed, self.notes_.append)
            tuned = self._tune(Workspace(problem, splits), plan, groups, seed)
            self.path_ = Path(
                tuned.problem,
                tuned.path,
                tuned.null_deviance,
                self._encoding,
                self.notes_,
                self._frame_library,
                self.n_jobs,
                given_x,
            )
            self._keep_choice(tuned, plan)
            self._keep_model(prepared, tuned)
            self._note_smaller_model(plan.n_features)
            eta = predictors(problem, problem.rows, tuned.model, problem.profile.mean)[0]
            self._keep_measures(measure_fit(problem, eta, tuned.null_deviance))
            self._keep_response(response, y, eta)
        outputs, has_classes = problem.outcomes, problem.has_classes
        self._explain(Fitted(X, prepared.n_gaps, outputs, has_classes, problem.weights, groups))
        return self

    def _read_family(self) -> Family | None:
        raise NotImplementedError

    def _keep_response(self, response: Response, y: Any, eta: Floats) -> None:
        """Keep what predictions need to know of y. `eta` is (outputs, counted rows)."""
        raise NotImplementedError

    def _read_plan(self) -> Plan:
        grid, rule = read_grid(self.alphas, self.alpha_min_ratio, self.max_features), self.alpha
        if isinstance(rule, str):
            check_choice("alpha", rule, ("min", "1se", *CRITERIA))
        else:
            check_number("alpha", rule)
            rule = float(rule)
            values = [rule] if grid.is_automatic else np.r_[grid.alphas, rule]
            grid = replace(grid, alphas=np.unique(values)[::-1].copy())
        size = read_model_size(self.n_features_to_select)
        if size is not None and (self.alpha != "1se" or self.max_features is not None):
            raise ValueError(
                "n_features_to_select chooses the model itself, so it cannot be combined "
                "with alpha or max_features."
            )
        if isinstance(self.relax, bool | np.bool_):
            mixes = list(_GLMNET_MIXES) if self.relax else [1.0]
        else:
            mixes = read_candidates("relax", self.relax, at_most=1)
        plan = Plan(rule, grid, self.scoring, sorted(mixes, reverse=True), size)
        if len(mixes) > 1 and (plan.n_features is not None or rule in CRITERIA):
            raise ValueError(
                "Only cross-validation can choose among relax's mixes. Give one mix, such as "
                "relax=0.0, or use alpha='min' or '1se'."
            )
        return plan

    def _needs_validation(self, plan: Plan) -> bool:
        return plan.n_features is None and (plan.rule in ("min", "1se") or len(plan.mixes) > 1)

    def _tune(self, workspace: Workspace, plan: Plan, groups: Ints | None, seed: int) -> Tuned:
        problem = workspace.problem
        folds = [(problem, split) for split in workspace.splits]
        return tune(workspace, workspace.tracer(problem), plan, folds)

    def _keep_choice(self, tuned: Tuned, plan: Plan) -> None:
        path, curve = tuned.path, tuned.curve
        self.alpha_, self.mix_ = float(tuned.model.alphas[0]), tuned.mix
        mix = list(plan.mixes).index(tuned.mix)
        self.cv_results_ = tuned.cv_results(mix, n_features=path.n_features)
        self.alpha_min_ = self.alpha_1se_ = None
        if curve is not None:
            self.alpha_min_ = float(path.alphas[curve.best()[0]])
            self.alpha_1se_ = float(path.alphas[curve.within_one_se()[0]])
            if len(path) > 1 and isinstance(plan.rule, str) and curve.is_still_falling():
                self.notes_.append(
                    "The best alpha is the last of the grid; a smaller may do better."
                )
        if tuned.ended_early:
            self.notes_.append(
                f"The path ends at {path.n_features[-1]} features, well past the least validated "
                "error, as larger models are costly on data of this size. To go on, give "
                "alpha_min_ratio."
            )
        if not tuned.converged:
            self._warn(NOT_CONVERGED)

    def _keep_model(self, prepared: Prepared, tuned: Tuned) -> None:
        problem = prepared.problem
        self._model, self._family = tuned.model, problem.family
        self._has_offset = problem.offset is not None
        self.family_ = problem.family.name
        self.coef_ = tuned.model.coef_on(np.arange(problem.X.shape[1]))[0]
        self.intercept_: Any = tuned.model.intercept[0]
        if problem.layout is None:
            scores = np.hypot.reduce(np.abs(self.coef_) * problem.profile.scale, axis=0)
        else:
            scores = problem.layout.effect_sizes(self.coef_, problem.profile)
        self._set_selection(scores, prepared.constant, prepared.duplicate_of, prepared.excluded)

    @property
    def coef_names_(self) -> list[str]:
        """The name of each entry of `coef_`; "column=level" for the levels of a category."""
        check_is_fitted(self)
        return self.path_.coef_names

    @property
    def coef_features_(self) -> Ints:
        """The column of X that each entry of `coef_` belongs to."""
        check_is_fitted(self)
        return self.path_.coef_features

    def _keep_measures(self, measures: dict[str, float]) -> None:
        self.deviance_ratio_ = measures["deviance_ratio"]
        self.rmse_, self.r2_ = measures.get("rmse"), measures.get("r2")

    def _eta(self, X: Any, offset: Any) -> Floats:
        """The linear predictor, as (outputs, rows)."""
        matrix = self._read_new_rows(X)[0]
        return predict_eta(
            matrix, self._encoding, self._model, offset, self._has_offset, self.n_jobs
        )[0]

    def _summary_columns(self) -> dict[str, Any]:
        n_levels = self._schema.n_levels
        coef = np.atleast_2d(self.coef_)[:, layout_of(n_levels).starts]
        blank = (n_levels > 0) & (self.scores_ > 0)  # no one number stands for the levels
        rows = np.where(blank, np.array(None), coef).tolist() if blank.any() else coef
        labels = [f"_{label}" for label in getattr(self, "classes_", range(len(coef)))]
        columns = {
            f"coef{label * (len(coef) > 1)}": row for label, row in zip(labels, rows, strict=False)
        }
        if self.rmse_ is not None:  # of the whole fit, and so the same in every row
            columns |= {
                "rmse": np.full(coef.shape[1], self.rmse_),
                "r2": np.full(coef.shape[1], self.r2_),
            }
        return columns
