"""The Customer Emulator: it consumes leased tokens, at once or on a schedule."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shared.base.clock import RunClock
from shared.protocol.latency import Histogram
from shared.protocol.leases import Lease, LeaseKind
from shared.protocol.messages import Finished
from shared.protocol.window import Share, WindowPlan
from shared.workload.counters import WorkloadCounter
from shared.workload.deck import Mix, shuffled_pass
from shared.workload.orders import Order
from shared.workload.transaction_types import TransactionType
from worker.emulators.lineage import Lineage
from worker.emulators.market import SELL_TYPES, Outbox
from worker.emulators.recorder import Recorder
from worker.sessions.job import Job, JobStatus
from worker.transactions.catalog import procedures_for
from worker.transactions.queries import query_procedure
from worker.transactions.statement import ROLLBACK

MOST_HELD_ORDERS = 10_000  # In an open loop. Any more are dropped.
_NOT_YET_LATE_S = 0.05


def backlog_waits(mix: Mix, tokens: int, longest_s: float, gap_s: float) -> dict[str, Histogram]:
    """The first token has waited longest, and each after it `gap_s` less.

    They were never drawn, and may be billions. So one pass of the deck, repeated, gives their
    types, and they are counted by the bucket.
    """
    cards = shuffled_pass(mix.scaled(), 0, 0)

    def longer_than(places: NDArray[np.intp], bounds_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """`places` are those of one type's cards in the deck."""
        first = np.ceil((longest_s - bounds_s) / gap_s).clip(0, tokens).astype(np.int64)
        first[bounds_s < 0] = tokens
        passes, rest = np.divmod(first, len(cards))
        return np.asarray(passes * len(places) + places.searchsorted(rest), np.int64)

    waits: dict[str, Histogram] = {}
    for card, kind in enumerate(mix.kinds):
        places = np.flatnonzero(cards == card)
        if len(places) and places[0] < tokens:
            max_s = max(0.0, longest_s - gap_s * int(places[0]))
            waits[kind] = Histogram.of_counts(partial(longer_than, places), max_s)
    return waits


class LeasedRanges:
    def __init__(self, kind: LeaseKind, finish: Callable[[Finished], None]) -> None:
        self.left = 0
        self._kind, self._finish = kind, finish
        self._leases: deque[Lease] = deque()
        self._used = 0  # Of the first lease.
        self._last_epoch = 0

    def accept(self, leases: Iterable[Lease]) -> None:
        """`leases` are all that the worker holds, oldest first."""
        for lease in leases:
            if lease.kind is self._kind and lease.epoch > self._last_epoch:
                self._last_epoch = lease.epoch
                self._leases.append(lease)
                self.left += lease.size

    def take(self) -> int:
        lease = self._leases[0]
        number = lease.start + self._used
        self._used += 1
        self.left -= 1
        if number + 1 == lease.stop:
            self._finish_first()
        return number

    def hand_back(self) -> None:
        while self._leases:
            self._finish_first()
        self.left = 0

    def _finish_first(self) -> None:
        self._finish(Finished(self._leases.popleft().epoch, self._used))
        self._used = 0


