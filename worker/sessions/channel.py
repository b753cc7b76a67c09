"""What a transport offers: a connection that carries one trip at a time, and opens transactions."""

from collections.abc import Callable, Container, Sequence
from typing import Any, Protocol

from shared.db.endpoint import Endpoint
from shared.workload.transaction_types import Isolation
from worker.sessions.literals import Spelling
from worker.sessions.loop import Loop
from worker.sessions.statement_timer import ServerClock
from worker.transactions.statement import ANY_NUMBER, Call, Statement

# One result for each call, or else the trip's first fault: Outage, ServerError or Unusable.
Reply = list[Any] | Exception


Level = Isolation | None  # None is for statements that each commit by themselves.


def control(sql: str) -> Call:
    """A statement such as COMMIT, which is its own id and is never counted."""
    return Statement(sql, sql=sql, expect=ANY_NUMBER)()


class Channel(Protocol):
    keepalive_trip: Sequence[Call]  # The cheapest that the server answers.
    ready_for: Container[Level]  # A transaction at one of these levels needs no opening.
    spare_conflicts: int = 0  # So many of a job's conflicts don't count against its retries.
    # Whether a commit waits for a standby, and shows without one if that wait is cut off.
    awaits_standby: bool = False

    def opening(self, level: Level, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        """What must be answered before a transaction's first calls, and what may go with them."""

    def opened(self) -> None:
        """All of the last opening was answered without a fault."""

    def attach(self, loop: Loop, deliver: Callable[[Reply], None]) -> None:
        """From now on, replies and the loss of the connection go to `deliver`, on the loop."""

    def send(self, calls: Sequence[Call]) -> None:
        """Never blocks. Raises Unusable or Outage if the trip can't start."""

    def close(self) -> None:
        """Never blocks, and nothing is delivered afterwards."""


class Transport(Protocol):
    spelling: Spelling
    server_clock: ServerClock

    def log_in(self, endpoint: Endpoint, proven: bool) -> Any:
        """A Queryable that closes as a context. It blocks, and raises Outage or SetupRejected.

        At a `proven` endpoint the login has worked before, so a refusal is taken for a restart.
        """

    def channel_over(self, connection: Any) -> Channel:
        """It takes the connection over."""
