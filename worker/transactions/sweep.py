"""The open trades in a range of ids, for a market that takes over from a lost one."""

from shared.workload.transaction_types import TransactionType
from shared.world.trades import TRADE_TYPES
from worker.transactions.requests import SweepRequest
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    TEXT,
    Clock,
    Procedure,
    Statement,
    Transaction,
    require,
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


def sweep(request: SweepRequest, _clock: Clock) -> Transaction[list[OpenTrade]]:
    (trades,) = yield (OPEN_TRADES(request.first_id, request.stop_id),)
    for trade in trades:
        require(None not in trade and trade[2] in _TYPES, f"Trade {trade[0]} is no valid order.")
    return [(*trade[:-1], trade[-1] == "PNDG") for trade in trades]


SWEEP = Procedure(TransactionType.TRADE_CLEANUP, sweep)
