"""What the workers counted, against what the database holds."""

from collections.abc import Mapping

from attrs import frozen

from coordinator.audit.walk import AuditCheck
from coordinator.evidence.values import CheckResult
from shared.workload.counters import Bound, WorkloadCounter

RESULTS_FOR_A_FEED = 10
_NONE = Bound.exactly(0)


@frozen
class Tally(AuditCheck):
    measure: str  # The database's figure, which must be the sum of `counters`.
    counters: tuple[WorkloadCounter, ...]


_TALLIES = (
    Tally(
        "orders_stored",
        "The run's trades number the committed Trade-Orders.",
        "walked",
        (WorkloadCounter.ORDERS_COMMITTED,),
    ),
    Tally(
        "order_ids",
        "The run's trade ids, less the first, total those of the committed orders.",
        "id_total",
        (WorkloadCounter.ORDER_ID_TOTAL,),
    ),
    Tally(
        "order_sides",
        "The run's sells are as many as ordered.",
        "sells",
        (WorkloadCounter.SELL_ORDERS,),
    ),
    Tally(
        "buy_quantity",
        "The run's buys are for as many shares as ordered.",
        "buy_quantity",
        (WorkloadCounter.BUY_QUANTITY,),
    ),
    Tally(
        "sell_quantity",
        "The run's sells are for as many shares as ordered.",
        "sell_quantity",
        (WorkloadCounter.SELL_QUANTITY,),
    ),
    Tally(
        "fills_stored",
        "The run's completed trades number the filled Trade-Results.",
        "completed",
        (WorkloadCounter.RESULTS_FILLED,),
    ),
    Tally(
        "sell_fills_stored",
        "The run's completed sells number the Trade-Results that filled a sell.",
        "completed_sells",
        (WorkloadCounter.SELLS_FILLED,),
    ),
    Tally(
        "fills_credited_to_brokers",
        "The total of b_num_trades rose by the filled Trade-Results.",
        "broker_trades",
        (WorkloadCounter.RESULTS_FILLED,),
    ),
    Tally(
        "cancellations_stored",
        "The run's cancelled trades number the uncovered sells plus those of Trade-Cleanup.",
        "cancelled",
        (WorkloadCounter.RESULTS_CANCELLED, WorkloadCounter.CLEANUP_CANCELLED),
    ),
    Tally(
        "ticker_volume",
        "The total of lt_vol rose by the quantities of the committed ticker entries.",
        "volume",
        (WorkloadCounter.TICKER_QUANTITY,),
    ),
)
_BUYS_CANCELLED = AuditCheck("buys_cancelled_by_cleanup", "Only Trade-Cleanup cancels a buy.")
_FEED_RATE = AuditCheck("feed_rate", "Each ticker sends a Market-Feed for every ten Trade-Results.")
_FEEDS_COMMITTED = AuditCheck("feeds_committed", "No Market-Feed commits without having been sent.")
TALLY_CHECKS = (*_TALLIES, _BUYS_CANCELLED, _FEED_RATE, _FEEDS_COMMITTED)


def judge_tallies(
    measures: Mapping[str, int], counters: Mapping[WorkloadCounter, Bound], tickers: int
) -> list[CheckResult]:
    def counted(*names: WorkloadCounter) -> Bound:
        return sum((counters.get(name, _NONE) for name in names), _NONE)

    def stored(check: AuditCheck, measure: str, allowed: Bound) -> CheckResult:
        return _judge(check, "The database has", Bound.exactly(measures[measure]), allowed)

    by_cleanup = Bound(0, counted(WorkloadCounter.CLEANUP_CANCELLED).high)
    feeds = counted(WorkloadCounter.FEEDS_SENT)
    return [
        *(stored(tally, tally.measure, counted(*tally.counters)) for tally in _TALLIES),
        stored(_BUYS_CANCELLED, "cancelled_buys", by_cleanup),
        _judge(
            _FEED_RATE, "Sent:", feeds, _feeds_due(counted(WorkloadCounter.RESULTS_SENT), tickers)
        ),
        _judge(
            _FEEDS_COMMITTED,
            "Committed:",
            counted(WorkloadCounter.FEEDS_COMMITTED),
            Bound(0, feeds.high),
        ),
    ]


def _feeds_due(results: Bound, tickers: int) -> Bound:
    """Each ticker may end up to nine results into its next feed."""
    fed = max(0, results.low - tickers * (RESULTS_FOR_A_FEED - 1))
    most = None if results.high is None else results.high // RESULTS_FOR_A_FEED
    return Bound(-(-fed // RESULTS_FOR_A_FEED), most)


def _judge(check: AuditCheck, label: str, found: Bound, allowed: Bound) -> CheckResult:
    lowest_shared = max(found.low, allowed.low)
    passed = lowest_shared in found and lowest_shared in allowed
    return check.result(passed, f"{label} {found}; the workers' tallies give {allowed}.")
