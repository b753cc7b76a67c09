"""Answers workers. It turns their messages into ledger events, and journals the effects."""

from collections import Counter
from collections.abc import Callable
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from socket import gethostname
from typing import assert_never

from attrs import Factory, define, frozen

from coordinator.evidence.events import AnyEvent, CoordinatorSlept, WorkerRefused
from coordinator.evidence.findings import Finding, failure
from coordinator.evidence.snapshot import TasksView, WindowView
from coordinator.fleet.journal import Journal, event_of
from coordinator.fleet.ledger import (
    Effect,
    EffectKind,
    Event,
    Expel,
    Fenced,
    Finish,
    Join,
    Leave,
    Ledger,
    Renewal,
    Tick,
)
from shared.base.build import SHOWN_DIGITS
from shared.base.clock import monotonic
from shared.base.errors import Refusal
from shared.base.finding_codes import Code
from shared.db.topology import Topology
from shared.protocol import messages
from shared.protocol.leases import Lease
from shared.protocol.window import WindowControl

SYNCS_A_SECOND = 1000  # What a large fleet is slowed to, down to the slowest pace below.
TICK_S = 0.1
SLOWEST_SYNC_S = 0.5
# The exit statuses of a worker that somebody ended. Any other is a crash.
_ENDED_FROM_OUTSIDE = (0, -SIGHUP, -SIGINT, -SIGKILL, -SIGTERM)


@define
class WorkerInfo:
    id: str
    key: str
    host: str
    pid: int
    local: bool
    heard_s: float
    state: str = "live"
    cores: int | None = None
    cpu_s: float | None = None
    cpu_percent: float = 0.0
    renewed_s: float = 0.0
    memory_bytes: int = 0
    sessions: int = 0
    tag: str = ""  # On its database sessions.
    slots: int = 0  # No session of that tag has a slot this high.
    elsewhere: list[Topology] = Factory(list)  # Where it has sessions, beside the target.
    has_crashed: bool = False


@frozen
class Work:
    """The part of a directive that an activity gives."""

    tasks: dict[int, object] = Factory(dict)
    window: WindowControl | None = None


class Activity:
    """What the fleet is doing. This one is doing nothing."""

    @property
    def tick_s(self) -> float:
        """How often it is looked after. A small fleet's workers report as often."""
        return TICK_S

    def patience_s(self, member: WorkerInfo) -> float:
        """How long the worker's work may stand still. By default, a cold compile fits in it."""
        return 300.0

    def on_sync(self, member: WorkerInfo, sync: messages.Sync) -> None:
        """Called before the leases that the message finishes have ended."""

    def finished(self, lease: Lease, report: messages.Finished) -> None:
        pass

    def build_directive(self, member: WorkerInfo, sync: messages.Sync) -> Work:
        """Grant what the worker lacks, and say what it is to do."""
        return Work()

    def on_effect(self, effect: Effect, event: AnyEvent) -> None:
        """Sees each effect with its event in the journal."""

    def tick(self, now_s: float) -> None:
        pass

    def steer(self, command: str) -> messages.Steered:
        raise Refusal("No window is under way. Send the command once `tipoc run` shows pressure.")

    def on_waking(self, event: CoordinatorSlept) -> None:
        pass

    def tasks_view(self) -> TasksView | None:
        return None

    def window_view(self) -> WindowView | None:
        return None


