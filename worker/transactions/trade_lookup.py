"""Trade-Lookup: past trades, found in one of four ways."""

from worker.transactions.requests import TradeLookupRequest
from worker.transactions.statement import INT, TEXT, Clock, Statement, Transaction, between, require
from worker.transactions.trade_reads import (
    OF_SYMBOL,
    Details,
    TradesById,
    first_in_period,
    trades_of_account,
)

BY_ID = TradesById("trade_lookup.f1")

ACCOUNT_TRADES = trades_of_account("trade_lookup.f2")
ACCOUNT_DETAILS = Details("trade_lookup.f2")

SYMBOL_TRADES = first_in_period(
    "trade_lookup.f3.trades",
    OF_SYMBOL,
    reads=[INT, INT],
    columns="t_id, t_is_cash, t_ca_id, t_exec_name, t_trade_price, t_qty, t_dts, t_tt_id",
)
SYMBOL_DETAILS = Details("trade_lookup.f3")

FIRST_TRADE = Statement(
    "trade_lookup.f4.trade",
    expect=between(0, 1),
    reads=[INT, TEXT],
    sql="""
    SELECT t_id, t_st_id FROM trade FORCE INDEX (i_t_ca_id_dts)
    WHERE t_ca_id = {account:int} AND t_dts >= {start:time} ORDER BY t_dts, t_id LIMIT 1""",
)
LOTS = Statement(
    "trade_lookup.f4.lots",
    expect=between(0, 20),
    sql="""
    SELECT STRAIGHT_JOIN lot.hh_h_t_id, lot.hh_t_id, lot.hh_before_qty, lot.hh_after_qty
    FROM holding_history AS touched
    JOIN holding_history AS lot ON lot.hh_h_t_id = touched.hh_h_t_id
    WHERE touched.hh_t_id = {trade:int} LIMIT 20""",
)


def trade_lookup(request: TradeLookupRequest, _clock: Clock) -> Transaction[None]:
    return _FRAMES[request.frame](request)


def _by_id(request: TradeLookupRequest) -> Transaction[None]:
    return BY_ID.read(request.trade_ids)


def _by_account(request: TradeLookupRequest) -> Transaction[None]:
    (trades,) = yield (ACCOUNT_TRADES(request.account_id, request.start_ms, request.end_ms),)
    if trades:
        yield ACCOUNT_DETAILS.of(trades)


def _by_symbol(request: TradeLookupRequest) -> Transaction[None]:
    (trades,) = yield (SYMBOL_TRADES(request.symbol, request.start_ms, request.end_ms),)
    if trades:
        yield SYMBOL_DETAILS.of(trades)


def _lots_of_first_trade(request: TradeLookupRequest) -> Transaction[None]:
    (found,) = yield (FIRST_TRADE(request.account_id, request.start_ms),)
    if found:
        [(trade, status)] = found
        (changes,) = yield (LOTS(trade),)
        require(changes or status != "CMPT", "a completed trade touched no lot")


_FRAMES = {1: _by_id, 2: _by_account, 3: _by_symbol, 4: _lots_of_first_trade}
