from decimal import Decimal

import pytest

from shared.workload.orders import Order
from shared.world import names
from worker.transactions.statement import ROLLBACK, RowCheckFailed

COLUMNS = (
    "t_st_id, t_tt_id, t_is_cash, t_s_symb, t_qty, t_bid_price, t_ca_id, t_exec_name, "
    "t_trade_price, t_chrg, t_comm, t_tax, t_lifo, t_dts"
)


def test_a_market_order_is_submitted_at_the_last_price(desk):
    desk.quote("23.47")
    request = desk.order("TMB", 400, is_lifo=True)
    with desk.changing_only("trade", "trade_history"):
        outcome = desk.do(request)
    assert outcome == Order(request.trade_id, desk.security, "TMB", 400, 2347, waits=False)
    executor = names.executor_name(desk.world.seed, desk.customer)
    # 0.32% of 9,388.00 is 30.0416.
    assert desk.trade(request.trade_id, COLUMNS) == (
        *("SBMT", "TMB", 1, desk.symbol, 400, Decimal("23.47"), desk.account, executor),
        *(None, Decimal("4.50"), Decimal("30.04"), 0, 1, desk.clock.now),
    )
    assert desk.history(request.trade_id) == {"SBMT": desk.clock.now}
    assert desk.trips() == [
        {"account", "type", "security_by_symbol"},
        {"customer", "broker", "company_by_id"},
        {"price", "position", "commission", "charge"},
        {"trade", "history"},
    ]


def test_a_limit_order_by_company_name_waits_at_its_limit(desk):
    preferred = 503  # Its company has common stock too. It is listed on the PCX.
    request = desk.order("TLB", 100, 2125, security=preferred, symbol=None, is_margin=True)
    assert desk.do(request) == Order(request.trade_id, preferred, "TLB", 100, 2125, waits=True)
    symbol = desk.symbol_of(preferred)
    # 0.44% of 2,125.00 is 9.35.
    assert desk.trade(request.trade_id, "t_st_id, t_s_symb, t_is_cash, t_chrg, t_comm") == (
        ("PNDG", symbol, 0, 5, Decimal("9.35"))
    )
    assert desk.sql("SELECT * FROM trade_request") == [
        (request.trade_id, "TLB", symbol, 100, Decimal("21.25"), desk.broker)
    ]
    assert desk.history(request.trade_id) == {"PNDG": desk.clock.now}
    assert desk.names() >= {"company_by_name", "security_by_issue", "balance", "assets"}


def test_another_executor_needs_permission(desk):
    account, person = desk.shared_account()
    trade = desk.place(person=person, account_id=account)
    assert desk.rows_of("permission") == [("0001",)]
    assert desk.trade(trade, "t_exec_name") == (names.executor_name(desk.world.seed, person),)
    with pytest.raises(RowCheckFailed, match="permission"):
        desk.place(person=desk.customer + 1)


@pytest.mark.parametrize(
    ("tax_status", "is_lifo", "estimates_tax"),
    [(1, False, True), (2, False, True), (0, False, False), (1, True, False)],
)
def test_a_sale_estimates_tax_only_on_a_taxable_gain(desk, tax_status, is_lifo, estimates_tax):
    desk.hold((1, 1, 100, 21), (2, 2, 100, 29))
    desk.tax(tax_status)
    trade = desk.place("TLS", 100, 2500, is_lifo=is_lifo)
    assert "lots" in desk.names()
    assert ("tax_rate" in desk.names()) == estimates_tax
    assert desk.trade(trade, "t_tax") == (0,)


def test_an_uncovered_sale_is_accepted_as_ordered(desk):
    desk.hold()
    assert desk.trade(desk.place("TMS", 800), "t_st_id, t_tt_id, t_qty") == ("SBMT", "TMS", 800)


def test_a_planned_rollback_writes_first_and_leaves_nothing(desk):
    with desk.changing_only():
        desk.sql("ROLLBACK")
        assert desk.do_and_commit(desk.order("TLB", rolls_back=True)) is ROLLBACK
    assert desk.trips()[-1] == {"trade", "request", "history"}
