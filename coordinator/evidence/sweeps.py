"""A sweep's axes and cells."""

from attrs import frozen

from coordinator.evidence.values import Amount, Count


@frozen
class SweepAxis:
    key: str  # A dotted key, or "case".
    labels: list[str]  # Of its values.


@frozen(kw_only=True)
class SweepCell:
    """Its throughput and its p99 are geometric means over its valid windows."""

    name: str
    values: dict[str, object]  # By the key of each axis. A case is given by its name.
    x: Amount | None  # Of its case.
    windows: list[Count]  # The numbers of the valid ones.
    failure: str | None  # The first of any of its trials. Such a cell is never the best.
    statement_qps: Amount | None = None  # None without a valid window in which customers traded.
    interval: list[Amount] | None = None  # Of statement_qps. None if no cell was run twice.
    transactions_per_second: Amount | None = None
    p99_ms: Amount | None = None
    cause: str | None = None  # The code that most often led its windows' diagnoses.
    durable: bool | None = None  # False if a crash could have lost commits, or torn pages.
    past_limit: str | None = None  # How it missed a latency limit. It is then never the best.
    efficiency: Amount | None = None  # Its throughput for each x, as a share of the first case's.
    analytic_queries_per_hour: Amount | None = None
    staleness_seconds: Amount | None = None  # The median, of the analytic answers.
    trading_kept: Amount | None = None  # Its throughput, as a share of the next field's cell's.
    trading_against: Count | None = None  # The like cell with the fewest analytic sessions.
    analytics_kept: Amount | None = None  # Its queries an hour, as a share of the next's.
    analytics_against: Count | None = None  # The like cell with the fewest customer sessions.
