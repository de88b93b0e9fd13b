"""The Cox model. Inside the engine its y has three rows: start, stop and event."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riata.glm.families.base import Curvature, Family
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.elementary import exp, log
from riata.solvers.coordinate import RowCurvature


@dataclass(frozen=True)
class Cox(Family):
    """Proportional hazards. y has the columns (time, event) or (start, stop, event).

    Parameters
    ----------
    ties : "efron" or "breslow"
        How events at the same time share their risk set.
    """

    ties: str = "efron"
    name = "cox"

    def mean(self, eta: Floats) -> Floats:
        """The relative risk."""
        return np.exp(eta)

    def has_levelled_off(self, explained: Floats) -> bool:
        return explained[-1] - explained[-5] < 1e-3 * explained[-1]

    def bind(self, y: Floats, weights: Floats, strata: Ints | None) -> "PartialLikelihood":
        return PartialLikelihood(y, weights, strata, efron=self.ties == "efron")


class _RiskSets(NamedTuple):
    """Rows placed among *slots*: each stratum has an empty one, then one per event time.

    A row is at risk in the slots after `enters` up to and including `leaves`. A slot has one
    *term* of the likelihood, or with Efron's rule one per tied event.
    """

    enters: Ints
    leaves: Ints
    late_rows: Ints  # those that miss the first event of their stratum
    event_rows: Ints
    event_weights: Floats  # per row; 0 if censored
    weights: Floats
    is_empty: Bools  # per slot
    term_slots: Ints
    term_fractions: Floats  # the share of the tied events taken out of the risk set
    term_weights: Floats


class PartialLikelihood:
    """Half the Cox deviance of some rows."""

    def __init__(self, y: Floats, weights: Floats, strata: Ints | None, efron: bool) -> None:
        start, stop, event = y
        times = np.unique(stop[event > 0])
        stride = len(times) + 1
        base = np.zeros(len(stop), np.int64) if strata is None else strata * stride
        start_keys, stop_keys = (base + np.searchsorted(times, t, "right") for t in (start, stop))
        event_rows = np.flatnonzero(event)
        keys = np.unique(np.concatenate([base, stop_keys[event_rows]]))
        enters, leaves = (np.searchsorted(keys, k, "right") - 1 for k in (start_keys, stop_keys))
        is_empty = keys % stride == 0
        self._strata, self._times = keys // stride, np.r_[-np.inf, times][keys % stride]

        counts = np.bincount(leaves[event_rows], minlength=len(keys))
        totals = np.bincount(leaves[event_rows], weights[event_rows], len(keys))
        n_terms = counts if efron else np.minimum(counts, 1)
        slots = np.repeat(np.arange(len(keys)), n_terms)
        fractions = (np.arange(len(slots)) - (np.cumsum(n_terms) - n_terms)[slots]) / n_terms[slots]
        term_weights = totals[slots] / n_terms[slots]
        self._saturated = term_weights @ np.log(totals[slots] * (1 - fractions))
        self._sets = _RiskSets(
            enters,
            leaves,
            np.flatnonzero(~is_empty[enters]),
            event_rows,
            weights * event,
            weights,
            is_empty,
            slots,
            fractions,
            term_weights,
        )

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        gradient = np.empty_like(eta, order="C")
        losses = _evaluate(self._sets, np.ascontiguousarray(eta), gradient)
        return losses - self._saturated, gradient

    def curvature(self, eta: Floats) -> Curvature:
        sets = self._sets
        risk, denominators = self._risks(eta[0])
        # The terms of one slot differ in their fraction f of the tied events, so they add up to
        # one term at the mean f and one for the variance of f.
        strength = sets.term_weights / denominators**2
        total = self._by_slot(strength)
        fraction = self._by_slot(strength * sets.term_fractions) / np.where(total > 0, total, 1)
        spread = self._by_slot(strength * (sets.term_fractions - fraction[sets.term_slots]) ** 2)
        tie_slots = np.unique(sets.term_slots[sets.term_fractions > 0])
        factors = np.sqrt(total), fraction, tie_slots, np.sqrt(spread[tie_slots])
        return Curvature(
            self.diagonal(eta),
            np.ones((1, 1, 1)),
            lambda columns: _risk_set_means(sets, risk, *factors, columns),
        )

    def diagonal(self, eta: Floats) -> Floats:
        """The events expected of each row."""
        return np.maximum(self.row_curvature(eta[None]).weights[0], 1e-100)

    def row_curvature(self, eta: Floats) -> RowCurvature:
        return RowCurvature(self.evaluate(eta)[1] + self._sets.event_weights)

    def baseline_hazard(self, eta: Floats) -> tuple[Ints, Floats, Floats]:
        """Each event time's stratum, time and hazard, for a row whose eta is the largest given."""
        steps = self._by_slot(self._sets.term_weights / self._risks(eta)[1])
        real = ~self._sets.is_empty
        return self._strata[real], self._times[real], steps[real]

    def _risks(self, eta: Floats) -> tuple[Floats, Floats]:
        risk = self._sets.weights * np.exp(np.maximum(eta - eta.max(), -300))
        return risk, _denominators(self._sets, risk)

    def _by_slot(self, per_term: Floats) -> Floats:
        return np.bincount(self._sets.term_slots, per_term, len(self._sets.is_empty)).astype(float)


