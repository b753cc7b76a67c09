"""Numbered tasks that any worker may do and redo, such as generation units."""

from collections import Counter
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from attrs import frozen

from coordinator.evidence.events import AnyEvent, TaskFailed
from coordinator.evidence.snapshot import TasksView
from coordinator.fleet.ledger import Ask, Effect, EffectKind, Offer
from coordinator.fleet.server import Activity, FleetServer, Work, WorkerInfo
from shared.protocol.leases import Lease, LeaseKind
from shared.protocol.messages import Finished, Sync

MAX_FAILURES = 3  # Of one task, by an error or by the loss of its worker.


@frozen
class Progressed:
    number: int
    bytes_so_far: int


@frozen
class Completed:
    number: int
    result: object


@frozen
class GaveUp:
    problem: str


class Tasks(Activity):
    def __init__(
        self,
        fleet_server: FleetServer,
        kind: LeaseKind,
        numbers: Iterable[int],
        task_of: Callable[[int], object],
        local_only: bool,
    ) -> None:
        self.news: SimpleQueue[Progressed | Completed | GaveUp] = SimpleQueue()
        self._fleet_server = fleet_server
        self._kind = kind
        self._task_of = task_of
        self._local_only = local_only
        self._failures: Counter[int] = Counter()
        self._completed = 0
        fleet_server.apply(Offer(kind, (range(number, number + 1) for number in numbers)))
        self.total = len(fleet_server.ledger.waiting[kind])

    def may_use(self, member: WorkerInfo) -> bool:
        return member.local or not self._local_only

    def on_sync(self, member: WorkerInfo, sync: Sync) -> None:
        for lease in self._fleet_server.ledger.leases_of(member.id, self._kind):
            if lease.epoch in sync.progress:
                self.news.put(Progressed(lease.start, sync.progress[lease.epoch]))

    def finished(self, lease: Lease, report: Finished) -> None:
        if report.used:
            self._completed += 1
            self.news.put(Completed(lease.start, report.result))
        elif report.problem:
            self._fleet_server.journal.record(TaskFailed(lease.holder, report.problem))
            self._count_failure(lease, report.problem)

    def build_directive(self, member: WorkerInfo, sync: Sync) -> Work:
        ledger = self._fleet_server.ledger
        if self.may_use(member) and not ledger.leases_of(member.id, self._kind):
            self._fleet_server.apply(Ask(member.id, self._kind))
        leases = ledger.leases_of(member.id, self._kind)
        new = [lease for lease in leases if lease.epoch not in sync.progress]
        return Work(tasks={lease.epoch: self._task_of(lease.start) for lease in new})

    def on_effect(self, effect: Effect, event: AnyEvent) -> None:
        if effect.kind is EffectKind.REQUEUED and effect.lease:
            self.news.put(Progressed(effect.lease.start, 0))
            if self._fleet_server.members[effect.worker].state == "fenced":
                self._count_failure(effect.lease, "the worker died or hung. See its log.")

    def tasks_view(self) -> TasksView:
        return TasksView(self._kind, self._completed, self.total)

    def _count_failure(self, lease: Lease, problem: str) -> None:
        self._failures[lease.start] += 1
        if self._failures[lease.start] == MAX_FAILURES:
            host = self._fleet_server.members[lease.holder].host
            task = f"{self._kind.capitalize()} task {lease.start}"
            self.news.put(GaveUp(f"{task} failed {MAX_FAILURES} times, last on {host}: {problem}"))
