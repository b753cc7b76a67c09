"""A driver that also knows its world, one account and one security, and can set the scene."""

from contextlib import contextmanager
from datetime import datetime
from itertools import count

from attrs import evolve

from shared.workload.transaction_types import TransactionType
from shared.world import customers, names, securities
from shared.world.calendar import FIRST_MARKET_DAY, trade_time_ms
from shared.world.reference import TAX_RATES
from shared.world.trades import loaded_trade_id
from tests.support.drive import Driver, checksums
from worker.transactions import requests as rq
from worker.transactions.catalog import PROCEDURES

TYPE_OF_REQUEST = {
    rq.BrokerVolumeRequest: TransactionType.BROKER_VOLUME,
    rq.CustomerPositionRequest: TransactionType.CUSTOMER_POSITION,
    rq.MarketWatchRequest: TransactionType.MARKET_WATCH,
    rq.SecurityDetailRequest: TransactionType.SECURITY_DETAIL,
    rq.TradeLookupRequest: TransactionType.TRADE_LOOKUP,
    rq.TradeOrderRequest: TransactionType.TRADE_ORDER,
    rq.TradeStatusRequest: TransactionType.TRADE_STATUS,
    rq.TradeUpdateRequest: TransactionType.TRADE_UPDATE,
    rq.TradeResultRequest: TransactionType.TRADE_RESULT,
    rq.MarketFeedRequest: TransactionType.MARKET_FEED,
    rq.MaintenanceRequest: TransactionType.DATA_MAINTENANCE,
    rq.TradeCleanupRequest: TransactionType.TRADE_CLEANUP,
}
FIRST_NEW_TRADE = 300_000_000_000_000
_trade_ids = count(FIRST_NEW_TRADE)


def procedure_of(request):
    return PROCEDURES[TYPE_OF_REQUEST[type(request)]]


class Desk(Driver):
    """Its customer is of tier 2, and its security is listed on the NYSE."""

    def __init__(self, endpoint, world):
        super().__init__(endpoint)
        self.endpoint, self.world = endpoint, world
        self.customer = customers.customer_at(0, 790)
        self.account = customers.account_id(self.customer, 0)
        self.broker = customers.broker_of(self.account)
        self.security = 8
        self.symbol = self.symbol_of(self.security)
        self.company = securities.company_of(self.security)

    def symbol_of(self, security):
        return securities.symbol(security, self.world.securities)

    def do(self, request):
        return self.perform(procedure_of(request), request)

    def do_and_commit(self, request):
        return self.commit(procedure_of(request), request)

    def commit_probe(self, request, outcome):
        answer = self.step_through(procedure_of(request).commit_probe(request, outcome))
        self.sql("ROLLBACK")
        return answer

    def order(self, trade_type="TMB", quantity=400, limit_cents=2500, person=None, **changes):
        seed, person = self.world.seed, person or self.customer
        who, security = names.person(seed, person), changes.pop("security", self.security)
        request = rq.TradeOrderRequest(
            self.account,
            security,
            self.symbol_of(security),
            names.company_name(seed, securities.company_of(security)),
            securities.ISSUES[securities.issue_of(security)],
            trade_type,
            quantity,
            limit_cents,
            who.first_name,
            who.last_name,
            names.tax_id(seed, person),
            trade_id=next(_trade_ids),
        )
        return evolve(request, **changes)

    def place(self, *args, **changes):
        return self.do(self.order(*args, **changes)).trade_id

    def shared_account(self):
        """An account on which someone besides the owner may trade, and that person."""
        accounts = customers.accounts_of(self.customer)
        account = next(a for a in accounts if customers.extra_people(self.world.seed, a))
        return account, customers.permitted_person(account, 1)

    def feed(self, *quotes):
        """Each quote is a security and its price, for 375 shares."""
        entries = [rq.TickerEntry(n, self.symbol_of(n), price, 375) for n, price in quotes]
        return rq.MarketFeedRequest(entries)

    def cleanup(self):
        return rq.TradeCleanupRequest(FIRST_NEW_TRADE, next(_trade_ids))

    def maintenance(self, step, **changes):
        request = rq.MaintenanceRequest(
            step, self.account, self.customer, self.company, self.symbol, TAX_RATES[0].id,
            day_of_month=3, volume_change=-2, company_address=False,
        )  # fmt: skip
        return evolve(request, **changes)

    def selection(self, kind, frame):
        """A Trade-Lookup or Trade-Update over the whole loaded period."""
        ids = [loaded_trade_id(n * 211 % 4001) for n in range(20, 0, -1)]
        period = trade_time_ms(0), self.world.trading_end_ms
        return kind(frame, ids, self.account, self.symbol, *period)

    def market_watch(self, **source):
        return rq.MarketWatchRequest(FIRST_MARKET_DAY + 7, **source)

    def hold(self, *lots):
        """Make the position these lots: each is an id, a day in 2020, shares and a price."""
        pair = self.account, self.symbol
        self.sql("DELETE FROM holding WHERE h_ca_id = %s AND h_s_symb = %s", *pair)
        self.sql("DELETE FROM holding_summary WHERE hs_ca_id = %s AND hs_s_symb = %s", *pair)
        for lot, day, shares, price in lots:
            self.sql(
                "INSERT INTO holding (h_t_id, h_ca_id, h_s_symb, h_dts, h_qty, h_price) "
                "VALUES (%s, %s, %s, %s, %s, %s)",
                *(lot, *pair, datetime(2020, 1, day), shares, price),
            )
        if lots:
            self.sql(
                "INSERT INTO holding_summary (hs_ca_id, hs_s_symb, hs_qty) VALUES (%s, %s, %s)",
                *(*pair, sum(lot[2] for lot in lots)),
            )

    def tax(self, status):
        """Give the account this tax status, and its owner a total rate of 42.5%."""
        self.sql(f"UPDATE customer_account SET ca_tax_st = {status} WHERE ca_id = {self.account}")
        self.sql(f"DELETE FROM customer_taxrate WHERE cx_c_id = {self.customer}")
        self.sql(
            "INSERT INTO customer_taxrate (cx_c_id, cx_tx_id) VALUES (%s, 'US1'), (%s, 'US2')",
            *(self.customer, self.customer),
        )

    def quote(self, price):
        self.sql("UPDATE last_trade SET lt_price = %s WHERE lt_s_symb = %s", price, self.symbol)

    def trade(self, trade_id, columns):
        [row] = self.sql(f"SELECT {columns} FROM trade WHERE t_id = {trade_id}")
        return row

    def history(self, trade_id):
        return dict(
            self.sql(f"SELECT th_st_id, th_dts FROM trade_history WHERE th_t_id={trade_id}")
        )

    @contextmanager
    def changing_only(self, *tables):
        before = checksums(self.connection).items()
        yield
        assert {name for name, _ in checksums(self.connection).items() - before} == set(tables)
