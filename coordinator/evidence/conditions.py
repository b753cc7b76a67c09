"""What a window ran under, and how two sides differ in that."""

from typing import Literal

from attrs import frozen

from coordinator.evidence.values import Sha256

Setting = bool | int | float | str | None
Topic = Literal["durability", "memory", "world", "statement_form", "pressure", "variables"]


@frozen(kw_only=True)
class WindowConditions:
    """As the window opened. It holds no secret."""

    scenario: dict[str, Setting]  # By dotted key. None if it is not set, or the run ignores it.
    tables: dict[str, Sha256]  # As loaded. Empty in an attached attempt, which has no digests.
    variables: dict[str, str]  # The global ones, of the first server that takes writes.


@frozen
class DifferingCondition:
    """Each side has the values that its windows had. None stands for one that is not set."""

    name: str
    topic: Topic
    a: list[str | None]
    b: list[str | None]
