"""When a step is taken, and when an alpha is solved. These serve arrays as well as kernels."""

from typing import Any

import numpy as np

from riata.runtime.compiled import inlined

EXACT = 1e-13
"""A KKT violation below this needs no further step."""
MOST_VIOLATION = 3e-6
"""However short its step, a point further than this from its KKT conditions goes on."""


@inlined
def is_no_worse(objective: Any, before: Any) -> Any:
    return objective <= before + 1e-10 * (np.abs(before) + 1e-3)


@inlined
def is_settled(step: Any, rate: Any, tolerance: float) -> Any:
    """With a model that is too stiff, steps are short long before the solution is near.

    The `rate` is the step over the one before.
    """
    return step <= tolerance * (0.03 + 0.97 * (rate < 0.5))
