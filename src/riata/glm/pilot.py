"""Adaptive Lasso's first stage: the pilot fit."""

from dataclasses import dataclass, replace

import numpy as np

from riata.glm.families import Gaussian
from riata.glm.grid import Grid
from riata.glm.problem import Problem, Solutions
from riata.glm.ridge import RidgeSpectrum
from riata.glm.splits import can_fit, deal_folds, within
from riata.glm.tracer import Tracer
from riata.glm.tuning import Plan, tune
from riata.glm.workspace import Workspace
from riata.runtime.arrays import Floats, Ints

PILOTS = ("ridge", "ols", "lasso")
# Where rows and columns both outnumber this, ridge is tuned on this many rows.
_TUNING_ROWS = 2000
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
        scale = sample.scale[model.columns] if problem.standardize else 1
        squares[model.columns] = ((coef * scale) ** 2).sum(axis=0)
        if (groups := problem.feature_groups) is not None:
            squares = (np.bincount(groups, squares) / np.bincount(groups))[groups]
        largest = squares[problem.factors > 0].max(initial=0)
        return np.sqrt(squares / largest) if largest > 0 else np.zeros(len(squares))

    def _unpenalised(self, tracer: Tracer) -> Solutions:
        sample = tracer.sample
        if len(sample.usable) >= len(sample.rows):
            raise ValueError(
                f"pilot='ols' needs more rows than coefficients, but has {len(sample.rows)} "
                f"training rows for {len(sample.usable)}. Use pilot='ridge'."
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
        problem, rows = tracer.sample.problem, tracer.sample.rows
        splits = [s for s in within(self.workspace.splits, rows) if can_fit(problem, s)]
        if len(splits) < 2:
            splits = deal_folds(problem, rows, 5, self.groups, np.random.default_rng(self.seed))
        folds = [(problem, split) for split in splits if can_fit(problem, split)]
        if not folds:
            raise ValueError("There are too few rows to tune pilot='lasso'. Use pilot='ridge'.")
        return tune(self.workspace, tracer, Plan("min", Grid(50)), folds).model

    def _ridge(self, tracer: Tracer) -> Solutions:
        """At the alpha of least generalised cross-validation error, which needs no split."""
        sample, problem = tracer.sample, tracer.sample.problem
        if not (problem.factors[sample.usable[sample.usable < len(sample.spread)]] > 0).any():
            return tracer.trace(np.ones(1))
        rows, curvature = sample.rows, 1.0
        if tracer.spectrum is not None:
            spectrum = tracer.spectrum
        else:
            # Other families are tuned on their first Newton step, a least-squares problem.
            if not problem.is_gaussian:
                problem, curvature = _first_newton_step(tracer)
            if min(len(rows), len(sample.usable)) > _TUNING_ROWS:
                rows = np.sort(np.random.default_rng(self.seed).choice(rows, _TUNING_ROWS, False))
            spectrum = RidgeSpectrum(self.workspace.sample(problem, rows))
        alphas = _RIDGE_GRID * (spectrum.eigenvalues.mean() if len(spectrum.eigenvalues) else 1)
        if len(sample.usable) >= len(rows) / 2:
            alphas = alphas[_RIDGE_GRID >= 1e-2]  # any less interpolates, and changes little
        left = 1 - spectrum.degrees_of_freedom(alphas) / problem.count(rows)
        alpha = alphas[np.argmin(spectrum.squared_error(alphas) / np.maximum(left, 1e-12) ** 2)]
        # What a penalty stands for is alpha times the number of rows.
        alpha *= curvature * len(rows) / len(sample.rows)
        if tracer.spectrum is not None:
            return sample.to_solutions(spectrum.solve(np.array([alpha])))
        return tracer.trace(np.array([alpha * sample.ridge_unit]))


def _first_newton_step(tracer: Tracer) -> tuple[Problem, float]:
    """The regression of the null model's residuals on X, and the curvature that it leaves out."""
    sample, problem = tracer.sample, tracer.sample.problem
    eta = np.tile(sample.first_intercept[:, None] * problem.fit_intercept, len(sample.rows))
    eta += 0 if sample.offset is None else sample.offset
    y = np.zeros((problem.n_outputs, len(problem.weights)))
    y[:, sample.rows] = sample.likelihood.evaluate(eta[None])[1][0] / sample.weights
    centred = problem.fit_intercept or problem.family.name == "cox"
    step = replace(problem, family=Gaussian(), y=y, offset=None, fit_intercept=centred)
    return step, float(sample.likelihood.diagonal(eta).sum() / problem.n_outputs)
