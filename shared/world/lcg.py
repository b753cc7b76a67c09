"""LCG64 streams, as plain Python that numba compiles to the same results.

A state is a signed 64-bit integer. A function that draws returns the next state first.
"""

from collections.abc import Callable
from typing import Any, TypeVar

MULTIPLIER = 6364136223846793005
_LOW_31 = 2**31 - 1
_LOW_32 = 2**32 - 1

Function = TypeVar("Function", bound=Callable[..., Any])
JITABLE: list[Callable[..., Any]] = []

# One stream for each independent fact. A new one goes last: the numbers shape the data.
(
    PERSON,
    CUSTOMER,
    RESIDENCE,
    TAX_BRACKETS,
    ACCOUNT,
    BALANCE,
    PERMISSIONS,
    BASKET_SIZE,
    BASKET,
    WATCH_LIST,
    ADDRESS,
    COMPANY,
    RIVALS,
    FINANCIAL,
    SECURITY,
    DAILY_MARKET,
    NEWS,
    NEWS_BODY,
    ORDERS,
    UNIQUE_NAMES,
    LINEAGE,
) = range(21)


def jitable(function: Function) -> Function:
    """Marks a function over integers that a worker's compiled kernels may call too."""
    JITABLE.append(function)
    return function


def multiply_add(factor: int, value: int, addend: int) -> int:
    """Wraps around as a signed 64-bit machine word does."""
    return ((factor * value + addend + 2**63) & (2**64 - 1)) - 2**63


@jitable
def step(state: int) -> int:
    return multiply_add(MULTIPLIER, state, 1)


@jitable
def skip(state: int, steps: int) -> int:
    """The state `steps` further on, in logarithmic time."""
    factor, addend = MULTIPLIER, 1
    while steps:
        if steps & 1:
            state = multiply_add(factor, state, addend)
        addend = multiply_add(factor, addend, addend)
        factor = multiply_add(factor, factor, 0)
        steps >>= 1
    return state


@jitable
def _stir(state: int, value: int) -> int:
    state = multiply_add(MULTIPLIER, state ^ value, 1)
    state = multiply_add(MULTIPLIER, state ^ ((state >> 32) & _LOW_32), 1)
    return state ^ ((state >> 32) & _LOW_32)


@jitable
def stream(seed: int, fact: int, coordinate: int) -> int:
    """Where one entity's draws for one fact begin. Neighbours start far apart."""
    return _stir(_stir(multiply_add(MULTIPLIER, seed, fact), fact), coordinate)


@jitable
def between(state: int, low: int, high: int) -> int:
    """Scales a state's high bits, its good ones, to low..high with both ends included."""
    top, rest = (state >> 33) & _LOW_31, (state >> 2) & _LOW_31
    span = high - low + 1
    span_top, span_rest = span >> 31, span & _LOW_31
    carried = top * span_rest + rest * span_top + (rest * span_rest >> 31)
    return low + top * span_top + (carried >> 31)


@jitable
def draw(state: int, low: int, high: int) -> tuple[int, int]:
    state = multiply_add(MULTIPLIER, state, 1)
    return state, between(state, low, high)


@jitable
def draw_skewed(state: int, low: int, high: int, spread: int, shift: int) -> tuple[int, int]:
    """TPC-E's non-uniform draw, NU(low, high, spread, shift)."""
    state, uniform = draw(state, low, high)
    state, bits = draw(state, 0, spread)
    return state, (uniform | (bits << shift)) % (high - low + 1) + low


@jitable
def in_stratum(state: int, position: int, count: int, population: int) -> int:
    """Member `position` of a sample of `count`: members are distinct, and ascend."""
    return between(state, position * population // count, (position + 1) * population // count - 1)


class Draws:
    """A stream that keeps its own state, for code that is not compiled."""

    def __init__(self, seed: int, fact: int, coordinate: int) -> None:
        self._state = stream(seed, fact, coordinate)

    def __call__(self, low: int, high: int) -> int:
        self._state, value = draw(self._state, low, high)
        return value
