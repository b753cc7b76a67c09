"""The lines of a journal. Each class's `event` is its name in lower case, with underscores."""

import re
from typing import Annotated, get_args

from msgspec import UNSET, Meta, Struct, UnsetType

from coordinator.evidence.values import Amount, Count
from shared.protocol.leases import LeaseKind
from shared.world.trade_stripes import PRESPLIT_STRIPES, TradeStripes


def _event_name(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class JournalEvent(Struct, kw_only=True, tag_field="event", tag=_event_name):
    at_s: Amount = 0.0  # Since the journal opened. The journal sets it.
    second: float | UnsetType | None = UNSET  # Of the window, in a receipt's copy of the event.

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class JournalOpened(JournalEvent):
    format_version: int
    attempt_id: str


class WorkerEvent(JournalEvent):
    worker: str


class WorkerJoined(WorkerEvent):
    host: str
    pid: int


class WorkerLeft(WorkerEvent):
    pass


class WorkerExpelled(WorkerEvent):
    reason: str


class WorkerFenced(WorkerEvent):
    pass


class WorkerRefused(JournalEvent):
    host: str
    reason: str


class TaskFailed(JournalEvent):
    worker: str
    reason: str


class SessionsAssigned(JournalEvent):
    worker: str
    local: bool
    tag: str
    slots: Count
    customer_sessions: Count
    market_sessions: Count


class LeaseEvent(JournalEvent):
    worker: str
    kind: LeaseKind
    start: Count
    stop: Count
    epoch: Count

    @property
    def size(self) -> int:
        return self.stop - self.start


class LeaseGranted(LeaseEvent):
    pass


class LeaseFinished(LeaseEvent):
    used: Count


class LeaseRequeued(LeaseEvent):
    pass


class LeaseWrittenOff(LeaseEvent):
    pass


class WindowOpened(JournalEvent):
    window: Count  # Its number in the run.
    concurrency: Count
    warmup_s: Amount
    duration_s: Amount
    origin_ms: Count
    first_token: Count
    first_trade_id: Count
    shards: Count
    windows_before: Count | None  # In the whole attempt, so that none can be hidden.
    earlier_windows: Count | None  # Those that have changed the world since its baseline.
    rate: Amount | None
    writes: bool  # A read-only mix leaves the world as it is.
    trade_id_stripes: Annotated[int, Meta(ge=1, le=PRESPLIT_STRIPES)]

    @property
    def stripes(self) -> TradeStripes:
        return TradeStripes(self.first_trade_id, self.trade_id_stripes)


class PhaseBegan(JournalEvent):
    phase: str
    elapsed_s: Amount


class WindowClosed(JournalEvent):
    window: Count


class OutageBegan(JournalEvent):
    endpoint: str
    reason: str


class OutageEnded(JournalEvent):
    endpoint: str


class WritesMoved(JournalEvent):
    addresses: list[str]  # That now accept writes.


class TradeIdsSkipped(JournalEvent):
    """Another copy of the attempt has used them."""

    start: Count
    stop: Count


class CommandBegan(JournalEvent):
    title: str


class CommandEnded(JournalEvent):
    title: str
    exit_status: int | None


class CoordinatorSlept(JournalEvent):
    """Recorded as its machine wakes."""

    seconds: Amount


class PressureChanged(JournalEvent):
    """All of the pressure, as a command has left it."""

    from_second: int
    concurrency: Count
    rate: Amount | None
    paused: bool


class Marked(JournalEvent):
    from_second: int
    title: str


class WindowShortened(JournalEvent):
    duration_s: Amount


SteeringEvent = PressureChanged | Marked | WindowShortened
AnyEvent = (
    JournalOpened
    | WorkerJoined
    | WorkerLeft
    | WorkerExpelled
    | WorkerFenced
    | WorkerRefused
    | TaskFailed
    | SessionsAssigned
    | LeaseGranted
    | LeaseFinished
    | LeaseRequeued
    | LeaseWrittenOff
    | WindowOpened
    | PhaseBegan
    | WindowClosed
    | OutageBegan
    | OutageEnded
    | CoordinatorSlept
    | WritesMoved
    | TradeIdsSkipped
    | CommandBegan
    | CommandEnded
    | SteeringEvent
)
EVENT_CLASSES = {kind.__struct_config__.tag: kind for kind in get_args(AnyEvent)}
