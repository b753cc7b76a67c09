"""Between typed evidence and JSON documents."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from coordinator.evidence.experiments import SkippedTrial, Trial
from coordinator.evidence.files import Document, read_json, write_json
from coordinator.evidence.window import WindowResult
from coordinator.scenario.commands import Command
from shared.base.errors import Refusal

Part = TypeVar("Part")


def document_of(*parts: object) -> Document:
    """The fields of all the parts, side by side. Of two with one name, the later stands."""
    encoded = (msgspec.to_builtins(part, str_keys=True, enc_hook=_stored_form) for part in parts)
    return {name: value for fields in encoded for name, value in fields.items()}


def decode(document: object, kind: type[Part]) -> Part:
    """Fields that `kind` lacks are passed over. Raises ValidationError."""
    return msgspec.convert(document, kind, dec_hook=_custom)


def read_part(path: Path, kind: type[Part]) -> Part:
    with fitting(path):
        return decode(read_json(path), kind)


@contextmanager
def fitting(path: Path) -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:
        raise Refusal(f"{path} is damaged ({error}). Put back a good copy.") from error


def write_parts(path: Path, *parts: object) -> None:
    write_json(path, document_of(*parts))


def _stored_form(trial: Trial) -> object:
    return trial.outcome


def _custom(kind: type, stored: object) -> object:
    if kind is object:  # Such as the value of a --set.
        return stored
    if issubclass(kind, Command):
        return kind(decode(stored, list[str]))
    if isinstance(stored, dict) and "window" in stored:
        return Trial(decode(stored, WindowResult))
    return Trial(decode(stored, SkippedTrial))
