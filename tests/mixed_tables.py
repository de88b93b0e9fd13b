"""A small table with numbers, text, gaps and an identifier."""

import numpy as np
import pandas as pd

TRUE = {"age", "colour", "dose"}


def make_table(n_rows, seed=0, n_noise_levels=5):
    rng = np.random.default_rng(seed)
    age, dose, noise = rng.standard_normal((3, n_rows))
    colour = rng.choice(4, n_rows, p=[0.2, 0.4, 0.3, 0.1])
    y = age + dose + np.array([1.5, -1, 0.5, 0])[colour] + 0.7 * rng.standard_normal(n_rows)
    table = {
        "age": 40 + 10 * age,
        "colour": np.array(["blue", "green", "red", None])[colour],
        "dose": np.where(rng.random(n_rows) < 0.2, np.nan, dose),
        "noise": noise,
        "noise_kind": [f"kind {k}" for k in rng.integers(n_noise_levels, size=n_rows)],
        "id": [f"patient {k}" for k in range(n_rows)],
    }
    return pd.DataFrame(table), y
