"""The phases of a window, and the leases that each phase grants."""

import math
from collections import Counter

from msgspec.structs import replace

from coordinator.evidence.events import (
    AnyEvent,
    CoordinatorSlept,
    PhaseBegan,
    WindowClosed,
    WritesMoved,
)
from coordinator.evidence.findings import failure
from coordinator.evidence.snapshot import WindowView
from coordinator.fleet.ledger import Ask, Effect, EffectKind, Offer
from coordinator.fleet.server import TICK_S, Activity, FleetServer, Work, WorkerInfo
from coordinator.run.opening import Opening
from coordinator.run.shares.assignments import NO_SHARE, WorkerAssignment
from coordinator.run.steering import Steering
from coordinator.run.view import view_of
from coordinator.run.window_state import WindowStart, WindowState
from shared.base.clock import monotonic
from shared.base.finding_codes import Code
from shared.protocol.leases import Lease, LeaseKind
from shared.protocol.messages import Finished, Steered, Sync
from shared.protocol.window import BEFORE_THE_START_S, OrderStream, Phase, WindowControl, WindowPlan
from shared.workload.deck import STANDARD_MIX
from shared.workload.transaction_types import DM_ROTATION

START_AFTER_S = 0.6  # Every worker hears of the start, and has its leases, before it comes.
DM_EVERY_S = 60.0
MOST_ROTATIONS = 4  # At closeout, before DM is given up on.
TOKEN_BLOCK = STANDARD_MIX.deck_size
TRADE_ID_BLOCK = 1000
IDS_IN_A_CLEANUP = 1000
MOST_CLEANUP_FAILURES = 3
PHASE_LIMIT_S = 90.0  # Without progress. It outlasts a session's wait for a reply.
UNREACHABLE_AT_START_S = 15.0
LOOP_PATIENCE_S = 30.0
WORTH_STOPPING_S = 5.0  # With less to go, a failed window ends as planned, and is audited.
_TICK_AROUND_PRESSURE_S = 0.01  # Each phase of set-up and closeout waits for a few ticks.
_SMALL_FLEET = 16
_FAULTS = (
    EffectKind.JOINED,
    EffectKind.LEFT,
    EffectKind.EXPELLED,
    EffectKind.FENCED,
    EffectKind.WRITTEN_OFF,
)


def start_delay_s(warmup_s: float) -> float:
    """A worker that hears late of a warm-up loses nothing that is measured."""
    return max(4 * _TICK_AROUND_PRESSURE_S, START_AFTER_S - warmup_s / 2)


