"""What the engine's callers hand in and get back."""

from enum import StrEnum
from typing import Any, Protocol

from attrs import frozen

from worker.transactions.statement import Procedure


class JobStatus(StrEnum):
    DONE = "done"  # As intended, which may be a planned rollback.
    WRONG_ANSWER = "wrong_answer"  # The server answered, but not as a correct world would.
    ERROR = "error"  # The retries were used up.
    BLOCKED = "blocked"  # A statement could not be built, or the server rejected it for good.
    UNKNOWN = "unknown"  # COMMIT was sent, and nothing can tell whether it landed.
    ABANDONED = "abandoned"  # Halted or closed, and certainly not committed.


class Job:
    """One transaction to run. `due_s` and `note` are the caller's; the engine fills the rest."""

    __slots__ = (
        "address",
        "due_s",
        "ended_s",
        "note",
        "outcome",
        "problem",
        "procedure",
        "request",
        "retries",
        "spared",
        "started_s",
        "statements",
        "status",
    )

    address: str  # Where it ended. Only set by a lane that notes addresses.

    def __init__(
        self, procedure: Procedure, request: Any, due_s: float | None = None, note: Any = None
    ) -> None:
        self.procedure = procedure
        self.request = request
        self.due_s = due_s
        self.note = note
        self.started_s = self.ended_s = 0.0  # Run time; the start is the first attempt's.
        self.status = JobStatus.ABANDONED
        self.outcome: Any = None  # Set when DONE. When UNKNOWN, what it would have been.
        self.statements = 0  # Catalog statements of the attempt that ended as intended.
        self.retries = 0  # Attempts after the first, for conflicts and outages alike.
        self.spared = 0  # Those of them that don't count against the limit.
        self.problem = ""


class Feeder(Protocol):
    """The source of work for one lane of sessions."""

    def next_job(self) -> Job | None: ...

    def finished(self, job: Job) -> None: ...


class EventKind(StrEnum):
    OUTAGE_BEGAN = "outage_began"
    OUTAGE_ENDED = "outage_ended"
    FIRST_COMMIT = "first_commit"  # Since an outage was noticed.
    FATAL = "fatal"  # Sessions can't be set up as asked, and have stopped trying.


@frozen
class SessionEvent:
    kind: EventKind
    endpoint: str  # An address, without credentials.
    at_s: float  # Run time.
    problem: str = ""
