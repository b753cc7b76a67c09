"""The workers in a window: what each last said, its share, and the orders bound for it."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate, zip_longest

from attrs import Factory, define, evolve, frozen

from coordinator.evidence.events import SessionsAssigned
from coordinator.fleet.ledger import Ask, Effect, EffectKind, Offer
from coordinator.fleet.server import FleetServer, WorkerInfo
from coordinator.run.shares.market_balance import MarketBalance
from coordinator.targets.resource_estimate import SessionRoom
from shared.protocol.leases import LeaseKind
from shared.protocol.window import (
    MAINTENANCE_SESSIONS,
    MAX_ORDERS_IN_A_MESSAGE,
    OVERDUE_LIMIT_S,
    OrderStream,
    Phase,
    Share,
    WindowPlan,
    WindowStatus,
    market_sessions,
    shard_of,
)

SHARDS_FOR_A_WORKER = 4  # Enough that those who join later can be given some.
FEWEST_SHARDS = 8
FRESH_S = 1.0  # A worker that has been silent for longer can't hold the others back.
NO_SHARE = Share(0, 0, None, 0, 1)


def shard_count(workers: int) -> int:
    return max(FEWEST_SHARDS, SHARDS_FOR_A_WORKER * workers)


def part_of(total: int, place: int, workers: int) -> int:
    return total // workers + (place < total % workers)


def allocate(plan: WindowPlan, concurrency: int, rate: float | None, workers: int) -> list[Share]:
    def share(place: int) -> Share:
        part = part_of(concurrency, place, workers)
        market = market_sessions(part, plan.mix, plan.think_time_s)
        reading = part if plan.sessions.topology.of_replicas.endpoints else 0
        # Each lane's sessions are dealt on from where those before it ended.
        dealt = accumulate((lane.sessions for lane in plan.lanes), initial=concurrency)
        queries = tuple(
            part_of(lane.sessions, (place - before) % workers, workers)
            for lane, before in zip(plan.lanes, dealt, strict=False)
        )
        its_rate = rate and rate * part / concurrency
        return Share(part, market, its_rate, place, workers, reading, query_sessions=queries)

    return [share(place) for place in range(workers)]


def shard_quotas(shards: int, workers: Sequence[str], distant: Container[str]) -> Counter[str]:
    near = [worker for worker in workers if worker not in distant] or workers
    return Counter({x: part_of(shards, place, len(near)) for place, x in enumerate(near)})


def sessions_of(share: Share) -> int:
    customers = share.customer_sessions + share.replica_sessions
    return customers + share.market_sessions + sum(share.query_sessions) + MAINTENANCE_SESSIONS


def room_left(room: SessionRoom, shares: Sequence[Share]) -> SessionRoom:
    """Negative where those shares do not fit."""
    reading = sum(share.replica_sessions for share in shares)
    own = sum(map(sessions_of, shares)) - reading + math.ceil(reading * room.reads_at_primary)
    return SessionRoom(room.at_primary - own, room.at_replicas - reading, room.reads_at_primary)


@frozen
class Load:
    """What is asked of the whole fleet."""

    concurrency: int
    rate: float | None
    paused: bool = False
    changes: int = 0  # By hand, so far.


@define
class WorkerAssignment:
    member: WorkerInfo
    status: WindowStatus
    share: Share = NO_SHARE
    measured_share: Share = NO_SHARE  # Its last before the drain: later ones ran no customer.
    shard_quota: int = 0
    sweep: int = 0
    next_second: int | None = None
    totals: str | None = None
    timings: str | None = None
    counts: str | None = None
    orders: OrderStream = Factory(OrderStream)

    @property
    def is_active(self) -> bool:
        return self.member.state == "live" and not self.status.final


class Assignments:
    def __init__(
        self, fleet_server: FleetServer, plan: WindowPlan, load: Load, room: SessionRoom
    ) -> None:
        self.load = load
        self.balance = MarketBalance()
        self.all: dict[str, WorkerAssignment] = {}
        self.version = 1
        self.orders_routed = 0
        self._fleet_server, self._plan = fleet_server, plan
        self._room = room
        self._owners: list[WorkerAssignment | None] = [None] * plan.shards
        self._allocated_for: tuple[object, ...] = ()
        fleet_server.apply(
            Offer(LeaseKind.MEE_SHARD, (range(n, n + 1) for n in range(plan.shards)))
        )

    def active(self) -> list[WorkerAssignment]:
        return [assignment for assignment in self.all.values() if assignment.is_active]

    def allocate(self, phase: Phase) -> None:
        """Share the load out again, if it or the workers have changed."""
        assignments, load, balance = self.active(), self.load, self.balance
        workers = [assignment.member.id for assignment in assignments]
        situation = workers, load, balance.distant, +balance.extra_sessions
        if situation == self._allocated_for or phase is Phase.FINISH:
            return
        self._allocated_for = situation
        self.version += 1
        quotas = shard_quotas(self._plan.shards, workers, balance.distant)
        shares = allocate(self._plan, load.concurrency, load.rate, len(assignments))
        for assignment, even_share in zip(assignments, shares, strict=True):
            member = assignment.member
            share = evolve(
                even_share,
                market_sessions=even_share.market_sessions + balance.extra_sessions[member.id],
                paused=load.paused,
                stretch=load.changes,
            )
            # A session on its way out keeps its slot a while, so every rise may take new ones.
            member.slots += max(0, share.customer_sessions - assignment.share.customer_sessions)
            member.slots += max(0, share.market_sessions - assignment.share.market_sessions)
            member.slots += max(0, share.replica_sessions - assignment.share.replica_sessions)
            lanes = zip_longest(share.query_sessions, assignment.share.query_sessions, fillvalue=0)
            member.slots += sum(max(0, new - old) for new, old in lanes)
            assignment.share = share
            if phase <= Phase.PRESSURE:
                assignment.measured_share = share
            assignment.shard_quota = quotas[member.id]
            self._record_sessions(assignment)

    def steer(self, load: Load) -> None:
        """Market sessions that were added for one load may not fit beside another."""
        if load.concurrency != self.load.concurrency:
            self.balance.extra_sessions.clear()
        self.load = load

    def room_beside(self, concurrency: int) -> SessionRoom:
        shares = allocate(self._plan, concurrency, None, max(1, len(self.active())))
        return room_left(self._room, shares)

    def balance_market(self, now_s: float, measuring: bool) -> None:
        active = self.active()
        self.balance.place({each.member.id: each.status for each in active})
        heard = {x.member.id: x for x in active if now_s - x.member.heard_s < FRESH_S}
        owners = {id: each.status for id, each in heard.items() if each.shard_quota}
        self.balance.blame(owners, now_s, measuring)
        self.balance.grow(
            owners,
            {each.member.id: each.share.market_sessions for each in active},
            room_left(self._room, [each.share for each in active]).at_primary,
            now_s,
            shardless=[each.member.id for each in active if not each.shard_quota],
        )

    def assign(self, member: WorkerInfo, status: WindowStatus) -> WorkerAssignment:
        if member.id not in self.all:
            member.tag, member.slots = self._plan.tag(member.key), MAINTENANCE_SESSIONS
            member.elsewhere = [x.settings.topology for x in self._plan.lanes if x.has_own_url]
            self.all[member.id] = WorkerAssignment(member, status)
            self._record_sessions(self.all[member.id])
        return self.all[member.id]

    def balance_shards(self, assignment: WorkerAssignment) -> list[int]:
        """Grant the shards that the worker lacks, and return the epochs of any too many."""
        held = self._fleet_server.ledger.leases_of(assignment.member.id, LeaseKind.MEE_SHARD)
        for _ in range(assignment.shard_quota - len(held)):
            self._fleet_server.apply(Ask(assignment.member.id, LeaseKind.MEE_SHARD))
        return [lease.epoch for lease in held[assignment.shard_quota :]]

    def route(self, orders: list[str]) -> None:
        """An order for a shard with no owner is let go: the next owner's sweep will find it."""
        owners, shards = self._owners, self._plan.shards
        self.orders_routed += len(orders)
        for order in orders:
            if owner := owners[shard_of(int(order.partition(" ")[0]), shards)]:
                owner.orders.unacknowledged.append(order)

    def on_effect(self, effect: Effect) -> None:
        lease = effect.lease
        if lease and lease.kind is LeaseKind.MEE_SHARD:
            owner = self.all[lease.holder] if effect.kind is EffectKind.GRANTED else None
            self._owners[lease.start] = owner
            if owner:
                self.sweep([owner])
        elif effect.kind in (EffectKind.FENCED, EffectKind.LEFT) and effect.worker in self.all:
            # It may have committed orders that it never handed over.
            self.all[effect.worker].orders.unacknowledged.clear()
            self.sweep(self.active())

    def sweep(self, assignments: Iterable[WorkerAssignment]) -> None:
        if self._fleet_server.ledger.cursors[LeaseKind.TRADE_IDS] > self._plan.first_trade_id:
            self.version += 1
            for assignment in assignments:
                assignment.sweep += 1

    def open_sessions(self) -> int:
        return sum(each.status.sessions for each in self.active())

    def sessions_phrase(self) -> str:
        wanted = sum(sessions_of(each.share) for each in self.active())
        return f"{self.open_sessions():,} of {wanted:,} are open"

    def are_connected(self) -> bool:
        assignments = self.active()
        ready = all(
            assignment.status.sessions == sessions_of(assignment.share)
            for assignment in assignments
        )
        return bool(assignments) and ready and all(self._owners)

    def market_is_behind(self, now_s: float) -> bool:
        return any(
            assignment.status.overdue_s > OVERDUE_LIMIT_S
            or len(assignment.orders.unacknowledged) > 2 * MAX_ORDERS_IN_A_MESSAGE
            for assignment in self.active()
            if now_s - assignment.member.heard_s < FRESH_S
        )

    def are_quiet(self) -> bool:
        """A quiet worker stirs only for orders or a new version, so this can't be undone."""
        settled = all(self._owners) and not self._fleet_server.ledger.is_fencing
        return settled and all(
            assignment.status.quiet
            and assignment.status.version == self.version
            and len(assignment.status.orders.orders) < MAX_ORDERS_IN_A_MESSAGE
            and not assignment.orders.unacknowledged
            for assignment in self.active()
        )

    def _record_sessions(self, assignment: WorkerAssignment) -> None:
        """Journalled before they open, so that the run after a crash can end them."""
        member, share = assignment.member, assignment.share
        self._fleet_server.journal.record(
            SessionsAssigned(
                worker=member.id,
                local=member.local,
                tag=member.tag,
                slots=member.slots,
                customer_sessions=share.customer_sessions,
                market_sessions=share.market_sessions,
            )
        )
