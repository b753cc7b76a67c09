"""Numbered tasks that any worker may do and redo, such as generation units."""

from collections import Counter
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any

from attrs import frozen

from coordinator.fleet.hub import Activity, Hub, Member
from coordinator.fleet.ledger import Ask, Effect, Offer, What
from shared.leases import Lease, LeaseKind
from shared.protocol import Finished, Sync

MAX_FAILURES = 3  # Of one task, by an error or by the loss of its worker.


@frozen
class Progressed:
    number: int
    bytes_so_far: int


@frozen
class Completed:
    number: int
    result: Any


@frozen
class GaveUp:
    problem: str


class Tasks(Activity):
    def __init__(
        self,
        hub: Hub,
        kind: LeaseKind,
        numbers: Iterable[int],
        task_of: Callable[[int], object],
        local_only: bool,
    ) -> None:
        self.news: SimpleQueue[Progressed | Completed | GaveUp] = SimpleQueue()
        self._hub = hub
        self._kind = kind
        self._task_of = task_of
        self._local_only = local_only
        self._failures: Counter[int] = Counter()
        self._completed = 0
        hub.apply(Offer(kind, (range(number, number + 1) for number in numbers)))
        self.total = len(hub.ledger.waiting[kind])

    def may_use(self, member: Member) -> bool:
        return member.local or not self._local_only

    def hear(self, member: Member, sync: Sync) -> None:
        for lease in self._hub.ledger.leases_of(member.id, self._kind):
            if lease.epoch in sync.progress:
                self.news.put(Progressed(lease.start, sync.progress[lease.epoch]))

    def finished(self, lease: Lease, report: Finished) -> None:
        if report.used:
            self._completed += 1
            self.news.put(Completed(lease.start, report.result))
        elif report.problem:
            self._hub.journal.record("task_failed", worker=lease.holder, reason=report.problem)
            self._count_failure(lease, report.problem)

    def direct(self, member: Member, sync: Sync) -> dict[str, Any]:
        ledger = self._hub.ledger
        if self.may_use(member) and not ledger.leases_of(member.id, self._kind):
            self._hub.apply(Ask(member.id, self._kind))
        leases = ledger.leases_of(member.id, self._kind)
        new = [lease for lease in leases if lease.epoch not in sync.progress]
        return {"tasks": {lease.epoch: self._task_of(lease.start) for lease in new}}

    def notice(self, effect: Effect, entry: dict[str, Any]) -> None:
        if effect.what is What.REQUEUED and effect.lease:
            self.news.put(Progressed(effect.lease.start, 0))
            if self._hub.members[effect.worker].state == "fenced":
                self._count_failure(effect.lease, "the worker died or hung. See its log.")

    def view(self) -> dict[str, Any]:
        return {"tasks": {"kind": self._kind, "done": self._completed, "total": self.total}}

    def _count_failure(self, lease: Lease, problem: str) -> None:
        self._failures[lease.start] += 1
        if self._failures[lease.start] == MAX_FAILURES:
            host = self._hub.members[lease.holder].host
            task = f"{self._kind.capitalize()} task {lease.start}"
            self.news.put(GaveUp(f"{task} failed {MAX_FAILURES} times, last on {host}: {problem}"))
