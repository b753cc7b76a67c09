"""What the workers counted, against what the database holds."""

from collections.abc import Mapping

from attrs import frozen

from coordinator.audit.checks import Check, CheckResult
from shared.facts import Bound, Fact

RESULTS_FOR_A_FEED = 10
_NONE = Bound.exactly(0)


@frozen
class Tally(Check):
    measure: str  # The database's figure, which must be the sum of `facts`.
    facts: tuple[Fact, ...]


_TALLIES = (
    Tally(
        "orders_stored",
        "The run's trades number the committed Trade-Orders.",
        "walked",
        (Fact.ORDERS_COMMITTED,),
    ),
    Tally(
        "order_ids",
        "The run's trade ids, less the first, total those of the committed orders.",
        "id_total",
        (Fact.ORDER_ID_TOTAL,),
    ),
    Tally("order_sides", "The run's sells are as many as ordered.", "sells", (Fact.SELL_ORDERS,)),
    Tally(
        "buy_quantity",
        "The run's buys are for as many shares as ordered.",
        "buy_quantity",
        (Fact.BUY_QUANTITY,),
    ),
    Tally(
        "sell_quantity",
        "The run's sells are for as many shares as ordered.",
        "sell_quantity",
        (Fact.SELL_QUANTITY,),
    ),
    Tally(
        "fills_stored",
        "The run's completed trades number the filled Trade-Results.",
        "completed",
        (Fact.RESULTS_FILLED,),
    ),
    Tally(
        "sell_fills_stored",
        "The run's completed sells number the Trade-Results that filled a sell.",
        "completed_sells",
        (Fact.SELLS_FILLED,),
    ),
    Tally(
        "fills_credited_to_brokers",
        "The total of b_num_trades rose by the filled Trade-Results.",
        "broker_trades",
        (Fact.RESULTS_FILLED,),
    ),
    Tally(
        "cancellations_stored",
        "The run's cancelled trades number the uncovered sells plus those of Trade-Cleanup.",
        "cancelled",
        (Fact.RESULTS_CANCELLED, Fact.CLEANUP_CANCELLED),
    ),
    Tally(
        "ticker_volume",
        "The total of lt_vol rose by the quantities of the committed ticker entries.",
        "volume",
        (Fact.TICKER_QUANTITY,),
    ),
)
_BUYS_CANCELLED = Check("buys_cancelled_by_cleanup", "Only Trade-Cleanup cancels a buy.")
_FEED_RATE = Check("feed_rate", "Each ticker sends a Market-Feed for every ten Trade-Results.")
_FEEDS_COMMITTED = Check("feeds_committed", "No Market-Feed commits without having been sent.")
TALLY_CHECKS = (*_TALLIES, _BUYS_CANCELLED, _FEED_RATE, _FEEDS_COMMITTED)


def judge_tallies(
    measures: Mapping[str, int], facts: Mapping[Fact, Bound], tickers: int
) -> list[CheckResult]:
    def counted(*names: Fact) -> Bound:
        return sum((facts.get(name, _NONE) for name in names), _NONE)

    def stored(check: Check, measure: str, allowed: Bound) -> CheckResult:
        return _judge(check, "The database has", Bound.exactly(measures[measure]), allowed)

    by_cleanup = Bound(0, counted(Fact.CLEANUP_CANCELLED).high)
    feeds = counted(Fact.FEEDS_SENT)
    return [
        *(stored(tally, tally.measure, counted(*tally.facts)) for tally in _TALLIES),
        stored(_BUYS_CANCELLED, "cancelled_buys", by_cleanup),
        _judge(_FEED_RATE, "Sent:", feeds, _feeds_due(counted(Fact.RESULTS_SENT), tickers)),
        _judge(_FEEDS_COMMITTED, "Committed:", counted(Fact.FEEDS_COMMITTED), Bound(0, feeds.high)),
    ]


def _feeds_due(results: Bound, tickers: int) -> Bound:
    """Each ticker may end up to nine results into its next feed."""
    fed = max(0, results.low - tickers * (RESULTS_FOR_A_FEED - 1))
    most = None if results.high is None else results.high // RESULTS_FOR_A_FEED
    return Bound(-(-fed // RESULTS_FOR_A_FEED), most)


def _judge(check: Check, label: str, found: Bound, allowed: Bound) -> CheckResult:
    lowest_shared = max(found.low, allowed.low)
    passed = lowest_shared in found and lowest_shared in allowed
    return check.result(passed, f"{label} {found}; the workers' tallies give {allowed}.")
