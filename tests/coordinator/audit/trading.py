"""A small run of real transactions, with the tallies that its workers would keep."""

import random
from collections import Counter
from datetime import timedelta

from shared.workload.counters import Bound, WorkloadCounter
from shared.workload.transaction_types import DM_ROTATION, TransactionType
from shared.world import customers, names, securities
from shared.world.reference import DIVISION_TAX_RATES
from shared.world.trades import QUANTITIES, TRADE_TYPES, fill_cents, loaded_trade_id
from worker.transactions.catalog import PROCEDURES
from worker.transactions.requests import (
    MaintenanceRequest,
    MarketFeedRequest,
    Settled,
    TickerEntry,
    TradeCleanupRequest,
    TradeOrderRequest,
    TradeResultRequest,
    TradeUpdateRequest,
)


class Trading:
    def __init__(self, driver, world, ranges):
        self.driver, self.world, self.ranges = driver, world, ranges
        self.first_trade_id = ranges[0][0]
        self.random = random.Random(self.first_trade_id)
        self.counts = Counter()
        self.submitted, self.waiting = [], []

    @property
    def counters(self):
        return {fact: Bound.exactly(count) for fact, count in self.counts.items()}

    def run(self):
        for first, stop in self.ranges:
            for trade_id in range(first, stop):
                self._order(trade_id)
                while len(self.submitted) > 2:  # Some are left for Trade-Cleanup.
                    self._result(self.submitted.pop(0))
        self._maintain()
        for ids in self.ranges:
            cancelled = self._do(TransactionType.TRADE_CLEANUP, TradeCleanupRequest(*ids))
            self.counts[WorkloadCounter.CLEANUP_CANCELLED] += cancelled
        return self

    def _do(self, kind, request):
        self.driver.clock.now += timedelta(milliseconds=7)
        return self.driver.commit(PROCEDURES[kind], request)

    def _symbol(self, security):
        return securities.symbol(security, self.world.securities)

    def _order(self, trade_id):
        seed, customer = self.world.seed, customers.FIRST_ID + self.random.randrange(8)
        account = self.random.choice(customers.accounts_of(customer))
        security = customers.basket_security(seed, account, 0, self.world.securities)
        kind, owner = self.random.choice(TRADE_TYPES), names.person(seed, customer)
        request = TradeOrderRequest(
            account,
            security,
            self._symbol(security),
            company_name="",
            issue="",
            trade_type=kind.id,
            quantity=self.random.choice(QUANTITIES),
            limit_cents=self.random.randint(2000, 3000),
            executor_first_name=owner.first_name,
            executor_last_name=owner.last_name,
            executor_tax_id=names.tax_id(seed, customer),
            is_margin=not kind.is_sell and self.random.random() < 0.2,
            is_lifo=self.random.random() < 0.5,
            rolls_back=trade_id % 23 == 0,
            trade_id=trade_id,
        )
        order = self._do(TransactionType.TRADE_ORDER, request)
        if request.rolls_back:
            return
        (self.waiting if order.waits else self.submitted).append(order)
        self.counts[WorkloadCounter.ORDERS_COMMITTED] += 1
        self.counts[WorkloadCounter.ORDER_ID_TOTAL] += trade_id - self.first_trade_id
        self.counts[WorkloadCounter.SELL_ORDERS] += kind.is_sell
        self.counts[
            WorkloadCounter.SELL_QUANTITY if kind.is_sell else WorkloadCounter.BUY_QUANTITY
        ] += order.quantity

    def _result(self, order):
        kind = [each.id for each in TRADE_TYPES].index(order.trade_type)
        price = fill_cents(kind, order.price_cents, self.random.randint(2000, 3000))
        settled = self._do(TransactionType.TRADE_RESULT, TradeResultRequest(order.trade_id, price))
        filled = settled is Settled.FILLED
        self.counts[WorkloadCounter.RESULTS_SENT] += 1
        self.counts[
            WorkloadCounter.RESULTS_FILLED if filled else WorkloadCounter.RESULTS_CANCELLED
        ] += 1
        self.counts[WorkloadCounter.SELLS_FILLED] += filled and TRADE_TYPES[kind].is_sell
        if self.counts[WorkloadCounter.RESULTS_SENT] % 10 == 0:
            self._feed()

    def _feed(self):
        entries = [
            TickerEntry(order.security, self._symbol(order.security), order.price_cents, 375)
            for order in self.random.choices(self.waiting, k=20)
        ]
        self.submitted += self._do(TransactionType.MARKET_FEED, MarketFeedRequest(entries))
        self.counts.update([WorkloadCounter.FEEDS_SENT, WorkloadCounter.FEEDS_COMMITTED])
        self.counts[WorkloadCounter.TICKER_QUANTITY] += sum(entry.quantity for entry in entries)

    def _maintain(self):
        account = customers.account_id(customers.FIRST_ID, 0)
        for frame in (1, 2, 3):
            trades = [loaded_trade_id(index) for index in range(20)]
            request = TradeUpdateRequest(
                frame, trades, account, self._symbol(0), 0, self.world.trading_end_ms
            )
            self._do(TransactionType.TRADE_UPDATE, request)
        for step in range(DM_ROTATION):
            request = MaintenanceRequest(
                step,
                account,
                customer_id=customers.FIRST_ID,
                company_id=customers.FIRST_ID,
                symbol=self._symbol(0),
                tax_rate_id=DIVISION_TAX_RATES[0][0].id,
                day_of_month=3,
                volume_change=2,
                company_address=False,
            )
            self._do(TransactionType.DATA_MAINTENANCE, request)
