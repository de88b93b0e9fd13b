"""The Cox model. Inside the engine its y has three rows: start, stop and event."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riata.glm.families.base import Curvature, Family
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compiled import kernel
from riata.runtime.elementary import exp, log
from riata.solvers.bend import RowCurvature

# Predictors within this of the largest can share one unit: the square of a risk is still a number.
_WIDEST_RANGE = 300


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

    def has_levelled_off(self, explained: Floats) -> Bools:
        return explained[-1] - explained[-5] < 1e-3 * explained[-1]

    def bind(self, y: Floats, weights: Floats, strata: Ints | None) -> "PartialLikelihood":
        return PartialLikelihood(y, weights, strata, efron=self.ties == "efron")


class RiskSets(NamedTuple):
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
    saturated: float  # the least that the negative log-likelihood can be


class _Risks(NamedTuple):
    """Weighted relative risks. Each slot has its own unit, so that none of them underflows."""

    of_rows: Floats  # in the unit of the slot that the row leaves in
    log_units: Floats  # per slot
    carry: Floats  # per slot: the next one's unit in its own; 0 at the end of a stratum
    late: Floats  # per late row: the unit of the slot it leaves in, in that of the one it enters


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
        saturated = float(term_weights @ np.log(totals[slots] * (1 - fractions)))
        self.sets = RiskSets(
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
            saturated,
        )

    def evaluate(self, eta: Floats) -> tuple[Floats, Floats]:
        gradient = np.empty_like(eta, order="C")
        return cox_terms(self.sets, np.ascontiguousarray(eta), gradient), gradient

    def curvature(self, eta: Floats) -> Curvature:
        predictor = np.ascontiguousarray(eta[0])
        return Curvature(
            self.diagonal(eta),
            np.ones((1, 1, 1)),
            lambda columns: risk_set_means(self.sets, predictor, columns),
        )

    def diagonal(self, eta: Floats) -> Floats:
        """The events expected of each row."""
        return np.maximum(self.row_curvature(eta[None]).weights[0], 1e-100)

    def row_curvature(self, eta: Floats) -> RowCurvature:
        return RowCurvature(self.evaluate(eta)[1] + self.sets.event_weights)

    def baseline_hazard(self, eta: Floats) -> tuple[Ints, Floats, Floats]:
        """Each event time's stratum, time and log hazard, for a row whose eta is 0."""
        risks = _relative_risks(self.sets, np.ascontiguousarray(eta))
        by_term = self.sets.term_weights / _denominators(self.sets, risks)
        steps = np.bincount(self.sets.term_slots, by_term, len(self.sets.is_empty))
        real = ~self.sets.is_empty
        return self._strata[real], self._times[real], np.log(steps[real]) - risks.log_units[real]


@kernel
def _relative_risks(sets: RiskSets, eta: Floats) -> _Risks:
    top, bottom, n_slots = -np.inf, np.inf, len(sets.is_empty)
    for i in range(len(eta)):
        top, bottom = max(top, eta[i]), min(bottom, eta[i])
    risk, log_units = np.empty(len(eta)), np.empty(n_slots)
    carry, late = np.empty(n_slots), np.empty(len(sets.late_rows))
    for slot in range(n_slots):
        log_units[slot] = top if top - bottom <= _WIDEST_RANGE else bottom
        carry[slot] = slot + 1 < n_slots and not sets.is_empty[slot + 1]
    if top - bottom <= _WIDEST_RANGE:
        late.fill(1.0)
        for i in range(len(eta)):
            risk[i] = sets.weights[i] * exp(eta[i] - top)
        return _Risks(risk, log_units, carry, late)

    for i in range(len(eta)):
        if sets.weights[i] > 0:
            log_units[sets.leaves[i]] = max(log_units[sets.leaves[i]], eta[i])
    for slot in range(n_slots - 2, -1, -1):
        if carry[slot] > 0:
            log_units[slot] = max(log_units[slot], log_units[slot + 1])
            carry[slot] = np.exp(log_units[slot + 1] - log_units[slot])
    for i in range(len(eta)):
        risk[i] = sets.weights[i] * np.exp(min(eta[i] - log_units[sets.leaves[i]], 0.0))
    for place, i in enumerate(sets.late_rows):
        late[place] = np.exp(log_units[sets.leaves[i]] - log_units[sets.enters[i]])
    return _Risks(risk, log_units, carry, late)


