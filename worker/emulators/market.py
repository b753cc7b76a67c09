"""The Market Exchange Emulator: it turns the orders of its shards into transactions."""

from collections import Counter
from collections.abc import Iterable, Sequence

from shared.base.clock import RunClock
from shared.protocol.window import OrderStream, WindowPlan, shard_of
from shared.workload.counters import WorkloadCounter
from shared.workload.orders import Order
from shared.workload.transaction_types import TransactionType
from shared.world.trades import TRADE_TYPES
from worker.emulators.exchange import Exchange
from worker.emulators.recorder import Recorder
from worker.sessions.job import Job, JobStatus
from worker.transactions.catalog import procedures_for
from worker.transactions.requests import MarketFeedRequest, Settled

SELL_TYPES = frozenset(kind.id for kind in TRADE_TYPES if kind.is_sell)
_COUNTER_OF = {
    Settled.FILLED: WorkloadCounter.RESULTS_FILLED,
    Settled.CANCELLED: WorkloadCounter.RESULTS_CANCELLED,
    Settled.REPEATED: WorkloadCounter.RESULTS_REPEATED,
}


class Outbox:
    def __init__(self, counters: Counter[WorkloadCounter]) -> None:
        self.stream = OrderStream()
        self._counters = counters

    def send(self, orders: Sequence[Order]) -> None:
        self._counters[WorkloadCounter.ORDERS_SENT] += len(orders)
        self.stream.unacknowledged += map(Order.line, orders)


class Market:
    def __init__(
        self,
        exchange: Exchange,
        plan: WindowPlan,
        clock: RunClock,
        recorder: Recorder,
        outbox: Outbox,
    ) -> None:
        self.exchange = exchange
        self.owned: frozenset[int] = frozenset()
        self._shards, procedures = plan.shards, procedures_for(plan.types)
        self._trade_result = procedures[TransactionType.TRADE_RESULT]
        self._market_feed = procedures[TransactionType.MARKET_FEED]
        self._clock, self._recorder, self._outbox = clock, recorder, outbox

    def own(self, shards: frozenset[int]) -> None:
        lost, self.owned = self.owned - shards, shards
        if lost:
            self.exchange.keep_only(self._owns)

    def receive(self, orders: Iterable[Order], counter: WorkloadCounter) -> None:
        now_s = self._clock.elapsed_s()
        for order in orders:
            if self._owns(order.security):
                self._recorder.counters[counter] += 1
                self.exchange.accept(order, now_s)

    def next_job(self) -> Job | None:
        exchange = self.exchange
        if exchange.feeds:
            self._recorder.counters[WorkloadCounter.FEEDS_SENT] += 1
            return Job(self._market_feed, MarketFeedRequest(exchange.feeds.popleft()[1]))
        if exchange.due:
            order, request = exchange.execute(self._clock.elapsed_s())
            self._recorder.counters[WorkloadCounter.RESULTS_SENT] += 1
            return Job(self._trade_result, request, note=order)
        return None

    def finished(self, job: Job) -> None:
        counters = self._recorder.record(job)
        if job.procedure is self._trade_result:
            self.exchange.executed(job.note)
            if counters is not None:
                counters[_COUNTER_OF[job.outcome]] += 1
                if job.outcome is Settled.FILLED and job.note.trade_type in SELL_TYPES:
                    counters[WorkloadCounter.SELLS_FILLED] += 1
            if job.status is JobStatus.DONE and job.outcome is not Settled.REPEATED:
                commit = job.note.trade_id, int(job.ended_s * 1000), job.request.stamp.at_ms
                self._recorder.commits.append(commit)
        elif counters is not None:
            counters[WorkloadCounter.FEEDS_COMMITTED] += 1
            counters[WorkloadCounter.TICKER_QUANTITY] += sum(
                entry.quantity for entry in job.request.entries
            )
            counters[WorkloadCounter.ORDERS_TRIGGERED] += len(job.outcome)
            if job.status is JobStatus.DONE:
                self._outbox.send(job.outcome)

    def _owns(self, security: int) -> bool:
        return shard_of(security, self._shards) in self.owned
