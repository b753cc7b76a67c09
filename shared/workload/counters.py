"""What workers count as they work. The audit holds the database to these numbers."""

from enum import StrEnum

from attrs import frozen


class WorkloadCounter(StrEnum):
    TOKENS_CONSUMED = "tokens_consumed"
    TOKENS_HANDLED = "tokens_handled"  # Their transaction ended, well or not.
    TOKENS_DROPPED = "tokens_dropped"  # Open loop: due, but never started.
    ORDERS_COMMITTED = "orders_committed"
    ORDERS_ROLLED_BACK = "orders_rolled_back"
    ORDER_ID_TOTAL = "order_id_total"  # Over committed orders, each id less the run's first.
    BUY_QUANTITY = "buy_quantity"
    SELL_QUANTITY = "sell_quantity"
    SELL_ORDERS = "sell_orders"
    ORDERS_SENT = "orders_sent"
    ORDERS_RECEIVED = "orders_received"
    ORDERS_TRIGGERED = "orders_triggered"
    ORDERS_SWEPT = "orders_swept"  # Found open in the database after a shard moved.
    RESULTS_SENT = "results_sent"
    RESULTS_FILLED = "results_filled"
    RESULTS_CANCELLED = "results_cancelled"  # Insufficient position.
    RESULTS_REPEATED = "results_repeated"  # The trade was no longer submitted: nothing written.
    SELLS_FILLED = "sells_filled"
    FEEDS_SENT = "feeds_sent"
    FEEDS_COMMITTED = "feeds_committed"
    TICKER_QUANTITY = "ticker_quantity"  # Over committed feeds.
    CLEANUP_CANCELLED = "cleanup_cancelled"


@frozen
class Bound:
    """A count: exact if low equals high, and open above if a lost worker took the rest along."""

    low: int
    high: int | None

    @classmethod
    def exactly(cls, count: int) -> "Bound":
        return cls(count, count)

    def __add__(self, other: "Bound") -> "Bound":
        high = None if self.high is None or other.high is None else self.high + other.high
        return Bound(self.low + other.low, high)

    def __contains__(self, count: int) -> bool:
        return self.low <= count and (self.high is None or count <= self.high)

    def __str__(self) -> str:
        if self.high is None:
            return f"at least {self.low:,}"
        return f"{self.low:,}" if self.low == self.high else f"{self.low:,} to {self.high:,}"
