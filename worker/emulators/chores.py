"""The work of a worker's odd session: DM steps, Trade-Cleanup ranges and sweeps."""

from collections import deque
from collections.abc import Callable, Iterable

from shared.facts import Fact
from shared.leases import Lease, LeaseKind
from shared.protocol import Finished
from shared.workload.families import Family
from shared.workload.orders import Order
from worker.brokerage.catalog import PROCEDURES
from worker.brokerage.requests import SweepRequest, TradeCleanupRequest
from worker.brokerage.sweep import SWEEP
from worker.emulators.lineage import Lineage
from worker.emulators.market import Market
from worker.pressure.recorder import Recorder
from worker.sessions.job import Ending, Job

IDS_IN_A_SWEEP = 20_000


class Chores:
    def __init__(
        self,
        lineage: Lineage,
        market: Market,
        recorder: Recorder,
        finish: Callable[[Finished], None],
    ) -> None:
        self.waiting: deque[Job] = deque()
        self._lineage, self._market, self._recorder = lineage, market, recorder
        self._finish = finish
        self._last_epoch = 0

    def accept(self, leases: Iterable[Lease]) -> None:
        """`leases` are all that the worker holds, oldest first."""
        for lease in leases:
            if lease.epoch <= self._last_epoch:
                continue
            self._last_epoch = lease.epoch
            if lease.kind is LeaseKind.DM_STEP:
                step = self._lineage.maintenance(lease.start)
                self.waiting.appendleft(Job(PROCEDURES[Family.DATA_MAINTENANCE], step, note=lease))
            elif lease.kind is LeaseKind.TRADE_CLEANUP:
                span = TradeCleanupRequest(lease.start, lease.stop)
                self.waiting.append(Job(PROCEDURES[Family.TRADE_CLEANUP], span, note=lease))

    def sweep(self, first_id: int, stop_id: int) -> None:
        """Look for open trades in these ids, in place of any sweep that is under way."""
        self.waiting = deque(job for job in self.waiting if job.procedure is not SWEEP)
        for start in range(first_id, stop_id, IDS_IN_A_SWEEP):
            stop = min(start + IDS_IN_A_SWEEP, stop_id)
            self.waiting.append(Job(SWEEP, SweepRequest(start, stop)))

    def next_job(self) -> Job | None:
        return self.waiting.popleft() if self.waiting else None

    def finished(self, job: Job) -> None:
        done = job.ending is Ending.DONE
        if job.procedure is not SWEEP:
            facts = self._recorder.record(job)
            if facts is not None and job.note.kind is LeaseKind.TRADE_CLEANUP:
                facts[Fact.CLEANUP_CANCELLED] += job.outcome
            used = job.note.size if done else 0
            self._finish(Finished(job.note.epoch, used, problem=job.problem or None))
        elif done:
            security_of = self._lineage.security_of
            found = (
                Order(trade, security_of(symbol), *rest) for trade, symbol, *rest in job.outcome
            )
            self._market.receive(found, Fact.ORDERS_SWEPT)
        else:
            self._recorder.note_problem(job)