@kernel
def _risk_sums(
    sets: RiskSets, risks: _Risks, values: Floats, at_risk: Floats, tied: Floats
) -> None:
    """Sum a value per row over each slot's risk set, and over its events."""
    at_risk[:], tied[:] = 0.0, 0.0
    for i in range(len(values)):
        at_risk[sets.leaves[i]] += values[i]
    for place, i in enumerate(sets.late_rows):
        at_risk[sets.enters[i]] -= values[i] * risks.late[place]
    for i in sets.event_rows:
        tied[sets.leaves[i]] += values[i]
    running = 0.0
    for slot in range(len(at_risk) - 1, -1, -1):
        running = running * risks.carry[slot] + at_risk[slot]
        at_risk[slot] = running


@kernel
def _denominators(sets: RiskSets, risks: _Risks) -> Floats:
    at_risk, tied = np.empty(len(sets.is_empty)), np.empty(len(sets.is_empty))
    _risk_sums(sets, risks, risks.of_rows, at_risk, tied)
    result = np.empty(len(sets.term_slots))
    for term, slot in enumerate(sets.term_slots):
        # Subtracting late entries can round a risk set to less than its own events.
        result[term] = max(at_risk[slot], tied[slot]) - sets.term_fractions[term] * tied[slot]
    return result


@kernel
def cox_terms(sets: RiskSets, eta: Floats, gradient: Floats) -> Floats:
    """Each lane's half deviance. Fills its gradient."""
    losses = np.empty(len(eta))
    hazard, relief = np.empty(len(sets.is_empty)), np.empty(len(sets.is_empty))
    for lane in range(len(eta)):
        predictor, slope = eta[lane, 0], gradient[lane, 0]
        risks, loss = _relative_risks(sets, predictor), 0.0
        risk, steps = risks.of_rows, _denominators(sets, risks)
        for i in sets.event_rows:
            loss -= sets.event_weights[i] * (predictor[i] - risks.log_units[sets.leaves[i]])
        for term in range(len(steps)):
            loss += sets.term_weights[term] * log(steps[term])
            steps[term] = sets.term_weights[term] / steps[term]
        losses[lane] = loss - sets.saturated

        hazard[:], relief[:] = 0.0, 0.0
        for term, slot in enumerate(sets.term_slots):
            hazard[slot] += steps[term]
            relief[slot] += sets.term_fractions[term] * steps[term]
        running = 0.0
        for slot in range(len(hazard)):
            hazard[slot] += running
            running = hazard[slot] * risks.carry[slot]
        for i in range(len(risk)):
            slope[i] = risk[i] * hazard[sets.leaves[i]]
        for place, i in enumerate(sets.late_rows):
            slope[i] -= risk[i] * risks.late[place] * hazard[sets.enters[i]]
        for i in sets.event_rows:
            slope[i] -= risk[i] * relief[sets.leaves[i]] + sets.event_weights[i]
    return losses


@kernel
def risk_set_means(sets: RiskSets, eta: Floats, columns: Floats) -> Floats:
    """M, a row for each column, such that M M' is what the risk sets take from the Hessian."""
    risks, n_slots = _relative_risks(sets, eta), len(sets.is_empty)
    # The terms of one slot differ in their fraction f of the tied events, so they add up to
    # one term at the mean f and one for the variance of f.
    strength = _denominators(sets, risks)
    scale, fraction, spread = np.zeros(n_slots), np.zeros(n_slots), np.zeros(n_slots)
    for term, slot in enumerate(sets.term_slots):
        strength[term] = sets.term_weights[term] / strength[term] ** 2
        scale[slot] += strength[term]
        fraction[slot] += strength[term] * sets.term_fractions[term]
    for slot in range(n_slots):
        fraction[slot] /= scale[slot] if scale[slot] > 0 else 1.0
    for term, slot in enumerate(sets.term_slots):
        spread[slot] += strength[term] * (sets.term_fractions[term] - fraction[slot]) ** 2
    tie_slots, n_ties = np.empty(n_slots, np.int64), 0
    for slot in range(n_slots):
        scale[slot], spread[slot] = np.sqrt(scale[slot]), np.sqrt(spread[slot])
        tie_slots[n_ties] = slot
        n_ties += spread[slot] > 0

    result = np.empty((len(columns), n_slots + n_ties))
    risk = risks.of_rows
    values, tied = np.empty(len(risk)), np.empty(n_slots)
    for j in range(len(columns)):
        for i in range(len(risk)):
            values[i] = risk[i] * columns[j, i]
        row = result[j, :n_slots]
        _risk_sums(sets, risks, values, row, tied)
        for slot in range(n_slots):
            row[slot] = scale[slot] * (row[slot] - fraction[slot] * tied[slot])
        for tie in range(n_ties):
            result[j, n_slots + tie] = spread[tie_slots[tie]] * tied[tie_slots[tie]]
    return result
