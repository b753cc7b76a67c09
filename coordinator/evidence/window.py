"""One measured window: a fixed run, a step of a search, or one side of a pair."""

from typing import Literal

from attrs import Factory, define, field, frozen
from msgspec import UNSET, UnsetType

from coordinator.evidence.conditions import ObservedProfile, WindowConditions, WindowSchema
from coordinator.evidence.events import AnyEvent
from coordinator.evidence.findings import Judged
from coordinator.evidence.global_variables import GlobalVariable
from coordinator.evidence.load import Restore, WorkerIdentity
from coordinator.evidence.observation import (
    Cluster,
    Diagnosis,
    RoundTrip,
    ServerActivity,
    StatementTime,
)
from coordinator.evidence.queries import Analytics, QueryRecord
from coordinator.evidence.values import Amount, CheckResult, Count
from shared.base.dialect import ServerKind
from shared.db.session_settings import SessionValue
from shared.workload.counters import Bound
from shared.workload.deck import Mix, Share


@frozen(kw_only=True)
class Latency:
    p50: Amount | None
    p90: Amount | None
    p95: Amount | None
    p99: Amount | None
    p999: Amount | None
    max: Amount | None
    reason: str | UnsetType = UNSET  # Why there are no figures.


@frozen(kw_only=True)
class TransactionFigures:
    count: Count
    statements: Count
    retries: Count
    errors: Count
    latency_ms: Latency
    service_time_ms: Latency  # From when a session started it, and not from when it was due.


@frozen(kw_only=True)
class Throughput:
    elapsed_seconds: Amount
    executed_statement_count: Count
    statement_qps: Amount  # Statements a second.
    required_min_qps: Amount
    blocked_statement_count: Count  # Those that the server rejected.
    transactions_per_second: Amount
    trade_results_per_second: Amount
    server_statement_count: Count | None  # The server's own, less tipoc's observing.
    server_statement_count_reason: str | None


@frozen(kw_only=True)
class OpenLoop:
    rate: Amount
    offered: Count  # Tokens that fell due in the window.
    completed: Count
    dropped: Count  # Those that were never started.


@frozen(kw_only=True)
class Outcomes:
    """How transactions ended, over warm-up, window and closeout."""

    completed: Count
    outside_window: dict[str, Count]
    errors: Count
    blocked: Count  # Rejected by the server. They are not among the errors.
    unknown: Count  # Commits whose outcome could not be found.
    abandoned: Count  # Given up uncommitted.
    problems: dict[str, Count]  # Examples of errors, with their counts.
    sells_cancelled_share: Amount  # For lack of shares.
    wrong_answers: Count  # They are among the errors.
    reconnects: Count  # Lost connections that were opened again.
    planned_reconnects: Count = 0  # Those that pressure.reconnect_every asked for.
    stale_reads: Count  # They are not among the errors.


@frozen
class StatementCount:
    count: Count
    rows: Count


@frozen(kw_only=True)
class Driver:
    cpu_seconds: Amount
    coordinator_cpu_seconds: Amount
    saturated: bool
    reasons: list[str]


@frozen(kw_only=True)
class WorkerFigures(WorkerIdentity):
    lost: bool
    customer_sessions: Count
    market_sessions: Count
    tokens: Count
    memory_bytes: Count
    seconds: Amount
    transactions: Count
    cpu_seconds: Amount
    cpu_share: Amount
    lag_share: Amount
    lease_wait_share: Amount
    held_back_share: Amount
    holding_back_share: Amount  # Its backlog held the fleet back, while others kept up.
    round_trip_ms: Amount | None  # The median. None if pressure.observe is off.
    latency_ms: Latency | None
    errors: Count | None
    host_cores: Count | None
    host_cpu_share: Amount | None


@frozen
class ServerSummary:
    version: str
    description: str


@frozen(kw_only=True)
class Server(ServerSummary):
    kind: ServerKind
    private: bool
    variables: dict[str, str]
    shares_driver_host: bool = False
    cluster: Cluster | None = None  # Only of TiDB.


@frozen(kw_only=True)
class Deployment:
    """A window's `topology`: where the driver ran, and how it talked to the server."""

    coordinator_host: str
    workers: Count
    local_workers: Count
    worker_hosts: list[str]
    front_ends: list[str]  # The addresses that take writes.
    standbys: list[str]
    replicas: list[str]
    mee_shards: Count
    transport: str
    tls: str | None  # Of the pressure sessions.
    batch_statements: bool
    prepared_statements: bool
    statement_form: str
    variables: dict[str, SessionValue]
    isolation: dict[str, str]
    index_hints: bool


