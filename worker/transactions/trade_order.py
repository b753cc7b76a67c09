"""Trade-Order: check an order, estimate what it will cost, and record it."""

from collections.abc import Callable
from functools import partial

from shared.workload.orders import Order
from shared.world.money import EXEMPT, commission_cents, tax_cents
from worker.transactions.requests import TradeOrderRequest
from worker.transactions.statement import (
    ANY_NUMBER,
    INT,
    MONEY,
    ROLLBACK,
    TEXT,
    Clock,
    Planned,
    Statement,
    Transaction,
    at_least,
    between,
    exactly,
    require,
)
from worker.transactions.trade_steps import (
    LOTS_SQL,
    POSITION_SQL,
    add_history,
    close_lots,
    commission_rate,
    tax_rate,
)

ACCOUNT = Statement(
    "trade_order.f1.account",
    expect=exactly(1),
    reads=[INT, INT, INT],
    sql="""
    SELECT ca_b_id, ca_c_id, ca_tax_st, ca_name FROM customer_account
    WHERE ca_id = {account:int}""",
)
CUSTOMER = Statement(
    "trade_order.f1.customer",
    expect=exactly(1),
    reads=[INT, TEXT, TEXT, TEXT],
    sql="SELECT c_tier, c_f_name, c_l_name, c_tax_id FROM customer WHERE c_id = {customer:int}",
)
BROKER = Statement(
    "trade_order.f1.broker",
    expect=exactly(1),
    sql="SELECT b_name FROM broker WHERE b_id = {broker:int}",
)

PERMISSION = Statement(
    "trade_order.f2.permission",
    expect=exactly(1),
    sql="""
    SELECT ap_acl FROM account_permission WHERE ap_ca_id = {account:int}
        AND ap_f_name = {first_name:text} AND ap_l_name = {last_name:text}
        AND ap_tax_id = {tax_id:text}""",
)

COMPANY_BY_NAME = Statement(
    "trade_order.f3.company_by_name",
    expect=exactly(1),
    reads=[INT],
    sql="SELECT co_id FROM company WHERE co_name = {name:text}",
)
SECURITY_BY_ISSUE = Statement(
    "trade_order.f3.security_by_issue",
    expect=exactly(1),
    reads=[TEXT, TEXT],
    sql="""
    SELECT s_symb, s_ex_id, s_name FROM security
    WHERE s_co_id = {company:int} AND s_issue = {issue:text}""",
)
SECURITY_BY_SYMBOL = Statement(
    "trade_order.f3.security_by_symbol",
    expect=exactly(1),
    reads=[INT, TEXT],
    sql="SELECT s_co_id, s_ex_id, s_name FROM security WHERE s_symb = {symbol:text}",
)
COMPANY_BY_ID = Statement(
    "trade_order.f3.company_by_id",
    expect=exactly(1),
    sql="SELECT co_name FROM company WHERE co_id = {company:int}",
)
PRICE = Statement(
    "trade_order.f3.price",
    expect=exactly(1),
    reads=[MONEY],
    sql="SELECT lt_price FROM last_trade WHERE lt_s_symb = {symbol:text}",
)
TYPE = Statement(
    "trade_order.f3.type",
    expect=exactly(1),
    reads=[INT, INT],
    sql="SELECT tt_is_mrkt, tt_is_sell FROM trade_type WHERE tt_id = {type:text}",
)
POSITION = Statement("trade_order.f3.position", expect=between(0, 1), reads=[INT], sql=POSITION_SQL)
LOTS = Statement("trade_order.f3.lots", expect=at_least(1), reads=[INT, INT, MONEY], sql=LOTS_SQL)
TAX_RATE = tax_rate("trade_order.f3.tax_rate")
COMMISSION = commission_rate("trade_order.f3.commission")
CHARGE = Statement(
    "trade_order.f3.charge",
    expect=exactly(1),
    reads=[MONEY],
    sql="SELECT ch_chrg FROM charge WHERE ch_c_tier = {tier:int} AND ch_tt_id = {type:text}",
)
BALANCE = Statement(
    "trade_order.f3.balance",
    expect=exactly(1),
    sql="SELECT ca_bal FROM customer_account WHERE ca_id = {account:int}",
)
ASSETS = Statement(
    "trade_order.f3.assets",
    expect=exactly(1),
    sql="""
    SELECT STRAIGHT_JOIN IFNULL(SUM(hs_qty * lt_price), 0)
    FROM holding_summary JOIN last_trade ON lt_s_symb = hs_s_symb WHERE hs_ca_id = {account:int}""",
)

