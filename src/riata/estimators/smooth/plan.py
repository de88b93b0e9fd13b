"""How SpAM and KernelLasso choose a model on their path."""

from dataclasses import replace
from typing import Any

import numpy as np

from riata.estimators.inputs.validation import check_choice, check_number
from riata.estimators.linear.problem import read_grid
from riata.glm.choosing.tuning import Plan

NOT_CONVERGED = (
    "The fit did not converge at some alphas. This happens near a perfect fit. Give a larger alpha."
)


def read_plan(alpha: Any, alphas: Any, min_ratio: float | None = None) -> Plan:
    grid = read_grid(alphas, min_ratio, None)
    if isinstance(alpha, str):
        check_choice("alpha", alpha, ("1se", "min"))
        return Plan(alpha, grid)
    check_number("alpha", alpha, positive=True)
    return Plan(float(alpha), replace(grid, alphas=np.array([float(alpha)])))