class FleetServer:
    def __init__(
        self,
        stage: str,
        build: str,
        ttl_s: float,
        journal: Journal,
        fence: Callable[[WorkerInfo], None],
    ) -> None:
        """`fence` starts to end a member's sessions, and `fenced` is called once they are gone."""
        self.stage = stage
        self.ledger = Ledger(ttl_s)
        self.journal = journal
        self.members: dict[str, WorkerInfo] = {}
        self.activity = Activity()
        self.refused: Counter[str] = Counter()
        self.failures: list[Finding] = []  # After any of these, no window can be trusted.
        self.closing = False
        self._build = build
        self._fence = fence
        self._by_key: dict[str, WorkerInfo] = {}

    def live(self) -> list[WorkerInfo]:
        return [self.members[worker] for worker in self.ledger.deadlines]

    def answer(self, request: messages.Request, *, local: bool) -> messages.Reply:
        if isinstance(request, messages.Hello):
            return self._admit(request, local)
        member = self._by_key.get(request.key)
        if member and isinstance(request, messages.Sync) and request.crash:
            self._crashed(member, request.crash)
        if member is None or member.state != "live":
            return messages.Dismissed()
        member.heard_s = monotonic()
        if self.closing:
            member.state = "dismissed"
            return messages.Dismissed()
        match request:
            case messages.Renew():
                return self._renew(member, request)
            case messages.Sync():
                return self._sync(member, request)
            case _:
                assert_never(request)

    def steer(self, request: messages.Steer) -> messages.Steered | messages.Rejected:
        try:
            return self.activity.steer(request.command)
        except Refusal as refusal:
            return messages.Rejected(str(refusal))

    def apply(self, event: Event, at_s: float | None = None) -> list[Effect]:
        effects = self.ledger.step(event, at_s or monotonic())
        for effect in effects:
            member = self.members[effect.worker]
            if effect.kind in (EffectKind.LEFT, EffectKind.EXPELLED, EffectKind.FENCED):
                member.state = effect.kind.removeprefix("worker_")
                member.sessions = 0
            entry = event_of(effect, member.host, member.pid)
            self.journal.record(entry)
            self.activity.on_effect(effect, entry)
            if effect.kind is EffectKind.EXPELLED:
                self._fence(member)
        return effects

    def tick(self, read_up_to_s: float) -> None:
        """Judges silence as of the last look at the inbox: our own delay expires nobody."""
        self.apply(Tick(), read_up_to_s)
        self.activity.tick(monotonic())

    def take_back(self, member: WorkerInfo) -> None:
        """The worker has closed its sessions, and used nothing that it has not finished."""
        member.slots = 0
        for epoch in list(self.ledger.held[member.id]):
            self.apply(Finish(member.id, epoch, 0))

    def fenced(self, member: WorkerInfo) -> None:
        self.apply(Fenced(member.id))

    def not_fenced(self, member: WorkerInfo, within_s: float) -> None:
        text = (
            f"The sessions of the lost worker {member.id} could not be proved gone within "
            f"{within_s:g} s, so its work could go to no other. See that every address answers, "
            "and that the account may run queries and KILL its own sessions."
        )
        self.failures.append(failure(Code.NOT_FENCED, text))

    @property
    def fencing_has_failed(self) -> bool:
        return any(each.code == Code.NOT_FENCED for each in self.failures)

    def local_process_ended(self, pid: int, status: int) -> None:
        self._process_ended(gethostname(), pid, status)

    def _process_ended(self, host: str, pid: int, status: int) -> None:
        reason = f"its process ended with status {status}"
        for member in self.members.values():
            if (member.host, member.pid) != (host, pid):
                continue
            if status in _ENDED_FROM_OUTSIDE:
                self.apply(Expel(member.id, reason))
            else:
                self._crashed(member, reason)

    def _crashed(self, member: WorkerInfo, problem: str) -> None:
        found = failure(
            Code.WORKER_CRASHED,
            f"Worker {member.id} on {member.host} met a fault in tipoc's own code: {problem}. "
            "Please report it, with that worker's log.",
        )
        if not member.has_crashed:
            member.has_crashed = True
            self.failures.append(found)
        self.apply(Expel(member.id, f"it crashed: {problem}"))

    def _admit(self, hello: messages.Hello, local: bool) -> messages.Reply:
        if self.closing:
            return messages.Dismissed()
        if hello.build != self._build:
            reason = (
                f"The worker on {hello.host} is build {hello.build[:SHOWN_DIGITS]}, and the "
                f"coordinator is build {self._build[:SHOWN_DIGITS]}. "
                "Install the same tipoc on both."
            )
            if not self.refused[hello.host]:
                self.journal.record(WorkerRefused(hello.host, reason))
            self.refused[hello.host] += 1
            return messages.Rejected(reason)
        if hello.former_process:  # One that died in compiled code could not say so itself.
            self._process_ended(hello.host, *hello.former_process)
        if former := self._by_key.get(hello.replaces or ""):
            self.apply(Expel(former.id, "it could not renew in time, and stopped"))
        member = self._by_key.get(hello.key)
        if member is None:
            name = f"w{len(self.members) + 1}"
            member = WorkerInfo(name, hello.key, hello.host, hello.pid, local, monotonic())
            member.cores = hello.cores
            self.members[name] = self._by_key[hello.key] = member
            self.apply(Join(name))
        if member.state != "live":
            return messages.Dismissed()
        self.apply(Renewal(member.id))
        return messages.Welcome(member.id, self.stage, self.ledger.ttl_s)

    def _renew(self, member: WorkerInfo, renew: messages.Renew) -> messages.Reply:
        if renew.stalled_s > self.activity.patience_s(member):
            self.apply(Expel(member.id, f"its work stood still for {renew.stalled_s:.0f} s"))
            return messages.Dismissed()
        self.apply(Renewal(member.id))
        now_s = member.heard_s
        if member.cpu_s is not None and now_s > member.renewed_s:
            member.cpu_percent = 100 * (renew.cpu_s - member.cpu_s) / (now_s - member.renewed_s)
        member.cpu_s, member.renewed_s = renew.cpu_s, now_s
        member.memory_bytes = renew.memory_bytes
        return messages.Renewed(monotonic())

    def _sync(self, member: WorkerInfo, sync: messages.Sync) -> messages.Reply:
        held = self.ledger.held[member.id]
        self.activity.on_sync(member, sync)
        for report in sync.finished:
            if lease := held.get(report.epoch):
                self.apply(Finish(member.id, report.epoch, report.used))
                self.activity.finished(lease, report)
        if sync.leaving:
            self.apply(Leave(member.id))
            return messages.Dismissed()
        work = self.activity.build_directive(member, sync)
        pace_s = len(self.ledger.deadlines) / SYNCS_A_SECOND
        pace_s = min(max(pace_s, self.activity.tick_s), SLOWEST_SYNC_S)
        return messages.Directive(pace_s, list(held.values()), work.tasks, work.window)
