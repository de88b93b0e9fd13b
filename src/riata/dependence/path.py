"""The HSIC Lasso path over all columns, solved on a working set and checked at every knot."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from riata.dependence.factors import Factors
from riata.dependence.features import FeatureKernels
from riata.runtime.arrays import Floats, Ints, Matrix
from riata.solvers.homotopy import RESOLUTION, nonnegative_path


@dataclass(frozen=True)
class HSICPath:
    """The solution at each knot. Between knots it is linear in alpha."""

    alphas: Floats
    coef: Matrix
    """Sparse, a row for each knot and a column for each column of X."""


def solve_path(kernels: FeatureKernels, eligible: Ints, n_features: int) -> tuple[HSICPath, Floats]:
    n_columns = kernels.X.shape[1]
    relevance = kernels.products(np.arange(n_columns), Factors.stack([kernels.target.factor]))[:, 0]
    if len(eligible) == 0:
        return HSICPath(np.zeros(1), sp.csr_array((1, n_columns))), relevance
    working = np.sort(eligible[np.argsort(-relevance[eligible])[: 4 * n_features]])
    while True:
        factors = kernels.factors(working)
        alphas, coef = nonnegative_path(factors.products(factors), relevance[working], n_features)
        used = np.flatnonzero(coef.any(axis=0))
        others = np.setdiff1d(eligible[relevance[eligible] > alphas[-1]], working)
        if len(others) == 0 or len(used) == 0:
            break
        redundancy = kernels.products(others, Factors.stack([factors[j] for j in used]))
        excess = (relevance[others, None] - redundancy @ coef[:, used].T - alphas).max(axis=1)
        excess -= RESOLUTION * relevance[others]
        if excess.max() <= 0:
            break
        worst = np.argsort(-excess)[: min(4 * n_features, np.count_nonzero(excess > 0))]
        working = np.union1d(working, others[worst])
    knots, places = np.nonzero(coef)
    entries = coef[knots, places], (knots, working[places])
    return HSICPath(alphas, sp.csr_array(entries, shape=(len(alphas), n_columns))), relevance
