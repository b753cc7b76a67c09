"""Messages as bytes: `[version, type, serial, fields]` in JSON. A reply repeats the serial."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from operator import methodcaller
from typing import Any, Self, TypeVar, get_args

import attrs
import orjson
from cattrs import BaseValidationError, Converter
from cattrs.strategies import configure_union_passthrough

VERSION = 1
MAX_MESSAGE_BYTES = 16 * 2**20

T = TypeVar("T")
_converter = Converter(detailed_validation=False)
configure_union_passthrough(bool | int | float | str | None, _converter)


class Junk(Exception):
    """Not a message of the expected types."""


class WrongVersion(Junk):
    pass


class Packed(ABC):
    """A value that has a cheaper form for the wire than its fields."""

    @abstractmethod
    def pack(self) -> Any: ...

    @classmethod
    @abstractmethod
    def unpack(cls, raw: Any) -> Self: ...


_converter.register_structure_hook(Packed, lambda raw, kind: kind.unpack(raw))


def encode(serial: int, message: object) -> bytes:
    return _dumps((VERSION, type(message).__name__, serial, message))


def decode(frame: bytes, expected: Any) -> tuple[int, Any]:
    """The serial and the message. `expected` is a message class, or a union of them."""
    try:
        version, name, serial, fields = orjson.loads(frame)
        if isinstance(version, int) and version != VERSION:
            raise WrongVersion(f"protocol version {version}, not {VERSION}")
        if version != VERSION or not 0 <= serial < 2**63:
            raise Junk("no envelope")
        return int(serial), structure(fields, _by_name(expected)[name])
    except (ValueError, TypeError, LookupError, AttributeError, BaseValidationError) as error:
        raise Junk(type(error).__name__) from error


def structure(raw: Any, kind: type[T]) -> T:
    return _converter.structure(raw, kind)


def unstructure(value: object) -> Any:
    """Plain lists and dicts, as the other side would receive them."""
    return orjson.loads(_dumps(value))


def to_text(value: object) -> str:
    """For a part of a message that is seldom read: text costs its receiver next to nothing."""
    return _dumps(value).decode()


def from_text(text: str, kind: type[T]) -> T:
    return structure(orjson.loads(text), kind)


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS)


def _plain(value: Any) -> Any:
    kind: type = type(value)
    return _flattener(kind)(value)


@cache
def _flattener(kind: Any) -> Callable[[Any], Any]:
    if issubclass(kind, tuple):
        return tuple
    if issubclass(kind, Packed):
        return methodcaller("pack")
    names = [field.name for field in attrs.fields(kind) if field.init]
    return lambda value: {name: getattr(value, name) for name in names}


@cache
def _by_name(expected: Any) -> dict[str, type]:
    return {kind.__name__: kind for kind in get_args(expected) or (expected,)}
