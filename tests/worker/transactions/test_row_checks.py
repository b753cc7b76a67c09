"""Take a row away, and the transaction that needs it objects."""

import pytest

from shared.world.calendar import market_day
from shared.world.reference import INDUSTRIES
from worker.transactions import requests as rq
from worker.transactions.statement import RowCheckFailed


def sale(desk):
    desk.hold((1, 1, 400, 20))
    desk.tax(1)
    return desk.order("TLS", 100, 2900)


def result(desk):
    desk.hold((1, 1, 400, 20))
    desk.tax(1)
    return rq.TradeResultRequest(desk.place("TMS", 100), 2900)


def feed(desk):
    return desk.feed((desk.security, 2500))


def cleanup(desk):
    desk.place("TLB")
    return desk.cleanup()


def position(desk):
    return rq.CustomerPositionRequest(desk.customer, None, 1, desk.world.account_trade_floor)


def status(desk):
    return rq.TradeStatusRequest(desk.account, desk.world.account_trade_floor)


def watch(desk):
    return desk.market_watch(customer_id=desk.customer)


def industry(desk):
    companies = {"first_company_id": desk.company, "last_company_id": desk.company + 101}
    return desk.market_watch(industry=INDUSTRIES[0].name, **companies)


def detail(desk):
    return rq.SecurityDetailRequest(desk.symbol, market_day(desk.world.market_days - 1) - 13, 10)


def lookup(frame):
    return lambda desk: desk.selection(rq.TradeLookupRequest, frame)


def update(frame):
    return lambda desk: desk.selection(rq.TradeUpdateRequest, frame)


@pytest.mark.parametrize(
    ("make", "missing", "objection"),
    [
        (position, "customer WHERE c_id = {d.customer}", "f1.customer"),
        (
            position,
            "customer_account WHERE ca_c_id = {d.customer} AND ca_id > {d.account}",
            "an account",
        ),
        (position, "trade WHERE t_ca_id BETWEEN {d.account} AND {d.account} + 9", "lacks history"),
        (status, "trade WHERE t_ca_id = {d.account}", "lacks trades"),
        (status, "broker", "f1.names"),
        (watch, "watch_list", "lacks securities"),
        (watch, "security WHERE s_symb > 'D'", "lacks securities"),
        (industry, "industry WHERE in_name = '{r.industry}'", "lacks securities"),
        (watch, "last_trade", "lacks its last trade"),
        (watch, "daily_market WHERE dm_date = '2000-01-10'", "that day's close"),
        (
            detail,
            "daily_market WHERE dm_s_symb = '{d.symbol}' ORDER BY dm_date DESC LIMIT 1",
            "market days",
        ),
        (detail, "financial WHERE fi_co_id = {d.company} LIMIT 1", "f1.financials"),
        (detail, "news_xref WHERE nx_co_id = {d.company} LIMIT 1", "f1.news_brief"),
        (detail, "company_competitor WHERE cp_co_id = {d.company} LIMIT 1", "f1.competitors"),
        (lookup(1), "trade WHERE t_id = {r.trade_ids[7]}", "f1.trade"),
        (
            lookup(1),
            "trade_history WHERE th_t_id = {r.trade_ids[7]} AND th_st_id <> 'CMPT'",
            "f1.history",
        ),
        (lookup(2), "settlement WHERE se_t_id IN ({trades})", "f2.settlement"),
        (lookup(2), "cash_transaction WHERE ct_t_id IN ({trades})", "f2.cash"),
        (lookup(4), "holding_history WHERE hh_t_id IN ({trades})", "touched no lot"),
        (update(1), "trade WHERE t_id = {r.trade_ids[0]}", "f1.name"),
        (update(2), "settlement WHERE se_t_id IN ({trades})", "f2.cash_type"),
        (update(3), "security WHERE s_symb = '{d.symbol}'", "its security"),
        (sale, "charge", "f3.charge"),
        (sale, "holding WHERE h_t_id = 1", "f3.lots"),
        (sale, "customer_taxrate WHERE cx_c_id = {d.customer}", "no tax"),
        (result, "trade WHERE t_id = {r.trade_id}", "f1.trade"),
        (result, "commission_rate", "f4.commission"),
        (result, "customer_taxrate WHERE cx_c_id = {d.customer}", "no tax rate"),
        (result, "broker", "f5.broker"),
        (feed, "last_trade WHERE lt_s_symb = '{d.symbol}'", "f1.price"),
        (cleanup, "trade WHERE t_id >= {r.first_id} AND t_st_id = 'PNDG'", "lacks its trade"),
        (lambda desk: desk.maintenance(6), "exchange LIMIT 1", "f1.exchange"),
    ],
)
def test_a_missing_row_is_an_error(desk, make, missing, objection):
    request = make(desk)
    desk.sql("SAVEPOINT whole")
    desk.do(request)
    desk.sql("ROLLBACK TO whole")
    trades = desk.value(f"SELECT GROUP_CONCAT(t_id) FROM trade WHERE t_ca_id = {desk.account}")
    desk.sql("DELETE FROM " + missing.format(d=desk, r=request, trades=trades))
    with pytest.raises(RowCheckFailed, match=objection):
        desk.do(request)


@pytest.mark.parametrize("make", [sale, result])
def test_a_commission_rate_of_zero_is_an_error(desk, make):
    request = make(desk)
    desk.sql("UPDATE commission_rate SET cr_rate = 0")
    with pytest.raises(RowCheckFailed, match="not above zero"):
        desk.do(request)