@frozen(kw_only=True)
class AddressFigures:
    """The customers' transactions at one address, in a window with replicas."""

    address: str
    role: Literal["primary", "replica"]
    transactions: Count
    share: Amount
    latency_ms: Latency
    stale_reads: Count = 0  # They failed a row check here, and passed it at the primary.
    missing_rows: str | None = None  # Why lag does not explain those.
    not_counted: str | None = None  # Why its rows could not be counted, to tell.
    lag_every_s: Count = 1
    lag_seconds: list[Amount | None] = Factory(list)  # The highest in each such stretch.
    lag_reason: str | None = None  # Why a replica has none.

    @property
    def highest_lag_s(self) -> float | None:
        return max((each for each in self.lag_seconds if each is not None), default=None)


@define
class RangeAccount:
    """Every number that was granted ends up in one of the other three."""

    leases: Count = 0
    granted: Count = 0
    used: Count = 0
    returned: Count = 0
    written_off: Count = 0


@frozen(kw_only=True)
class LeaseSummary:
    ttl_seconds: Amount
    first_token: Count
    first_trade_id: Count
    next_trade_id: Count  # With several stripes, the next lease number.
    trade_id_stripes: Count
    kinds: dict[str, RangeAccount]
    lost_workers: list[str]
    events: list[AnyEvent]  # Changes in the fleet, and what they cost.
    problems: list[str]
    dropped_messages: dict[str, Count]


@frozen(kw_only=True)
class Outage:
    endpoint: str
    second: float | None  # At which it began: negative in the warm-up, None before it.
    recovery_seconds: Amount | None  # None if it lasted to the end.
    reason: str
    moved_to: str | None = None  # The standby that took its place.
    # Each counts from the outage's start, and is None if that did not happen in the window.
    first_commit_seconds: Amount | None = None
    throughput_back_seconds: Amount | None = None


@frozen
class Stall:
    second: Count
    seconds: Count
    held_back: bool = False  # The market's backlog held new work back meanwhile.
    cause: str | None = field(default=None, eq=False)  # A code of the diagnosis.


@frozen
class Steadiness:
    """The trend of statements a second over a window."""

    drift: float | None  # The fitted line's change from start to end, as a share of the mean.
    is_steady: bool | None  # True if the drift is small. False if large, and beyond the noise.
    reason: str | None = None  # Why `is_steady` is None.


@frozen
class EndedLate:
    """Transactions that began in the window, and ended after it."""

    count: Count = 0
    max_ms: Amount | None = None


@frozen(kw_only=True)
class Unanswered:
    endpoint: str
    statements: list[str]  # Of the round trip.
    second: float  # At which they were sent.
    seconds: Amount  # Until the session gave up, and connected again.


@frozen(kw_only=True)
class Durability:
    """The commits of orders and Trade-Results, with warm-up and closeout."""

    acknowledged: Count
    lost: Count
    lost_trade_ids: list[Count]  # The first few.
    lost_seconds: Amount  # From the first lost commit to the last.


@frozen
class CancelledBuys:
    count: Count
    first_ms: int | None


@frozen(kw_only=True)
class TradeHistories:
    trades: Count
    paths: dict[str, Count]  # Such as PNDG>SBMT>CMPT.
    out_of_order: Count
    first_ms: int | None
    last_ms: int | None
    cancelled_buys: CancelledBuys


@frozen(kw_only=True)
class Closeout:
    complete: bool
    origin_ms: Count
    phases: dict[str, float]
    dm_steps: list[Count]
    submitted_after_drain: Count
    facts: dict[str, Bound]  # The workers' counters.
    history: TradeHistories | None
    rules: list[CheckResult]  # Of causality.
    audit_problem: str | None = None  # Why a window that closed out was not audited.


@frozen
class Recovery:
    broken_run: str
    cancelled_trades: Count


@frozen
class Presplit:
    regions: Count
    scatter_ratio: Amount  # The lowest of any table or index.
    seconds: Amount


@frozen
class CommandResult:
    exit_status: int | None
    seconds: Amount
    problem: str | None


@frozen(kw_only=True)
class ImpactFigures:
    second: Count  # The first.
    seconds: Count
    transactions_per_second: Amount
    p99_ms: Amount | None  # None if no transaction ended.
    max_ms: Amount | None


@frozen
class Impact:
    """What an event cost. Each part is None if it was too short to tell."""

    before: ImpactFigures | None
    during: ImpactFigures | None
    after: ImpactFigures | None


