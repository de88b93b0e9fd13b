"""The HSIC Lasso path over the columns of X."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.columns.profile import ColumnProfile
from riata.dependence.kernels.factors import USUAL_RANK
from riata.dependence.kernels.features import FeatureKernels
from riata.dependence.kernels.target import Target
from riata.dependence.lasso.neighbors import Neighborhood, close_neighbors
from riata.dependence.lasso.passes import Passes
from riata.dependence.lasso.screening import Screening
from riata.dependence.lasso.store import FactorStore
from riata.dependence.relevance.survey import Survey
from riata.runtime.arrays import Bools, Floats, Ints, Matrix
from riata.runtime.plottable import PlottablePath
from riata.solvers.homotopy import FLOOR, Knot, nonnegative_path

_ROOM_FOR_FACTORS = 2**29


@dataclass(frozen=True)
class HSICPath(PlottablePath):
    """The solution at each knot. Between knots it is linear in alpha."""

    alphas: Floats
    """The knots, falling from the largest relevance."""
    coef: Matrix
    """Sparse, with a row for each knot and a column for each column of X."""
    feature_names: list[str] | None = None

    @property
    def last_coef(self) -> Floats:
        """The coefficients at the last knot, as a dense row."""
        coef, last = np.zeros(self.coef.shape[1]), slice(*self.coef.indptr[-2:])
        coef[self.coef.indices[last]] = self.coef.data[last]
        return coef


class Solution(NamedTuple):
    path: HSICPath
    relevance: Floats
    neighbors: Neighborhood
    """Of the `n_selected` columns with the largest coefficients at the last knot."""


def solve_path(
    kernels: FeatureKernels,
    target: Target,
    survey: Survey,
    profile: ColumnProfile,
    eligible: Bools,
    max_active: int,
    n_selected: int,
    end: float = 0.0,
) -> Solution:
    """Follow the path until more than `max_active` eligible columns would be in, or to `end`."""
    relevance = survey.relevance.copy()
    ceiling = relevance * (1 + 2 * survey.error) - survey.handicap
    columns = np.flatnonzero(eligible & (relevance - survey.handicap > FLOOR))
    columns = columns[np.argsort(-ceiling[columns])]

    max_active = min(max_active, len(columns))
    screening: Screening | Passes
    if _can_hold_factors(kernels.X, max_active):
        store = FactorStore(kernels, target, survey, columns, max_active)
        screening, linear = Screening(store, ceiling[columns], max_active), store.relevance
    else:
        linear = (relevance - survey.handicap)[columns]
        screening = Passes(kernels, target, columns, linear)
    knots = nonnegative_path(screening, max_active, start=1.01, end=end)
    relevance[columns] = np.minimum(linear + survey.handicap[columns], 1)

    path = tabulate(knots, columns, len(relevance))
    active, seen = columns[screening.active], columns[: screening.n_seen]
    best = np.lexsort((active, -path.last_coef[active]))[:n_selected]
    neighbors = close_neighbors(kernels, profile, active[best], seen, screening.redundancy, best)
    return Solution(path, relevance, neighbors)


def _can_hold_factors(X: Matrix, max_active: int) -> bool:
    if sp.issparse(X) or getattr(X, "is_remote", False):
        return False
    room = max(_ROOM_FOR_FACTORS, X.nbytes if isinstance(X, np.ndarray) else 0)
    return 4 * USUAL_RANK * X.shape[0] * max_active <= room


def tabulate(knots: list[Knot], columns: Ints, n_columns: int) -> HSICPath:
    row_starts = np.cumsum([0, *(len(knot.coef) for knot in knots)])
    places = columns[np.concatenate([knot.variables for knot in knots])]
    entries = np.concatenate([knot.coef for knot in knots]), places, row_starts
    coef = sp.csr_array(entries, shape=(len(knots), n_columns))
    coef.sort_indices()
    return HSICPath(np.array([knot.alpha for knot in knots]), coef)
