"""The Market Exchange Emulator: it turns the orders of its shards into transactions."""

from collections.abc import Iterable

from shared.clock import RunClock
from shared.facts import Fact
from shared.window import shard_of
from shared.workload.families import Family
from shared.workload.orders import Order
from shared.world.trades import TRADE_TYPES
from worker.brokerage.catalog import PROCEDURES
from worker.brokerage.requests import MarketFeedRequest, Settled
from worker.emulators.exchange import Exchange
from worker.pressure.outbox import Outbox
from worker.pressure.recorder import Recorder
from worker.sessions.job import Ending, Job

SELL_TYPES = frozenset(kind.id for kind in TRADE_TYPES if kind.is_sell)
_TRADE_RESULT, _MARKET_FEED = PROCEDURES[Family.TRADE_RESULT], PROCEDURES[Family.MARKET_FEED]
_FACT_OF = {
    Settled.FILLED: Fact.RESULTS_FILLED,
    Settled.CANCELLED: Fact.RESULTS_CANCELLED,
    Settled.REPEATED: Fact.RESULTS_REPEATED,
}


class Market:
    def __init__(
        self, exchange: Exchange, shards: int, clock: RunClock, recorder: Recorder, outbox: Outbox
    ) -> None:
        self.exchange = exchange
        self.owned: frozenset[int] = frozenset()
        self._shards = shards
        self._clock, self._recorder, self._outbox = clock, recorder, outbox

    def own(self, shards: frozenset[int]) -> None:
        lost, self.owned = self.owned - shards, shards
        if lost:
            self.exchange.keep_only(self._owns)

    def receive(self, orders: Iterable[Order], fact: Fact) -> None:
        now_s = self._clock.elapsed_s()
        for order in orders:
            if self._owns(order.security):
                self._recorder.facts[fact] += 1
                self.exchange.accept(order, now_s)

    def next_job(self) -> Job | None:
        exchange = self.exchange
        if exchange.feeds:
            self._recorder.facts[Fact.FEEDS_SENT] += 1
            return Job(_MARKET_FEED, MarketFeedRequest(exchange.feeds.popleft()[1]))
        if exchange.due:
            order, request = exchange.execute(self._clock.elapsed_s())
            self._recorder.facts[Fact.RESULTS_SENT] += 1
            return Job(_TRADE_RESULT, request, note=order)
        return None

    def finished(self, job: Job) -> None:
        facts = self._recorder.record(job)
        if job.procedure is _TRADE_RESULT:
            self.exchange.executed(job.note)
            if facts is not None:
                facts[_FACT_OF[job.outcome]] += 1
                if job.outcome is Settled.FILLED and job.note.trade_type in SELL_TYPES:
                    facts[Fact.SELLS_FILLED] += 1
        elif facts is not None:
            facts[Fact.FEEDS_COMMITTED] += 1
            facts[Fact.TICKER_QUANTITY] += sum(entry.quantity for entry in job.request.entries)
            facts[Fact.ORDERS_TRIGGERED] += len(job.outcome)
            if job.ending is Ending.DONE:
                self._outbox.send(job.outcome)

    def _owns(self, security: int) -> bool:
        return shard_of(security, self._shards) in self.owned
