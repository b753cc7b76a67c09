"""Unchecked access to memory by address, for kernels. Words are little-endian."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def _load(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], _WORD.as_pointer()), align=1)

    return types.int64(types.int64), emit


def _store(typing_context: Any, address: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], _WORD.as_pointer()), align=1)

    return types.void(types.int64, types.int64), emit


def _leading_zero_bytes(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(builder.cttz(arguments[0], ir.IntType(1)(0)), _WORD(3))

    return types.int64(types.int64), emit


def _reversed_bytes(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bswap(arguments[0])

    return types.int64(types.int64), emit


def _call(typing_context: Any, function: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.FunctionType(ir.VoidType(), [_WORD, _WORD]).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), arguments[1:])

    return types.void(types.int64, types.int64, types.int64), emit


load: Callable[[int], int] = intrinsic(_load)
store: Callable[[int, int], None] = intrinsic(_store)
leading_zero_bytes: Callable[[int], int] = intrinsic(_leading_zero_bytes)  # As laid in memory.
reversed_bytes: Callable[[int], int] = intrinsic(_reversed_bytes)
# Calls a C function of two addresses. Its own address is an argument, so the kernel can be cached.
call: Callable[[int, int, int], None] = intrinsic(_call)
