"""Numba decorators and intrinsics for the compiled code.

A kernel is a compiled function that Python calls, and is decorated with `jit_kernel`. Functions
that only compiled code calls are decorated with `jit_inline` or `jit_function`. This is the only
module that uses Numba's private attributes.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral
from numba.extending import intrinsic

BOUNDS_CHECK = bool(numba.config.BOUNDSCHECK)
"""Set by NUMBA_BOUNDSCHECK=1. The state accessors then check their pointer arithmetic too."""

# Compiled code allocates nothing, so `_nrt` disables Numba's reference counting.
_KERNEL_OPTIONS = {
    "nopython": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_INTERNAL_OPTIONS = _KERNEL_OPTIONS | {"no_cpython_wrapper": True}

# The files and directories of this package that compiled code never imports. Every other source
# is hashed, so a new or renamed file can cause an extra compilation, but never stale code.
_UNCOMPILED_PATHS = (
    "__init__.py",
    "backends",
    "batch.py",
    "envs",
    "interface.py",
    "map_generator.py",
    "maps.py",
    "observations/builders.py",
    "rendering",
    "scenario_config.py",
    "scenarios.py",
    "single.py",
    "state_reconstruction.py",
    "stepping.py",
    "versions.py",
)


def list_compiled_sources() -> list[Path]:
    """Return the source files whose contents form the key of the compilation cache."""
    package_directory = Path(__file__).parent
    excluded_prefixes = {tuple(path.split("/")) for path in _UNCOMPILED_PATHS}
    sources = []
    for source in package_directory.rglob("*.py"):
        parts = source.parts[len(package_directory.parts) :]
        if parts not in excluded_prefixes and parts[:1] not in excluded_prefixes:
            sources.append(source)
    return sorted(sources)


@functools.cache
def _compute_source_digest() -> str:
    digest = hashlib.sha256(str(BOUNDS_CHECK).encode())
    for source in list_compiled_sources():
        digest.update(source.name.encode())
        digest.update(source.read_bytes())
    return digest.hexdigest()


@functools.cache
def _log_compilation_once() -> None:
    logging.getLogger(__name__).info("Compiling game kernels. Each is compiled once, and cached.")


class _WideningDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Widens integer arguments to int64, to compile once instead of once per literal value."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        _log_compilation_once()
        widened_types = tuple(map(_widen_integer_type, args))
        template, signature, args, kws = super().get_call_template(widened_types, kws)
        # Offer only the exact overload. Otherwise Numba also considers overloads for record types
        # that have a subset of the fields, and emits a warning.
        template.cases = [self.overloads[tuple(args)].signature]
        return template, signature, args, kws


def _widen_integer_type(argument_type: Any) -> Any:
    """Return int64 for any integer or IntEnum type except uint64, or else the non-literal type."""
    base_type = unliteral(argument_type)
    is_integer = isinstance(base_type, types.Integer | types.IntEnumMember)
    return types.int64 if is_integer and base_type != types.uint64 else base_type


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for calls from compiled code, and inline it at each call site."""
    options = _INTERNAL_OPTIONS | {"forceinline": True}
    return cast(F, _WideningDispatcher(function, targetoptions=options))


def jit_function[F: Callable[..., Any]](function: F) -> F:
    """Like `jit_inline`, but not inlined. Inlining a long function only slows compilation."""
    return cast(F, _WideningDispatcher(function, targetoptions=_INTERNAL_OPTIONS))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """A disk cache that is invalidated when any compiled source file changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba tracks only the kernel's own file, and would run stale code after a callee changes.
        self._cache_file._source_stamp = _compute_source_digest()

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError:
            # Numba writes the index before the code, so the index may refer to stale code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for calls from Python. The kernel releases the GIL and is cached."""
    dispatcher = numba.jit(nogil=True, **_KERNEL_OPTIONS)(function)
    with suppress(RuntimeError):  # Raised if no cache directory is writable.
        dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def make_record_reader(dtype: Any) -> Any:
    """Return an intrinsic that views the memory at `base` plus `offset` bytes as a `dtype` record.

    `base` is an array or a record. The intrinsic does not copy, and does not check bounds.
    """
    record_type = numba.from_dtype(dtype)

    def read_record(_: Any, base: Any, offset: Any) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pointer, byte_offset = arguments
            if isinstance(base, types.Array):
                pointer = context.make_array(base)(context, builder, pointer).data
            address = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [byte_offset])
            return builder.bitcast(address, context.get_value_type(record_type))

        return record_type(base, types.int64), generate_code

    return intrinsic(read_record)


def make_stack_allocator(dtype: Any) -> Any:
    """Return an intrinsic that allocates an uninitialized `dtype` record on its caller's stack."""
    record_type = numba.from_dtype(dtype)

    def allocate_record(_: Any) -> Any:
        def generate_code(context: Any, builder: Any, *_: Any) -> Any:
            word_count = context.get_constant(types.intp, -(-dtype.itemsize // 8))
            pointer = cgutils.alloca_once(builder, cgutils.intp_t, size=word_count)
            return builder.bitcast(pointer, context.get_value_type(record_type))

        return record_type(), generate_code

    return intrinsic(allocate_record)
