"""Between typed evidence and JSON documents."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from coordinator.evidence.events import EVENT_CLASSES, AnyEvent
from coordinator.evidence.experiments import Trial
from coordinator.evidence.files import Document, read_json, write_json
from coordinator.evidence.upgrade import outcome_type, upgraded
from coordinator.scenario.commands import Command
from shared.base.errors import Refusal

Part = TypeVar("Part")


def document_of(*parts: object) -> Document:
    """The fields of all the parts, side by side. Of two with one name, the later stands."""
    encoded = (msgspec.to_builtins(part, str_keys=True, enc_hook=_stored_form) for part in parts)
    return {name: value for fields in encoded for name, value in fields.items()}


def decode(document: object, kind: type[Part]) -> Part:
    """Fields that `kind` lacks are passed over. Raises ValidationError."""
    return msgspec.convert(upgraded(document, kind), kind, dec_hook=_custom)


def event_from(entry: Document) -> AnyEvent | None:
    """A journal's line as an event, or None for a kind that a later release has added."""
    kind = EVENT_CLASSES.get(entry["event"])
    return decode(entry, kind) if kind else None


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
    return Trial(msgspec.convert(stored, outcome_type(stored), dec_hook=_custom))