ADD_TRADE = Statement(
    "trade_order.f4.trade",
    expect=exactly(1),
    sql="""
    INSERT INTO trade (t_id, t_dts, t_st_id, t_tt_id, t_is_cash, t_s_symb, t_qty, t_bid_price,
        t_ca_id, t_exec_name, t_trade_price, t_chrg, t_comm, t_tax, t_lifo)
    VALUES ({trade:int}, {now:time}, {status:text}, {type:text}, {is_cash:int}, {symbol:text},
        {quantity:int}, {bid:money}, {account:int}, {executor:text}, NULL, {charge:money},
        {commission:money}, 0, {is_lifo:int})""",
)
ADD_REQUEST = Statement(
    "trade_order.f4.request",
    expect=exactly(1),
    sql="""
    INSERT INTO trade_request (tr_t_id, tr_tt_id, tr_s_symb, tr_qty, tr_bid_price, tr_b_id)
    VALUES ({trade:int}, {type:text}, {symbol:text}, {quantity:int}, {bid:money}, {broker:int})""",
)
ADD_HISTORY = add_history("trade_order.f4.history")


def without_snapshot() -> Callable[[TradeOrderRequest, Clock], Transaction[Order | Planned]]:
    """At READ COMMITTED, a sale may close the position between its reading and that of its lots."""
    any_lots = Statement(LOTS.id, expect=ANY_NUMBER, reads=LOTS.reads, sql=LOTS_SQL)
    return partial(trade_order, lots_of=any_lots)


def trade_order(
    request: TradeOrderRequest, clock: Clock, lots_of: Statement = LOTS
) -> Transaction[Order | Planned]:
    account, trade_type, quantity = request.account_id, request.trade_type, request.quantity

    # Frame 1, whose account it is, shares its trips with frame 3's search for the security.
    symbol = request.symbol
    search = SECURITY_BY_SYMBOL(symbol) if symbol else COMPANY_BY_NAME(request.company_name)
    trip = ACCOUNT(account), TYPE(trade_type), search
    [(broker, customer, tax_status)], [(is_market, is_sell)], [found] = yield trip
    if symbol:
        company, exchange = found
        [owner], _, _ = yield CUSTOMER(customer), BROKER(broker), COMPANY_BY_ID(company)
    else:
        search = SECURITY_BY_ISSUE(found[0], request.issue)
        [owner], _, [(symbol, exchange)] = yield CUSTOMER(customer), BROKER(broker), search

    # Frame 3, what the order will cost; and frame 2, whether the executor may place it.
    tier = owner[0]
    calls = [
        PRICE(symbol),
        POSITION(account, symbol),
        COMMISSION(tier, trade_type, exchange, quantity),
        CHARGE(tier, trade_type),
    ]
    executor = request.executor_first_name, request.executor_last_name, request.executor_tax_id
    if executor != owner[1:]:
        calls.append(PERMISSION(account, *executor))
    if request.is_margin:
        calls += BALANCE(account), ASSETS(account)
    [(last_price,)], position, [(rate,)], [(charge,)], *_ = yield calls
    require(rate > 0 and charge > 0, "the commission rate or the charge is not above zero")
    bid = last_price if is_market else request.limit_cents
    commission = commission_cents(quantity * bid, rate)

    shares = -quantity if is_sell else quantity
    if position and position[0][0] * shares < 0:
        (lots,) = yield (lots_of(account, symbol),)
        _, gain, _ = close_lots(lots, shares, bid, request.is_lifo)
        if gain > 0 and tax_status != EXEMPT:
            [[(total_rate,)]] = yield (TAX_RATE(customer),)
            require(total_rate and tax_cents(gain, total_rate, tax_status), "a gain bears no tax")

    # Frame 4: record the order.
    trade, now, status = request.trade_id, clock.now_ms(), "SBMT" if is_market else "PNDG"
    calls = [
        ADD_TRADE(
            trade, now, status, trade_type, int(not request.is_margin), symbol, quantity, bid,
            account, f"{executor[0]} {executor[1]}", charge, commission, int(request.is_lifo),
        ),
        ADD_HISTORY(trade, now, status),
    ]  # fmt: skip
    if not is_market:
        calls.append(ADD_REQUEST(trade, trade_type, symbol, quantity, bid, broker))
    yield calls

    # Frame 5 rolls back; frame 6 commits.
    if request.rolls_back:
        return ROLLBACK
    return Order(trade, request.security, trade_type, quantity, bid, not is_market)
