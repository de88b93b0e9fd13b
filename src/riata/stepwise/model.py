"""A Gaussian process whose kernel is a sum of low-rank terms, and what a change to it would gain.

With Z the rows of all the terms' factors, each times the root of its term's amplitude, the outputs
have covariance (I + Z'Z) times that of the noise, which is profiled out. Only I + ZZ' is inverted,
so time is linear in the rows of X.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from riata.runtime.arrays import Floats, Ints, blocks
from riata.runtime.lazy import cached_property
from riata.stepwise.response import Response
from riata.stepwise.terms import Factors, Term

# Amplitudes are relative to the noise.
_MAX_AMPLITUDE, _INTERCEPT_AMPLITUDE = 1e4, 1e2
_AMPLITUDE_GRID = 2.0 ** np.arange(0, 30, 1.25)
_AMPLITUDE_STEPS = 3
_ROWS_IN_CACHE = 2048


class Change(NamedTuple):
    """Take the terms `removed` out of a model, and put `added` in, unless it is empty."""

    removed: tuple[Term, ...]
    added: Term


class _Remainder(NamedTuple):
    """A model with some terms taken out, in relation to the whole."""

    places: Ints
    """Their rows of Z."""
    root: Floats
    """The inverse root of their coefficients' posterior covariance."""
    freed: Floats
    """Their coefficients, times `root`."""
    whitener: Floats
    """The inverse root of the residuals' cross-products."""
    evidence: float


