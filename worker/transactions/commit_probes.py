"""Whether a commit landed, when the connection was lost before the server could say."""

from worker.transactions.requests import (
    MarketFeedRequest,
    Stamp,
    TradeCleanupRequest,
    TradeOrderRequest,
    TradeResultRequest,
)
from worker.transactions.statement import TIME, Statement, Transaction, between

# Taking the lock waits out a commit that is still under way.
TRADE = Statement(
    "commit_probe.trade",
    expect=between(0, 1),
    sql="SELECT t_id FROM trade WHERE t_id = {trade:int} FOR UPDATE",
)
STATUS = Statement(
    "commit_probe.status",
    expect=between(0, 1),
    reads=[TIME],
    sql="""
    SELECT th_dts FROM trade_history
    WHERE th_t_id = {trade:int} AND th_st_id = {status:text} FOR UPDATE""",
)


def order_landed(request: TradeOrderRequest, _outcome: object) -> Transaction[bool]:
    """No id is used twice, and no trade is ever deleted."""
    (found,) = yield (TRADE(request.trade_id),)
    return bool(found)


def settling_landed(
    request: TradeResultRequest | TradeCleanupRequest, _outcome: object
) -> Transaction[bool | None]:
    if request.stamp is None:
        return True  # Nothing was written, so nothing can be lost.
    return (yield from _stamp_landed(request.stamp))


def feed_landed(request: MarketFeedRequest, _outcome: object) -> Transaction[bool | None]:
    if request.stamp is None:
        return None  # It wrote only prices, which the next feed overwrites.
    return (yield from _stamp_landed(request.stamp))


def _stamp_landed(stamp: Stamp) -> Transaction[bool | None]:
    """History rows never change, and their time tells this session's from a later one's."""
    _, reached = yield TRADE(stamp.trade_id), STATUS(stamp.trade_id, stamp.status)
    if not reached or reached[0][0] != stamp.at_ms:
        return False
    # Every session whose clock is behind the previous status writes this very time.
    return None if stamp.at_ms == stamp.previous_ms else True
