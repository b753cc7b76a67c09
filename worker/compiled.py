"""The one place that wraps numba: kernels release the GIL, and compile once for all workers."""

import ast
import fcntl
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, assert_never, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from shared.base.cache import cache_root
from shared.world import lcg
from shared.world.lcg import Function

_SOURCE_ROOT = Path(__file__).parents[1]
# Only these are parsed, since whole files would slow every worker's start.
_IMPORT = re.compile(r"^(?:from [\w.]+ import (?:\([^)]*\)|.+)|import [\w.]+)", re.MULTILINE)
# Division by zero gives 0 instead of raising, which spares every division a branch.
_OPTIONS = {"error_model": "numpy"}


@overload(lcg.multiply_add)  # type: ignore[untyped-decorator]
def _multiply_add(factor: Any, value: Any, addend: Any) -> Callable[..., Any]:
    def wrapping(factor: Any, value: Any, addend: Any) -> Any:
        # Only unsigned arithmetic is allowed to overflow.
        return np.int64(np.uint64(factor) * np.uint64(value) + np.uint64(addend))

    return wrapping


@overload(assert_never)  # type: ignore[untyped-decorator]
def _assert_never(value: Any) -> Callable[..., Any]:
    def unreachable(value: Any) -> None:
        raise AssertionError("A match in a kernel lacks a case.")

    return unreachable


def helper(function: Function) -> Function:
    """Leaves a function plain Python, and lets kernels call it too."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def compiled(function: Function) -> Function:
    """Compiles a kernel at its first call, or loads it from the cache."""
    while lcg.JITABLE:
        helper(lcg.JITABLE.pop())
    root = cache_root()
    if root is None:
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))
    # numba itself would notice a change only in the kernel's own file.
    folder = root / _fingerprint(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(folder)
    kernel = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    # The patch only saves time at the start, so a numba with other internals runs without it.
    with suppress(ImportError, AttributeError):
        _patch(kernel, folder / f"{function.__name__}.lock")
    return cast(Function, kernel)


def specialized(kernel: Function, *example: object) -> Function:
    """The kernel for arguments of exactly these types, which it then no longer looks at."""
    return cast(Function, cast(Any, kernel).compile(tuple(map(numba.typeof, example))))


def _patch(kernel: Any, lock_file: Path) -> None:
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.runtime import rtsys

    compile_or_load, load = kernel.compile, kernel._cache.load_overload

    def compile_alone(*arguments: Any, **options: Any) -> Any:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        with global_compiler_lock, lock_file.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return compile_or_load(*arguments, **options)

    def load_alone(*arguments: Any, **options: Any) -> Any:
        """numba would first import its whole compiler, which takes longer than all else."""
        try:
            signature, context = arguments
            rtsys.initialize(context)
            return kernel._cache._load_overload(signature, context, **options)
        except Exception:
            return load(*arguments, **options)

    kernel._cache.load_overload, kernel.compile = load_alone, compile_alone


@cache
def _imported_sources(source: Path) -> list[Path]:
    modules = []
    for node in ast.parse("\n".join(_IMPORT.findall(source.read_text("utf-8")))).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
    paths = (_SOURCE_ROOT / f"{module.replace('.', '/')}.py" for module in modules)
    return [path for path in paths if path.is_file()]


@cache
def _fingerprint(source: Path) -> str:
    """A hash of a module and of all of the project that it imports, however indirectly."""
    sources = [source]
    for path in sources:
        sources += [new for new in dict.fromkeys(_imported_sources(path)) if new not in sources]
    return sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()[:16]
