"""A user's command. Any of its arguments may be a secret, so none is ever shown or stored."""

import re
import shutil
from typing import Any, TypeVar

import attrs

from coordinator.scenario.values import words
from shared.base.redaction import HIDDEN, occurs_by_chance, redact

Settings = TypeVar("Settings")

_SHORTEST_MASKED = 4


class Command(tuple[str, ...]):
    """A program and its arguments. A key whose value holds one, at any depth, is private."""

    @property
    def program(self) -> str:
        """A first word that is no program's name may be a whole command line, or VAR=value."""
        is_name = re.fullmatch(r"[\w./~+-]+", self[0]) or shutil.which(self[0])
        return self[0] if is_name else HIDDEN

    @property
    def public(self) -> list[str]:
        return [self.program] if self else []

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.public})"

    def masked_in(self, output: str) -> str:
        """What the command said, without the arguments that it may have repeated."""
        hidden = set()
        for word in set(self) - set(self.public):
            value = word[2:] if re.match(r"-\w", word) else word.partition("=")[2]
            parts = re.split(r"""[\s'"=:;@]+(?:-\w)?""", word)  # It may be a whole script.
            hidden |= {word, value, *(part for part in parts if not occurs_by_chance(part))}
        output = redact(output)
        for text in sorted(hidden - set(self.public), key=len, reverse=True):
            if len(text) >= _SHORTEST_MASKED:
                output = output.replace(text, HIDDEN)
        return output


class Flags(Command):
    """Further arguments for a program that tipoc runs. Only the flags' names are public."""

    @property
    def public(self) -> list[str]:
        return [found[0] for word in self if (found := re.match(r"--[\w.-]+(?==|$)", word))]


def read_command(value: Any) -> Command:
    return Command(words(value))


def read_flags(value: Any) -> Flags:
    return Flags(words(value))


def as_data(value: Any, *, in_full: bool = False) -> Any:
    """Settings as JSON would hold them. Each command is cut to its public part, unless in full."""
    if isinstance(value, Command):
        return list(value) if in_full else value.public
    if attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, dict):
        return {key: as_data(item, in_full=in_full) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item, in_full=in_full) for item in value]
    return value


def holds_command(value: Any) -> bool:
    if attrs.has(type(value)):
        value = attrs.astuple(value, recurse=False)
    items = value.values() if isinstance(value, dict) else value
    if isinstance(value, Command):
        return bool(value)
    return isinstance(value, dict | list | tuple) and any(map(holds_command, items))


def with_public_commands(settings: Settings) -> Settings:
    """A copy, in which each command is cut to its public part."""
    public: Settings = _public(settings)
    return public


def _public(value: Any) -> Any:
    if isinstance(value, Command):
        return type(value)(value.public)
    if attrs.has(type(value)):
        return type(value)(**_public(attrs.asdict(value, recurse=False)))
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items()}
    return tuple(map(_public, value)) if isinstance(value, tuple) else value
