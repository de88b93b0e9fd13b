"""A floating search: add the best column, tidy the terms, drop columns that no longer pay."""

from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np

from riata.stepwise import moves
from riata.stepwise.columns import Columns
from riata.stepwise.model import Change, Model
from riata.stepwise.pairs import best_pairs
from riata.stepwise.screening import score_columns
from riata.stepwise.terms import Term

# The log prior odds against each kernel in a term, and against a column beyond 1 / their number.
_KERNEL_COST, _COLUMN_MARGIN = 1.0, 0.5
_LEAST_GAIN = 0.1
_TIDY_STEPS, _N_PAIRS, _LOOK_AHEAD = 4, 3, 2


class Search:
    """The best model of each size that has been seen, for one response."""

    def __init__(self, columns: Columns, start: Model) -> None:
        self._columns = columns
        self.column_cost = np.log(columns.count) + _COLUMN_MARGIN
        self.by_size: dict[int, Model] = {}
        self._paired: set[frozenset[int]] = set()
        self._record(Model(start.factors, start.response, {}))
        self._record(start)

    @property
    def best(self) -> Model:
        """The model that its evidence justifies."""
        return max(self.by_size.values(), key=self.value)

    def value(self, model: Model) -> float:
        """The log posterior odds of a model, up to a constant."""
        return model.evidence - self._cost(model.amplitudes)

    def run(self, model: Model, least: int, most: int, barred: Collection[int] = ()) -> None:
        """Grow `model` to `least` columns, and on towards `most` while that may pay."""
        model = self._shrink(self._tidy(model, model.amplitudes))
        peak = model
        for _ in range(3 * most + 10):
            size = len(model.columns)
            if size >= most or size >= max(least, len(peak.columns) + _LOOK_AHEAD):
                break
            grown = self._grow(model, barred, may_pair=model is peak)
            if grown is None:
                break
            model, barred = self._shrink(grown), ()
            peak = max(peak, grown, model, key=self.value)

    def drop_one(self, model: Model) -> Model:
        exits = (moves.exit_of(model, column) for column in model.columns)
        _, change, amplitude = max(self._trials(model, exits))
        return model.changed(change, amplitude)

    def _grow(self, model: Model, barred: Collection[int], may_pair: bool) -> Model | None:
        scores = score_columns(self._columns, model)
        trials = self._trials(model, moves.entries(model, scores, barred))
        if not trials:
            return None
        stalled, known = max(trials)[0] < self.value(model), frozenset(model.columns)
        if stalled and may_pair and known not in self._paired:
            self._paired.add(known)
            pairs = best_pairs(self._columns, model, scores.alone, _N_PAIRS)
            trials += self._trials(model, moves.pair_entries([p for p in pairs if set(p) - known]))
        _, change, amplitude = max(trials)
        grown = model.changed(change, amplitude)
        joins = list(moves.joins(model, scores))
        return self._tidy(grown, [change.added], joins)

    def _tidy(self, model: Model, terms: Iterable[Term], joins: Iterable[Change] = ()) -> Model:
        """Improve the terms without changing the columns."""
        terms = list(terms)
        for _ in range(_TIDY_STEPS):
            known = set(model.columns)
            changes = [
                change
                for change in chain(moves.reshapes(model, terms), joins)
                if set(change.removed) <= model.amplitudes.keys()
                and _columns_of(_terms_after(model, change)) == known
            ]
            trials = [t for t in self._trials(model, changes) if t[0] > self.value(model) + 0.1]
            if not trials:
                break
            _, change, amplitude = max(trials)
            model, joins = model.changed(change, amplitude), [t[1] for t in trials]
            terms = [change.added]
        self._record(model)
        return model

    def _shrink(self, model: Model) -> Model:
        while len(model.columns) > 1:
            exits = (moves.exit_of(model, column) for column in model.columns)
            value, change, amplitude = max(self._trials(model, exits))
            left = _columns_of(_terms_after(model, change))
            rival = self.by_size.get(len(left))
            if rival is not None and set(rival.columns) == left and value < self.value(rival) + 1:
                break
            smaller = model.changed(change, amplitude)
            if rival is None:
                self._record(smaller)
                if self.value(smaller) < self.value(model):
                    break
            elif self.value(smaller) < self.value(rival) + _LEAST_GAIN:
                break
            model = self._tidy(smaller, smaller.amplitudes)
        return model

    def _trials(self, model: Model, changes: Iterable[Change]) -> list[tuple[float, Change, float]]:
        """The value after each change, the change, and the amplitude of its new term."""
        trials = []
        for change in dict.fromkeys(changes):
            if change.added not in model.amplitudes:
                evidence, amplitude = model.trial(change)
                cost = self._cost(_terms_after(model, change))
                trials.append((evidence - cost, change, amplitude))
        return trials

    def _cost(self, terms: Collection[Term]) -> float:
        kernels = sum(2 * len(term) - 1 for term in terms)
        return self.column_cost * len(_columns_of(terms)) + _KERNEL_COST * kernels

    def _record(self, model: Model) -> None:
        rival = self.by_size.setdefault(len(model.columns), model)
        if self.value(model) > self.value(rival):
            self.by_size[len(model.columns)] = model


def _terms_after(model: Model, change: Change) -> list[Term]:
    kept = [term for term in model.amplitudes if term not in change.removed]
    return [*kept, change.added] if change.added else kept


def _columns_of(terms: Iterable[Term]) -> set[int]:
    return {column for term in terms for column, _ in term}
