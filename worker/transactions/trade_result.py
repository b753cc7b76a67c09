"""Trade-Result: the market has filled an order. Move the shares, and settle the money.

The account's lock guards its positions, absent ones too, so no gap lock is needed.
"""

from shared.world.calendar import DAY_MS
from shared.world.money import (
    EXEMPT,
    SETTLEMENT_DAYS,
    commission_cents,
    settlement_cents,
    tax_cents,
)
from shared.world.reference import CASH_SETTLEMENT, MARGIN_SETTLEMENT
from worker.transactions.requests import Settled, Stamp, TradeResultRequest
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    TEXT,
    TIME,
    Call,
    Clock,
    Statement,
    Transaction,
    between,
    exactly,
    require,
)
from worker.transactions.trade_steps import (
    LOTS_SQL,
    POSITION_SQL,
    LotChange,
    add_history,
    close_lots,
    commission_rate,
    set_status,
    tax_rate,
)

TRADE = Statement(
    "trade_result.f1.trade",
    expect=exactly(1),
    reads=[TEXT, TIME, INT, TEXT, TEXT, INT, MONEY, INT, INT],
    sql="""
    SELECT t_st_id, t_dts, t_ca_id, t_tt_id, t_s_symb, t_qty, t_chrg, t_lifo, t_is_cash
    FROM trade WHERE t_id = {trade:int} FOR UPDATE""",
)
TYPE = Statement(
    "trade_result.f1.type",
    expect=exactly(1),
    reads=[TEXT, INT],
    sql="SELECT tt_name, tt_is_sell, tt_is_mrkt FROM trade_type WHERE tt_id = {type:text}",
)
POSITION = Statement(
    "trade_result.f1.position", expect=between(0, 1), reads=[INT], sql=POSITION_SQL + " FOR UPDATE"
)

ACCOUNT = Statement(
    "trade_result.f2.account",
    expect=exactly(1),
    reads=[INT, INT, INT],
    sql="""
    SELECT ca_b_id, ca_c_id, ca_tax_st FROM customer_account
    WHERE ca_id = {account:int} FOR UPDATE""",
)
LOTS = Statement(
    "trade_result.f2.lots", expect=ANY_NUMBER, reads=[INT, INT, MONEY], sql=LOTS_SQL + " FOR UPDATE"
)
CANCEL = set_status("trade_result.f2.cancel", "CNCL")
CANCEL_HISTORY = add_history("trade_result.f2.cancel_history")
SUMMARY_INSERT = Statement(
    "trade_result.f2.summary_insert",
    expect=exactly(1),
    sql="""
    INSERT INTO holding_summary (hs_ca_id, hs_s_symb, hs_qty)
    VALUES ({account:int}, {symbol:text}, {shares:int})""",
)
SUMMARY_UPDATE = Statement(
    "trade_result.f2.summary_update",
    expect=exactly(1),
    sql="""
    UPDATE holding_summary SET hs_qty = {shares:int}
    WHERE hs_ca_id = {account:int} AND hs_s_symb = {symbol:text}""",
)
SUMMARY_DELETE = Statement(
    "trade_result.f2.summary_delete",
    expect=exactly(1),
    sql="DELETE FROM holding_summary WHERE hs_ca_id = {account:int} AND hs_s_symb = {symbol:text}",
)
LOT_HISTORY = Statement(
    "trade_result.f2.lot_history",
    expect=exactly(1),
    sql="""
    INSERT INTO holding_history (hh_h_t_id, hh_t_id, hh_before_qty, hh_after_qty)
    VALUES ({lot:int}, {trade:int}, {before:int}, {after:int})""",
)
LOT_REDUCE = Statement(
    "trade_result.f2.lot_reduce",
    expect=exactly(1),
    sql="UPDATE holding SET h_qty = {shares:int} WHERE h_t_id = {lot:int}",
)
LOT_DELETE = Statement(
    "trade_result.f2.lot_delete",
    expect=exactly(1),
    sql="DELETE FROM holding WHERE h_t_id = {lot:int}",
)
LOT_INSERT = Statement(
    "trade_result.f2.lot_insert",
    expect=exactly(1),
    sql="""
    INSERT INTO holding (h_t_id, h_ca_id, h_s_symb, h_dts, h_price, h_qty)
    VALUES ({trade:int}, {account:int}, {symbol:text}, {now:time}, {price:money}, {shares:int})""",
)

TAX_RATE = tax_rate("trade_result.f3.tax_rate")
SET_TAX = Statement(
    "trade_result.f3.tax",
    expect=exactly(1),
    sql="UPDATE trade SET t_tax = {tax:money} WHERE t_id = {trade:int}",
)

SECURITY = Statement(
    "trade_result.f4.security",
    expect=exactly(1),
    reads=[TEXT, TEXT],
    sql="SELECT s_ex_id, s_name FROM security WHERE s_symb = {symbol:text}",
)
TIER = Statement(
    "trade_result.f4.tier",
    expect=exactly(1),
    reads=[INT],
    sql="SELECT c_tier FROM customer WHERE c_id = {customer:int}",
)
COMMISSION = commission_rate("trade_result.f4.commission")

