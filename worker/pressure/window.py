"""One worker's part in a pressure window: an event loop that does as the last directive says."""

import gc
import logging
import tempfile
from functools import partial
from pathlib import Path

from attrs import evolve

from shared.base.clock import RunClock, monotonic
from shared.base.host import prefer_batch_scheduling
from shared.base.redaction import redact, remember
from shared.db.session_settings import SessionSettings
from shared.protocol.leases import LeaseKind
from shared.protocol.messages import Directive, Finished
from shared.protocol.tallies import Totals
from shared.protocol.window import (
    BEFORE_THE_START_S,
    MAINTENANCE_SESSIONS,
    Phase,
    WindowControl,
    WindowPlan,
    WindowStatus,
)
from shared.protocol.wire import to_text
from shared.workload.counters import WorkloadCounter
from shared.workload.orders import Order
from worker.client.lease_client import LeaseClient
from worker.client.stop_request import StopRequest
from worker.emulators.customers import Customers, LeasedRanges
from worker.emulators.exchange import Exchange
from worker.emulators.lineage import Lineage
from worker.emulators.maintenance_jobs import MaintenanceJobs
from worker.emulators.market import Market, Outbox
from worker.emulators.recorder import Recorder
from worker.emulators.terminals import Terminals
from worker.pressure.query_lanes import QueryLanes
from worker.pressure.read_split import ReadSplit
from worker.pressure.reports import OutageLog, StatementReport
from worker.sessions.engine import EventKind, Feeder, Job, JobStatus, open_engine

TICK_S = 0.02  # Everything but statements is looked after this often.
BRIEF_TICK_S = 0.004  # Set-up and closeout are chains of short steps, which each wait for a tick.
TOLERATED_LAG_S = 0.01
LEAVE_WITHIN_S = 5.0
WORKERS_WITH_EXAMPLES = 4  # The SQL of so many is enough to have an input for each statement.
log = logging.getLogger(__name__)


def serve_window(client: LeaseClient, plan: WindowPlan, stop: StopRequest) -> None:
    with tempfile.TemporaryDirectory() as folder:
        localize = partial(_localized, paths=_write_tls_files(plan, Path(folder)))
        settings = localize(plan.sessions)
        plan.lanes = tuple(evolve(each, settings=localize(each.settings)) for each in plan.lanes)
        prefer_batch_scheduling()
        window = _WindowLoop(client, plan, settings, stop)
        # A full collection would walk all of numba's objects, in some transaction's time.
        gc.collect()
        gc.freeze()
        try:
            window.run()
        finally:
            window.close()
            gc.unfreeze()


