"""A pressure window, as the coordinator and the workers speak of it."""

import math
from enum import IntEnum
from typing import Any

from attrs import Factory, frozen

from shared.session_settings import SessionSettings
from shared.tallies import Interval
from shared.workload.profiles import ProfilePlan
from shared.world.scale import World

MAX_ORDERS_IN_A_MESSAGE = 10_000
OVERDUE_LIMIT_S = 1.0  # Market work later than this holds back new tokens.
CHORE_SESSIONS = 1  # For DM, sweeps and Trade-Cleanup.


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
    sessions: SessionSettings
    tls_files: dict[str, str]  # The text of each file that the endpoints name.
    warmup_s: float
    duration_s: float
    shards: int
    first_trade_id: int
    origin_ms: int

    @property
    def end_s(self) -> float:
        return self.warmup_s + self.duration_s

    @property
    def seconds(self) -> int:
        """Intervals in the measured window. The last one may be short."""
        return math.ceil(self.duration_s)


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
    sweep: int  # Rises when open trades may be unknown to their shard's owner.
    next_trade_id: int
    recalled: list[int]  # Epochs of shards to hand back.
    orders_taken: int  # Of those that the worker has sent.
    first_order: int  # The position of `orders` in all that was sent to the worker.
    orders: list[Any]
    next_second: int | None  # Intervals before it have arrived.


@frozen
class WindowStatus:
    number: int
    version: int
    ready: bool
    quiet: bool  # Nothing runs, and nothing will unless the coordinator sends it.
    final: bool  # Its sessions are closed, and these totals are its last.
    fatal: str | None
    sessions: int
    backlog: int
    overdue_s: float
    unknown_commits: int
    orders_taken: int
    first_order: int
    orders: list[Any]
    intervals: list[Interval] = Factory(list)
    outages: list[dict[str, Any]] = Factory(list)  # Sent with the totals, and as cumulative.
    totals: dict[str, Any] | None = None  # Totals, left raw: only the last are ever read.
