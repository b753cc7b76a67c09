"""What `target.global` asks of each kind of server."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Protocol

from attrs import frozen

from coordinator.scenario.global_variables import TRUTHS
from shared.db.endpoint import Endpoint
from shared.db.session_settings import SessionValue

NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")

UNKNOWN = "The server has no global variable of that name. Correct it, or leave it out."
NEEDS_RESTART = (
    "Only a restart changes it, and tipoc restarts no server but its private MariaDB. Have a "
    "`before` command of a side or a case set it and restart the server."
)
OF_EACH_SESSION = (
    "tipoc sets it in each of its sessions, so the global value would have no effect. Use "
    "target.session, or leave it out."
)
FREE_TEXT = (
    "The server holds free text in it, which may be a secret, and tipoc prints and records the "
    "values that it changes. Set it yourself."
)
_WORDS = re.compile(r"[\w.,%+-]{0,256}", re.ASCII)


@frozen
class Variable:
    value: str  # As a new session finds it, and in the server's own spelling.
    stored: str | None  # What `write` replaces. None if there is no entry, or NULL.
    unit: str = ""  # Of a bare number.


class GlobalVariables(Protocol):
    """Each method connects for itself, and raises DbError if the server is away."""

    outlast_the_stage: bool = True
    # Those that a server moves by itself, to keep them in bounds, when the first is set.
    linked: Mapping[str, Collection[str]] = {}

    def identity(self, at: Endpoint) -> str:
        """It tells this server from others, and stays the same through a restart."""

    def privilege_problem(self, at: Endpoint, name: str) -> str | None:
        """For a server on which even `read` takes a privilege."""
        return None

    def read(self, at: Endpoint, names: Collection[str]) -> dict[str, Variable]:
        """Those that the server has."""

    def problem(self, at: Endpoint, name: str, found: Variable, text: str) -> str | None:
        """Why it cannot be set to `text`, and the cure. Nothing is changed."""

    def spelled(self, value: SessionValue, found: Variable) -> str:
        """As `write` takes it."""

    def is_in_effect(self, text: str, found: Variable) -> bool: ...

    def write(self, at: Endpoint, stored: Mapping[str, str | None]) -> dict[str, str]:
        """Returns the server's words for each one that it turned down."""

    def is_settled(self, at: Endpoint, names: Collection[str]) -> bool:
        """False while the server is still at work on a change, such as a resize."""
        return True

    def statement(self, name: str, stored: str | None) -> str:
        """The SQL by which a person would do what `write` does."""


def digits(number: Decimal) -> str:
    return str(int(number)) if number == int(number) else f"{number:f}"


def is_same(first: str | None, second: str | None) -> bool:
    """A server may store 0.5 as 0.500000, and 1 as ON."""
    if first is None or second is None:
        return first == second
    if NUMBER.fullmatch(first) and NUMBER.fullmatch(second):
        return Decimal(first) == Decimal(second)
    first, second = first.lower(), second.lower()
    return TRUTHS.get(first, first) == TRUTHS.get(second, second)


def is_free_text(found: Variable) -> bool:
    return not all(_WORDS.fullmatch(each or "") for each in (found.value, found.stored))
