"""A stage at one moment, as monitors and Prometheus see it."""

from attrs import Factory, frozen

from coordinator.evidence.events import AnyEvent
from coordinator.evidence.findings import Finding
from coordinator.evidence.load import WorkerIdentity
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.window import Stall
from shared.protocol.leases import LeaseKind

# Five to a power of ten, from 0.1 ms to 100 s.
LATENCY_BOUNDS_S = (
    *(float(f"{step}e{power}") for power in range(-4, 2) for step in (1, 1.5, 2.5, 4, 6)),
    100.0,
)


@frozen
class StepView:
    name: str
    seconds: float | None  # None while it lasts.


@frozen(kw_only=True)
class BarView:
    label: str
    done: float
    total: float
    unit: str
    elapsed_s: float
    stage_left_s: float | None = None  # An estimate, in prepare.


@frozen(kw_only=True)
class WorkerView(WorkerIdentity):
    state: str
    cpu_percent: float
    memory_bytes: int
    sessions: int
    last_heard_s: float


@frozen(kw_only=True)
class LeaseView:
    kind: LeaseKind
    start: int
    stop: int  # Excluded.
    holder: str
    epoch: int
    seconds_left: float


@frozen
class TasksView:
    kind: LeaseKind
    done: int
    total: int


@frozen(kw_only=True)
class MarketView:
    backlog: int
    overdue_s: float
    holding_back: bool
    orders_routed: int


@frozen
class MaintenanceView:
    next_step: int
    acknowledged: int


@frozen
class LostWorker:
    worker: str
    second: float | None


@frozen(kw_only=True)
class LatencyView:
    count: int = 0
    total_s: float = 0.0
    within: list[int] = Factory(list)  # How many took no longer than each of LATENCY_BOUNDS_S.


@frozen(kw_only=True)
class TallyView:
    count: int
    statements: int
    retries: int
    errors: int
    p50_ms: float | None
    p99_ms: float | None
    latency: LatencyView = Factory(LatencyView)


@frozen(kw_only=True)
class SpeedView:
    """A second's figures, or their like for a whole window."""

    statements: float
    transactions: float
    p50_ms: float | None
    p99_ms: float | None
    max_ms: float | None


@frozen(kw_only=True)
class SecondView(SpeedView):
    statements: int
    transactions: int
    second: int
    retries: int
    errors: int
    workers: int
    outage: bool
    backlog: int
    cpu_s: float
    in_flight: int = 0
    oldest_in_flight_ms: float = 0.0
    held_back: bool = False


@frozen(kw_only=True)
class WorkerSpeedView:
    round_trip_ms: float | None  # Lately. The others cover the measured seconds so far.
    p99_ms: float | None
    errors: int
    host_cores: int | None
    host_cpu_share: float | None


@frozen(kw_only=True)
class WindowView:
    number: int
    phase: str
    elapsed_s: float
    warmup_s: float
    duration_s: float
    concurrency: int
    mee: MarketView
    dm: MaintenanceView
    down: list[str]
    lost_workers: list[LostWorker]
    measured: dict[str, TallyView]
    overall: SpeedView | None  # Once the whole window has been reported.
    seconds: list[SecondView]
    paused: bool = False
    workers: dict[str, WorkerSpeedView] = Factory(dict)
    stalls: list[Stall] = Factory(list)  # Among those seconds.
    servers: list[ServerSecond] = Factory(list)  # The latest reading of each address.
    measuring_at_s: float | None = None  # Second 0, on the time line of the events.

    @property
    def is_stalled(self) -> bool:
        """Whether the window's latest complete second is in a stall."""
        return any(x.second + x.seconds > self.seconds[-1].second for x in self.stalls[-1:])


@frozen(kw_only=True)
class FleetSnapshot:
    format_version: int
    name: str
    attempt_id: str
    stage: str
    run: str | None
    at_s: float  # Since the stage opened its journal.
    lease_ttl_s: float
    message: str
    steps: list[StepView]
    progress: list[BarView]
    worker_counts: dict[str, int]
    workers: list[WorkerView]
    leases: list[LeaseView]
    events: list[AnyEvent]
    dropped_messages: dict[str, int]
    tasks: TasksView | None
    window: WindowView | None
    last_window: WindowView | None
    findings: list[Finding] = Factory(list)
