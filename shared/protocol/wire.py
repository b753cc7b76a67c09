"""Messages as bytes: `[version, type, serial, fields]` in JSON. A reply repeats the serial."""

from functools import cache
from typing import Annotated, Any, TypeVar, get_args

import msgspec
from msgspec.json import Decoder

VERSION = 1
MAX_MESSAGE_BYTES = 16 * 2**20

T = TypeVar("T")
_Serial = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_envelope = Decoder(tuple[int, str, _Serial, msgspec.Raw])


class Junk(Exception):
    """A frame that is no message of the expected types."""


class WrongVersion(Junk):
    pass


def encode(serial: int, message: object) -> bytes:
    return msgspec.json.encode((VERSION, type(message).__name__, serial, message))


def decode(frame: bytes, expected: Any) -> tuple[int, Any]:
    """The serial and the message. `expected` is a message class, or a union of them."""
    try:
        version, name, serial, fields = _envelope.decode(frame)
        if version != VERSION:
            raise WrongVersion(f"protocol version {version}, not {VERSION}")
        return serial, _decoders(expected)[name].decode(fields)
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError) as error:
        raise Junk(type(error).__name__) from error


def structure(raw: Any, kind: type[T]) -> T:
    """For a part of a message that was received as plain lists and dicts."""
    return msgspec.convert(raw, kind, str_keys=True)


def to_text(value: object) -> str:
    """For a part of a message that is seldom read: text costs its receiver next to nothing."""
    return msgspec.json.encode(value).decode()


def from_text(text: str, kind: type[T]) -> T:
    return msgspec.json.decode(text, type=kind)


@cache
def _decoders(expected: Any) -> dict[str, Decoder[Any]]:
    return {kind.__name__: Decoder(kind) for kind in get_args(expected) or (expected,)}
