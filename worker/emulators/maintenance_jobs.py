"""The work of a worker's maintenance session: DM steps, Trade-Cleanup ranges and sweeps."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from shared.protocol.leases import Lease, LeaseKind
from shared.protocol.messages import Finished
from shared.protocol.window import WindowPlan
from shared.workload.counters import WorkloadCounter
from shared.workload.orders import Order
from shared.workload.transaction_types import TransactionType
from worker.emulators.lineage import Lineage
from worker.emulators.market import Market
from worker.emulators.recorder import Recorder
from worker.sessions.job import Job, JobStatus
from worker.transactions.catalog import procedures_for
from worker.transactions.requests import SweepRequest, TradeCleanupRequest
from worker.transactions.trade_cleanup import SWEEP

IDS_IN_A_SWEEP = 20_000


class MaintenanceJobs:
    def __init__(
        self,
        plan: WindowPlan,
        lineage: Lineage,
        market: Market,
        recorder: Recorder,
        finish: Callable[[Finished], None],
    ) -> None:
        self.waiting: deque[Job] = deque()
        self._lineage, self._market, self._recorder = lineage, market, recorder
        self._finish, self._procedures = finish, procedures_for(plan.types)
        self._last_epoch = 0

    def accept(self, leases: Iterable[Lease]) -> None:
        """`leases` are all that the worker holds, oldest first."""
        for lease in leases:
            if lease.epoch <= self._last_epoch:
                continue
            self._last_epoch = lease.epoch
            if lease.kind is LeaseKind.DM_STEP:
                step = self._lineage.maintenance(lease.start)
                self.waiting.appendleft(
                    Job(self._procedures[TransactionType.DATA_MAINTENANCE], step, note=lease)
                )
            elif lease.kind is LeaseKind.TRADE_CLEANUP:
                span = TradeCleanupRequest(lease.start, lease.stop)
                self.waiting.append(
                    Job(self._procedures[TransactionType.TRADE_CLEANUP], span, note=lease)
                )

    def sweep(self, stripes: Iterable[range]) -> None:
        """Look for open trades in these ids, in place of any sweep that is under way."""
        self.waiting = deque(job for job in self.waiting if job.procedure is not SWEEP)
        for ids in stripes:
            for start in ids[::IDS_IN_A_SWEEP]:
                stop = min(start + IDS_IN_A_SWEEP, ids.stop)
                self.waiting.append(Job(SWEEP, SweepRequest(start, stop)))

    def next_job(self) -> Job | None:
        return self.waiting.popleft() if self.waiting else None

    def finished(self, job: Job) -> None:
        done = job.status is JobStatus.DONE
        if job.procedure is not SWEEP:
            counters = self._recorder.record(job)
            if counters is not None and job.note.kind is LeaseKind.TRADE_CLEANUP:
                counters[WorkloadCounter.CLEANUP_CANCELLED] += job.outcome
            used = job.note.size if done else 0
            self._finish(Finished(job.note.epoch, used, problem=job.problem or None))
        elif done:
            self._market.receive(self._orders_found(job), WorkloadCounter.ORDERS_SWEPT)
        else:
            self._recorder.note_problem(job)

    def _orders_found(self, sweep: Job) -> Iterator[Order]:
        for trade, symbol, *rest in sweep.outcome:
            security = self._lineage.security_of(symbol)
            if security is None:
                sweep.status = JobStatus.WRONG_ANSWER
                sweep.problem = f"Trade {trade} has no security."
                self._recorder.note_problem(sweep)
            else:
                yield Order(trade, security, *rest)
