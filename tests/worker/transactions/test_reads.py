"""What the reading transactions get, against answers worked out from whole tables."""

from collections import Counter
from datetime import date, timedelta

import pytest

from shared.db.queries import query_named
from shared.world import customers, names, securities
from shared.world.calendar import FIRST_MARKET_DAY, date_of
from shared.world.reference import INDUSTRIES, SECTORS, STATUSES
from shared.world.trades import TRADE_TYPES
from tests.support.drive import ms_of
from tests.support.marks import on_every_server
from worker.transactions import requests as rq

pytestmark = on_every_server


def rows(desk, table, **equal):
    where = " AND ".join(f"{column} = %s" for column in equal) or "TRUE"
    return query_named(desk.connection, f"SELECT * FROM {table} WHERE {where}", [*equal.values()])


def column(desk, table, key, value):
    return dict(desk.sql(f"SELECT {key}, {value} FROM {table}"))


def place_many(desk, count):
    """Trades of the desk's account and security, filled a second apart."""
    trades = []
    for n in range(count):
        desk.clock.now += timedelta(seconds=1)
        trades.append(desk.place("TMB", 100, is_margin=n % 3 == 0))
        desk.clock.now += timedelta(milliseconds=1)
        desk.do(rq.TradeResultRequest(trades[-1], 2000 + n))
    return trades


@pytest.mark.parametrize(("world_brokers", "first"), [(10, "sector"), (100_000, "broker")])
def test_broker_volume_totals_the_named_brokers_orders_in_the_sector(desk, world_brokers, first):
    sector, expected = SECTORS[0], Counter()
    brokers = [names.broker_name(desk.world.seed, customers.FIRST_ID + n) for n in range(5)]
    for n in range(120):
        owner = customers.first_customer_of(customers.FIRST_ID + n % 5)
        account = customers.account_id(owner, 0)
        desk.place("TLB", 100 + n, 2000 + n, person=owner, account_id=account, security=n)
        industry = INDUSTRIES[securities.industry_of(securities.company_of(n))]
        if industry.sector_id == sector.id and n % 5 in (0, 2, 3):
            expected[brokers[n % 5]] += (100 + n) * (2000 + n)
    desk.do(
        rq.BrokerVolumeRequest([brokers[0], brokers[2], brokers[3]], sector.name, world_brokers)
    )
    assert f"FROM {first} " in desk.sent[0].sql
    assert len(expected) > 1
    assert [(name, 100 * total) for name, total in desk.rows_of("volume")] == expected.most_common()


def test_customer_position_values_every_account_and_shows_the_chosen_ones_history(desk):
    trades = place_many(desk, 12)
    empty = customers.account_id(desk.customer, 1)
    desk.sql(f"DELETE FROM holding_summary WHERE hs_ca_id = {empty}")
    prices, expected = column(desk, "last_trade", "lt_s_symb", "lt_price"), []
    for account in rows(desk, "customer_account", ca_c_id=desk.customer):
        held = rows(desk, "holding_summary", hs_ca_id=account["ca_id"])
        assets = sum(row["hs_qty"] * prices[row["hs_s_symb"]] for row in held)
        expected.append((account["ca_id"], account["ca_bal"], assets))
    expected.sort(key=lambda row: (row[2], row[0]))
    index = [row[0] for row in expected].index(desk.account)

    desk.do(rq.CustomerPositionRequest(0, names.tax_id(desk.world.seed, desk.customer), index, 10))

    assert desk.trips() == [{"by_tax_id"}, {"customer", "accounts"}, {"history"}]
    [customer] = rows(desk, "customer", c_id=desk.customer)
    assert desk.rows_of("customer") == [tuple(customer.values())[2:]]
    assert desk.rows_of("accounts") == expected
    assert desk.rows_of("history") == [
        (trade, desk.symbol, 100, STATUSES[status], desk.history(trade)[status])
        for trade in trades[:-11:-1]
        for status in ("CMPT", "SBMT")
    ]


@pytest.mark.parametrize("source", ["watch_list", "holdings", "industry"])
def test_market_watch_gives_the_change_in_market_value(desk, source):
    if source == "watch_list":
        request = desk.market_watch(customer_id=desk.customer)
        [watch_list] = rows(desk, "watch_list", wl_c_id=desk.customer)
        symbols = [r["wi_s_symb"] for r in rows(desk, "watch_item", wi_wl_id=watch_list["wl_id"])]
    elif source == "holdings":
        desk.hold((1, 1, 100, 20))
        request = desk.market_watch(account_id=desk.account)
        symbols = [r["hs_s_symb"] for r in rows(desk, "holding_summary", hs_ca_id=desk.account)]
    else:
        first, last = desk.company, desk.company + 204
        industry = securities.industry_of(first)
        request = desk.market_watch(
            industry=INDUSTRIES[industry].name, first_company_id=first, last_company_id=last
        )
        companies = [c for c in range(first, last + 1) if securities.industry_of(c) == industry]
        symbols = [r["s_symb"] for c in companies for r in rows(desk, "security", s_co_id=c)]
    shares = column(desk, "security", "s_symb", "s_num_out")
    prices = column(desk, "last_trade", "lt_s_symb", "lt_price")
    day = rows(desk, "daily_market", dm_date=date_of(request.day))
    closes = {row["dm_s_symb"]: row["dm_close"] for row in day}
    old, new = (sum(shares[s] * price[s] for s in symbols) for price in (closes, prices))

    desk.do(request)

    [(count, _, change)] = desk.rows_of(source)
    assert count == len(symbols) > 0
    assert float(change) == pytest.approx(float(100 * (new - old) / old), abs=1e-5)


