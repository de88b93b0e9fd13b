"""What a model keeps of its categories and gaps, and what it says of them."""

from dataclasses import dataclass

from riata.estimators.inputs.frames import Schema
from riata.estimators.inputs.validation import profile_features
from riata.glm.levels import spread_levels
from riata.runtime.arrays import Floats, Ints, Matrix
from riata.runtime.messages import default_names, quote_names

GAP_LEVEL = "(missing)"
FILLED = "are filled with the mean of the training rows, inside each fold"


def gap_notes(schema: Schema, names: list[str] | None, gappy: Ints, rule: str) -> list[str]:
    """Which columns had gaps. `rule` says what was done in the numeric ones, which are `gappy`."""
    coded = [j for j, levels in schema.levels.items() if None in levels]
    kinds = (gappy.tolist(), rule), (coded, "are a level of their own")
    return [
        f"Gaps in {quote_names([names[j] for j in columns] if names else columns)} {treatment}."
        for columns, treatment in kinds
        if columns
    ]


@dataclass(frozen=True)
class Encoding:
    """What a linear model keeps of its training columns."""

    schema: Schema
    names: list[str] | None
    fill: Floats
    """The mean of each column of the design."""

    def design(self, X: Matrix) -> Matrix:
        """For new rows that the schema has encoded."""
        profile_features(X, self.names)
        return spread_levels(X, self.schema.n_levels)

    def design_names(self) -> list[str]:
        names = self.names or default_names(len(self.schema.identifier))
        labels = []
        for j, name in enumerate(names):
            levels = self.schema.levels.get(j, [])
            labels += [f"{name}={GAP_LEVEL if at is None else at}" for at in levels] or [name]
        return labels
