"""A pressure window, as the coordinator and the workers speak of it."""

import math
from enum import IntEnum

from attrs import Factory, define, frozen

from shared.db.session_settings import SessionSettings
from shared.protocol.tallies import Interval, OutageSpell
from shared.workload.deck import Mix
from shared.workload.profiles import ProfilePlan
from shared.world.scale import World
from shared.world.trade_stripes import TradeStripes

MAX_ORDERS_IN_A_MESSAGE = 10_000
OVERDUE_LIMIT_S = 1.0  # Market work later than this holds back new work.
BEFORE_THE_START_S = -1.0  # The run time given to all that happens during a window's set-up.
MAINTENANCE_SESSIONS = 1  # For DM, sweeps and Trade-Cleanup.


def market_sessions(customer_sessions: int) -> int:
    """A worker's MEE sessions. Its work is a ninth of the transactions, but they are long."""
    return max(2, math.ceil(customer_sessions / 2))


def shard_of(security: int, shards: int) -> int:
    return security % shards


class Phase(IntEnum):
    SETUP = 0
    PRESSURE = 1  # Warm-up and measurement.
    DRAIN = 2
    ROTATION = 3
    CLEANUP = 4
    FINISH = 5


@frozen
class WindowPlan:
    number: int
    world: World
    profile: ProfilePlan
    mix: Mix
    sessions: SessionSettings
    tls_files: dict[str, str]  # The text of each file that the endpoints name.
    warmup_s: float
    duration_s: float
    open_loop: bool
    shards: int
    first_trade_id: int
    origin_ms: int
    observe: bool = False  # Whether statements are timed.
    trade_id_stripes: int = 1

    @property
    def stripes(self) -> TradeStripes:
        return TradeStripes(self.first_trade_id, self.trade_id_stripes)

    @property
    def end_s(self) -> float:
        return self.warmup_s + self.duration_s

    @property
    def seconds(self) -> int:
        """Intervals in the measured window. The last one may be short."""
        return math.ceil(self.duration_s)

    def second_of(self, elapsed_s: float) -> int:
        if elapsed_s < self.end_s:
            return math.floor(elapsed_s - self.warmup_s)
        return self.seconds + math.floor(elapsed_s - self.end_s)

    def end_of(self, second: int) -> float:
        if second < self.seconds - 1:
            return self.warmup_s + second + 1
        return self.end_s + second + 1 - self.seconds

    def tag(self, worker_key: str) -> str:
        """What marks that worker's sessions in the server."""
        return f"{worker_key}.{self.number}"


@frozen
class OrderBatch:
    first: int  # The position of the first order in all that its sender has sent.
    orders: list[str]  # Each an Order's line: the coordinator reads only its first word.
    taken: int  # How many the sender has had from the other side.


@define
class OrderStream:
    """One end of a two-way flow in which no order is lost or doubled, though batches may be."""

    unacknowledged: list[str] = Factory(list)
    _first: int = 0
    _taken: int = 0

    def batch(self) -> OrderBatch:
        return OrderBatch(self._first, self.unacknowledged[:MAX_ORDERS_IN_A_MESSAGE], self._taken)

    def take(self, batch: OrderBatch) -> list[str]:
        """The orders in the other side's batch that are new."""
        if batch.taken > self._first:
            del self.unacknowledged[: batch.taken - self._first]
            self._first = batch.taken
        new = batch.orders[self._taken - batch.first :]
        self._taken += len(new)
        return new


@frozen
class Share:
    """One worker's part of the fleet's load."""

    customer_sessions: int
    market_sessions: int
    rate: float | None  # Tokens a second; None for a closed loop.
    place: int  # Among the workers: it staggers their schedules and their front ends.
    workers: int


@frozen
class WindowControl:
    """The whole of what the coordinator wants of a worker now, so any one of them may be lost."""

    number: int
    plan: WindowPlan | None  # Until the worker shows that it has it.
    version: int  # Rises whenever a quiet worker might have something to do again.
    phase: Phase
    zero_s: float | None  # The coordinator's monotonic time at elapsed 0.
    share: Share
    hold: bool
    sweep: int  # Rises when its shards may have open trades that it has not heard of.
    next_trade_id: int
    recalled: list[int]  # Epochs of shards to hand back.
    orders: OrderBatch
    next_second: int | None  # Intervals before it have arrived.
    writers: list[str] | None = None  # The addresses to use, once they differ from the plan's.


@frozen
class WindowStatus:
    number: int
    version: int
    quiet: bool  # Nothing runs, and nothing will unless the coordinator sends it.
    final: bool  # Its sessions are closed, and these totals are its last.
    fatal: str | None
    sessions: int
    backlog: int
    overdue_s: float
    unknown_commits: int
    orders: OrderBatch
    rejected: int = 0  # Statements that the server has rejected, so far.
    outages: list[OutageSpell] = Factory(list)  # The latest few.
    intervals: list[Interval] = Factory(list)
    totals: str | None = None  # Totals, as text: only the last are ever read.
    timings: str | None = None  # Timings, as text, every few seconds and at the end.
