"""Real data that ships with the package."""

from importlib.resources import files

import numpy as np

from riata.runtime.arrays import Floats


def load_boston() -> tuple[Floats, Floats, list[str]]:
    """The Boston housing table as R's `MASS::Boston` has it: X, y and the feature names.

    A row is one of 506 census tracts, and y is its median home value (`medv`) in $1000s. The data
    is from Harrison and Rubinfeld, "Hedonic housing prices and the demand for clean air" (1978).

    The `black` column is ethically troubled: it is a transform of the share of Black residents
    that builds in the authors' assumption that segregation raises prices. It is kept only so that
    results can be checked against published ones.
    """
    header, *rows = files(__package__).joinpath("boston.csv").read_text("ascii").splitlines()
    table = np.loadtxt(rows, delimiter=",")
    return table[:, :-1].copy(), table[:, -1].copy(), header.split(",")[:-1]
