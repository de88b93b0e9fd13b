"""`fit_path` and the path that it returns."""

import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from riata.columns.gaps import profile_with_gaps
from riata.estimators.inputs.frames import read_features
from riata.estimators.inputs.validation import (
    check_aligned,
    check_number,
    column_names,
    frame_library,
)
from riata.estimators.inputs.variables import read_variables
from riata.estimators.linear.encoding import FILLED, Encoding, gap_notes
from riata.estimators.linear.problem import NOT_CONVERGED, PenaltyOptions, build_problem, read_grid
from riata.estimators.linear.targets import read_family, read_offset, read_response
from riata.glm.choosing.goodness import deviance_ratio, rmse_and_r2, scales_each_response
from riata.glm.choosing.scoring import linear_predictors
from riata.glm.choosing.workspace import Workspace
from riata.glm.levels import as_filled, layout_of
from riata.glm.problem import Problem, Solutions
from riata.runtime.arrays import Floats, Ints, Matrix, every
from riata.runtime.errors import warn
from riata.runtime.lazy import cached_property
from riata.runtime.messages import quote_names
from riata.runtime.plottable import PlottablePath
from riata.runtime.threads import parallel


class Path(PlottablePath):
    """The solutions along a falling grid of alphas, in the original units.

    Attributes
    ----------
    alphas : ndarray
        The penalties, largest first.
    coef : sparse array
        (n_alphas, n_features), or (n_alphas, n_outputs, n_features) for several outputs. A
        category has an entry for each of its levels.
    coef_names, coef_features : list of str, ndarray
        For each entry of `coef`, its name and its column of X.
    intercept : ndarray
        (n_alphas,) or (n_alphas, n_outputs).
    n_features : ndarray
        The features in each model.
    deviance_ratio : ndarray
        The share of the null deviance that each model explains.
    kkt_violation : ndarray
        How far each model is from optimal: its largest subgradient, on the standardised scale.
    feature_names : list of str or None
        The columns' names, if X had any.
    feature_scale : ndarray
        What standardises each entry of `coef`.
    notes : list of str
        What the fit decided or noticed.
    """

    def __init__(
        self,
        problem: Problem,
        solutions: Solutions,
        null_deviance: float,
        encoding: Encoding,
        notes: list[str],
        library: Literal["pandas", "polars"],
        n_jobs: int | None,
        given_x: Callable[[], Any],
    ) -> None:
        """`given_x` returns the caller's own X, or None once that is gone."""
        self.alphas = solutions.alphas
        self.intercept = _drop_single_output(solutions.intercept)
        self.n_features = solutions.n_features
        self.deviance_ratio = deviance_ratio(solutions.deviance, null_deviance)
        self.kkt_violation = solutions.violation
        self.feature_names, self.notes, self._encoding = encoding.names, notes, encoding
        layout, profile = problem.layout, problem.profile
        self.feature_scale = profile.scale if layout is None else layout.units(profile)
        self._errors = {}
        if problem.is_gaussian and not scales_each_response(problem):
            self._errors = rmse_and_r2(problem, solutions.deviance)
        self._solutions, self._n_columns = solutions, problem.X.shape[1]
        self._library, self._n_jobs = library, n_jobs
        self._has_offset = problem.offset is not None
        self._training: tuple[Problem, Callable[[], Any]] | None = replace(problem, X=None), given_x

    @cached_property
    def coef(self) -> Matrix:
        return _sparse_coef(self._solutions, self._n_columns)

    @cached_property
    def coef_names(self) -> list[str]:
        return self._encoding.design_names()

    @cached_property
    def coef_features(self) -> Ints:
        return layout_of(self._encoding.schema.n_levels).feature_of

    def coef_at(self, alpha: float) -> tuple[Floats, Any]:
        """The coefficients and the intercept at any alpha: solved there, never interpolated.

        Off the grid that needs the training data. A path from `fit_path` refers to X, and an
        estimator's finds X for as long as you keep it. A pickled path has neither.
        """
        model = self._model_at(alpha)
        coef = model.coef_on(np.arange(self._n_columns))
        return _drop_single_output(coef)[0], _drop_single_output(model.intercept)[0]

    def predict(self, X: Any, alpha: float | None = None, offset: Any = None) -> Floats:
        """The linear predictor at one alpha, or at all of them as (n_rows, n_alphas).

        Several outputs add a last axis.
        """
        X = self._encode(X)
        models = self._solutions if alpha is None else self._model_at(alpha)
        eta = predict_eta(X, self._encoding, models, offset, self._has_offset, self._n_jobs)
        eta = _drop_single_output(eta)
        return np.moveaxis(eta, -1, 0) if alpha is None else eta[0].T

    def summary(self) -> Any:
        """A dataframe with one row an alpha. For the Gaussian family it has RMSE and R2."""
        columns = {
            "alpha": self.alphas,
            "n_features": self.n_features,
            "deviance_ratio": self.deviance_ratio,
            **self._errors,
            "kkt_violation": self.kkt_violation,
        }
        return nw.from_dict(columns, backend=self._library).to_native()

    def _encode(self, X: Any) -> Matrix:
        names, schema = column_names(X), self._encoding.schema
        is_renamed = names and names != (self.feature_names or names)
        X = X if is_renamed else schema.encode(X, accept_sparse=True, stream=True)
        if is_renamed or X.shape[1] != len(schema.identifier):
            raise ValueError("X must have the columns that the path was fitted on, in that order.")
        return X

    def _model_at(self, alpha: float) -> Solutions:
        check_number("alpha", alpha)
        on_grid = np.flatnonzero(np.abs(self.alphas - alpha) <= 1e-12 * alpha)
        return self._solutions.take(on_grid[:1]) if len(on_grid) > 0 else self._solve(float(alpha))

    def _solve(self, alpha: float) -> Solutions:
        if self._training is None:
            raise ValueError(
                f"alpha={alpha:g} is not on this path's grid, and a pickled or copied path does "
                "not hold the training data. Fit it again."
            )
        problem, given_x = self._training
        if (X := given_x()) is None:
            raise ValueError(
                f"alpha={alpha:g} is not on this path's grid, and an estimator does not hold the "
                "training data. Keep X as an array or dataframe in a variable, or use fit_path."
            )
        with parallel(self._n_jobs):
            problem = replace(problem, X=self._encoding.design(self._encode(X)))
            if _x_has_changed(problem):
                raise ValueError("X has changed since the path was fitted. Fit it again.")
            model = Workspace(problem).tracer(problem).trace(np.array([alpha]))
        if not model.converged.all():
            warn(NOT_CONVERGED, stacklevel=4)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """A saved model must not carry its training rows."""
        return vars(self) | {"_training": None}

    def __repr__(self) -> str:
        return (
            f"<Path of {len(self.alphas)} alphas from {self.alphas[0]:.4g} to "
            f"{self.alphas[-1]:.4g}, with up to {self.n_features.max()} of "
            f"{len(self._encoding.schema.identifier)} features>"
        )


