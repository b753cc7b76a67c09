"""The phases of a window, and the leases that each phase grants."""

import math
from collections import Counter
from time import monotonic
from typing import Any

from coordinator.fleet.hub import Activity, Hub, Member
from coordinator.fleet.ledger import Ask, Effect, Offer, Open, What
from coordinator.run.measurement import Measurement
from coordinator.run.outages import Outages
from coordinator.run.seats import NO_SHARE, Seat, Seats
from coordinator.run.view import window_view
from shared.leases import Lease, LeaseKind
from shared.protocol import Finished, Sync
from shared.window import OrderStream, Phase, WindowControl, WindowPlan
from shared.workload.deck import DECK_SIZE
from shared.workload.families import DM_ROTATION

START_AFTER_S = 0.6  # Every worker hears of the start, and has its leases, before it comes.
DM_EVERY_S = 60.0
MOST_ROTATIONS = 4  # At closeout, before DM is given up on.
TRADE_ID_BLOCK = 1000
IDS_IN_A_CLEANUP = 1000
MOST_CLEANUP_FAILURES = 3
PHASE_LIMIT_S = 90.0  # Without progress. It outlasts a session's wait for a reply.
UNREACHABLE_AT_START_S = 15.0
LOOP_PATIENCE_S = 30.0
_FAULTS = (What.JOINED, What.LEFT, What.EXPELLED, What.FENCED, What.WRITTEN_OFF)