@frozen(kw_only=True)
class EventResult(CommandResult):
    """For SQL, the exit status is 0, or 1 if it failed."""

    name: str
    program: str  # Empty for SQL.
    sql: list[str] = Factory(list)
    second: float  # At which it began.
    impact: Impact | None = None  # None in a run of an earlier release.


@frozen(kw_only=True)
class Stretch:
    """The time from one command of a manual run to the next."""

    second: Count
    seconds: Amount
    concurrency: Count
    rate: Amount | None
    paused: bool
    mark: str | None  # Of the command that began it.
    statement_qps: Amount = 0.0
    transactions_per_second: Amount = 0.0
    errors: Count = 0
    latency_ms: Latency | None = None


# How the world was known to be sound when the window opened.
StartCheck = Literal["restored", "full_audit", "totals", "not_compared", "other_copy"]


@frozen(kw_only=True)
class WindowResult(Judged):
    window: Count  # Its number in the CSV files and the journal.
    concurrency: Count
    warmup_seconds: Amount
    restored: bool
    restore: Restore | None
    recovery: Recovery | None  # Of the orders that a broken run had left open.
    evolved: bool  # Earlier windows had traded in the world.
    earlier_windows: Count
    server: Server
    throughput: Throughput
    all_transactions: TransactionFigures
    transactions: dict[str, TransactionFigures]  # By type.
    open_loop: OpenLoop | None
    outcomes: Outcomes
    driver: Driver
    deck: dict[str, Count]  # The weight of each customer transaction.
    mix: list[Share]
    workload_profile: ObservedProfile
    outages: list[Outage]
    query_evidence: dict[str, StatementCount]  # By id, with warm-up and closeout.
    workers: list[WorkerFigures]
    topology: Deployment
    leases: LeaseSummary
    temporal_closeout: Closeout
    audit: list[CheckResult]
    standard: bool = True  # It has no departure.
    departures: list[str] = Factory(list)  # From the standard workload, a sentence each.
    think_time_seconds: Amount
    schema: WindowSchema | None
    addresses: list[AddressFigures] = Factory(list)
    partial: bool  # It was cut short, and has only its first seconds.
    start_check: StartCheck | None  # How the world was known to be sound.
    audit_scope: Literal["run", "full"]
    stalls: list[Stall]
    steady: Steadiness | None = None  # None in a run of 0.1.0 or 0.2.0.
    ended_late: EndedLate
    unanswered: list[Unanswered]
    events: list[EventResult] = Factory(list)
    skipped_events: list[str] = Factory(list)  # The names of those that the end came before.
    stretches: list[Stretch]  # Only in a manual run.
    presplit: Presplit | None = None
    durability: Durability | None = None  # Also None if it was not audited.
    # These are empty, too, where pressure.observe is off.
    statements: list[StatementTime] = Factory(list)  # Largest share first.
    round_trip_ms: RoundTrip | None = None
    round_trips: Count | None = None
    server_activity: ServerActivity | None = None
    diagnosis: list[Diagnosis] = Factory(list)  # Most important first.
    before: CommandResult | UnsetType | None = UNSET  # Only in a comparison.
    conditions: WindowConditions | None = None
    global_variables: dict[str, GlobalVariable] = Factory(dict)  # Of `target.global`, by name.
    queries: dict[str, QueryRecord] = Factory(dict)  # By name, with the analytic ones.
    analytics: Analytics | None = None
    cost_per_hour: Amount | None = None  # The scenario's. Without it, the next two are None too.
    currency: str | None = None
    cost_per_million_transactions: Amount | None = None

    @property
    def measured(self) -> bool:
        if self.declared_mix.has_built_in:
            return bool(self.throughput.executed_statement_count)
        return any(
            self.transactions[name].count for name in self.queries.keys() & self.transactions
        )

    @property
    def headline_transactions(self) -> dict[str, TransactionFigures]:
        return {name: x for name, x in self.transactions.items() if name not in self.aside}

    @property
    def aside(self) -> list[str]:
        """The queries that stay out of the headline throughput and latency."""
        return [name for name, each in self.queries.items() if not each.weight]

    @property
    def broke_off(self) -> bool:
        """Unlike a window that was told to finish early, its speed is not judged."""
        return self.partial and not self.temporal_closeout.complete

    @property
    def qps(self) -> float:
        return self.throughput.statement_qps

    @property
    def p99_ms(self) -> float:
        return self.all_transactions.latency_ms.p99 or 0.0

    @property
    def declared_mix(self) -> Mix:
        return Mix(self.deck)
