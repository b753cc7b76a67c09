"""What was seen of a window's statements and of its server, and what follows from it."""

from typing import Literal

from attrs import Factory, field, frozen

from coordinator.evidence.hosts import Host
from coordinator.evidence.values import Amount, Count

HIDDEN_SQL = "<hidden>"  # In place of a statement that the account may not see.
ON_CPU = "CPU"  # Among wait events, for a statement that waits for nothing.


@frozen(kw_only=True)
class StatementTime:
    """The times are the server's own, from a sample. They are None if it holds no execution."""

    id: str
    count: Count
    mean_ms: Amount | None
    p50_ms: Amount | None
    p99_ms: Amount | None
    time_share: Amount  # Of the time that all statements took, with the slowest samples capped.
    rows: Count
    samples: Count  # The executions that were timed.
    plan_problem: str | None = None  # Such as "scans trade (about 40,000 rows)".
    plan_change: str | None = None  # Since the run's last window.
    plan_cache_hits: Count | None = None  # The executions that used a cached plan.
    # The server's count, with warm-up and closeout, for all ids that have the same SQL.
    plan_cache_executions: Count | None = None
    plan_cache_reason: str | None = None  # Why those two are None.


@frozen(kw_only=True)
class RoundTrip:
    """The round trip of a statement that does nothing."""

    fastest: Amount  # Also from before the start, so it is the network's alone.
    p50: Amount | None
    p99: Amount | None


@frozen(kw_only=True)
class Blocker:
    """A session for whose locks others wait."""

    session: int
    user: str | None
    other_client: bool
    sql: str | None  # Without literals. None if it is idle inside its transaction.
    statement: str | None  # The id of a statement that waits for it.
    proven: bool = True  # Else the server showed only that its transaction is the oldest.
    is_vacuum: bool = False  # It is a worker of PostgreSQL's autovacuum.
    seconds: Count = 1  # In which it was seen.
    first_second: Count | None = None  # Of those.


@frozen(kw_only=True)
class OtherStatement:
    user: str | None
    sql: str  # Without literals.
    seconds: Count = 1  # In which it was seen running.
    first_second: Count | None = None  # Of those.


@frozen(kw_only=True)
class ServerFigures:
    """A server's figures over a second or a longer stretch. None is what could not be read."""

    seconds: Amount = 0.0  # That the readings cover.
    # Totals.
    buffer_pool_reads: Count | None = None
    buffer_pool_misses: Count | None = None
    buffer_pool_evictions: Count | None = None  # Misses beyond the pool's growth.
    rows_read: Count | None = None  # TiDB does not count them.
    temporary_tables: Count | None = None
    temporary_disk_tables: Count | None = None
    sorts: Count | None = None
    sorted_rows: Count | None = None
    lock_waits: Count | None = None
    lock_wait_ms: Count | None = None
    deadlocks: Count | None = None
    blocked_seconds: Count | None = None  # With a long wait for a lock, or one for another client.
    redo_bytes: Count | None = None
    redo_writes: Count | None = None
    flushes: Count | None = None
    commits: Count | None = None  # PostgreSQL's count for the database, of reads too.
    forced_checkpoints: Count | None = None  # PostgreSQL's that were not begun by the clock.
    other_statements: Count | None = None  # The server's count, less tipoc's.
    server_cpu_ms: Count | None = None
    disk_read_bytes: Count | None = None  # Of a local server's whole machine, as is the next.
    disk_write_bytes: Count | None = None
    # Means.
    threads_running: Amount | None = None
    own_running: Amount | None = None  # tipoc's statements.
    other_running: Amount | None = None  # Other clients' statements.
    lock_waiting: Amount | None = None
    vacuum_running: Amount | None = None  # Workers of PostgreSQL's autovacuum, in the database.
    checkpoint_running: Amount | None = None  # 1 while PostgreSQL was making a checkpoint.
    host_cpu_share: Amount | None = None  # For a remote server, that of its busiest machine.
    # Peaks.
    longest_statement_s: Amount | None = None
    checkpoint_share: Amount | None = None  # Of the redo log, that is not yet checkpointed.
    purge_lag: Amount | None = None
    oldest_snapshot_age: Amount | None = None  # Transactions whose dead rows vacuum must keep.
    replica_lag_s: Amount | None = None
    server_memory_bytes: Amount | None = None
    host_memory_share: Amount | None = None
    host_cores: Amount | None = None  # That a local server may use.
    longest_statement: str | None = None  # The id of tipoc's that had run longest.
    # By PostgreSQL's wait event, or "CPU": how many of tipoc's statements were in it, on average.
    wait_events: dict[str, Amount] = Factory(dict)

    def per_second(self, total: str) -> float | None:
        count: int | None = getattr(self, total)
        return None if count is None or not self.seconds else count / self.seconds


def _fields(first: str, last: str) -> tuple[str, ...]:
    names = list(ServerFigures.__annotations__)
    return tuple(names[names.index(first) : names.index(last) + 1])


TOTALS = _fields("buffer_pool_reads", "disk_write_bytes")
MEANS = _fields("threads_running", "host_cpu_share")
PEAKS = _fields("longest_statement_s", "host_cores")


@frozen(kw_only=True)
class ServerSecond(ServerFigures):
    """One address's reading at the end of a second, against its reading before."""

    window: Count
    second: int
    address: str
    long_statements: list[str] = Factory(list)  # The id of each that had run for 2 s or more.
    blocker: Blocker | None = None
    others: list[OtherStatement] = Factory(list)


@frozen(kw_only=True)
class StallActivity(ServerFigures):
    """A server's figures, from the readings that came back during a stall."""

    second: Count
    readings: Count
    blockers: list[Blocker] = Factory(list)


@frozen
class Unreadable:
    what: str
    reason: str
    grant: str | None = None  # The privilege that would show it.


@frozen
class ClusterNode:
    role: str
    address: str
    version: str


@frozen
class EquippedNode(ClusterNode):
    """The hardware is that of its host, which other nodes may share."""

    cpu_cores: Count | None = None
    memory_bytes: Count | None = None


@frozen(kw_only=True)
class Cluster:
    """A TiDB cluster, as it was just before a window."""

    nodes: list[EquippedNode]
    config: dict[str, str]  # By role and key. Values that differ between nodes are all given.
    unreadable: list[Unreadable]
    dashboard: str | None  # The address of the PD that serves it.
    dashboard_links: dict[str, str] = Factory(dict)  # By page, for the measured seconds.


@frozen(kw_only=True)
class ServerActivity(ServerFigures):
    """The figures of the servers that took writes, over the measured seconds."""

    reading_every_s: Amount = 1.0
    observer_statements: Count = 0  # They have been taken off the server's count.
    blockers: list[Blocker] = Factory(list)  # Those seen most often.
    others: list[OtherStatement] = Factory(list)
    stalls: list[StallActivity] = Factory(list)
    nodes: list[ClusterNode] = Factory(list)  # Of a TiDB cluster.
    hosts: list[Host] = Factory(list)
    unreadable: list[Unreadable] = Factory(list)


@frozen
class Tuning:
    """A setting whose change may remove a cause."""

    scope: Literal["scenario", "server"]  # A dotted key, or a global variable.
    setting: str
    present: int | float  # Sizes are in bytes, and times in seconds.
    values: list[int | float]  # To try.


@frozen
class Diagnosis:
    code: str
    text: str  # The measured evidence, and what to try next.
    statement: str | None = None
    tuning: Tuning | None = None  # Only if the cure is a setting.
    # The address of a machine in `server_activity.hosts`.
    host: str | None = field(default=None, kw_only=True)
