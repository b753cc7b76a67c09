"""What a transport offers: one connection that carries one trip at a time."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from worker.sessions.loop import Loop
from worker.transactions.statement import Call

# One result for each call, or else the trip's first fault: Outage, ServerError or Unusable.
Reply = list[Any] | Exception


class Channel(Protocol):
    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        """From now on, replies and the loss of the connection go to `deliver`, on the loop."""

    def send(self, calls: Sequence[Call]) -> None:
        """Never blocks. Raises Unusable or Outage if the trip can't start."""

    def close(self) -> None:
        """Never blocks, and nothing is delivered afterwards."""