@kernel
def _risk_sums(sets: _RiskSets, values: Floats, at_risk: Floats, tied: Floats) -> None:
    """Sum a value per row over each slot's risk set, and over its events."""
    at_risk[:], tied[:] = 0.0, 0.0
    for i in range(len(values)):
        at_risk[sets.leaves[i]] += values[i]
    for i in sets.late_rows:
        at_risk[sets.enters[i]] -= values[i]
    for i in sets.event_rows:
        tied[sets.leaves[i]] += values[i]
    running = 0.0
    for slot in range(len(at_risk) - 1, -1, -1):
        running = 0.0 if sets.is_empty[slot] else running + at_risk[slot]
        at_risk[slot] = running


@kernel
def _denominators(sets: _RiskSets, risk: Floats) -> Floats:
    at_risk, tied = np.empty(len(sets.is_empty)), np.empty(len(sets.is_empty))
    _risk_sums(sets, risk, at_risk, tied)
    result = np.empty(len(sets.term_slots))
    for term, slot in enumerate(sets.term_slots):
        # Subtracting late entries can round a risk set to less than its own events.
        result[term] = max(at_risk[slot], tied[slot]) - sets.term_fractions[term] * tied[slot]
    return result


@kernel
def _evaluate(sets: _RiskSets, eta: Floats, gradient: Floats) -> Floats:
    losses = np.empty(len(eta))
    hazard, relief = np.empty(len(sets.is_empty)), np.empty(len(sets.is_empty))
    risk = np.empty(eta.shape[2])
    for lane in range(len(eta)):
        predictor, slope = eta[lane, 0], gradient[lane, 0]
        top, loss = -np.inf, 0.0
        for i in range(len(risk)):
            top = max(top, predictor[i])
        for i in range(len(risk)):
            risk[i] = sets.weights[i] * exp(predictor[i] - top)
            loss -= sets.event_weights[i] * (predictor[i] - top)
        steps = _denominators(sets, risk)
        for term in range(len(steps)):
            loss += sets.term_weights[term] * log(steps[term])
            steps[term] = sets.term_weights[term] / steps[term]
        losses[lane] = loss

        hazard[:], relief[:] = 0.0, 0.0
        for term, slot in enumerate(sets.term_slots):
            hazard[slot] += steps[term]
            relief[slot] += sets.term_fractions[term] * steps[term]
        running = 0.0
        for slot in range(len(hazard)):
            running = 0.0 if sets.is_empty[slot] else running + hazard[slot]
            hazard[slot] = running
        for i in range(len(risk)):
            slope[i] = risk[i] * hazard[sets.leaves[i]]
        for i in sets.late_rows:
            slope[i] -= risk[i] * hazard[sets.enters[i]]
        for i in sets.event_rows:
            slope[i] -= risk[i] * relief[sets.leaves[i]] + sets.event_weights[i]
    return losses


@kernel
def _risk_set_means(
    sets: _RiskSets,
    risk: Floats,
    scale: Floats,
    fraction: Floats,
    tie_slots: Ints,
    tie_scale: Floats,
    columns: Floats,
) -> Floats:
    result = np.empty((len(columns), len(scale) + len(tie_slots)))
    values, tied = np.empty(len(risk)), np.empty(len(scale))
    for j in range(len(columns)):
        for i in range(len(risk)):
            values[i] = risk[i] * columns[j, i]
        row = result[j, : len(scale)]
        _risk_sums(sets, values, row, tied)
        for slot in range(len(scale)):
            row[slot] = scale[slot] * (row[slot] - fraction[slot] * tied[slot])
        for tie, slot in enumerate(tie_slots):
            result[j, len(scale) + tie] = tie_scale[tie] * tied[slot]
    return result
