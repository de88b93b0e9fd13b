"""How many features the data support, and false discovery rates."""

from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from riata.dependence.relevance.survey import Survey
from riata.dependence.significance.marginal import Significance
from riata.runtime.arrays import Bools, Floats

FALSE_ALARM = 0.025
"""The chance that "auto" selects anything from pure noise. The columns share it equally."""
MAX_FEATURES = 100
"""The most that "auto" selects."""
NEGLIGIBLE = 0.01
"""With very many rows the slightest dependence is significant. So "auto" also leaves out what
adds less than this share of the best column's relevance."""

_WEAKEST = 64


class Stop(NamedTuple):
    candidates: Bools
    """The columns that pass their own test. No other may enter the path."""
    alpha: float
    """Where the path ends."""
    at_chance: bool
    """Whether that is the level of chance, and not the one of what is `NEGLIGIBLE`."""


def find_stop(significance: Significance, survey: Survey, eligible: Bools) -> Stop:
    """Each column has a null level of its own, so an odd one cannot raise the bar for the rest.

    A column enters the path when what is left of its relevance meets alpha. So the path ends at
    the lowest null level of a candidate, where what is left could be chance for any of them.
    """
    chance = FALSE_ALARM / max(int(eligible.sum()), 1)
    passing = significance.passing(np.flatnonzero(eligible), chance)
    candidates = np.zeros(len(eligible), bool)
    candidates[passing] = True
    if len(passing) == 0:
        return Stop(candidates, 0.0, True)
    strength = survey.relevance[passing] - survey.handicap[passing]
    weakest = passing[np.argsort(strength)[:_WEAKEST]]
    level = float((significance.critical(weakest, chance) - survey.handicap[weakest]).min())
    least = NEGLIGIBLE * float(strength.max())
    return Stop(candidates, max(level, least, 0.0), level >= least)


def q_values(p_values: Floats, tested: Bools) -> Floats:
    """Benjamini and Hochberg's adjustment over the `tested` columns; 1 for the others."""
    adjusted = np.ones(len(p_values))
    adjusted[tested] = false_discovery_control(p_values[tested])
    return adjusted