COMPLETE = Statement(
    "trade_result.f5.trade",
    expect=exactly(1),
    sql="""
    UPDATE trade SET t_st_id = 'CMPT', t_dts = {now:time}, t_trade_price = {price:money},
        t_comm = {commission:money}
    WHERE t_id = {trade:int}""",
)
HISTORY = add_history("trade_result.f5.history")
PAY_BROKER = Statement(
    "trade_result.f5.broker",
    expect=exactly(1),
    sql="""
    UPDATE broker
    SET b_comm_total = b_comm_total + {commission:money}, b_num_trades = b_num_trades + 1
    WHERE b_id = {broker:int}""",
)

SETTLEMENT = Statement(
    "trade_result.f6.settlement",
    expect=exactly(1),
    sql="""
    INSERT INTO settlement (se_t_id, se_cash_type, se_cash_due_date, se_amt)
    VALUES ({trade:int}, {cash_type:text}, {due:date}, {amount:money})""",
)
CREDIT = Statement(
    "trade_result.f6.credit",
    expect=exactly(1),
    sql="UPDATE customer_account SET ca_bal = ca_bal + {amount:money} WHERE ca_id = {account:int}",
)
CASH = Statement(
    "trade_result.f6.cash",
    expect=exactly(1),
    sql="""
    INSERT INTO cash_transaction (ct_t_id, ct_dts, ct_amt, ct_name)
    VALUES ({trade:int}, {now:time}, {amount:money}, {name:text})""",
)
BALANCE = Statement(
    "trade_result.f6.balance",
    expect=exactly(1),
    sql="SELECT ca_bal FROM customer_account WHERE ca_id = {account:int}",
)


def trade_result(request: TradeResultRequest, clock: Clock) -> Transaction[Settled]:
    trade, price = request.trade_id, request.price_cents
    request.stamp = None

    # Frame 1: the order and its position, under lock.
    [[order]] = yield (TRADE(trade),)
    status, submitted_ms, account, trade_type, symbol, quantity, charge, is_lifo, is_cash = order
    if status != "SBMT":
        return Settled.REPEATED
    [(type_name, is_sell)], [(broker, customer, tax_status)], summary = yield (
        TYPE(trade_type),
        ACCOUNT(account),
        POSITION(account, symbol),
    )
    position = summary[0][0] if summary else 0
    shares = -quantity if is_sell else quantity

    # Frame 2: the lots that it closes. Frame 4's first reads share the trip.
    calls = [SECURITY(symbol), TIER(customer)]
    if is_sell or position < 0:
        [(exchange, security_name)], [(tier,)], lots = yield [*calls, LOTS(account, symbol)]
        require(sum(lot[1] for lot in lots) == position, "the lots do not add up to the position")
    else:
        [(exchange, security_name)], [(tier,)] = yield calls
        lots = ()
    now = max(clock.now_ms(), submitted_ms)
    if is_sell and position < quantity:
        request.stamp = Stamp(trade, "CNCL", now, submitted_ms)
        yield CANCEL(now, trade), CANCEL_HISTORY(trade, now, "CNCL")
        return Settled.CANCELLED
    changes, gain, left_over = close_lots(lots, shares, price, is_lifo)
    writes = [_move_position(account, symbol, position, shares), *_change_lots(trade, changes)]
    if left_over:
        writes += (
            LOT_HISTORY(trade, trade, 0, left_over),
            LOT_INSERT(trade, account, symbol, now, price, left_over),
        )

    # Frames 3 and 4: tax and commission.
    find_rate, tax = COMMISSION(tier, trade_type, exchange, quantity), 0
    if gain > 0 and tax_status != EXEMPT:
        [(rate,)], [(total_rate,)] = yield find_rate, TAX_RATE(customer)
        require(total_rate, "the customer has no tax rate")
        tax = tax_cents(gain, total_rate, tax_status)
        writes.append(SET_TAX(tax, trade))
    else:
        [[(rate,)]] = yield (find_rate,)
    require(rate > 0, "the commission rate is not above zero")
    commission = commission_cents(quantity * price, rate)

    # Frames 5 and 6: complete and settle. Many accounts share a broker, so its lock comes last.
    amount = settlement_cents(is_sell, quantity * price, charge, commission, tax, tax_status)
    cash_type = CASH_SETTLEMENT if is_cash else MARGIN_SETTLEMENT
    writes += (
        COMPLETE(now, price, commission, trade),
        HISTORY(trade, now, "CMPT"),
        SETTLEMENT(trade, cash_type, now // DAY_MS + SETTLEMENT_DAYS, amount),
    )
    if is_cash:
        name = f"{type_name} {quantity} shares of {security_name}"
        writes += CREDIT(amount, account), CASH(trade, now, amount, name)
    writes += BALANCE(account), PAY_BROKER(commission, broker)
    request.stamp = Stamp(trade, "CMPT", now, submitted_ms)
    yield writes
    return Settled.FILLED


def _move_position(account: int, symbol: str, position: int, shares: int) -> Call:
    if not position:
        return SUMMARY_INSERT(account, symbol, shares)
    if position + shares:
        return SUMMARY_UPDATE(position + shares, account, symbol)
    return SUMMARY_DELETE(account, symbol)


def _change_lots(trade: int, changes: list[LotChange]) -> list[Call]:
    calls: list[Call] = []
    for lot, before, after in changes:
        change = LOT_REDUCE(after, lot) if after else LOT_DELETE(lot)
        calls += LOT_HISTORY(lot, trade, before, after), change
    return calls
