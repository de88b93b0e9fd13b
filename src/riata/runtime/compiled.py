"""The one way to compile a kernel.

Numba's cache watches only the file that defines a kernel. After editing a kernel that is called
from another file, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums. The full fastmath set would make every test for NaN false.
_FASTMATH = {"reassoc", "contract", "nsz", "arcp"}
OPTIONS = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy"}
INLINED_OPTIONS = OPTIONS | {"forceinline": True, "_nrt": False}


def kernel(function: Function, **changes: Any) -> Function:
    """Compile `function` on first use, without the GIL, and cache it on disk where possible."""
    try:
        return numba.njit(cache=True, **OPTIONS | changes)(function)
    except RuntimeError:  # no writable cache folder
        return numba.njit(**OPTIONS | changes)(function)


def strict_kernel(function: Function) -> Function:
    """A kernel whose arithmetic is done in the order written."""
    return kernel(function, fastmath={"contract"})


def inlined(function: Function) -> Function:
    """A piece of a kernel's inner loop. It cannot allocate, and so counts no references."""
    return register_jitable(**INLINED_OPTIONS)(function)
