"""Many columns as one series. On a wide table, a Polars call for each column would take seconds."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import polars as pl

from riata.runtime.arrays import blocks

_BATCH_CELLS = 1 << 20


def stack_text(
    columns: Sequence[pl.Series], wanted: Sequence[bool] | None = None
) -> Iterator[tuple[list[int], pl.Series]]:
    """Some positions of text columns, and those columns end to end."""
    among = range(len(columns)) if wanted is None else compress(range(len(columns)), wanted)
    positions = [j for j in among if columns[j].dtype == pl.String]
    for part in blocks(len(positions), max(_BATCH_CELLS // max(len(columns[0]), 1), 1)):
        yield positions[part], pl.concat([columns[j] for j in positions[part]], rechunk=True)


def map_text(
    columns: Sequence[pl.Series], function: Callable[[pl.Series], pl.Series]
) -> list[pl.Series]:
    """The columns, with `function` applied to each cell of text."""
    mapped, n_rows = list(columns), len(columns[0])
    for positions, stacked in stack_text(columns):
        stacked = function(stacked)
        for k, j in enumerate(positions):
            mapped[j] = stacked.slice(k * n_rows, n_rows)
    return mapped