class Window(Activity):
    def __init__(
        self, hub: Hub, plan: WindowPlan, concurrency: int, rate: float | None, first_token: int
    ) -> None:
        self.plan, self.concurrency = plan, concurrency
        self.phase = Phase.SETUP
        self.zero_s: float | None = None
        self.failures: list[str] = []
        self.events: list[dict[str, Any]] = []  # Changes in the fleet, and what they cost.
        self.done = self.closed_out = self.hold = False
        self.measurement = Measurement(plan)
        self.outages = Outages(hub.journal)
        self._hub = hub
        self._progressed_s = monotonic()
        self._next_dm_s = plan.warmup_s
        self._last_dm_step = math.inf
        self._cleanup_failures: Counter[int] = Counter()
        hub.journal.record(
            "window_opened",
            window=plan.number,
            concurrency=concurrency,
            warmup_s=plan.warmup_s,
            duration_s=plan.duration_s,
            origin_ms=plan.origin_ms,
            first_token=first_token,
            first_trade_id=plan.first_trade_id,
            shards=plan.shards,
        )
        self.record = hub.journal.replay.windows[-1]
        for kind, first in self.record.next_start.items():
            hub.apply(Open(kind, first))
        self.seats = Seats(hub, plan, concurrency, rate)

    def elapsed_s(self) -> float | None:
        return None if self.zero_s is None else monotonic() - self.zero_s

    def patience_s(self, member: Member) -> float:
        seated = member.id in self.seats.all
        return (
            max(LOOP_PATIENCE_S, self._hub.ledger.ttl_s) if seated else super().patience_s(member)
        )

    def hear(self, member: Member, sync: Sync) -> None:
        status = sync.window
        if status is None or status.number != self.plan.number:
            return
        seat = self.seats.seat(member, status)
        if status.unknown_commits > seat.status.unknown_commits:
            self.seats.sweep(self.seats.active())
        seat.status, seat.totals = status, status.totals or seat.totals
        member.sessions = status.sessions
        self.seats.route(seat.orders.take(status.orders))
        for interval in status.intervals:
            if seat.next_second is None or interval.second >= seat.next_second:
                self.measurement.add(member.id, interval, status.backlog)
                seat.next_second = interval.second + 1
        if status.fatal:
            self._fail(status.fatal)

    def finished(self, lease: Lease, report: Finished) -> None:
        if report.used:
            self._progressed_s = monotonic()
        elif lease.kind is LeaseKind.TRADE_CLEANUP:
            self._cleanup_failures[lease.start] += 1
            if self._cleanup_failures[lease.start] == MOST_CLEANUP_FAILURES:
                self._fail(f"Trade-Cleanup failed from trade {lease.start}: {report.problem}")

    def direct(self, member: Member, sync: Sync) -> dict[str, Any]:
        seat = self.seats.all.get(member.id)
        if seat is None:
            return {"window": self._control(None, [])} if self.phase < Phase.FINISH else {}
        if seat.status.final:
            self._hub.take_back(member)
            return {}
        recalled = self.seats.balance_shards(seat) if self.phase <= Phase.DRAIN else []
        self._grant(seat)
        return {"window": self._control(seat, recalled)}

    def notice(self, effect: Effect, entry: dict[str, Any]) -> None:
        self.seats.notice(effect)
        moved = effect.lease and effect.lease.kind is LeaseKind.MEE_SHARD
        moved = moved and effect.what is What.GRANTED and self.phase > Phase.SETUP
        if effect.what in _FAULTS or moved:
            self.events.append(entry | {"second": self._second()})

    def tick(self, now_s: float) -> None:
        if self.done:
            return
        seats, ledger = self.seats, self._hub.ledger
        active = seats.active()
        if self.phase > Phase.SETUP or len(active) == len(ledger.deadlines):
            seats.deal(self.phase)
        self.hold = seats.market_is_behind(now_s)
        if active and self.phase < Phase.FINISH:  # A worker's going ends no outage.
            self.outages.follow((seat.status.down for seat in active), self._second())
        # A late joiner's first second has transactions too, so it is waited for.
        reported = [-math.inf if x.next_second is None else x.next_second for x in active]
        self.measurement.settle(min(reported, default=-math.inf))
        if self._phase_is_over(now_s, active):
            self._advance()
        elif self.phase is not Phase.PRESSURE:
            self._keep_to_the_limit(now_s - self._progressed_s)

    def view(self) -> dict[str, Any]:
        return {"window": window_view(self)}

    def _phase_is_over(self, now_s: float, active: list[Seat]) -> bool:
        ledger = self._hub.ledger
        match self.phase:
            case Phase.SETUP:
                return self.seats.are_connected() and len(active) == len(ledger.deadlines)
            case Phase.PRESSURE:
                return self.zero_s is not None and now_s >= self.zero_s + self.plan.end_s
            case Phase.DRAIN:
                return self.seats.are_quiet()
            case Phase.ROTATION:
                return self.record.rotation_complete
            case Phase.CLEANUP:
                return ledger.is_done(LeaseKind.TRADE_CLEANUP) and not ledger.is_fencing
            case Phase.FINISH:
                return not active and not ledger.is_fencing

    def _advance(self) -> None:
        cursors = self._hub.ledger.cursors
        match self.phase:
            case Phase.SETUP:
                self.zero_s = monotonic() + START_AFTER_S
            case Phase.DRAIN:
                self._last_dm_step = cursors[LeaseKind.DM_STEP] + MOST_ROTATIONS * DM_ROTATION
            case Phase.ROTATION:
                ids = range(self.plan.first_trade_id, cursors[LeaseKind.TRADE_IDS])
                spans = (
                    ids[n : n + IDS_IN_A_CLEANUP] for n in range(0, len(ids), IDS_IN_A_CLEANUP)
                )
                self._hub.apply(Offer(LeaseKind.TRADE_CLEANUP, spans))
            case Phase.CLEANUP:
                self.closed_out = True
            case Phase.FINISH:
                self._hub.journal.record("window_closed", window=self.plan.number)
                self._end()
                return
        self._begin(Phase(self.phase + 1))

    def _begin(self, phase: Phase) -> None:
        self.phase, self._progressed_s = phase, monotonic()
        self.seats.version += 1
        elapsed_s = round(max(0, self.elapsed_s() or 0), 3)
        self._hub.journal.record("phase_began", phase=phase.name.lower(), elapsed_s=elapsed_s)

    def _end(self) -> None:
        self.measurement.settle(math.inf)
        self.done = True

    def _fail(self, problem: str) -> None:
        if self.phase < Phase.FINISH:
            self.failures.append(problem)
            self._hub.apply(Offer(LeaseKind.TRADE_CLEANUP, ()))
            self._begin(Phase.FINISH)

    def _keep_to_the_limit(self, waited_s: float) -> None:
        limit_s = PHASE_LIMIT_S + self._hub.ledger.ttl_s
        down = "".join(f" {address}: {why}" for address, why in self.outages.down.items())
        if self.phase is Phase.SETUP:
            if self.outages.longest_s() > UNREACHABLE_AT_START_S or waited_s > 4 * limit_s:
                self._fail(f"The workers could not open their sessions.{down}")
        elif self.phase is Phase.FINISH and waited_s > limit_s:
            self.failures.append(f"A worker's sessions could not be proved closed.{down}")
            self.closed_out = False
            self._end()
        elif waited_s > limit_s:
            step = "The market did not drain" if self.phase is Phase.DRAIN else "Closeout stalled"
            self._fail(f"{step} within {limit_s:g} s.{down}")

    def _grant(self, seat: Seat) -> None:
        elapsed_s = self.elapsed_s() or 0.0
        if self.phase is Phase.PRESSURE and elapsed_s < self.plan.end_s:
            if sessions := seat.share.customer_sessions:
                # The next range is in hand before the present one runs out.
                self._top_up(seat, LeaseKind.CE_TOKENS, 2, DECK_SIZE * min(2 + sessions, 8))
                self._top_up(seat, LeaseKind.TRADE_IDS, 2, TRADE_ID_BLOCK)
            if elapsed_s >= self._next_dm_s and self._top_up(seat, LeaseKind.DM_STEP):
                self._next_dm_s += DM_EVERY_S
        elif self.phase is Phase.ROTATION and not self.record.rotation_complete:
            if self._hub.ledger.cursors[LeaseKind.DM_STEP] < self._last_dm_step:
                self._top_up(seat, LeaseKind.DM_STEP)
            elif self._hub.ledger.is_done(LeaseKind.DM_STEP):
                self._fail(f"Data-Maintenance completed none of {MOST_ROTATIONS} rotations.")
        elif self.phase is Phase.CLEANUP:
            self._top_up(seat, LeaseKind.TRADE_CLEANUP, 2)

    def _top_up(self, seat: Seat, kind: LeaseKind, leases: int = 1, size: int = 1) -> bool:
        worker = seat.member.id
        lacking = leases - len(self._hub.ledger.leases_of(worker, kind))
        granted = [self._hub.apply(Ask(worker, kind, size)) for _ in range(lacking)]
        return any(granted)

    def _control(self, seat: Seat | None, recalled: list[int]) -> WindowControl:
        return WindowControl(
            number=self.plan.number,
            plan=None if seat else self.plan,
            version=self.seats.version,
            phase=self.phase,
            zero_s=self.zero_s,
            share=seat.share if seat else NO_SHARE,
            hold=self.hold,
            sweep=seat.sweep if seat else 0,
            next_trade_id=self._hub.ledger.cursors[LeaseKind.TRADE_IDS],
            recalled=recalled,
            orders=(seat.orders if seat else OrderStream()).batch(),
            next_second=seat.next_second if seat else None,
        )

    def _second(self) -> float | None:
        """Now, in seconds from the start of measurement."""
        elapsed_s = self.elapsed_s()
        return None if elapsed_s is None else round(elapsed_s - self.plan.warmup_s, 3)