def test_market_watch_of_an_account_without_holdings_is_zero(desk):
    desk.sql(f"DELETE FROM holding_summary WHERE hs_ca_id = {desk.account}")
    desk.do(desk.market_watch(account_id=desk.account))
    assert desk.rows_of("holdings") == [(0, 0, 0)]


def test_security_detail_describes_the_security_and_its_company(desk):
    saturday = FIRST_MARKET_DAY + 5
    desk.do(rq.SecurityDetailRequest(desk.symbol, saturday, 6, wants_news_body=True))
    assert desk.trips() == [
        {"profile", "daily", "last_trade"},
        {"competitors", "financials", "news_full"},
    ]
    seed = desk.world.seed
    [profile] = desk.rows_of("profile")
    assert profile[:3] == (
        desk.company,
        names.security_name(seed, desk.security),
        names.company_name(seed, desk.company),
    )
    days = [date(2000, 1, day) for day in (10, 11, 12, 13, 14, 17)]
    assert [row[0] for row in desk.rows_of("daily")] == days
    rivals = rows(desk, "company_competitor", cp_co_id=desk.company)
    assert {row[0] for row in desk.rows_of("competitors")} == {
        names.company_name(seed, rival["cp_comp_co_id"]) for rival in rivals
    }
    quarters = [(year, quarter) for year in range(2000, 2005) for quarter in (1, 2, 3, 4)]
    assert [row[:2] for row in desk.rows_of("financials")] == quarters
    assert [len(row[0]) for row in desk.rows_of("news_full")] == [desk.world.news_bytes] * 2


def test_trade_status_lists_the_fifty_latest_trades(desk):
    trades = place_many(desk, 51)
    desk.do(rq.TradeStatusRequest(desk.account, 50))
    listed, seed = desk.rows_of("trades"), desk.world.seed
    assert [row[0] for row in listed] == trades[:0:-1]
    owner = names.person(seed, desk.customer)
    assert listed[0][1:] == (
        *(desk.clock.now, "Completed", TRADE_TYPES[0].name, desk.symbol, 100),
        *(f"{owner.first_name} {owner.last_name}", 4.5, names.security_name(seed, desk.security)),
        desk.value("SELECT ex_name FROM exchange WHERE ex_id = 'NYSE'"),
    )
    broker = names.broker_name(seed, desk.broker)
    assert desk.rows_of("names") == [(owner.last_name, owner.first_name, broker)]


@pytest.mark.parametrize(
    ("frame", "last", "found"), [(1, 24, 20), (2, 24, 20), (3, 24, 20), (2, 6, 5), (3, 6, 5)]
)
def test_trade_lookup_reads_the_details_of_the_trades_that_it_finds(desk, frame, last, found):
    trades = place_many(desk, 25)
    start, end = (ms_of(desk.history(trades[n])["CMPT"]) for n in (2, last))
    expected = trades[2 : 2 + found]
    settled = [rows(desk, "settlement", se_t_id=trade)[0] for trade in expected]

    desk.do(rq.TradeLookupRequest(frame, expected, desk.account, desk.symbol, start, end))

    assert len(desk.trips()) == 2
    assert [row[0] for row in desk.rows_of("trades")] == (expected if frame > 1 else [])
    assert [row[0] for row in desk.rows_of("settlement")] == [row["se_amt"] for row in settled]
    assert [row[0] for row in desk.rows_of("cash")] == [
        row["se_amt"] for row in settled if row["se_cash_type"] != "Margin"
    ]
    assert [row[1] for row in desk.rows_of("history")] == ["SBMT", "CMPT"] * found


def test_trade_lookup_follows_the_lots_that_a_trade_touched(desk):
    desk.hold()
    first, second, _ = place_many(desk, 3)
    desk.clock.now += timedelta(seconds=1)
    sale = desk.place("TMS", 200)
    request = rq.TradeLookupRequest(4, account_id=desk.account, start_ms=desk.clock.now_ms())
    desk.do(request)
    assert (desk.rows_of("trade"), desk.rows_of("lots")) == ([(sale, "SBMT")], [])
    desk.do(rq.TradeResultRequest(sale, 2500))
    desk.do(request)
    assert sorted(desk.rows_of("lots")) == [
        row for lot in (first, second) for row in ((lot, lot, 0, 100), (lot, sale, 100, 0))
    ]


@pytest.mark.parametrize(
    ("kind", "frame"),
    [(rq.TradeLookupRequest, n) for n in (2, 3, 4)] + [(rq.TradeUpdateRequest, n) for n in (2, 3)],
)
def test_a_period_without_trades_is_no_error(desk, kind, frame):
    later = desk.clock.now_ms() + 10**10
    desk.do(kind(frame, (), desk.account, desk.symbol, later, later + 1000))
    assert [sent.rows for sent in desk.sent] == [[]]
