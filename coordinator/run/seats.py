"""The workers in a window: what each last said, what it is dealt, and the orders bound for it."""

from collections.abc import Iterable

from attrs import Factory, define

from coordinator.fleet.hub import Hub, Member
from coordinator.fleet.ledger import Ask, Effect, Offer, What
from coordinator.run.shares import deal, part_of, sessions_of
from shared.leases import LeaseKind
from shared.window import (
    CHORE_SESSIONS,
    MAX_ORDERS_IN_A_MESSAGE,
    OVERDUE_LIMIT_S,
    OrderStream,
    Phase,
    Share,
    WindowPlan,
    WindowStatus,
    shard_of,
)

FRESH_S = 1.0  # A worker that has been silent for longer can't hold the others back.
NO_SHARE = Share(0, 0, None, 0, 1)


@define
class Seat:
    member: Member
    status: WindowStatus
    share: Share = NO_SHARE
    measured_share: Share = NO_SHARE  # Its last before the drain: later ones ran no customer.
    shard_quota: int = 0
    sweep: int = 0
    next_second: int | None = None
    totals: str | None = None
    orders: OrderStream = Factory(OrderStream)

    @property
    def is_active(self) -> bool:
        return self.member.state == "live" and not self.status.final


class Seats:
    def __init__(self, hub: Hub, plan: WindowPlan, concurrency: int, rate: float | None) -> None:
        self.all: dict[str, Seat] = {}
        self.version = 1
        self.orders_routed = 0
        self._hub, self._plan = hub, plan
        self._concurrency, self._rate = concurrency, rate
        self._owners: list[Seat | None] = [None] * plan.shards
        self._dealt: list[str] = []
        hub.apply(Offer(LeaseKind.MEE_SHARD, (range(n, n + 1) for n in range(plan.shards))))

    def active(self) -> list[Seat]:
        return [seat for seat in self.all.values() if seat.is_active]

    def deal(self, phase: Phase) -> None:
        """Share the load out again, if the workers have changed."""
        seats = self.active()
        workers = [seat.member.id for seat in seats]
        if workers == self._dealt or phase is Phase.FINISH:
            return
        self._dealt = workers
        self.version += 1
        for seat, share in zip(seats, deal(self._concurrency, self._rate, len(seats)), strict=True):
            member = seat.member
            # A session on its way out keeps its slot a while, so every rise may take new ones.
            member.slots += max(0, share.customer_sessions - seat.share.customer_sessions)
            member.slots += max(0, share.market_sessions - seat.share.market_sessions)
            seat.share = share
            if phase <= Phase.PRESSURE:
                seat.measured_share = share
            seat.shard_quota = part_of(self._plan.shards, share.place, share.workers)
            self._record_sessions(seat)

    def seat(self, member: Member, status: WindowStatus) -> Seat:
        if member.id not in self.all:
            member.tag, member.slots = self._plan.tag(member.key), CHORE_SESSIONS
            self.all[member.id] = Seat(member, status)
            self._record_sessions(self.all[member.id])
        return self.all[member.id]

    def balance_shards(self, seat: Seat) -> list[int]:
        """Grant the shards that the worker lacks, and return the epochs of any too many."""
        held = self._hub.ledger.leases_of(seat.member.id, LeaseKind.MEE_SHARD)
        for _ in range(seat.shard_quota - len(held)):
            self._hub.apply(Ask(seat.member.id, LeaseKind.MEE_SHARD))
        return [lease.epoch for lease in held[seat.shard_quota :]]

    def route(self, orders: list[str]) -> None:
        """An order for a shard with no owner is let go: the next owner's sweep will find it."""
        owners, shards = self._owners, self._plan.shards
        self.orders_routed += len(orders)
        for order in orders:
            if owner := owners[shard_of(int(order.partition(" ")[0]), shards)]:
                owner.orders.unacknowledged.append(order)

    def notice(self, effect: Effect) -> None:
        lease = effect.lease
        if lease and lease.kind is LeaseKind.MEE_SHARD:
            owner = self.all[lease.holder] if effect.what is What.GRANTED else None
            self._owners[lease.start] = owner
            if owner:
                self.sweep([owner])
        elif effect.what in (What.FENCED, What.LEFT) and effect.worker in self.all:
            # It may have committed orders that it never handed over.
            self.all[effect.worker].orders.unacknowledged.clear()
            self.sweep(self.active())

    def sweep(self, seats: Iterable[Seat]) -> None:
        if self._hub.ledger.cursors[LeaseKind.TRADE_IDS] > self._plan.first_trade_id:
            self.version += 1
            for seat in seats:
                seat.sweep += 1

    def are_connected(self) -> bool:
        seats = self.active()
        ready = all(seat.status.sessions == sessions_of(seat.share) for seat in seats)
        return bool(seats) and ready and all(self._owners)

    def market_is_behind(self, now_s: float) -> bool:
        return any(
            seat.status.overdue_s > OVERDUE_LIMIT_S
            or len(seat.orders.unacknowledged) > 2 * MAX_ORDERS_IN_A_MESSAGE
            for seat in self.active()
            if now_s - seat.member.heard_s < FRESH_S
        )

    def are_quiet(self) -> bool:
        """A quiet worker stirs only for orders or a new version, so this can't be undone."""
        settled = all(self._owners) and not self._hub.ledger.is_fencing
        return settled and all(
            seat.status.quiet
            and seat.status.version == self.version
            and len(seat.status.orders.orders) < MAX_ORDERS_IN_A_MESSAGE
            and not seat.orders.unacknowledged
            for seat in self.active()
        )

    def _record_sessions(self, seat: Seat) -> None:
        """Journalled before they open, so that the run after a crash can end them."""
        member, share = seat.member, seat.share
        self._hub.journal.record(
            "sessions_assigned",
            worker=member.id,
            local=member.local,
            tag=member.tag,
            slots=member.slots,
            customer_sessions=share.customer_sessions,
            market_sessions=share.market_sessions,
        )