class Customers:
    def __init__(
        self,
        plan: WindowPlan,
        lineage: Lineage,
        tokens: LeasedRanges,
        trade_ids: LeasedRanges,
        clock: RunClock,
        recorder: Recorder,
        outbox: Outbox,
    ) -> None:
        self.open = False
        self.hold = False  # The market's backlog holds new work back.
        self.starved = False  # A session was free, and no lease had anything for it.
        self.due_s = math.inf  # When the next token is scheduled, in an open loop.
        self._gap_s = self._starved_since_s = 0.0
        self._held: deque[Job] = deque()
        self._released = 0  # Held orders that are now under way.
        self._most_released = 1
        self._stretch = 0
        self._plan, self._end_s, self._lineage = plan, plan.end_s, lineage
        self._procedures = procedures_for(plan.types) | {
            each.name: query_procedure(
                each, plan.sessions.topology.dialect.begin_reading(each.isolation)
            )
            for each in plan.types
            if each.query and each.weight
        }
        self._trade_order = self._procedures[TransactionType.TRADE_ORDER]
        self._tokens, self._trade_ids = tokens, trade_ids
        self._has_no_orders = not plan.mix.order_share
        self._take_trade_id = trade_ids.take
        if plan.trade_id_stripes > 1:
            id_of = plan.stripes.id_of
            self._take_trade_id = lambda: id_of(trade_ids.take())
        self._clock, self._recorder, self._outbox = clock, recorder, outbox

    def pace(self, share: Share) -> None:
        """A schedule is only its next time and its gap, so a backlog takes no memory."""
        self._end_s = self._plan.end_s
        if share.stretch != self._stretch:
            self._stretch = share.stretch
            self._drop_schedule(self._clock.elapsed_s() - _NOT_YET_LATE_S)
        if share.paused or not share.rate:
            self._gap_s, self.due_s = 0.0, math.inf
            return
        self._gap_s = 1 / share.rate
        self._most_released = max(1, share.customer_sessions // 2)  # The rest keep the schedule.
        if self.due_s == math.inf:
            stagger_s = self._gap_s * share.place / share.workers
            self.due_s = max(0, self._clock.elapsed_s()) + stagger_s

    def close(self, now_s: float) -> None:
        self._drop_schedule(now_s)
        self._drop(len(self._held))
        self._held.clear()
        self.open = False

    def _drop_schedule(self, now_s: float) -> None:
        """Count the tokens of the window that were due and never started, and time their wait."""
        if self._gap_s:
            self._skip_to(self._plan.warmup_s)
            until_s = min(now_s, self._end_s)
            # A wait for leases is not the database's.
            timed_until_s = min(until_s, self._starved_since_s) if self.starved else until_s
            longest_s = timed_until_s - self.due_s
            timed = self._skip_to(timed_until_s)
            self._recorder.counters[WorkloadCounter.TOKENS_DROPPED] += timed + self._skip_to(
                until_s
            )
            self._recorder.record_dropped(
                backlog_waits(self._plan.mix, timed, longest_s, self._gap_s)
            )
        self._gap_s, self.due_s = 0.0, math.inf

    def next_job(self) -> Job | None:
        now_s = self._clock.elapsed_s()
        if not (self.open and 0 <= now_s < self._end_s):
            return None
        if self._gap_s:
            job = self._scheduled(now_s) or self._release()
        else:
            job = None if self.hold else self._draw(now_s, None)
        if job and job.procedure is self._trade_order:
            job.request.trade_id = self._take_trade_id()
        return job

    def _draw(self, now_s: float, due_s: float | None) -> Job | None:
        if not (self._tokens.left and (self._trade_ids.left or self._has_no_orders)):
            if not self.starved:
                self.starved, self._starved_since_s = True, now_s
            return None
        self.starved = False
        kind, request = self._lineage.request(self._tokens.take(), now_s)
        self._recorder.counters[WorkloadCounter.TOKENS_CONSUMED] += 1
        return Job(self._procedures[kind], request, due_s)

    def _scheduled(self, now_s: float) -> Job | None:
        """Only orders add to the market's backlog, so all else keeps to its schedule."""
        if self.due_s < self._plan.warmup_s <= now_s:
            self._skip_to(self._plan.warmup_s)  # The warm-up's backlog is not the window's.
        while self.due_s <= now_s and (job := self._draw(now_s, self.due_s)):
            self.due_s += self._gap_s
            if not (self.hold and job.procedure is self._trade_order):
                return job
            if len(self._held) < MOST_HELD_ORDERS:
                self._held.append(job)
            else:
                self._drop(1)
        return None

    def _release(self) -> Job | None:
        may = not self.hold and self._released < self._most_released and self._trade_ids.left
        if not (may and self._held):
            return None
        job = self._held.popleft()
        job.due_s, job.note = None, True  # The time that we held it is not the database's.
        self._released += 1
        return job

    def _drop(self, orders: int) -> None:
        self._recorder.counters[WorkloadCounter.TOKENS_DROPPED] += orders
        self._recorder.counters[WorkloadCounter.TOKENS_HANDLED] += orders

    def finished(self, job: Job) -> None:
        counters = self._recorder.record(job)
        self._recorder.counters[WorkloadCounter.TOKENS_HANDLED] += 1
        if job.procedure is not self._trade_order:
            return
        self._released -= bool(job.note)
        if counters is None:
            return
        if job.outcome is ROLLBACK:
            counters[WorkloadCounter.ORDERS_ROLLED_BACK] += 1
            return
        self._count(job.outcome, counters)
        if job.status is JobStatus.DONE:
            self._recorder.commits.append((job.outcome.trade_id, int(job.ended_s * 1000), 0))
            self._outbox.send([job.outcome])

    def _count(self, order: Order, counters: Counter[WorkloadCounter]) -> None:
        counters[WorkloadCounter.ORDERS_COMMITTED] += 1
        counters[WorkloadCounter.ORDER_ID_TOTAL] += order.trade_id - self._plan.first_trade_id
        if order.trade_type in SELL_TYPES:
            counters[WorkloadCounter.SELL_ORDERS] += 1
            counters[WorkloadCounter.SELL_QUANTITY] += order.quantity
        else:
            counters[WorkloadCounter.BUY_QUANTITY] += order.quantity

    def _skip_to(self, time_s: float) -> int:
        # Rounding in the sum of the gaps must not bring a token due at `time_s` before it.
        skipped = max(0, math.ceil((time_s - self.due_s) / self._gap_s - 1e-3))
        self.due_s += skipped * self._gap_s
        return skipped
