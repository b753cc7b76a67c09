"""What to beware of in a window whose reads went to replicas."""

from collections.abc import Iterator

from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.window import AddressFigures, WindowResult
from shared.base.finding_codes import Code
from shared.base.phrases import counted

MOST_LAG_S = 5.0
LEAST_LAG_S = 1.0  # The readings are half a second apart.
_ENOUGH_TO_MEASURE = 10  # Trade-Results, by which lag is measured.


def replica_warnings(window: WindowResult) -> Iterator[Finding]:
    for each in window.addresses:
        if each.role == "replica":
            yield from _row_warnings(each)
            yield from _lag_warnings(each, window)


def _row_warnings(replica: AddressFigures) -> Iterator[Finding]:
    reads = counted(replica.stale_reads, "read")
    if replica.not_counted:
        yield warning(
            Code.REPLICA_NOT_CHECKED,
            f"On replica {replica.address}, {reads} failed a row check that the primary then "
            "passed. Its rows could not be counted afterwards, so it may have been behind, or have "
            f"lost rows. {replica.not_counted}",
        )
    elif replica.stale_reads and not replica.missing_rows:
        yield warning(
            Code.STALE_READS,
            f"Replica {replica.address} was behind for {reads}, which the primary then answered.",
        )


def _lag_warnings(replica: AddressFigures, window: WindowResult) -> Iterator[Finding]:
    """A short window has a lower limit, since even a replica that has stopped can lag no longer."""
    seconds, lag_s = window.throughput.elapsed_seconds, replica.highest_lag_s
    limit_s = max(LEAST_LAG_S, min(MOST_LAG_S, seconds / 2))
    if lag_s is not None and lag_s > limit_s:
        yield warning(
            Code.REPLICA_LAGGING,
            f"Replica {replica.address} was up to {lag_s:g} s behind the primary, past the "
            f"{limit_s:g} s that this window allows. It answered from old data, and was spared "
            "work that keeping up would take. See that its replication runs.",
        )
    results = window.throughput.trade_results_per_second * seconds
    is_measurable = replica.transactions and results >= _ENOUGH_TO_MEASURE and seconds > 2
    if lag_s is None and is_measurable:
        yield warning(
            Code.REPLICA_NOT_CHECKED,
            f"Replica {replica.address} answered reads, but its lag could not be measured.",
        )
