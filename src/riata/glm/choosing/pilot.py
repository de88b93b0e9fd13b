"""Adaptive Lasso's first stage: the pilot fit."""

from dataclasses import dataclass, replace

import numpy as np

from riata.glm.choosing.cross_validation import CrossValidation
from riata.glm.choosing.splits import can_fit, deal_folds, within
from riata.glm.choosing.tuning import Plan, tune
from riata.glm.choosing.workspace import Fold, Workspace
from riata.glm.families import Gaussian
from riata.glm.problem import MANY_LEVELS, Problem, Solutions
from riata.glm.tracing.grid import Grid
from riata.glm.tracing.ridge import RidgeSpectrum
from riata.glm.tracing.tracer import Tracer
from riata.runtime.arrays import Floats, Ints

PILOTS = ("ridge", "ols", "lasso")
# Where rows and columns both outnumber this, ridge is tuned on this many rows.
_TUNING_ROWS = 2000
_RIDGE_FOLDS = 5
# Ridge penalties to try, relative to the mean eigenvalue.
_RIDGE_GRID = np.geomspace(1e3, 1e-6, 46)


@dataclass(frozen=True)
class Pilot:
    workspace: Workspace
    kind: str
    groups: Ints | None
    seed: int

    def magnitudes(self, rows: Ints) -> Floats:
        """The size of each column's pilot coefficient, learnt from these rows alone.

        Sizes are on the scale that the penalty acts on, and the largest penalised one is 1. That
        keeps an alpha's meaning the same from fold to fold, however hard each pilot shrinks.
        """
        problem = self.workspace.problem
        free = np.full(len(problem.factors), np.inf)
        relaxed = replace(problem, lower=-free, upper=free, l1_ratio=float(self.kind == "lasso"))
        tracer = self.workspace.tracer(relaxed, rows)
        fit = {"ridge": self._ridge, "ols": self._unpenalised, "lasso": self._lasso}[self.kind]
        model, sample = fit(tracer), tracer.sample
        squares = np.zeros(len(free))
        coef = model.coef[0] / sample.unit[:, None]
        scale = (sample.scale * sample.per_unit)[model.columns]
        squares[model.columns] = ((coef * scale) ** 2).sum(axis=0)
        if (groups := problem.feature_groups) is not None:
            degrees = np.bincount(groups, np.broadcast_to(sample.degrees, len(groups)))
            squares = (np.bincount(groups, squares) / np.where(degrees > 0, degrees, 1))[groups]
        largest = squares[problem.factors > 0].max(initial=0)
        return np.sqrt(squares / largest) if largest > 0 else np.zeros(len(squares))

    def _unpenalised(self, tracer: Tracer) -> Solutions:
        sample = tracer.sample
        if sample.n_free >= len(sample.rows):
            raise ValueError(
                f"pilot='ols' needs more rows than coefficients, but has {len(sample.rows)} "
                f"training rows for {sample.n_free}. Use pilot='ridge'."
            )
        start = np.zeros((sample.problem.n_outputs, len(sample.usable)))
        start[:, sample.usable == len(sample.spread)] = sample.first_intercept[:, None]
        model = sample.to_solutions(tracer.refit(sample.usable, start))
        separated = (
            not sample.problem.is_gaussian and model.deviance[0] < 1e-6 * tracer.null_deviance
        )
        if separated or not model.converged[0]:
            raise ValueError(
                "The unpenalised pilot has no finite solution, as happens when the columns "
                "separate the classes. Use pilot='ridge'."
            )
        return model

    def _lasso(self, tracer: Tracer) -> Solutions:
        """At the alpha of least error in a cross-validation within the rows."""
        folds = self._inner_folds(tracer.sample.problem, tracer.sample.rows)
        if not folds:
            raise ValueError("There are too few rows to tune pilot='lasso'. Use pilot='ridge'.")
        return tune(self.workspace, tracer, Plan("min", Grid(50)), folds).model

    def _inner_folds(self, problem: Problem, rows: Ints) -> list[Fold]:
        """The outer folds where they serve, so that the caller's splitter rules here too."""
        splits = [s for s in within(self.workspace.splits, rows) if can_fit(problem, s)]
        if len(splits) < 2:
            splits = deal_folds(problem, rows, 5, self.groups, np.random.default_rng(self.seed))
        return [(problem, split) for split in splits if can_fit(problem, split)]

    def _ridge(self, tracer: Tracer) -> Solutions:
        sample, problem = tracer.sample, tracer.sample.problem
        if not (problem.factors[sample.usable[sample.usable < len(sample.spread)]] > 0).any():
            return tracer.trace(np.ones(1))
        rows, curvature, spectrum = sample.rows, 1.0, tracer.spectrum
        if spectrum is None:
            # Other families are tuned on their first Newton step, a least-squares problem.
            if not problem.is_gaussian:
                problem, curvature = _first_newton_step(tracer)
            most = MANY_LEVELS if problem.has_many_levels else _TUNING_ROWS
            if min(len(rows), len(sample.usable)) > most:
                rows = np.sort(np.random.default_rng(self.seed).choice(rows, most, False))
            spectrum = RidgeSpectrum(self.workspace.sample(problem, rows))
        # What a penalty stands for is alpha times the number of rows.
        penalty = self._tune_ridge(spectrum) * curvature * len(rows) / len(sample.rows)
        return tracer.trace(np.array([penalty * sample.ridge_unit]))

    def _tune_ridge(self, spectrum: RidgeSpectrum) -> float:
        """By generalised cross-validation, or by folds if groups make the rows dependent."""
        sample = spectrum.sample
        n_rows = sample.problem.count(sample.rows)
        penalties = _RIDGE_GRID * spectrum.eigenvalues.sum() / min(sample.n_free, n_rows)
        if sample.n_free >= n_rows / 2:
            penalties = penalties[_RIDGE_GRID >= 1e-2]  # any less interpolates, and changes little
        folds = [] if self.groups is None else self._inner_folds(sample.problem, sample.rows)
        if folds:
            validation = CrossValidation(self.workspace, folds[:_RIDGE_FOLDS], "mse")
            curve = validation.add(penalties * sample.ridge_unit, sample.n_free)
            return penalties[curve.best()[0]]
        left = np.maximum(1 - spectrum.degrees_of_freedom(penalties) / n_rows, 1e-12)
        return penalties[np.argmin(spectrum.squared_error(penalties) / left**2)]


def _first_newton_step(tracer: Tracer) -> tuple[Problem, float]:
    """The regression of the null model's residuals on X, and the curvature that it leaves out."""
    sample, problem = tracer.sample, tracer.sample.problem
    eta = np.tile(sample.first_intercept[:, None] * problem.fit_intercept, len(sample.rows))
    eta += 0 if sample.offset is None else sample.offset
    y = np.zeros((problem.n_outputs, len(problem.weights)))
    y[:, sample.rows] = sample.likelihood.evaluate(eta[None])[1][0] / sample.weights
    centred = problem.fit_intercept or problem.family.name == "cox"
    step = replace(
        problem, family=Gaussian(), y=y, has_classes=False, offset=None, fit_intercept=centred
    )
    return step, float(sample.likelihood.diagonal(eta).sum() / problem.n_outputs)
