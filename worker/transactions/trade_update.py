"""Trade-Update: small corrections to past trades. Each one is undone by the next."""

from shared.world.reference import CASH_SETTLEMENT, MARGIN_SETTLEMENT
from worker.transactions.requests import TradeUpdateRequest
from worker.transactions.statement import (
    INT,
    TEXT,
    Call,
    Clock,
    Statement,
    Transaction,
    exactly,
    require,
)
from worker.transactions.trade_reads import (
    OF_SYMBOL,
    Details,
    TradesById,
    first_in_period,
    trades_of_account,
)

NAME = Statement(
    "trade_update.f1.name",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT t_exec_name FROM trade WHERE t_id = {trade:int} FOR UPDATE",
)
SET_NAME = Statement(
    "trade_update.f1.set_name",
    expect=exactly(1),
    sql="UPDATE trade SET t_exec_name = {name:text} WHERE t_id = {trade:int}",
)
BY_ID = TradesById("trade_update.f1")

ACCOUNT_TRADES = trades_of_account("trade_update.f2")
CASH_TYPE = Statement(
    "trade_update.f2.cash_type",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT se_cash_type FROM settlement WHERE se_t_id = {trade:int} FOR UPDATE",
)
SET_CASH_TYPE = Statement(
    "trade_update.f2.set_cash_type",
    expect=exactly(1),
    sql="UPDATE settlement SET se_cash_type = {cash_type:text} WHERE se_t_id = {trade:int}",
)
ACCOUNT_DETAILS = Details("trade_update.f2")

SYMBOL_TRADES = first_in_period(
    "trade_update.f3.trades",
    OF_SYMBOL,
    reads=[INT, INT, INT, TEXT, TEXT],
    columns="""
    t_id, t_is_cash, t_qty, tt_name, s_name, t_ca_id, t_exec_name, t_trade_price, t_dts, t_tt_id""",
    joins="LEFT JOIN trade_type ON tt_id = t_tt_id LEFT JOIN security ON s_symb = t_s_symb",
)
CASH_NAME = Statement(
    "trade_update.f3.cash_name",
    expect=exactly(1),
    reads=[TEXT],
    sql="SELECT ct_name FROM cash_transaction WHERE ct_t_id = {trade:int} FOR UPDATE",
)
SET_CASH_NAME = Statement(
    "trade_update.f3.set_cash_name",
    expect=exactly(1),
    sql="UPDATE cash_transaction SET ct_name = {name:text} WHERE ct_t_id = {trade:int}",
)
SYMBOL_DETAILS = Details("trade_update.f3")

_CASH_LABELS = CASH_SETTLEMENT, "Cash"
_MARGIN_LABELS = MARGIN_SETTLEMENT, "Margin Account"


def trade_update(request: TradeUpdateRequest, _clock: Clock) -> Transaction[None]:
    return _FRAMES[request.frame](request)


def _executor_names(request: TradeUpdateRequest) -> Transaction[None]:
    trades = sorted(request.trade_ids)  # One locking order for all sessions.
    names = yield [NAME(trade) for trade in trades]
    updates = [
        SET_NAME(name.replace(" X ", " ") if " X " in name else name.replace(" ", " X ", 1), trade)
        for trade, [(name,)] in zip(trades, names, strict=True)
    ]
    yield from BY_ID.read(trades, after=updates)


def _cash_types(request: TradeUpdateRequest) -> Transaction[None]:
    (trades,) = yield (ACCOUNT_TRADES(request.account_id, request.start_ms, request.end_ms),)
    if not trades:
        return
    cash_types = yield [CASH_TYPE(trade) for trade, _ in trades]
    updates = []
    for (trade, is_cash), [(cash_type,)] in zip(trades, cash_types, strict=True):
        usual, other = _CASH_LABELS if is_cash else _MARGIN_LABELS
        updates.append(SET_CASH_TYPE(other if cash_type == usual else usual, trade))
    yield updates + ACCOUNT_DETAILS.of(trades)


def _cash_names(request: TradeUpdateRequest) -> Transaction[None]:
    (trades,) = yield (SYMBOL_TRADES(request.symbol, request.start_ms, request.end_ms),)
    if not trades:
        return
    details = SYMBOL_DETAILS
    cash_trades = [trade for trade in trades if trade[1]]
    names = yield [
        *[CASH_NAME(trade[0]) for trade in cash_trades],
        *[details.settlement(trade[0]) for trade in trades],
    ]
    calls: list[Call] = []
    for cash_trade, [(name,)] in zip(cash_trades, names[: len(cash_trades)], strict=True):
        trade, _, quantity, type_name, security_name = cash_trade
        require(type_name and security_name, "a trade lacks its type or its security")
        shares = "Shares" if " shares of " in (name or "") else "shares"
        name = f"{type_name} {quantity} {shares} of {security_name}"
        calls += SET_CASH_NAME(name, trade), details.cash(trade)
    yield calls + [details.history(trade[0]) for trade in trades]


_FRAMES = {1: _executor_names, 2: _cash_types, 3: _cash_names}
