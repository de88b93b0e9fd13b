"""Choosing alpha, and the relaxed Lasso's mix, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riata.glm.choosing.relaxed import mixed, refit_path
from riata.glm.choosing.scoring import LARGER_IS_BETTER, Scores, score_fold
from riata.glm.choosing.workspace import Fold, Workspace
from riata.glm.problem import Solutions
from riata.glm.tracing.tracer import Tracer
from riata.runtime.arrays import Floats, Ints, every
from riata.runtime.lazy import cached_property

_MIN_FOLD_SIZE = 3  # below it, the standard error is taken over rows and not over folds
_FLAT_STEPS = 5
_DWARFS = 2


@dataclass(frozen=True)
class Curve:
    """The score of each model, as (alphas, mixes) arrays."""

    mean: Floats
    se: Floats
    larger_is_better: bool = False

    @cached_property
    def loss(self) -> Floats:
        loss = -self.mean if self.larger_is_better else self.mean
        return loss if every(np.isfinite(loss)) else np.nan_to_num(loss, nan=np.inf)

    def best(self) -> tuple[int, int]:
        least = float(self.loss.min())
        return self._first_within(least + 1e-13 * abs(least))

    def within_one_se(self) -> tuple[int, int]:
        best = self.best()
        return self._first_within(self.loss[best] + np.nan_to_num(self.se[best]))

    def _first_within(self, limit: float) -> tuple[int, int]:
        """Alphas and mixes both fall, so the first is the most penalised."""
        return divmod(int((self.loss <= limit).argmax()), self.loss.shape[1])

    def has_turned(self, sizes: Ints) -> bool:
        """Whether the error climbs at every step, with models that dwarf the best one."""
        loss, best = self.loss.min(axis=1), self.best()[0]
        is_far = best + _FLAT_STEPS < len(loss) and sizes[-1] >= _DWARFS * sizes[best]
        return bool(is_far and (loss[-_FLAT_STEPS:] > loss[-_FLAT_STEPS - 1 : -1]).all())

    def is_still_falling(self) -> bool:
        """Whether the best alpha is the last, and the curve has not flattened on the way to it."""
        alpha, mix = self.best()
        if alpha < len(self.loss) - 1:
            return False
        gain = self.loss[max(alpha - _FLAT_STEPS, 0), mix] - self.loss[alpha, mix]
        return bool(gain > max(0.01 * self.se[alpha, mix], 1e-5 * abs(self.loss[alpha, mix])))


class CrossValidation:
    """Scores a grid that may be extended: each call of `add` takes the next alphas."""

    def __init__(
        self,
        workspace: Workspace,
        folds: list[Fold],
        scoring: str,
        mixes: Sequence[float] = (1.0,),
    ) -> None:
        self._workspace, self._folds, self._scoring, self._mixes = workspace, folds, scoring, mixes
        mean_size = sum(workspace.problem.count(test) for _, (_, test) in folds) / len(folds)
        is_rowwise = scoring not in LARGER_IS_BETTER and folds[0][0].family.name != "cox"
        self._by_row = is_rowwise and (mean_size < _MIN_FOLD_SIZE or len(folds) == 1)
        self._tracers: list[Tracer | None] = [None] * len(folds)
        self._refits: list[Solutions | None] = [None] * len(folds)
        self._means, self._ses = np.empty((2, 0, len(mixes)))
        self.converged = True

    def add(self, alphas: Floats, n_features: int) -> Curve:
        """The curve, with these alphas at its end. Their models have up to about `n_features`."""
        by_fold = self._workspace.map_folds(
            lambda fold: self._score(fold, alphas), range(len(self._folds)), n_features
        )
        by_mix = [self._pool(list(scores)) for scores in zip(*by_fold, strict=True)]
        mean, se = np.transpose(by_mix, (1, 2, 0))
        self._means, self._ses = (
            np.concatenate((self._means, mean)),
            np.concatenate((self._ses, se)),
        )
        return Curve(self._means, self._ses, self._scoring in LARGER_IS_BETTER)

    def _score(self, fold: int, alphas: Floats) -> list[Scores]:
        problem, split = self._folds[fold]
        tracer = self._tracers[fold] or self._workspace.tracer(problem, split[0])
        self._tracers[fold] = tracer
        solutions, refitted = tracer.trace(alphas), None
        if not every(solutions.converged):
            self.converged = False
        if min(self._mixes) < 1:
            refitted = refit_path(tracer, solutions, self._refits[fold])
            self._refits[fold] = refitted.take([-1])
        models = (mixed(solutions, refitted, mix) for mix in self._mixes)
        rules = tracer.sample.mean, self._scoring, self._by_row
        moments = self._workspace.moments
        return [score_fold(moments, self._folds[fold], model, *rules) for model in models]

    def _pool(self, folds: list[Scores]) -> tuple[Floats, Floats]:
        weights = np.array([fold.weight for fold in folds])
        if not weights.any():
            raise ValueError(
                f"No test fold holds a pair of rows that {self._scoring!r} can compare. "
                "Use fewer folds, or scoring='deviance'."
            )
        means = np.array([fold.mean for fold in folds])
        with np.errstate(over="ignore", invalid="ignore"):
            shares = weights / weights.sum()
            mean = (means * shares[:, None]).sum(axis=0)
            spreads, n_units = (means - mean) ** 2, float(np.count_nonzero(weights))
            if self._by_row:
                spreads += np.array([fold.row_variance for fold in folds])
                n_units = sum(self._workspace.problem.count(test) for _, (_, test) in self._folds)
            return mean, np.sqrt((spreads * shares[:, None]).sum(axis=0) / max(n_units - 1, 1))
