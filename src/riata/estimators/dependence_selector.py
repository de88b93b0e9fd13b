"""What the selectors that measure dependence share: how they read a target, and their notes."""

from typing import Any

import numpy as np

from riata.estimators.hsic_inputs import check_varies, joint_classes
from riata.estimators.reasons import Fitted
from riata.estimators.selector import Selector
from riata.estimators.task import task_of
from riata.estimators.validation import check_choice, check_count
from riata.estimators.variables import Variable, read_variables
from riata.runtime.arrays import Floats, Ints
from riata.runtime.messages import quote_names

MIN_ROWS = 3
_RARE_CLASS = 2


class DependenceSelector(Selector):
    """Base of the selectors that take `n_features_to_select` and `task`, and set `relevance_`."""

    n_features_to_select: int
    task: str
    relevance_: Floats

    def _check_options(self) -> None:
        check_count("n_features_to_select", self.n_features_to_select)
        check_choice("task", self.task, ("auto", "regression", "classification"))

    def _read_outputs(self, y: Any, n_rows: int) -> list[Variable]:
        """The columns of y. Sets `task_`, and `classes_` if there are any."""
        outputs = read_variables(y, "y", n_rows)
        check_varies(outputs)
        self.task_ = task_of(outputs) if self.task == "auto" else self.task
        if self.task_ == "classification":
            self._read_classes(outputs)
        else:
            self._read_numbers(outputs)
        return outputs

    def _read_classes(self, outputs: list[Variable]) -> None:
        sizes = check_classes(outputs, "Use task='regression'.")
        if self.task == "auto":
            self.notes_.append(f"y was taken as {len(sizes)} classes (task='classification').")
        if len(outputs) == 1:
            self.classes_ = np.asarray(outputs[0].as_categories().levels)
            if not outputs[0].categorical:
                self.classes_ = self.classes_.astype(np.int64)
            rare = self.classes_[sizes <= _RARE_CLASS].tolist()
            if rare:
                self._warn(
                    f"Rare classes of y, with at most {_RARE_CLASS} rows, can sway the "
                    f"selection: {quote_names(rare)}."
                )

    def _read_numbers(self, outputs: list[Variable]) -> None:
        for output in outputs:
            if output.levels is not None and len(output.levels) > 2:
                raise ValueError(
                    f"Regression needs numbers, but {output.label} holds categories. "
                    "Use task='classification', or encode them as numbers."
                )
        if self.task == "auto":
            self.notes_.append("y was taken as numbers (task='regression').")

    def _fitted(
        self, X: Floats, n_gaps: Ints, outputs: list[Variable], groups: Ints | None = None
    ) -> Fitted:
        values = [output.values for output in outputs]
        return Fitted(X, n_gaps, values, self.task_ == "classification", groups=groups)

    def _note_shortfall(self, n_eligible: int) -> None:
        n_selected = len(self.indices_)
        if n_selected >= self.n_features_to_select or n_eligible == 0:
            return
        reason = (
            "X has no more columns that vary and differ"
            if n_selected == n_eligible
            else "the path ended, as no other column adds anything to them"
        )
        self.notes_.append(
            f"Selected {n_selected} features, fewer than the {self.n_features_to_select} "
            f"asked for: {reason}."
        )

    def _summary_columns(self) -> dict[str, Any]:
        return {"relevance": self.relevance_}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def check_classes(outputs: list[Variable], remedy: str) -> Ints:
    """Refuse a target that cannot be classes. Returns the size of each class."""
    for output in outputs:
        if not output.whole:
            raise ValueError(
                f"There are fractional values in {output.label}, so it is continuous and "
                f"cannot hold classes. {remedy}"
            )
    sizes = np.bincount(joint_classes(outputs))
    if sizes.max() == 1:
        raise ValueError("Every row of y is in a class of its own, so nothing can be learnt.")
    return sizes
