"""Who holds what. An event and the time go in, and effects come out: no socket, clock or disk.

A worker is live, then expelled, then fenced. Between the last two it may still have statements
in the server, so its leases stay where they are, and nothing that it says counts.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from enum import StrEnum
from typing import assert_never

from attrs import frozen

from shared.protocol.leases import NEVER_REISSUED, Lease, LeaseKind


@frozen
class Join:
    worker: str


@frozen
class Renewal:
    worker: str


@frozen
class Open:
    """Ranges of a kind that is never reissued now count up from `first`."""

    kind: LeaseKind
    first: int


@frozen
class Offer:
    """These spans of a repeatable kind replace the ones that wait."""

    kind: LeaseKind
    spans: Iterable[range]


@frozen
class Ask:
    worker: str
    kind: LeaseKind
    size: int = 1  # Of a kind that is never reissued. Offered spans have their own.


@frozen
class Finish:
    worker: str
    epoch: int
    used: int


@frozen
class Leave:
    """The worker has closed its sessions, and used nothing that it has not finished."""

    worker: str


@frozen
class Expel:
    worker: str
    reason: str


@frozen
class Fenced:
    """The expelled worker's sessions are gone from the server."""

    worker: str


@frozen
class Tick:
    pass


Event = Join | Renewal | Open | Offer | Ask | Finish | Leave | Expel | Fenced | Tick


class EffectKind(StrEnum):
    JOINED = "worker_joined"
    LEFT = "worker_left"
    EXPELLED = "worker_expelled"
    FENCED = "worker_fenced"
    GRANTED = "lease_granted"
    FINISHED = "lease_finished"
    REQUEUED = "lease_requeued"
    WRITTEN_OFF = "lease_written_off"


@frozen
class Effect:
    kind: EffectKind
    worker: str
    lease: Lease | None = None
    used: int | None = None
    reason: str | None = None


class Ledger:
    def __init__(self, ttl_s: float) -> None:
        self.ttl_s = ttl_s
        self.deadlines: dict[str, float] = {}  # Of live workers, and so of all their leases.
        self.held: dict[str, dict[int, Lease]] = {}  # Of live and expelled ones, by epoch.
        self.waiting: dict[LeaseKind, deque[range]] = defaultdict(deque)
        self.cursors: dict[LeaseKind, int] = {}
        self.outstanding: dict[LeaseKind, int] = defaultdict(int)
        self._seen: set[str] = set()
        self._last_epoch = 0

    def step(self, event: Event, now_s: float) -> list[Effect]:
        match event:
            case Renewal(worker):
                # One that is late but not yet expelled is safe: nothing has been given away.
                if worker in self.deadlines:
                    self.deadlines[worker] = now_s + self.ttl_s
                return []
            case Ask(worker, kind, size):
                return self._grant(worker, kind, size) if worker in self.deadlines else []
            case Finish(worker, epoch, used):
                if worker not in self.deadlines or epoch not in self.held[worker]:
                    return []
                return [self._end(self.held[worker][epoch], used)]
            case Tick():
                due = [worker for worker, at_s in self.deadlines.items() if now_s >= at_s]
                return [self._expel(worker, f"silent for {self.ttl_s:g} s") for worker in due]
            case Join(worker):
                if worker in self._seen:
                    return []
                self._seen.add(worker)
                self.deadlines[worker] = now_s + self.ttl_s
                self.held[worker] = {}
                return [Effect(EffectKind.JOINED, worker)]
            case Leave(worker):
                if self.deadlines.pop(worker, None) is None:
                    return []
                return [*self._strip(worker, used=0), Effect(EffectKind.LEFT, worker)]
            case Expel(worker, reason):
                return [self._expel(worker, reason)] if worker in self.deadlines else []
            case Fenced(worker):
                if worker in self.deadlines or worker not in self.held:
                    return []
                return [Effect(EffectKind.FENCED, worker), *self._strip(worker, used=None)]
            case Open(kind, first):
                self.cursors[kind] = first
                return []
            case Offer(kind, spans):
                self.waiting[kind] = deque(spans)
                return []
            case _:
                assert_never(event)

    def leases_of(self, worker: str, kind: LeaseKind) -> list[Lease]:
        return [lease for lease in self.held.get(worker, {}).values() if lease.kind is kind]

    def is_done(self, kind: LeaseKind) -> bool:
        return not self.waiting[kind] and not self.outstanding[kind]

    @property
    def is_fencing(self) -> bool:
        return len(self.held) > len(self.deadlines)

    def _grant(self, worker: str, kind: LeaseKind, size: int) -> list[Effect]:
        if kind is LeaseKind.DM_STEP and self.outstanding[kind]:
            return []  # One global step at a time.
        if kind in NEVER_REISSUED:
            span = range(self.cursors[kind], self.cursors[kind] + size)
            self.cursors[kind] = span.stop
        elif self.waiting[kind]:
            span = self.waiting[kind].popleft()
        else:
            return []
        self._last_epoch += 1
        lease = Lease(kind, span.start, span.stop, worker, self._last_epoch)
        self.held[worker][lease.epoch] = lease
        self.outstanding[kind] += 1
        return [Effect(EffectKind.GRANTED, worker, lease)]

    def _end(self, lease: Lease, used: int | None) -> Effect:
        """`used` is None if nobody can say."""
        del self.held[lease.holder][lease.epoch]
        self.outstanding[lease.kind] -= 1
        if lease.kind not in NEVER_REISSUED and used != lease.size:
            self.waiting[lease.kind].appendleft(range(lease.start, lease.stop))
            return Effect(EffectKind.REQUEUED, lease.holder, lease)
        kind = EffectKind.WRITTEN_OFF if used is None else EffectKind.FINISHED
        return Effect(kind, lease.holder, lease, used)

    def _strip(self, worker: str, used: int | None) -> list[Effect]:
        effects = [self._end(lease, used) for lease in list(self.held[worker].values())]
        del self.held[worker]
        return effects

    def _expel(self, worker: str, reason: str) -> Effect:
        del self.deadlines[worker]
        return Effect(EffectKind.EXPELLED, worker, reason=reason)
