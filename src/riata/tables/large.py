"""A table too large for memory, as the estimators stream it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from riata.columns.sources import Stored
from riata.runtime.progress import steps
from riata.runtime.scratch import scratch_array
from riata.tables import limits
from riata.tables.table import Streamed, Table

# An identifier is told from a measurement partly by the columns beside it.
_MIN_COLUMNS = 4


def copy_by_columns(
    table: Table, names: Sequence[str], categorical: Collection[str], dtype: Any
) -> Streamed:
    """Read a few columns at a time, as a small table's are read, into a temporary file."""
    from riata.estimators.inputs.frames import Schema, read_features

    matrix, schemas = scratch_array((len(table), len(names)), dtype, "F"), []
    n_parts = min(2 * matrix.size // limits.MOST_CELLS_HELD + 1, len(names) // _MIN_COLUMNS)
    with steps("Reading columns", n_parts := max(n_parts, 1)) as step:
        for part in np.array_split(np.arange(len(names)), n_parts):
            own = slice(part[0], part[-1] + 1)
            matrix[:, own], schema = read_features(table.frame(names[own], categorical))
            schemas.append(schema)
            step()
    return Streamed(Stored(matrix), Schema.side_by_side(schemas))
