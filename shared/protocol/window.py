"""A pressure window, as the coordinator and the workers speak of it."""

import math
from enum import IntEnum

from attrs import Factory, define, frozen

from shared.db.session_settings import SessionSettings
from shared.protocol.tallies import Interval, OutageSpell
from shared.workload.deck import STANDARD_MIX, Mix
from shared.workload.profiles import ProfilePlan
from shared.workload.transaction_types import Declaration
from shared.world.scale import World
from shared.world.trade_stripes import TradeStripes

MAX_ORDERS_IN_A_MESSAGE = 10_000
OVERDUE_LIMIT_S = 1.0  # Market work later than this holds back new work.
BEFORE_THE_START_S = -1.0  # The run time given to all that happens during a window's set-up.
MAINTENANCE_SESSIONS = 1  # For DM, sweeps and Trade-Cleanup.
_MOST_FOR_A_CUSTOMER = 2  # Market sessions.
_MARKET_WORK_S = 0.2  # What an order may take of a market session's time, with room to spare.


def market_sessions(
    customer_sessions: int, mix: Mix = STANDARD_MIX, think_time_s: float = 0.0
) -> int:
    """A worker's MEE sessions. In the standard mix, its few but long transactions need half."""
    if not mix.order_share:
        return 0
    for_each = min(mix.order_share / STANDARD_MIX.order_share / 2, _MOST_FOR_A_CUSTOMER)
    if think_time_s:
        for_each = min(for_each, mix.order_share / think_time_s * _MARKET_WORK_S)
    return max(2, math.ceil(customer_sessions * for_each))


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
class QueryLane:
    """Sessions that run queries beside the deck's: one of the user's, or all the analytics."""

    names: tuple[str, ...]  # Each session runs these in turn.
    sessions: int  # Of the whole fleet.
    rate: float | None  # The most that they start in a second, together.
    settings: SessionSettings
    has_own_url: bool  # If not, it follows the primary.
    on_target: bool = True  # The target's counters count its statements.


@define
class WindowPlan:
    number: int
    world: World
    profile: ProfilePlan
    types: tuple[Declaration, ...]
    sessions: SessionSettings
    tls_files: dict[str, str]  # The text of each file that the endpoints name.
    warmup_s: float
    duration_s: float  # All that ever changes: `finish` cuts it to a whole number.
    open_loop: bool
    shards: int
    first_trade_id: int
    origin_ms: int
    observe: bool = False  # Whether statements are timed.
    think_time_s: float = 0.0  # The mean pause between a customer's transactions.
    trade_id_stripes: int = 1
    lanes: tuple[QueryLane, ...] = ()
    first_token: int = 0  # It sets the lanes' inputs apart from those of earlier windows.

    @property
    def mix(self) -> Mix:
        """The mix as declared. Its scaled form is dealt."""
        return Mix.of(self.types)

    @property
    def aside(self) -> frozenset[str]:
        """The types that stay out of the headline throughput and latency."""
        return frozenset(each.name for each in self.types if each.is_aside)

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
    replica_sessions: int = 0  # With replicas, a second session for each customer.
    paused: bool = False
    stretch: int = 0  # Rises with each change by hand, which starts a schedule afresh.
    query_sessions: tuple[int, ...] = ()  # For each of the plan's lanes.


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
    duration_s: float | None = None  # The plan's, as it now stands.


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
    oldest_market_job_s: float = 0.0  # Of those under way.
    # Bare round trips to the database, once there are enough to go by.
    fastest_trip_s: float | None = None
    recent_trip_s: float | None = None
    outages: list[OutageSpell] = Factory(list)  # The latest few.
    intervals: list[Interval] = Factory(list)
    totals: str | None = None  # Totals, as text: only the last are ever read.
    timings: str | None = None  # Timings, as text, every few seconds and at the end.
    counts: str | None = None  # MeasuredCounts, as text, with each of the totals.
