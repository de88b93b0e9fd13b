"""Arrays too large for memory, in temporary files."""

import math
import os
import shutil
import tempfile
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

MOST_BYTES_IN_MEMORY = 2**28


def scratch_array(
    shape: tuple[int, ...], dtype: Any, order: Literal["C", "F"] = "C"
) -> NDArray[Any]:
    """Zeros. The file has no name, so the system frees it however the process ends."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    if n_bytes <= MOST_BYTES_IN_MEMORY:
        return np.zeros(shape, dtype, order)
    folder = tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"A temporary file of {n_bytes / 1e9:,.1f} GB is needed, and {folder!r} has "
            f"{free / 1e9:,.1f} GB free. Set TMPDIR to a folder with more room."
        )
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # or a disk that fills up later would be a crash
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape, order=order))