def fit_path(
    X: Any,
    y: Any,
    family: Any = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = 100,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    *,
    strata: Any = None,
    feature_groups: Any = None,
    bounds: Any = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    max_features: int | None = None,
    alpha_min_ratio: float | None = None,
    n_jobs: int | None = -1,
) -> Path:
    """Fit a Lasso, elastic net or ridge path, in any family.

    Nothing is tuned. The other parameters are those of `Lasso`.

    Parameters
    ----------
    X : array, dataframe or sparse matrix
        A row for each sample.
    y : array
        For the binomial and multinomial families it holds labels, and the outputs follow their
        sorted order.
    family : "gaussian", "binomial", "multinomial", "poisson", "gamma", "cox" or a Family
        The distribution of y.
    sample_weight, offset, strata : array, optional
        As in `Lasso.fit`.

    Returns
    -------
    Path
        The model at each alpha.
    """
    messages: list[str] = []
    grid = read_grid(alphas, alpha_min_ratio, max_features)
    options = PenaltyOptions(
        l1_ratio, penalty_factor, feature_groups, bounds, fit_intercept, standardize
    )
    given, names, library = X, column_names(X), frame_library(X)
    check_aligned(X, y=y, sample_weight=sample_weight, offset=offset, strata=strata)
    X, schema = read_features(X, accept_sparse=True, min_rows=2, stream=True)
    with parallel(n_jobs):
        outputs = read_variables(y, "y", X.shape[0])
        response = read_response(read_family(family), outputs, sample_weight, offset, strata)
        del outputs  # here and below: memory that is used again is quicker than fresh
        prepared = build_problem(X, schema.n_levels, names, response, options, messages.append)
        problem = prepared.problem
        tracer = Workspace(problem).tracer(problem)
        solutions, null_deviance = grid.trace(tracer), tracer.null_deviance
        del tracer
    if every(problem.profile.constant):
        messages.append("Every column of X is constant, so nothing is selected.")
    if not every(solutions.converged):
        messages.append(NOT_CONVERGED)
    for message in messages:
        warn(message, stacklevel=2)
    notes = [*schema.notes, *gap_notes(schema, names, prepared.gappy, FILLED), *messages]
    if names and schema.identifier.any():
        listed = quote_names([names[j] for j in np.flatnonzero(schema.identifier)])
        notes.append(f"Identifiers are never selected: {listed}.")
    encoding = Encoding(schema, names, problem.profile.mean)
    return Path(problem, solutions, null_deviance, encoding, notes, library, n_jobs, lambda: given)


def predict_eta(
    X: Matrix,
    encoding: Encoding,
    models: Solutions,
    offset: Any,
    needs_offset: bool,
    n_jobs: int | None,
) -> Floats:
    """(models, outputs, rows) for an X that the schema has encoded."""
    if needs_offset and offset is None:
        raise ValueError("The model was fitted with an offset, so pass offset= for these rows too.")
    with parallel(n_jobs):
        eta = linear_predictors(encoding.design(X), np.arange(X.shape[0]), models, encoding.fill)
    offset = read_offset(offset, X.shape[0], eta.shape[1])
    return eta if offset is None else eta + offset


def weak_reference(X: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(X)
    except TypeError:  # a list
        return lambda: None


def _x_has_changed(problem: Problem) -> bool:
    """The fingerprints notice rows that only changed places."""
    X, weights, then = problem.X, problem.weights, problem.profile
    if X.shape[0] != len(weights):
        return True
    now = as_filled(profile_with_gaps(X, weights), X, weights)
    return not all(
        np.array_equal(getattr(then, name), getattr(now, name), equal_nan=True)
        for name in ("origin", "mean", "scale", "fingerprint")
    )


def _drop_single_output(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values


def _sparse_coef(solutions: Solutions, n_columns: int) -> Matrix:
    n_alphas, n_outputs, _ = solutions.coef.shape
    stored, columns = solutions.coef != 0, solutions.columns.astype(np.int32)
    if n_outputs > 1:
        models, outputs, places = stored.nonzero()
        coords = models.astype(np.int32), outputs.astype(np.int32), columns[places]
        return sp.coo_array((solutions.coef[stored], coords), (n_alphas, n_outputs, n_columns))
    starts = np.zeros(n_alphas + 1, np.int32)
    starts[1:] = stored.sum(axis=(1, 2)).cumsum()
    columns = columns[None, None].repeat(n_alphas, axis=0)[stored]
    return sp.csr_array((solutions.coef[stored], columns, starts), (n_alphas, n_columns))
