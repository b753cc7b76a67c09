"""What `target.global` gave a window, and what is still to be put back."""

from attrs import Factory, define, frozen


@frozen(kw_only=True)
class GlobalVariable:
    """One that `target.global` names for any window of the run."""

    asked: str | None  # By this window. None if it ran with the server's own value.
    value: str  # As it was read back, at the first primary.
    old_value: str  # Before tipoc changed it.
    changed: dict[str, str] = Factory(dict)  # By address, any other value at the window's end.


@define
class Undo:
    """One variable at one address."""

    address: str
    server: str  # Which one answered there.
    name: str
    old_value: str
    old: str | None  # As the server stored it. None if it had no entry, or NULL.
    sql: str  # It puts that back.
    ours: list[str | None] = Factory(list)  # What tipoc has stored, or was about to.


@frozen
class UndoLog:
    entries: list[Undo]
