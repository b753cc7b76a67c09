"""Each built-in answer, against the same question worked out in Python from the tables' rows."""

from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from types import SimpleNamespace

import pytest

from coordinator.scenario.queries.analytics import ANALYTICS
from shared.db.connections import connect
from shared.db.queries import query, query_named
from shared.world.sizing import plan_world
from tests.support.worlds import load_world

pytestmark = pytest.mark.full
# A loaded world has no open order, and no price has moved.
SOME_TRADING = (
    "UPDATE last_trade SET lt_price = 20 + MOD(lt_price * 3700, 1000) / 100, lt_vol = 100",
    """INSERT INTO trade
    SELECT t_id + 1000000000, t_dts, 'PNDG', t_tt_id, t_is_cash, t_s_symb, t_qty, t_bid_price,
        t_ca_id, t_exec_name, NULL, t_chrg, t_comm, t_tax, t_lifo
    FROM trade WHERE MOD(t_id, 97) = 0 AND t_tt_id IN ('TLB', 'TLS')""",
    """INSERT INTO trade_request SELECT t_id, t_tt_id, t_s_symb, t_qty, t_bid_price, ca_b_id
    FROM trade JOIN customer_account ON ca_id = t_ca_id WHERE t_st_id = 'PNDG'""",
)


def total(rows, key, amount=lambda row: 1):
    sums = Counter()
    for row in rows:
        sums[key(row)] += amount(row)
    return sums


def largest(amounts):
    return sorted(amounts, key=lambda key: (-amounts[key], key))


class Answers:
    """Each method gives a query's rows, without their first two columns."""

    def __init__(self, connection):
        def rows(table):
            return [SimpleNamespace(**x) for x in query_named(connection, f"SELECT * FROM {table}")]

        self.rows = rows
        self.completed = [x for x in rows("trade") if x.t_st_id == "CMPT"]
        self.price = {x.lt_s_symb: x.lt_price for x in rows("last_trade")}
        self.securities = {x.s_symb: x for x in rows("security")}
        self.accounts = {x.ca_id: x for x in rows("customer_account")}
        self.days = rows("daily_market")
        self.since = sorted({x.dm_date for x in self.days})[-9]

    def sector_exposure(self):
        names = {x.sc_id: x.sc_name for x in self.rows("sector")}
        of_industry = {x.in_id: names[x.in_sc_id] for x in self.rows("industry")}
        of_company = {x.co_id: of_industry[x.co_in_id] for x in self.rows("company")}
        lots = self.rows("holding")

        def sector(lot):
            return of_company[self.securities[lot.h_s_symb].s_co_id]

        worth = total(lots, sector, lambda x: x.h_qty * self.price[x.h_s_symb])
        paid = total(lots, sector, lambda x: x.h_qty * x.h_price)
        return [(name, worth[name], worth[name] - paid[name]) for name in largest(worth)]

    def broker_revenue(self):
        names = {x.b_id: x.b_name for x in self.rows("broker")}
        trades, earned, charged = (
            total(self.completed, lambda x: self.accounts[x.t_ca_id].ca_b_id, amount)
            for amount in (lambda _: 1, lambda x: x.t_comm, lambda x: x.t_chrg)
        )
        ranked = enumerate(largest(earned), 1)
        return [(x, names[x], trades[x], earned[x], charged[x], place) for place, x in ranked]

    def settlement_calendar(self):
        counts, amounts = (
            total(self.rows("settlement"), lambda x: x.se_cash_due_date, amount)
            for amount in (lambda _: 1, lambda x: x.se_amt)
        )
        days = sorted(counts)
        so_far = zip(days, accumulate(amounts[day] for day in days), strict=True)
        return [(day, counts[day], amounts[day], running) for day, running in so_far][::-1][:20]

    def order_book(self):
        orders, worth = (
            total(self.rows("trade_request"), lambda x: x.tr_tt_id, amount)
            for amount in (lambda _: 1, lambda x: x.tr_qty * x.tr_bid_price)
        )
        assert len(orders) == 2
        return sorted((x.tt_name, orders[x.tt_id], worth[x.tt_id]) for x in self.rows("trade_type"))

    def top_movers(self):
        moves = defaultdict(dict)
        for x in self.rows("last_trade"):
            moves[self.securities[x.lt_s_symb].s_ex_id][x.lt_s_symb] = x.lt_price - x.lt_open_price
        return [
            (exchange, place, symbol, moved[symbol], 100)
            for exchange, moved in sorted(moves.items())
            for place, symbol in enumerate(largest({x: abs(n) for x, n in moved.items()})[:5], 1)
        ]

    def largest_customers(self):
        assets = total(self.accounts.values(), lambda x: x.ca_c_id, lambda x: x.ca_bal)
        for lot in self.rows("holding"):
            assets[self.accounts[lot.h_ca_id].ca_c_id] += lot.h_qty * self.price[lot.h_s_symb]
        tiers = {x.c_id: x.c_tier for x in self.rows("customer")}
        return [
            (tier, place, customer, assets[customer])
            for tier in (1, 2, 3)
            for place, customer in enumerate(
                [x for x in largest(assets) if tiers[x] == tier][:10], 1
            )
        ]

    def most_traded(self):
        trades = total(self.completed, lambda x: x.t_s_symb)
        turnover = total(self.completed, lambda x: x.t_s_symb, lambda x: x.t_qty * x.t_trade_price)
        return [
            (x, self.securities[x].s_name, trades[x], turnover[x], turnover.total())
            for x in largest(turnover)[:20]
        ]

    def price_swings(self):
        days = sorted((x for x in self.days if x.dm_date >= self.since), key=lambda x: x.dm_date)
        closes = defaultdict(list)
        for day in days:
            closes[day.dm_s_symb].append(day.dm_close)
        swings = {x: sum(abs(b - a) for a, b in pairwise(each)) for x, each in closes.items()}
        volumes = total(days, lambda x: x.dm_s_symb, lambda x: x.dm_vol)
        return [(x, swings[x], volumes[x]) for x in largest(swings)[:20]]


def test_each_answer_is_what_the_rows_come_to(any_server):
    endpoint = any_server.new_database()
    load_world(endpoint, plan_world(30 * 2**20, 1))
    with connect(endpoint) as connection:
        for statement in SOME_TRADING:
            query(connection, statement)
        due = Answers(connection)
        for name, analytic in ANALYTICS.items():
            rows = query(connection, analytic.sql.replace("{date}", f"'{due.since}'"))
            assert {row[:2] for row in rows} == {(len(due.completed), 0)}, name
            assert [row[2:] for row in rows] == getattr(due, name)(), name