class Model:
    """`evidence` is the log marginal likelihood, up to a constant that depends on the response."""

    def __init__(self, factors: Factors, response: Response, amplitudes: dict[Term, float]) -> None:
        self.factors, self.response = factors, response
        self.columns = list(dict.fromkeys(column for term in amplitudes for column, _ in term))
        self._n_outputs, self._n_rows = response.values.shape
        self._least = 2 / (self._n_rows * np.sqrt(self._n_outputs))
        rows, ranks = factors.stacked(tuple(amplitudes), response)
        starts = np.cumsum(ranks) - ranks
        spans = zip(amplitudes, starts[1:], ranks[1:], strict=True)
        self._places = {term: np.arange(start, start + rank) for term, start, rank in spans}
        gram, cross = rows @ rows.T, rows @ response.values.T
        total = response.values @ response.values.T + response.floor * np.eye(self._n_outputs)

        sizes = np.array([_INTERCEPT_AMPLITUDE, *amplitudes.values()])
        for step in range(_AMPLITUDE_STEPS + 1):
            scale = np.repeat(np.sqrt(sizes), ranks)[:, None]
            root, log_det = _inverse_root(gram * scale * scale.T + np.eye(len(gram)))
            explained = root @ (cross * scale)
            self._coef, self._scatter = root.T @ explained, total - explained.T @ explained
            self._whitener, log_scatter = _inverse_root(self._scatter)
            if step == _AMPLITUDE_STEPS:
                break
            # MacKay's update: the size of a term's coefficients over how many the data determine.
            size = np.square(self._coef @ self._whitener.T).mean(axis=1) * (self._n_rows - 1)
            determined = np.add.reduceat(1 - np.square(root).sum(axis=0), starts)
            ratio = np.add.reduceat(size, starts) / np.maximum(determined, 1e-12)
            sizes[1:] = np.clip(sizes * ratio, self._least, _MAX_AMPLITUDE)[1:]

        self._scale = scale
        self.amplitudes = dict(zip(amplitudes, sizes[1:].tolist(), strict=True))
        self._root, self._log_det, self._covariance = root, log_det, root.T @ root
        self.errors = response.values - (self._coef * scale).T @ rows
        """The weighted outputs less their fitted values."""
        self.evidence = self._evidence(log_det, log_scatter)
        self._remainders: dict[tuple[Term, ...], _Remainder] = {}

    @cached_property
    def residuals(self) -> Floats:
        return self.scaled(self.errors)

    def worst_residuals(self, count: int) -> Floats:
        """The combinations of `residuals` in which the outputs are least explained."""
        return np.linalg.eigh(self._whitener @ self._whitener.T)[1].T[:count] @ self.residuals

    def scaled(self, errors: Floats) -> Floats:
        """In units in which the outputs' noise is uncorrelated and has variance 1."""
        return np.sqrt(self._n_rows - 1) * self._whitener @ errors

    def explained(self, max_rank: int | None = None) -> Floats:
        """Rows Q such that Q'Q takes the weighted outputs to their fitted values."""
        mixing = self._root
        if max_rank is not None and len(mixing) > max_rank:  # QQ' is I less root root'
            mixing = np.linalg.eigh(mixing @ mixing.T)[1].T[:max_rank] @ mixing
        return (mixing * self._scale.T) @ self._rows

    @property
    def _rows(self) -> Floats:
        """Z but for the amplitudes. A search keeps many models, so they do not hold it."""
        return self.factors.stacked(tuple(self.amplitudes), self.response)[0]

    def left_out_errors(self) -> tuple[Floats, Floats]:
        """Each row's weighted error when it is left out, and its variance over the noise's."""
        inflation = 1 / np.maximum(1 - np.square(self.explained()).sum(axis=0), 1e-9)
        return self.errors * inflation, inflation

    def terms_after(self, change: Change) -> list[Term]:
        kept = [term for term in self.amplitudes if term not in change.removed]
        return [*kept, change.added] if change.added else kept

    def changed(self, change: Change, amplitude: float) -> "Model":
        sizes = {term: self.amplitudes.get(term, amplitude) for term in self.terms_after(change)}
        return Model(self.factors, self.response, sizes)

    def trial(self, change: Change) -> tuple[float, float]:
        """The evidence after a change, with the other amplitudes held, and the new term's best."""
        rest = self._remainder(change.removed)
        if not change.added:
            return rest.evidence, 0.0
        overlap, information, score = self._products(self.factors.of_term(change.added).rows)
        solved = self._covariance @ overlap
        information -= overlap.T @ solved
        if change.removed:
            regained = rest.root @ solved[rest.places]
            information += regained.T @ regained
            score += regained.T @ rest.freed
        strengths, directions = np.linalg.eigh(information)
        score = directions.T @ score @ rest.whitener.T

        grid = self._least * _AMPLITUDE_GRID
        grid = grid[grid < _MAX_AMPLITUDE, None]
        spread = 1 + grid * np.maximum(strengths, 0)
        shrinkage, log_dets = grid / spread, np.log(spread).sum(axis=1)
        if self._n_outputs == 1:
            log_scatters = np.log(np.maximum(1 - shrinkage @ np.square(score[:, 0]), 1e-12))
        else:
            taken = (shrinkage[:, None] * score.T) @ score
            log_scatters = np.linalg.slogdet(np.eye(self._n_outputs) - taken)[1]
        gains = self._evidence(log_dets, log_scatters)
        best = gains.argmax()
        return rest.evidence + gains[best], grid[best, 0]

    def _products(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Of a new term's weighted rows: with Z, with themselves and with the errors."""
        own, rank = self._rows, len(rows)
        overlap, gram, score = (np.zeros((n, rank)) for n in (len(own), rank, self._n_outputs))
        for part in blocks(self._n_rows, _ROWS_IN_CACHE):
            new = rows[:, part] * self.response.root_weights[part]
            overlap += own[:, part] @ new.T
            gram += new @ new.T
            score += self.errors[:, part] @ new.T
        return self._scale * overlap, gram, score.T

    def _evidence(self, log_det: Any, log_scatter: Any) -> Any:
        return -0.5 * (self._n_outputs * log_det + (self._n_rows - 1) * log_scatter)

    def _remainder(self, terms: tuple[Term, ...]) -> _Remainder:
        if not terms:
            nothing = np.empty(0)
            return _Remainder(np.arange(0), nothing, nothing, self._whitener, self.evidence)
        if terms not in self._remainders:
            places = np.concatenate([self._places[term] for term in terms])
            root, log_det = _inverse_root(self._covariance[places][:, places])
            freed = root @ self._coef[places]
            whitener, log_scatter = _inverse_root(self._scatter + freed.T @ freed)
            evidence = self._evidence(self._log_det + log_det, log_scatter)
            self._remainders[terms] = _Remainder(places, root, freed, whitener, evidence)
        return self._remainders[terms]


def _inverse_root(matrix: Floats) -> tuple[Floats, float]:
    """The inverse of the lower Cholesky factor, and the log determinant of `matrix`."""
    lower = dpotrf(matrix, lower=True)[0]
    return dtrtri(lower, lower=True)[0], 2 * np.log(lower.diagonal()).sum()
