"""A window's queries: the user's own, and the built-in analytics."""

from attrs import Factory, frozen

from coordinator.evidence.values import Amount, Count


@frozen(kw_only=True)
class QueryRecord:
    """How a query ran. Its count and its latency are among the window's `transactions`."""

    weight: Count | None  # None if it has sessions, and so stays out of the headline figures.
    sessions: Count | None  # The analytic queries all share theirs.
    rate: Amount | None
    writes: bool
    statements: list[str]  # Their ids.
    addresses: list[str] = Factory(list)  # Of its own URL.
    on_target: bool = True  # Its work fell on a server of the target's.
    cut_off: Count = 0  # Executions that were still running at the end, and were killed.
    engines: list[str] = Factory(list)  # On TiDB, those that its plans read, such as tiflash.


@frozen(kw_only=True)
class AnalyticQuery:
    name: str
    checks_invariant: bool
    count: Count
    p50_ms: Amount | None
    max_ms: Amount | None
    engines: list[str]  # On TiDB, those that its plan reads.


@frozen
class Staleness:
    """For how long, as a query was sent, a trade that its answer lacks had been acknowledged."""

    median: Amount | None = None
    max: Amount | None = None
    reason: str | None = None  # Why there are no figures.


@frozen(kw_only=True)
class Analytics:
    sessions: Count
    queries_per_hour: Amount  # Of all its sessions together.
    queries: list[AnalyticQuery]
    staleness_seconds: Staleness