class _WindowLoop:
    def __init__(
        self, client: LeaseClient, plan: WindowPlan, settings: SessionSettings, stop: StopRequest
    ) -> None:
        self._client, self._member, self._plan, self._stop = client, client.membership, plan, stop
        number = int(self._member.welcome.worker.removeprefix("w"))
        self._clock = clock = RunClock(plan.origin_ms, monotonic())
        self._recorder = recorder = Recorder(plan)
        self._outbox = outbox = Outbox(recorder.counters)
        self._lineage = lineage = Lineage(plan.world, plan.profile, plan.mix.scaled(), plan.types)
        self._tokens = LeasedRanges(LeaseKind.CE_TOKENS, client.finish)
        self._trade_ids = LeasedRanges(LeaseKind.TRADE_IDS, client.finish)
        self._customers = Customers(
            plan, lineage, self._tokens, self._trade_ids, clock, recorder, outbox
        )
        seed = plan.profile.lineage_seed + number
        self._terminals = None
        if plan.think_time_s or settings.topology.replicas:
            self._terminals = Terminals(self._customers, clock, plan.think_time_s, seed + 2**64)
        self._exchange = Exchange(lineage, seed)
        self._market = Market(self._exchange, plan, clock, recorder, outbox)
        self._maintenance = MaintenanceJobs(plan, lineage, self._market, recorder, client.finish)
        self._engine = open_engine(settings, clock, plan.tag(self._member.key), number)
        self._split = None
        self._customer_lanes: list[Feeder] = [self._terminals or self._customers]
        if self._terminals and settings.topology.replicas:
            self._split = ReadSplit(plan, self._terminals, clock, self._engine.is_a_replica_up)
            self._customer_lanes = [self._split.at_primary, self._split.at_replicas]
            self._engine.split(*self._customer_lanes)
        for lane in self._customer_lanes if plan.think_time_s else ():
            self._engine.dispatch_at_random(lane)
        self._queries = QueryLanes(plan, number, self._engine, lineage, clock, recorder)
        recorder.in_flight = self._in_flight
        self._statements = StatementReport(plan, self._engine)
        if plan.observe:
            recorder.on_second = self._statements.second_opened
        self._control: WindowControl | None = None
        self._zero_s: float | None = None  # On the coordinator's clock.
        self._leave_by_s: float | None = None
        self._outages = OutageLog()
        self._writers: list[str] | None = None
        self._fatal: str | None = None
        self._version = self._swept = 0
        self._tick_s = BRIEF_TICK_S
        self._closed = self._over = False
        self._member.on_renewal = self._follow_lease
        self._follow_lease()

    def run(self) -> None:
        engine, customers, clock = self._engine, self._terminals or self._customers, self._clock
        split = self._split
        now_s = ticked_s = monotonic()
        while not (self._over or self._closed):
            if split:
                split.dispatch()
            engine.offer()
            # Only now is the next token's time known. One that is overdue awaits a session.
            tick_at_s, token_at_s = ticked_s + self._tick_s, customers.due_s + clock.zero_s
            if now_s < token_at_s < tick_at_s:
                engine.poll(token_at_s - monotonic(), punctually=True)
            else:
                engine.poll(tick_at_s - now_s)
            now_s = monotonic()
            if now_s >= ticked_s + self._tick_s:
                self._tick(now_s, now_s - ticked_s)
                ticked_s = now_s
        if self._leave_by_s:
            self._client.leave(self._status())
        while not self._over and self._member.is_valid:
            if directive := self._client.exchange(self._status()):
                self._over = not self._is_ours(directive)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._member.on_renewal = lambda: None
            self._queries.close()
            self._engine.close()
            if self._split:
                self._split.close()
            self._take_events()
            self._customers.close(self._clock.elapsed_s())
            self._recorder.close_interval()
            self._tokens.hand_back()
            self._trade_ids.hand_back()

    def _in_flight(self) -> list[Job]:
        return self._engine.in_flight() + (self._split.waiting if self._split else [])

    def _follow_lease(self) -> None:
        self._engine.permitted_until = self._member.valid_until_s
        if self._zero_s is not None and self._member.clock_offset_s is not None:
            self._clock.zero_s = self._zero_s - self._member.clock_offset_s

    def _tick(self, now_s: float, since_s: float) -> None:
        client, control = self._client, self._control
        self._member.worked_s = now_s
        self._watch_self(since_s)
        closing = control is not None and control.phase >= Phase.DRAIN
        self._exchange.advance(self._clock.elapsed_s(), closing)
        self._queries.tick(now_s, closing or bool(self._leave_by_s))
        if self._plan.observe and not closing and not self._maintenance.waiting:
            self._statements.tick(now_s, self._maintenance)
        if client.is_waiting and (directive := client.receive()):
            self._obey(directive)
        if not self._member.is_valid:
            self._over = True
        elif self._stop.is_set() and not self._closed:
            self._wind_down(now_s)
        if client.is_due(now_s) and not (self._over or self._closed):
            client.send(window=self._status())

    def _watch_self(self, since_s: float) -> None:
        interval, control = self._recorder.current, self._control
        interval.lag_s += max(0, since_s - TICK_S - TOLERATED_LAG_S)
        if control and control.hold:
            interval.held_s += since_s
        elif self._customers.open and self._customers.starved:
            interval.lease_wait_s += since_s
        interval.outage |= self._outages.is_down
        self._take_events()
        self._recorder.roll(self._clock.elapsed_s())

    def _take_events(self) -> None:
        for event in self._engine.take_events():
            problem = redact(event.problem)
            log.warning("%s at %s. %s", event.kind, event.endpoint, problem)
            # Until the window has its start, the clock has no meaning.
            at_s = event.at_s if self._zero_s is not None else BEFORE_THE_START_S
            match event.kind:
                case EventKind.FATAL:
                    self._fatal = problem
                case EventKind.OUTAGE_BEGAN:
                    self._outages.began(event.endpoint, at_s, problem)
                    self._recorder.current.outage = True
                case EventKind.OUTAGE_ENDED:
                    self._outages.ended(event.endpoint, at_s)
                case EventKind.FIRST_COMMIT:
                    self._outages.committed(at_s)

    def _is_ours(self, directive: Directive) -> bool:
        return directive.window is not None and directive.window.number == self._plan.number

    def _obey(self, directive: Directive) -> None:
        control, before = directive.window, self._control
        if control is None or not self._is_ours(directive):
            self._over = True
            return
        self._control = control
        is_brief = control.phase > Phase.DRAIN or directive.sync_every_s < TICK_S
        self._tick_s = BRIEF_TICK_S if is_brief else TICK_S
        if control.duration_s:
            self._plan.duration_s = control.duration_s
        if control.next_second is not None:
            closed = self._recorder.closed
            closed[:] = [each for each in closed if each.second >= control.next_second]
        if control.phase is Phase.FINISH:
            self.close()
        if self._closed or self._leave_by_s:
            return
        if self._zero_s is None and None not in (control.zero_s, self._member.clock_offset_s):
            self._zero_s = control.zero_s
            self._follow_lease()
            self._recorder.start(self._clock.elapsed_s())
        if control.writers is not None and control.writers != self._writers:
            self._writers = control.writers
            self._engine.use_only(control.writers)
        if before is None or control.share != before.share:
            counts = control.share.customer_sessions, control.share.replica_sessions
            for lane, sessions in zip(self._customer_lanes, counts, strict=False):
                self._engine.resize(lane, sessions)
            self._engine.resize(self._market, control.share.market_sessions)
            self._engine.resize(self._maintenance, MAINTENANCE_SESSIONS)
            self._queries.resize(control.share)
        if self._zero_s is not None:
            self._take_work(directive, control)

    def _take_work(self, directive: Directive, control: WindowControl) -> None:
        for taker in (self._tokens, self._trade_ids, self._maintenance):
            taker.accept(directive.leases)
        if control.phase is Phase.PRESSURE:
            self._customers.pace(control.share)
            self._queries.pace(control.share)
            if self._terminals:
                self._terminals.resize(control.share.customer_sessions)
                self._terminals.set_paused(control.share.paused)
            self._customers.open, self._customers.hold = not control.share.paused, control.hold
        else:
            self._customers.close(self._clock.elapsed_s())
        shards = set()
        for lease in directive.leases:
            if lease.epoch in control.recalled:
                self._client.finish(Finished(lease.epoch, 0))
            elif lease.kind is LeaseKind.MEE_SHARD and control.phase <= Phase.DRAIN:
                shards.add(lease.start)
        self._market.own(frozenset(shards))
        if control.sweep != self._swept:
            self._swept = control.sweep
            self._maintenance.sweep(self._plan.stripes.ids_below(control.next_trade_id))
        orders = self._outbox.stream.take(control.orders)
        self._market.receive(map(Order.from_line, orders), WorkloadCounter.ORDERS_RECEIVED)
        self._version = control.version

    def _wind_down(self, now_s: float) -> None:
        """Let what is under way end. New owners find the market's orders in the database."""
        self._leave_by_s = self._leave_by_s or now_s + LEAVE_WITHIN_S
        self._customers.close(self._clock.elapsed_s())
        self._market.own(frozenset())
        self._maintenance.waiting.clear()
        if now_s >= self._leave_by_s or not (self._in_flight() or self._exchange.feeds):
            self.close()

    def _status(self) -> WindowStatus:
        engine, exchange, recorder = self._engine, self._exchange, self._recorder
        lanes: list[Feeder] = [*self._customer_lanes, self._market, self._maintenance]
        lanes += self._queries.feeders
        is_at_work = self._maintenance.waiting or self._in_flight() or self._queries.is_ending
        fastest_trip_s, recent_trip_s = engine.timer.round_trips_s()
        return WindowStatus(
            number=self._plan.number,
            version=self._version,
            quiet=exchange.is_idle and not is_at_work,
            final=self._closed,
            fatal=self._fatal,
            sessions=0 if self._closed else sum(map(engine.connected, lanes)),
            backlog=len(exchange.due) + len(exchange.feeds),
            overdue_s=exchange.overdue_s(self._clock.elapsed_s()),
            unknown_commits=recorder.statuses[JobStatus.UNKNOWN],
            rejected=recorder.statuses[JobStatus.BLOCKED],
            oldest_market_job_s=engine.oldest_job_s(self._market),
            fastest_trip_s=fastest_trip_s,
            recent_trip_s=recent_trip_s,
            orders=self._outbox.stream.batch(),
            outages=self._outages.spells,
            intervals=recorder.closed,
            totals=to_text(self._totals()) if recorder.closed or self._closed else None,
            timings=self._timings() if self._plan.observe else None,
            counts=self._statements.counts_text() if recorder.closed or self._closed else None,
        )

    def _timings(self) -> str | None:
        place = self._control.share.place if self._control else 0
        return self._statements.text(monotonic(), self._closed, place < WORKERS_WITH_EXAMPLES)

    def _totals(self) -> Totals:
        recorder = self._recorder
        return Totals(
            dict(recorder.counters),
            dict(recorder.in_doubt),
            self._engine.statement_counts(),
            dict(recorder.statuses),
            dict(recorder.problems),
            self._lineage.observed(),
            self._engine.reconnects,
            self._engine.silences,
            self._split.tallies() if self._split else {},
            planned_reconnects=self._engine.planned_reconnects,
            cut_off=self._queries.cut_off,
        )


def _write_tls_files(plan: WindowPlan, folder: Path) -> dict[str, str]:
    """A remote worker has none of the coordinator's files, so their text came with the plan."""
    paths: dict[str, str] = {}
    for name, text in plan.tls_files.items():
        path = folder / str(len(paths))
        path.touch(0o600)  # libpq refuses a key that others may read.
        path.write_text(text)
        paths[name] = str(path)
    return paths


def _localized(settings: SessionSettings, paths: dict[str, str]) -> SessionSettings:
    for endpoint in settings.topology.endpoints:
        remember(endpoint.password)
    endpoints = tuple(
        evolve(
            endpoint,
            tls_ca=paths.get(endpoint.tls_ca or ""),
            tls_cert=paths.get(endpoint.tls_cert or ""),
            tls_key=paths.get(endpoint.tls_key or ""),
        )
        for endpoint in settings.topology.endpoints
    )
    return evolve(settings, topology=settings.topology.through(endpoints))
