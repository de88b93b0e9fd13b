"""A floating search: add the best column, tidy the terms, drop columns that no longer pay."""

from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from riata.runtime.arrays import Floats
from riata.runtime.lazy import cached_property
from riata.runtime.threads import parallel_map
from riata.stepwise import moves
from riata.stepwise.columns import Columns
from riata.stepwise.model import Change, Model
from riata.stepwise.pairs import best_pairs
from riata.stepwise.screening import Scores, score_columns
from riata.stepwise.terms import Term, columns_of

# The log prior odds against each term, and against each further kernel in a product.
_TERM_COST, _PRODUCT_COST = 1.0, 2.0
_LEAST_GAIN = 0.1
_TIDY_STEPS, _N_PAIRS, _LOOK_AHEAD = 4, 3, 2
# A step that gains less than this for each row hardly changes the residuals, or so the scores.
_SLIGHT_GAIN = 0.003
# With fewer rows a trial is mostly Python, which threads only slow down.
_THREADED_ROWS = 2000


class Trial(NamedTuple):
    value: float
    change: Change
    amplitude: float


class Search:
    """The best model of each size that has been seen, for the response of `start`.

    `costs` are the log prior odds against each column.
    """

    def __init__(self, columns: Columns, start: Model, costs: Floats) -> None:
        self._columns, self._costs = columns, costs
        self.by_size = {0: Model(start.factors, start.response, {})}
        self._record(start)
        self._paired: set[frozenset[int]] = set()
        self._scored: tuple[Model, Scores] | None = None

    @property
    def best(self) -> Model:
        """The model that its evidence justifies."""
        return max(self.by_size.values(), key=self.value)

    def value(self, model: Model) -> float:
        """The log posterior odds of a model, up to a constant."""
        return model.evidence - self._cost(model.amplitudes)

    @cached_property
    def marginal(self) -> Floats:
        """Each column's score against the response itself."""
        return self.scores(self.by_size[0]).alone

    def run(self, model: Model, least: int, most: int, *, pairs: bool = True) -> None:
        """Grow `model` to `least` columns, and on towards `most` while that may pay."""
        peak = model = self._shrink(self._tidy(model, model.amplitudes))
        for _ in range(3 * most + 10):
            if len(model.columns) >= min(most, max(least, len(peak.columns) + _LOOK_AHEAD)):
                break
            may_pair = pairs and self.value(model) >= self.value(self.best)
            grown = self._grow(model, may_pair, must=len(model.columns) < least)
            if grown is None:
                break
            model = self._shrink(grown)
            peak = max(peak, grown, model, key=self.value)

    def drop_one(self, model: Model) -> Model:
        return model.changed(*self._best_exit(model)[1:])

    def _grow(self, model: Model, may_pair: bool, *, must: bool) -> Model | None:
        scores, known, value = self.scores(model), frozenset(model.columns), self.value(model)
        is_hopeless = not must and moves.are_hopeless(model, scores, self._costs)
        entries = [] if is_hopeless else moves.entries(model, scores, self._costs)
        trials = self._trials(model, entries)
        if may_pair and all(trial.value < value for trial in trials) and known not in self._paired:
            self._paired.add(known)
            pairs = best_pairs(self._columns, model, scores.alone, _N_PAIRS)
            trials += self._trials(model, moves.pair_entries([p for p in pairs if set(p) - known]))
        if not trials or (is_hopeless and max(trials).value < value):
            return None
        _, change, amplitude = max(trials)
        joins = list(moves.joins(model, scores))
        return self._tidy(model.changed(change, amplitude), [change.added], joins)

    def scores(self, model: Model) -> Scores:
        if self._scored is not None:
            earlier, scores = self._scored
            if (
                earlier.amplitudes.keys() <= model.amplitudes.keys()
                and model.evidence - earlier.evidence <= _SLIGHT_GAIN * self._columns.n_rows
                and self.value(model) <= self.value(earlier)
            ):
                return scores
        self._scored = model, score_columns(self._columns, model)
        return self._scored[1]

    def _tidy(self, model: Model, terms: Iterable[Term], joins: Iterable[Change] = ()) -> Model:
        """Improve the terms without changing the columns."""
        for _ in range(_TIDY_STEPS):
            changes = (
                change
                for change in chain(moves.reshapes(model, terms), joins)
                if columns_of(model.terms_after(change)) == set(model.columns)
            )
            least = self.value(model) + _LEAST_GAIN
            trials = [trial for trial in self._trials(model, changes) if trial.value > least]
            if not trials:
                break
            _, change, amplitude = max(trials)
            model = model.changed(change, amplitude)
            terms, joins = [change.added], [trial.change for trial in trials]
        self._record(model)
        return model

    def _shrink(self, model: Model) -> Model:
        """Drop columns while that beats the best smaller model. After an entry, that is a swap."""
        while len(model.columns) > 1:
            value, change, amplitude = self._best_exit(model)
            left = columns_of(model.terms_after(change))
            rival = self.by_size.get(len(left))
            if rival and set(rival.columns) == left and value < self.value(rival) + 1:
                break
            smaller = model.changed(change, amplitude)
            if self.value(smaller) < self.value(rival or model) + _LEAST_GAIN:
                self._record(smaller)
                break
            model = self._tidy(smaller, smaller.amplitudes.keys() - model.amplitudes.keys())
        return model

    def _best_exit(self, model: Model) -> Trial:
        return max(self._trials(model, (moves.exit_of(model, column) for column in model.columns)))

    def _trials(self, model: Model, changes: Iterable[Change]) -> list[Trial]:
        """Try the changes that apply to `model`."""
        terms = model.amplitudes.keys()

        def attempt(change: Change) -> Trial:
            evidence, amplitude = model.trial(change)
            return Trial(evidence - self._cost(model.terms_after(change)), change, amplitude)

        apt = (c for c in dict.fromkeys(changes) if c.added not in terms and terms >= {*c.removed})
        if self._columns.n_rows < _THREADED_ROWS:
            return list(map(attempt, apt))
        return parallel_map(attempt, apt)

    def _cost(self, terms: Collection[Term]) -> float:
        of_terms = sum(_TERM_COST + _PRODUCT_COST * (len(term) - 1) for term in terms)
        return of_terms + float(self._costs[list(columns_of(terms))].sum())

    def _record(self, model: Model) -> None:
        rival = self.by_size.setdefault(len(model.columns), model)
        if self.value(model) > self.value(rival):
            self.by_size[len(model.columns)] = model