class WindowActivity(WindowState, Activity):
    def __init__(self, server: FleetServer, plan: WindowPlan, start: WindowStart) -> None:
        super().__init__(server, plan, start)
        self._fleet_server = server
        self._opening = Opening(self.assignments)
        self._progressed_s = monotonic()
        self._next_dm_s = plan.warmup_s if plan.mix.writes else math.inf
        self._deck_size = plan.mix.scaled().deck_size
        self._has_orders = bool(plan.mix.order_share)
        self._last_dm_step = math.inf
        self._cleanup_failures: Counter[int] = Counter()
        self._steering = Steering(self, server.journal)

    @property
    def tick_s(self) -> float:
        if len(self.assignments.all) > _SMALL_FLEET:
            return TICK_S
        if self.phase is not Phase.PRESSURE:
            return _TICK_AROUND_PRESSURE_S
        elapsed_s = self.elapsed_s() or 0
        if elapsed_s < 0:
            return _TICK_AROUND_PRESSURE_S
        # The last tick of the pressure comes at its end.
        return min(max(self.plan.end_s - elapsed_s, _TICK_AROUND_PRESSURE_S), TICK_S)

    def steer(self, command: str) -> Steered:
        return self._steering.take(command)

    def move_writes(self, writers: list[str] | None) -> None:
        if writers is not None and writers != self.writers:
            self.writers = writers
            self._fleet_server.journal.record(WritesMoved(writers))

    def patience_s(self, member: WorkerInfo) -> float:
        assigned = member.id in self.assignments.all
        return (
            max(LOOP_PATIENCE_S, self._fleet_server.ledger.ttl_s)
            if assigned
            else super().patience_s(member)
        )

    def on_sync(self, member: WorkerInfo, sync: Sync) -> None:
        status = sync.window
        if status is None or status.number != self.plan.number:
            return
        assignment = self.assignments.assign(member, status)
        if status.unknown_commits > assignment.status.unknown_commits:
            self.assignments.sweep(self.assignments.active())
        assignment.status, assignment.totals = status, status.totals or assignment.totals
        assignment.timings = status.timings or assignment.timings
        assignment.counts = status.counts or assignment.counts
        member.sessions = status.sessions
        self.assignments.route(assignment.orders.take(status.orders))
        for interval in status.intervals:
            if assignment.next_second is None or interval.second >= assignment.next_second:
                self.measurement.add(member.id, interval, status.backlog)
                for hear in self.on_interval:
                    hear(interval)
                assignment.next_second = interval.second + 1
        self.outages.hear(member.id, status.outages)
        if status.fatal:
            self._fail(status.fatal)
        elif status.rejected and status.totals:
            self._stop_early()

    def _stop_early(self) -> None:
        """One rejection fails a window. After an outage it goes on, to count lost commits."""
        left_s = self.plan.end_s - (self.elapsed_s() or 0)
        if (
            self.phase is Phase.PRESSURE
            and left_s > WORTH_STOPPING_S
            and not self.outages.results()
        ):
            self._fail(
                f"The window was stopped {left_s:,.0f} s early: with a statement rejected by the "
                "server, it could only fail.",
                Code.STOPPED_EARLY,
            )

    def finished(self, lease: Lease, report: Finished) -> None:
        if report.used:
            self._progressed_s = monotonic()
        elif lease.kind is LeaseKind.TRADE_CLEANUP:
            self._cleanup_failures[lease.start] += 1
            if self._cleanup_failures[lease.start] == MOST_CLEANUP_FAILURES:
                self._fail(f"Trade-Cleanup failed from trade {lease.start}: {report.problem}")

    def build_directive(self, member: WorkerInfo, sync: Sync) -> Work:
        assignment = self.assignments.all.get(member.id)
        if assignment is None:
            return Work(window=self._control(None, []) if self.phase < Phase.FINISH else None)
        if assignment.status.final:
            self._fleet_server.take_back(member)
            return Work()
        recalled = self.assignments.balance_shards(assignment) if self.phase <= Phase.DRAIN else []
        self._grant(assignment)
        return Work(window=self._control(assignment, recalled))

    def on_effect(self, effect: Effect, event: AnyEvent) -> None:
        self.assignments.on_effect(effect)
        moved = effect.lease and effect.lease.kind is LeaseKind.MEE_SHARD
        moved = moved and effect.kind is EffectKind.GRANTED and self.phase > Phase.SETUP
        if effect.kind in _FAULTS or moved:
            self.events.append(replace(event, second=self.second()))

    def on_waking(self, event: CoordinatorSlept) -> None:
        self._progressed_s = monotonic()
        self.events.append(replace(event, second=self.second()))

    def tick(self, now_s: float) -> None:
        if self.done:
            return
        assignments, ledger = self.assignments, self._fleet_server.ledger
        for found in self._fleet_server.failures:
            if found not in self.failures:
                self.failures.append(found)
                self._break_off()
        active = assignments.active()
        if self.phase is Phase.PRESSURE:
            self._steering.apply_what_is_due()
            assignments.balance_market(now_s, measuring=(self.second() or 0) > 0)
        if self.phase > Phase.SETUP or len(active) == len(ledger.deadlines):
            assignments.allocate(self.phase)
        self.hold = assignments.market_is_behind(now_s)
        # Sessions that take turns at too few connections end no outage, nor does a worker's going.
        is_opening = self.phase is Phase.SETUP and not assignments.are_connected()
        if active and self.phase < Phase.FINISH and not is_opening:
            workers = {assignment.member.id for assignment in active}
            self.outages.follow(workers, self.elapsed_s() or BEFORE_THE_START_S, self.writers)
        # A late joiner's first second has transactions too, so it is waited for.
        reported = [each.next_second for each in active if each.next_second is not None]
        if active and len(reported) == len(active):
            self.measurement.settle(min(reported))
        if self._phase_is_over(now_s, active):
            self._advance()
        elif self.phase is not Phase.PRESSURE:
            self._keep_to_the_limit(now_s - self._progressed_s)

    def window_view(self) -> WindowView:
        return view_of(self)

    def _phase_is_over(self, now_s: float, active: list[WorkerAssignment]) -> bool:
        ledger = self._fleet_server.ledger
        match self.phase:
            case Phase.SETUP:
                return self.assignments.are_connected() and len(active) == len(ledger.deadlines)
            case Phase.PRESSURE:
                return self.zero_s is not None and now_s >= self.zero_s + self.plan.end_s
            case Phase.DRAIN:
                return self.assignments.are_quiet()
            case Phase.ROTATION:
                return self.record.rotation_complete
            case Phase.CLEANUP:
                return ledger.is_done(LeaseKind.TRADE_CLEANUP) and not ledger.is_fencing
            case Phase.FINISH:
                return not active and not ledger.is_fencing

    def _advance(self) -> None:
        cursors = self._fleet_server.ledger.cursors
        match self.phase:
            case Phase.SETUP:
                self.zero_s = monotonic() + start_delay_s(self.plan.warmup_s)
            case Phase.DRAIN if not self.plan.mix.writes:
                self.closed_out = True
                self._begin(Phase.FINISH)
                return
            case Phase.DRAIN:
                self._last_dm_step = cursors[LeaseKind.DM_STEP] + MOST_ROTATIONS * DM_ROTATION
            case Phase.ROTATION:
                spans = (
                    ids[n : n + IDS_IN_A_CLEANUP]
                    for ids in self.plan.stripes.ids_below(cursors[LeaseKind.TRADE_IDS])
                    for n in range(0, len(ids), IDS_IN_A_CLEANUP)
                )
                self._fleet_server.apply(Offer(LeaseKind.TRADE_CLEANUP, spans))
            case Phase.CLEANUP:
                self.closed_out = True
            case Phase.FINISH:
                self._fleet_server.journal.record(WindowClosed(self.plan.number))
                self._end()
                return
        self._begin(Phase(self.phase + 1))

    def _begin(self, phase: Phase) -> None:
        self.phase, self._progressed_s = phase, monotonic()
        self.assignments.version += 1
        elapsed_s = round(max(0, self.elapsed_s() or 0), 3)
        self._fleet_server.journal.record(PhaseBegan(phase.name.lower(), elapsed_s))

    def _end(self) -> None:
        ran_its_length = "drain" in self.record.phases
        self.measurement.settle_all(self.plan.seconds if ran_its_length else 0)
        self.done = True

    def _fail(self, problem: str, code: Code = Code.WINDOW_BROKEN) -> None:
        if self.phase < Phase.FINISH:
            self.failures.append(failure(code, problem))
            self._break_off()

    def _break_off(self) -> None:
        if self.phase < Phase.FINISH:
            self._fleet_server.apply(Offer(LeaseKind.TRADE_CLEANUP, ()))
            self._begin(Phase.FINISH)

    def _keep_to_the_limit(self, waited_s: float) -> None:
        limit_s = PHASE_LIMIT_S + self._fleet_server.ledger.ttl_s
        down = "".join(f" {address}: {why}" for address, why in self.outages.down.items())
        if self.phase is Phase.SETUP:
            stuck_s = min(self._opening.stalled_s(), self.outages.longest_s())
            if stuck_s > UNREACHABLE_AT_START_S or waited_s > 4 * limit_s:
                self._fail(self._opening.problem(down))
        elif self.phase is Phase.FINISH:
            if waited_s > limit_s:
                text = f"A worker's sessions could not be proved closed.{down}"
                self.failures.append(failure(Code.WINDOW_BROKEN, text))
            elif self.assignments.active() or not self._fleet_server.fencing_has_failed:
                return
            self.closed_out = False
            self._end()
        elif waited_s > limit_s:
            step = "The market did not drain" if self.phase is Phase.DRAIN else "Closeout stalled"
            self._fail(f"{step} within {limit_s:g} s.{down}")

    def _grant(self, assignment: WorkerAssignment) -> None:
        elapsed_s = self.elapsed_s() or 0.0
        if self.phase is Phase.PRESSURE and elapsed_s < self.plan.end_s:
            if sessions := assignment.share.customer_sessions:
                # The next range is in hand before the present one runs out.
                passes = math.ceil(TOKEN_BLOCK * min(2 + sessions, 8) / self._deck_size)
                self._top_up(assignment, LeaseKind.CE_TOKENS, 2, passes * self._deck_size)
                if self._has_orders:
                    self._top_up(assignment, LeaseKind.TRADE_IDS, 2, TRADE_ID_BLOCK)
            if elapsed_s >= self._next_dm_s and self._top_up(assignment, LeaseKind.DM_STEP):
                self._next_dm_s += DM_EVERY_S
        elif self.phase is Phase.ROTATION and not self.record.rotation_complete:
            if self._fleet_server.ledger.cursors[LeaseKind.DM_STEP] < self._last_dm_step:
                self._top_up(assignment, LeaseKind.DM_STEP)
            elif self._fleet_server.ledger.is_done(LeaseKind.DM_STEP):
                self._fail(f"Data-Maintenance completed none of {MOST_ROTATIONS} rotations.")
        elif self.phase is Phase.CLEANUP:
            self._top_up(assignment, LeaseKind.TRADE_CLEANUP, 2)

    def _top_up(
        self, assignment: WorkerAssignment, kind: LeaseKind, leases: int = 1, size: int = 1
    ) -> bool:
        worker = assignment.member.id
        lacking = leases - len(self._fleet_server.ledger.leases_of(worker, kind))
        granted = [self._fleet_server.apply(Ask(worker, kind, size)) for _ in range(lacking)]
        return any(granted)

    def _control(self, assignment: WorkerAssignment | None, recalled: list[int]) -> WindowControl:
        return WindowControl(
            number=self.plan.number,
            plan=None if assignment else self.plan,
            version=self.assignments.version,
            phase=self.phase,
            zero_s=self.zero_s,
            share=assignment.share if assignment else NO_SHARE,
            hold=self.hold,
            sweep=assignment.sweep if assignment else 0,
            next_trade_id=self._fleet_server.ledger.cursors[LeaseKind.TRADE_IDS],
            recalled=recalled,
            orders=(assignment.orders if assignment else OrderStream()).batch(),
            next_second=assignment.next_second if assignment else None,
            writers=self.writers,
            duration_s=self.plan.duration_s,
        )
