"""Mutual information on which columns of any kind can compete.

Counts give a column of many levels much information by chance. Categories, and numbers with gaps,
therefore give up what chance gives them beyond what it gives a plain number.
"""

from typing import Any

import numpy as np
from scipy.special import chdtri

from riata.columns.likeness import Matches
from riata.dependence.information.binning import Mixed
from riata.dependence.information.counted_tests import CountTest
from riata.dependence.information.mutual import CountedInformation, Information
from riata.runtime.arrays import Floats, Ints

_BY_CHANCE = 0.01
"""How often the best of all the columns, or pairs, may pass the level that is allowed for."""


class FairInformation:
    """`plain` measures between plain numbers, of `usual_bins` bins, and `counted` elsewhere."""

    def __init__(
        self, plain: Information, counted: CountedInformation, mixed: Mixed | None, usual_bins: int
    ) -> None:
        self.plain, self.counted, self._mixed = plain, counted, mixed
        self._usual_freedom = usual_bins - 1
        self._twice_the_rows = 2 * counted.binned.panels.shape[1]
        self._measured: dict[int, Floats] = {}

    def with_target(self, values: Any, test: CountTest, has_classes: bool) -> Floats:
        """Each column's information as it stands. `test` has counted it already."""
        if self.plain is self.counted:
            return test.information
        plain = self.plain.with_classes(values) if has_classes else self.plain.with_numbers(values)
        if self._mixed is None:
            return plain
        return np.where(self._mixed.irregular, test.information, plain)

    def handicap(self, test: CountTest, codes: Ints) -> Floats:
        """What each column gives up of its information on the target, which `codes` holds."""
        handicap = np.zeros(len(test.information))
        if self._mixed is not None:
            columns, chance = np.flatnonzero(self._mixed.irregular), _BY_CHANCE / len(handicap)
            freedom = self._usual_freedom * max(len(np.unique(codes)) - 1, 1)
            usual = chdtri(freedom, chance) / self._twice_the_rows
            handicap[columns] = np.maximum(test.critical(columns, chance) - usual, 0)
        return handicap

    def with_column(self, j: int) -> Floats:
        if self._mixed is None:
            self._measured[j] = self.plain.with_column(j)
            return self._measured[j]
        test = CountTest.of(self.counted, self.counted.binned.column(j))
        usual = self._usual_freedom**2 / self._twice_the_rows
        # Never below the usual chance level, as mRMR may divide by it.
        fair = np.minimum(test.information, np.maximum(test.information - test.mean, 0) + usual)
        fair[j] = test.information[j]
        if self._mixed.irregular[j]:
            return fair
        plain = test.information if self.plain is self.counted else self.plain.with_column(j)
        return np.where(self._mixed.irregular, fair, plain)

    def stand_ins(self, selected: Ints) -> Matches | None:
        """Each column's likest of the selected, if the search has measured that on its way."""
        if self._mixed is not None or self.plain is not self.counted or len(selected) == 0:
            return None
        shared = np.zeros(len(self.counted.entropy))
        best = np.zeros(len(shared), np.int64)
        for j in selected.tolist():
            own = self._measured[j] if j in self._measured else self.with_column(j)
            better = own > shared
            better[j] = False
            np.copyto(shared, own, where=better)
            np.copyto(best, j, where=better)
        freedom = self._usual_freedom**2
        real = shared * self._twice_the_rows > chdtri(freedom, _BY_CHANCE / len(selected))
        # For normal columns 1 - exp(-2 I) is the squared correlation. Bins cap I at their entropy.
        chance = freedom / self._twice_the_rows
        most = np.minimum(self.counted.entropy, self.counted.entropy[best])
        similarity = np.zeros(len(shared))
        similarity[real] = np.expm1(2 * (chance - shared[real])) / np.expm1(
            2 * (chance - most[real])
        )
        return Matches(np.where(real, best, -1), similarity)
