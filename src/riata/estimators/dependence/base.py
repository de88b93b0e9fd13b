"""What the selectors that measure dependence share: how they read a target, and their notes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from riata.columns.profile import ColumnProfile
from riata.dependence.significance.marginal import Significance
from riata.dependence.significance.stopping import FALSE_ALARM, MAX_FEATURES, q_values
from riata.estimators.dependence.hsic_inputs import check_varies
from riata.estimators.inputs.task import TASKS, task_of
from riata.estimators.inputs.validation import check_choice, check_count
from riata.estimators.inputs.variables import Variable, joint_classes, read_variables
from riata.estimators.reasons import Fitted
from riata.estimators.selector import Selector
from riata.runtime.arrays import Floats, Ints
from riata.runtime.lazy import cached_property
from riata.runtime.messages import quote_names

MIN_ROWS = 3
_RARE_CLASS = 2
_NEAREST, _NEAREST_IN_NOTE = 5, 3


class DependenceSelector(Selector):
    """Base of the selectors that take `n_features_to_select` and `task`, and set `relevance_`."""

    n_features_to_select: int | str
    task: str
    relevance_: Floats
    _significance: Significance

    @cached_property
    def p_values_(self) -> Floats:
        """Worked out when first asked for, so that a fit does not wait for them."""
        check_is_fitted(self)
        return self._significance.p_values()

    @cached_property
    def q_values_(self) -> Floats:
        """The false discovery rate of keeping each column and all those with smaller p-values."""
        return q_values(self.p_values_, ~self._constant)

    @cached_property
    def nearest_(self) -> Ints:
        """Of the columns that are not selected, the five with the smallest p-values."""
        order = np.lexsort((-self.relevance_, self.p_values_))
        passed_over = (self.scores_ == 0) & ~self._constant & (self._duplicate_of < 0)
        return order[passed_over[order]][:_NEAREST]

    @property
    def _automatic(self) -> bool:
        return isinstance(self.n_features_to_select, str)

    @property
    def _most_features(self) -> int:
        return MAX_FEATURES if self._automatic else int(self.n_features_to_select)

    def _check_options(self) -> None:
        if self._automatic:
            check_choice("n_features_to_select", self.n_features_to_select, ("auto",))
        else:
            check_count("n_features_to_select", self.n_features_to_select)
        check_choice("task", self.task, TASKS)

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

    def _note_gaps(self, profile: ColumnProfile) -> None:
        gaps = profile.n_gaps > 0
        gaps[[j for j, levels in self._schema.levels.items() if None in levels]] = True
        if gaps.any():
            listed = self._quote_columns(np.flatnonzero(gaps))
            self.notes_.append(f"A gap counts as one more value, like no other, in {listed}.")

    def _note_mixed_columns(self, profile: ColumnProfile, max_levels: int) -> None:
        self._note_gaps(profile)
        if len(pooled := np.flatnonzero(self._schema.n_levels > max_levels)) > 0:
            self.notes_.append(
                f"All but the {max_levels - 1} commonest levels count as one, in "
                f"{self._quote_columns(pooled)}."
            )

    def _note_automatic(
        self,
        n_eligible: int,
        reason: str = "no other column adds more than chance would",
        *,
        by_p_value: bool = True,
    ) -> None:
        """Say why "auto" stopped where it did; if that is at nothing, what came nearest."""
        n_selected = len(self.indices_)
        if n_eligible == 0:
            return
        if n_selected == 0:
            nearest = name_nearest(self._feature_names(), self.nearest_, self.p_values_)
            self.notes_.append(nothing_note(n_eligible, nearest, by_p_value))
        elif n_selected >= MAX_FEATURES:
            self.notes_.append(
                f"Selected {n_selected} features, the most that 'auto' takes. Ask for a larger "
                "number to see more."
            )
        elif n_selected < n_eligible:
            self.notes_.append(f"Selected {n_selected} of {self.n_features_in_} columns: {reason}.")

    def _note_shortfall(self, n_eligible: int) -> None:
        n_selected = len(self.indices_)
        if n_selected >= self._most_features or n_eligible == 0:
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
        return {"relevance": self.relevance_, "p_value": self.p_values_, "q_value": self.q_values_}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def name_nearest(names: list[str], ranked: Ints, p_values: Floats) -> str:
    """The first few of the `ranked` columns, for a note."""
    return ", ".join(
        f"{quote_names([names[j]])} (p={p_values[j]:.2g})" for j in ranked[:_NEAREST_IN_NOTE]
    )


def nothing_note(n_eligible: int, nearest: str, by_p_value: bool = True) -> str:
    """Why "auto" selected nothing."""
    bar = f", where p below {FALSE_ALARM / n_eligible:.2g} is needed" if by_p_value else ""
    return (
        f"Nothing is selected: no column depends on y more than the best of {n_eligible} might by "
        f"chance. The nearest{bar}: {nearest}. Ask for a number of features to rank them "
        "regardless."
    )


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
