"""`pressure.max_p90` and `pressure.max_p99`: one duration, or a table by transaction type."""

from typing import Any

from coordinator.scenario import values as read
from shared.workload.transaction_types import TransactionType

MaxLatency = float | dict[str, float] | None  # In seconds. A lone number is for all transactions.

ALL = "all"
LIMIT_KEYS = ("pressure.max_p90", "pressure.max_p99")
# Trade-Cleanup runs after the window.
LIMITED = (ALL, *(x.value for x in TransactionType if x is not TransactionType.TRADE_CLEANUP))
TYPES_CURE = f"A limit is for one of: {', '.join(LIMITED)}."

read_one_limit = read.duration(1e-6, 3600)


def read_max_latency(value: Any) -> MaxLatency:
    if not isinstance(value, dict):
        return float(read_one_limit(value))
    return dict(read.table_of(LIMITED, read_one_limit, lambda _: TYPES_CURE)(value))


def by_type(limit: MaxLatency) -> dict[str, float]:
    if isinstance(limit, dict):
        return limit
    return {ALL: limit} if limit else {}
