"""The one way to compile a kernel."""

import gc
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import unwrap
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from riata.runtime.disk_cache import KernelCache
from riata.runtime.linking import link

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    # Enough to vectorise sums. The full fastmath set would make every test for NaN false.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Left out, these two would be taken from whichever caller came first.
    "forceinline": False,
    "_nrt": True,
}
_INLINED_OPTIONS = _OPTIONS | {"forceinline": True, "_nrt": False}

if hasattr(os, "register_at_fork"):
    # A child that was forked while another thread compiled would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function, **changes: Any) -> Function:
    """Compile `function` on first use, without the GIL, and cache it on disk where possible."""
    options = _OPTIONS | changes
    compiled = numba.njit(**options)(function)
    compiled.compile = _without_collecting(compiled.compile)
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return compiled(*args, **kwargs)

    link(call, lambda *_: function, options)
    return cast(Function, call)


def _without_collecting(compile_for: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The compiler makes so many objects that looking for garbage takes a fifth of its time."""

    def quietly(signature: Any) -> Any:
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            try:
                return compile_for(signature)
            finally:
                if was_collecting:
                    gc.enable()

    return quietly


def strict_kernel(function: Function) -> Function:
    """A kernel whose arithmetic is done in the order written."""
    return kernel(function, fastmath={"contract"})


def inlined(function: Function) -> Function:
    """A piece of a kernel's inner loop. It cannot allocate, and so counts no references."""
    link(function, lambda *_: function, _INLINED_OPTIONS)
    return function


def chosen_by_type(choose: Callable[..., Any], *, inline: bool) -> Callable[..., Any]:
    """For use in kernels: the function that `choose` picks, given the types of the arguments."""

    def chosen(*args: Any) -> Any:
        raise NotImplementedError("This is for use inside kernels.")

    link(chosen, lambda *kinds: unwrap(choose(*kinds)), _INLINED_OPTIONS if inline else _OPTIONS)
    return chosen
