"""The kernels of the columns of X, built on demand."""

from dataclasses import dataclass

import numpy as np

from riata.dependence.factors import Factors, gaussian_factor
from riata.dependence.scaling import standardise
from riata.dependence.target import MIN_REMAINDER, Target
from riata.runtime.arrays import Floats, Ints, blocks


@dataclass
class FeatureKernels:
    X: Floats
    target: Target
    width: float
    robust: bool

    def points(self, columns: Ints) -> Floats:
        points = np.array(self.X[:, columns].T, np.float64, order="C")
        standardise(points, self.width, winsorise=self.robust)
        return points

    def factors(self, columns: Ints) -> Factors:
        factors = []
        for row in self.points(columns):
            factor = gaussian_factor(row[None], 256)[0]
            factor -= factor.mean(axis=1, keepdims=True)
            whole = np.linalg.norm(factor @ factor.T)
            factor -= factor @ self.target.covariates.T @ self.target.covariates
            norm = np.linalg.norm(factor @ factor.T)
            factors.append(factor * (norm**-0.5 if norm > MIN_REMAINDER * whole else 0))
        return Factors.stack(factors)

    def products(self, columns: Ints, others: Factors) -> Floats:
        parts = [self.factors(columns[part]).products(others) for part in blocks(len(columns), 16)]
        return np.concatenate([np.empty((0, len(others))), *parts])
