from datetime import timedelta

import pytest

from shared.world.calendar import FIRST_MARKET_DAY
from shared.world.reference import TAX_RATES
from tests.support.marks import on_every_server
from worker.transactions.requests import SecurityDetailRequest

pytestmark = on_every_server

DAY = timedelta(days=1)
TABLES = [
    "account_permission",
    "address",
    "company",
    "customer",
    "customer_taxrate",
    "daily_market",
    "exchange",
    "financial",
    "news_item",
    "security",
    "taxrate",
    "watch_item",
]


def after_each(desk, request, sql, times=2):
    """A query's rows at first, and after each time that the step has run."""
    states = [desk.sql(sql)]
    for _ in range(times):
        desk.do(request)
        states.append(desk.sql(sql))
    return states


def test_the_steps_take_the_twelve_tables_in_turn(desk):
    for step, table in enumerate(TABLES, start=24):
        with desk.changing_only(table):
            desk.do(desk.maintenance(step))


def test_the_highest_permission_toggles(desk):
    account, _ = desk.shared_account()
    sql = f"SELECT ap_acl FROM account_permission WHERE ap_ca_id = {account} ORDER BY ap_acl"
    loaded, once, twice = after_each(desk, desk.maintenance(0, account_id=account), sql)
    assert (once, twice) == ([*loaded[:-1], ("1111",)], [*loaded[:-1], ("0011",)])


@pytest.mark.parametrize("of_company", [False, True])
def test_an_address_toggles_even_from_null(desk, of_company):
    owner = f"co_ad_id FROM company WHERE co_id = {desk.company}"
    if not of_company:
        owner = f"c_ad_id FROM customer WHERE c_id = {desk.customer}"
    where = f"WHERE ad_id = {desk.value(f'SELECT {owner}')}"
    desk.sql(f"UPDATE address SET ad_line2 = NULL {where}")
    request = desk.maintenance(1, company_address=of_company)
    states = after_each(desk, request, f"SELECT ad_line2 FROM address {where}", 3)
    assert states == [[(line,)] for line in (None, "Apt. 10C", "Apt. 22", "Apt. 10C")]


def test_a_rating_toggles(desk):
    sql = f"SELECT co_sp_rate FROM company WHERE co_id = {desk.company}"
    desk.sql(f"UPDATE company SET co_sp_rate = 'C' WHERE co_id = {desk.company}")
    assert after_each(desk, desk.maintenance(2), sql) == [[("C",)], [("ABA",)], [("AAA",)]]


def test_an_email_domain_toggles(desk):
    where = f"WHERE c_id = {desk.customer}"
    desk.sql(f"UPDATE customer SET c_email_2 = 'a.b@example.com' {where}")
    states = after_each(desk, desk.maintenance(3), f"SELECT c_email_2 FROM customer {where}", 3)
    assert states == [[(f"a.b@example.{end}",)] for end in ("com", "net", "org", "net")]


@pytest.mark.parametrize("cycle", ["US4 US5 US1 US2", "CN3 CN4 CN1 CN2"])
def test_the_national_tax_rate_cycles(desk, cycle):
    rates, where = cycle.split(), f"WHERE cx_c_id = {desk.customer}"
    national = "LEFT(cx_tx_id, 2) IN ('US', 'CN')"
    desk.sql(f"UPDATE customer_taxrate SET cx_tx_id = '{rates[0]}' {where} AND {national}")
    sql = f"SELECT cx_tx_id FROM customer_taxrate {where} ORDER BY {national}"
    states = after_each(desk, desk.maintenance(4), sql, 3)
    assert states == [[states[0][0], (rate,)] for rate in rates]


def test_volumes_change_on_one_day_of_each_month(desk):
    sql = "SELECT dm_s_symb, dm_date, dm_vol FROM daily_market ORDER BY 1, 2"
    before, after = after_each(desk, desk.maintenance(5), sql, 1)
    assert after == [
        (symbol, day, volume - 2 * (symbol == desk.symbol and day.day == 3))
        for symbol, day, volume in before
    ]


def test_an_exchanges_note_is_renewed_and_never_grows(desk):
    sql = "SELECT ex_desc FROM exchange ORDER BY ex_id"
    loaded, _ = after_each(desk, desk.maintenance(6), sql, 1)
    desk.clock.now += DAY
    desk.do(desk.maintenance(6))
    assert desk.sql(sql) == [(f"{text} LAST UPDATED 2030-06-01 23:30:00",) for (text,) in loaded]


def test_quarters_start_a_day_later_and_then_on_the_first_again(desk):
    sql = f"SELECT fi_qtr_start_date FROM financial WHERE fi_co_id = {desk.company} ORDER BY 1"
    loaded, once, twice = after_each(desk, desk.maintenance(7), sql)
    assert (once, twice) == ([(day + DAY,) for (day,) in loaded], loaded)


def test_news_and_listing_dates_move_a_day_on(desk):
    news = f"news_item, news_xref WHERE nx_ni_id = ni_id AND nx_co_id = {desk.company}"
    for step, sql in (
        (8, f"SELECT ni_dts FROM {news} ORDER BY ni_id"),
        (9, f"SELECT s_exch_date FROM security WHERE s_symb = '{desk.symbol}'"),
    ):
        before, after = after_each(desk, desk.maintenance(step), sql, 1)
        assert after == [(moment + DAY,) for (moment,) in before] != []


def test_a_tax_name_toggles_its_capital(desk):
    rate = TAX_RATES[0]
    states = after_each(
        desk, desk.maintenance(10), f"SELECT tx_name FROM taxrate WHERE tx_id = '{rate.id}'"
    )
    assert " Tax " in rate.name
    assert states == [[(rate.name,)], [(rate.name.replace(" Tax ", " tax "),)], [(rate.name,)]]


def watch(desk, securities):
    watch_list = desk.value(f"SELECT wl_id FROM watch_list WHERE wl_c_id = {desk.customer}")
    desk.sql(f"DELETE FROM watch_item WHERE wi_wl_id = {watch_list}")
    for security in securities:
        desk.sql("INSERT INTO watch_item VALUES (%s, %s)", watch_list, desk.symbol_of(security))
    return f"SELECT wi_s_symb FROM watch_item WHERE wi_wl_id = {watch_list} ORDER BY 1"


def test_the_middle_watch_item_gives_way_to_the_next_unwatched_symbol(desk):
    sql = watch(desk, [*range(30), *range(40, 60)])
    _, after = after_each(desk, desk.maintenance(11), sql, 1)
    assert after == [(desk.symbol_of(n),) for n in (*range(24), *range(25, 31), *range(40, 60))]


def test_a_watch_list_with_no_greater_symbol_left_stays_as_it_is(desk):
    sql = watch(desk, range(desk.world.securities - 50, desk.world.securities))
    before, after = after_each(desk, desk.maintenance(11), sql, 1)
    assert after == before


def test_the_world_stays_usable_after_many_rotations_over_the_same_rows(desk):
    for step in range(12 * 60):
        desk.do(desk.maintenance(step, volume_change=-3))
    desk.do(SecurityDetailRequest(desk.symbol, FIRST_MARKET_DAY, 20))
    assert {row[2].day for row in desk.rows_of("financials")} == {1}
    desk.do(desk.market_watch(customer_id=desk.customer))
    assert 50 <= desk.rows_of("watch_list")[0][0] <= 150
