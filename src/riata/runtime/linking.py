"""Spares Numba's compiler the work whose result never runs, which is a third of a first run.

Numba gives each function a wrapper for Python, optimises it and turns it into machine code, and
then does the last two again within each caller. Here a function that a kernel calls is only
translated. The outermost kernel is optimised once, with all its parts.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import typeof, types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import impl_ret_new_ref, lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global


class _Part(JITCodeLibrary):
    """Code that runs only within its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def link(
    name: Callable[..., Any], choose: Callable[..., Callable[..., Any]], options: dict[str, Any]
) -> None:
    """Where a kernel calls `name`, build in the function `choose(*argument_types)`.

    Constants and defaults count as their plain types, so they cause no second translation.
    """

    @cache
    def translated(arguments: tuple[Any, ...]) -> Any:
        function, context = choose(*arguments), cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        part = _Part(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, context, function, arguments, None, flags, {}, part
        )

    class Call(AbstractTemplate):
        key = name

        def generic(self, args: Any, kws: Any) -> Any:
            parameters = inspect.signature(choose(*args))
            given = parameters.bind(*args, **kws).arguments
            arguments = tuple(
                given[key] if key in given else typeof(parameter.default)
                for key, parameter in parameters.parameters.items()
            )
            return translated(arguments).signature.replace(pysig=parameters)

    infer_global(name, types.Function(Call))

    @lower_builtin(name, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = translated(signature.args)
        context.add_linking_libs([callee.library])
        result = context.call_internal(builder, callee.fndesc, signature, args)
        return impl_ret_new_ref(context, builder, signature.return_type, result)
