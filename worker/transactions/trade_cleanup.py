"""The trades in a range of ids that are still open: Trade-Cleanup, and a market's sweep."""

from shared.workload.transaction_types import TransactionType
from shared.world.trades import TRADE_TYPES
from worker.transactions.requests import Stamp, SweepRequest, TradeCleanupRequest
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    TEXT,
    TIME,
    Clock,
    Procedure,
    Statement,
    Transaction,
    require,
)
from worker.transactions.trade_steps import add_history, set_status

PENDING = Statement(
    "trade_cleanup.f1.pending",
    expect=ANY_NUMBER,
    reads=[INT, TIME],
    sql="""
    SELECT STRAIGHT_JOIN tr_t_id, t_dts
    FROM trade_request FORCE INDEX (PRIMARY) JOIN trade ON t_id = tr_t_id
    WHERE tr_t_id >= {first:int} AND tr_t_id < {stop:int} ORDER BY tr_t_id FOR UPDATE""",
)
SUBMITTED = Statement(
    "trade_cleanup.f1.submitted",
    expect=ANY_NUMBER,
    reads=[INT, TIME],
    sql="""
    SELECT t_id, t_dts FROM trade
    WHERE t_id >= {first:int} AND t_id < {stop:int} AND t_st_id = 'SBMT'
    ORDER BY t_id FOR UPDATE""",
)
CANCEL = set_status("trade_cleanup.f1.cancel", "CNCL")
HISTORY = add_history("trade_cleanup.f1.history")
CLEAR = Statement(
    "trade_cleanup.f1.clear",
    expect=ANY_NUMBER,
    sql="DELETE FROM trade_request WHERE tr_t_id >= {first:int} AND tr_t_id < {stop:int}",
)
# Trade id, symbol, type, quantity, bid, and whether it waits for a price.
OpenTrade = tuple[int, str, str, int, int, bool]

_TYPES = frozenset(kind.id for kind in TRADE_TYPES)

OPEN_TRADES = Statement(
    "sweep.open_trades",
    expect=ANY_NUMBER,
    reads=[INT, TEXT, TEXT, INT, MONEY, TEXT],
    sql="""
    SELECT t_id, t_s_symb, t_tt_id, t_qty, t_bid_price, t_st_id FROM trade
    WHERE t_id >= {first:int} AND t_id < {stop:int} AND t_st_id IN ('PNDG', 'SBMT')
    ORDER BY t_id""",
)


def trade_cleanup(request: TradeCleanupRequest, clock: Clock) -> Transaction[int]:
    request.stamp = None
    ids = request.first_id, request.stop_id
    pending, submitted = yield PENDING(*ids), SUBMITTED(*ids)

    now = clock.now_ms()
    calls = [HISTORY(trade, max(now, last_ms), "SBMT") for trade, last_ms in pending]
    for trade, last_ms in (*pending, *submitted):
        at_ms = max(now, last_ms)
        calls += CANCEL(at_ms, trade), HISTORY(trade, at_ms, "CNCL")
        if request.stamp is None or last_ms < request.stamp.previous_ms:
            request.stamp = Stamp(trade, "CNCL", at_ms, last_ms)
    *_, cleared = yield [*calls, CLEAR(*ids)]
    require(cleared == len(pending), "a waiting order lacks its trade, or came during cleanup")
    return len(pending) + len(submitted)


def sweep(request: SweepRequest, _clock: Clock) -> Transaction[list[OpenTrade]]:
    """The open trades, for a market that takes over from a lost one."""
    (trades,) = yield (OPEN_TRADES(request.first_id, request.stop_id),)
    for trade in trades:
        require(None not in trade and trade[2] in _TYPES, f"Trade {trade[0]} is no valid order.")
    return [(*trade[:-1], trade[-1] == "PNDG") for trade in trades]


SWEEP = Procedure(TransactionType.TRADE_CLEANUP, sweep)
