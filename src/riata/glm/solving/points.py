"""The state that passes between the solver and the path."""

from dataclasses import dataclass

import numpy as np

from riata.glm.problem import Problem
from riata.glm.sample import Lanes
from riata.runtime.arrays import Bools, Floats, Ints
from riata.solvers.penalty import Penalty, violations


@dataclass
class Points:
    """Coefficients on a pool, one lane for each alpha, with the loss and its gradient there."""

    alphas: Floats
    coefs: Floats
    losses: Floats
    gradients: Floats
    converged: Bools

    def take(self, lanes: slice | Ints | Bools | list[int]) -> "Points":
        return Points(*[field[lanes] for field in vars(self).values()])

    def put(self, lanes: slice | Ints, points: "Points") -> None:
        for field, values in zip(vars(self).values(), vars(points).values(), strict=True):
            field[lanes] = values

    def last_at(self, alphas: Floats) -> "Points":
        """The last lane, as the start for each of `alphas`."""
        starts = self.take(np.full(len(alphas), -1))
        starts.alphas = alphas.copy()
        return starts

    def tip(self) -> "Points":
        """An earlier lane that gives the path's direction, and the last."""
        return self.take([max(len(self.alphas) - 3, 0), -1])

    def forecast(self, alphas: Floats, power: float) -> Floats:
        """The coefficients at smaller alphas, if they go on as a line in alpha to this power."""
        tip, ahead = self.tip(), np.zeros(len(alphas))
        (earlier, last), known = tip.coefs, tip.alphas**power
        if (span := known[1] - known[0]) < 0:
            ahead = np.minimum((alphas**power - known[1]) / span, len(alphas))
        return last + ahead[:, None] * (last - earlier)

    def as_lanes(self, columns: Ints, n_outputs: int, penalty: Penalty) -> Lanes:
        violation = violations(penalty, self.alphas, self.coefs, self.gradients)
        coef = self.coefs.reshape(len(self.alphas), n_outputs, len(columns))
        return Lanes(self.alphas, columns, coef, self.losses, violation, self.converged)

    @staticmethod
    def join(parts: "list[Points]") -> "Points":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Points(*map(np.concatenate, fields))


@dataclass
class Pace:
    """What one batch tells about the next. It outlives a pool."""

    separates: bool
    """Whether the fit can near perfection only by coefficients that grow without bound."""
    n_lanes: int = 6
    n_entering: int = 4
    """Columns that came in per alpha."""
    amplification: float = 10.0
    """See `CoordinateDescent`."""
    n_failures: int = 0
    """Alphas that did not converge even alone."""

    @staticmethod
    def of(problem: Problem) -> "Pace":
        return Pace(problem.has_classes or problem.family.name == "cox")


def most_urgent(urge: Floats, threshold: float, room: int) -> Ints:
    """The positions whose urge is infinite, and about `room` more of those above the threshold.

    Ties stay together, and with them the columns of a group.
    """
    above = np.flatnonzero(urge > threshold)
    values = urge[above]
    room += int(np.count_nonzero(values == np.inf))
    return above[values >= np.partition(values, -room)[-room]] if len(above) > room else above
