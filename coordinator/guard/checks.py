"""A check returns what it found, or raises a sentence. No evidence can make it crash."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isclose
from typing import ParamSpec

from attrs import AttrsInstance, asdict
from msgspec import ValidationError

from coordinator.evidence.receipt import GuardCheck
from coordinator.evidence.values import CheckResult
from shared.base.errors import TipocError

Arguments = ParamSpec("Arguments")
# What the schema lets through may still be absurd: an empty list, a zero divisor, a huge number.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValidationError,
    ValueError,
)


class Unsound(TipocError):
    """The evidence does not show what it should."""


def check(
    name: str, find: Callable[Arguments, str], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> GuardCheck:
    try:
        return GuardCheck(name, True, find(*args, **kwargs))
    except (TipocError, OSError, *MALFORMED) as error:
        return GuardCheck(name, False, sentence_for(error))


def sentence_for(error: Exception) -> str:
    match error:
        case TipocError():
            return " ".join(error.problems)
        case OSError():
            return f"Cannot read {error.filename}: {error.strerror}."
        case KeyError():
            return f"The evidence lacks {error}."
        case _:
            return f"The evidence is malformed: {str(error)[:200]}."


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise Unsound(f"{name} does not fit in memory. Allow this process more.") from None


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unsound(otherwise)


def require_same(what: str, stated: object, found: object, source: str) -> None:
    if not _same(stated, found):
        raise Unsound(f"{what} is given as {_shown(stated)}, but is {_shown(found)} by {source}.")


def _same(stated: object, found: object) -> bool:
    """Another machine may round the last digit of a float the other way."""
    if isinstance(found, list | tuple) and isinstance(stated, list | tuple):
        return len(stated) == len(found) and all(map(_same, stated, found))
    if isinstance(found, float) and isinstance(stated, int | float):
        return isclose(stated, found, rel_tol=1e-9)
    return bool(stated == found)


def require_passed(what: str, results: list[CheckResult], names: tuple[str, ...]) -> None:
    """`names` must all be among the results."""
    require(results, f"There is no {what}.")
    missing = sorted(set(names) - {each.name for each in results})
    require(not missing, f"The {what} {', '.join(missing)} is missing.")
    for each in results:
        require(each.passed, f"The {what} {each.name} failed. {each.detail}")


def _shown(value: object) -> str:
    return f"{value:,}" if type(value) in (int, float) else str(value)[:200]


def require_same_fields(
    what: str, stated: AttrsInstance, found: AttrsInstance, source: str
) -> None:
    for name, value in asdict(found).items():
        require_same(f"{what}.{name}", getattr(stated, name), value, source)
