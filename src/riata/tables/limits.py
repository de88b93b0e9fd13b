"""Refusing what cannot fit in memory, before the time is spent on it."""

from pathlib import Path

# A cell is held three times over as a float: as read, as the estimators' matrix, and in the fit.
BYTES_A_CELL = 24
# A table with more cells is streamed, by the methods that can.
MOST_CELLS_HELD = 2**25
_ALWAYS_FITS = 50_000_000
AS_ANOTHER_FORMAT = "Use fewer rows or columns, or save it as Parquet or .npy, which are streamed"
BY_ANOTHER_METHOD = (
    "Use fewer rows or columns, or `riata select` with a method that streams the file: any but spam"
)
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(n_bytes: float, what: str, remedy: str = "Use fewer rows or columns") -> None:
    """Raise ValueError if `what` needs more memory than is free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := free_memory()):
        raise ValueError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}."
        )


def is_large(n_cells: int) -> bool:
    return n_cells > MOST_CELLS_HELD


def check_table_fits(n_cells: float, remedy: str = AS_ANOTHER_FORMAT) -> None:
    check_fits(n_cells * BYTES_A_CELL, f"A table of {n_cells / 1e6:,.0f} million cells", remedy)


def free_memory() -> int:
    import psutil

    free, process = psutil.virtual_memory().available, psutil.Process()
    # The machine's figure knows nothing of the limit on a container, or of `ulimit -v`.
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS") and (space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, space - process.memory_info().vms)
    return int(free)
