"""What an experiment works with: it restores the world, and measures windows on it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from attrs import evolve

from coordinator.analysis.price import priced
from coordinator.analysis.verdict.rules import required_qps
from coordinator.attempt.environment import Environment
from coordinator.audit.snapshot import Snapshot
from coordinator.evidence.side_files import HISTOGRAMS
from coordinator.evidence.window import WindowResult
from coordinator.fleet.fleet import Fleet
from coordinator.load.restore import check_baseline, is_restoring
from coordinator.run.auditing import audit_whole_world, audit_window, merged_checks, patiently
from coordinator.run.parts import Parts
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.progress import ProgressLines
from coordinator.run.queries.check import QueryCheck
from coordinator.run.queries.routes import QueryRoutes
from coordinator.run.result import Circumstances, RunAudit, judged, window_result
from coordinator.run.run_files import RunFiles
from coordinator.run.session_choice import SessionChoice, Variables
from coordinator.run.shares.assignments import shard_count
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window import WindowActivity
from coordinator.run.window_state import WindowStart
from coordinator.run.world.keeper import WorldKeeper
from coordinator.scenario.derived import pressures, profile_of, restores_first
from coordinator.scenario.model import PressureSettings, Variant
from coordinator.scenario.queries.declarations import declarations_of, statement_ids_of
from coordinator.scenario.workers import expected_workers
from coordinator.targets.global_keeper import GlobalKeeper
from coordinator.targets.preflight import session_room
from coordinator.targets.resource_estimate import ResourceEstimate
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.errors import Failure, Refusal, refuse_for
from shared.db.session_settings import SessionSettings
from shared.protocol.window import QueryLane, WindowPlan
from shared.workload.transaction_types import at_level
from shared.world.trade_stripes import TradeStripes

KEEP_EVERY_S = 5.0  # How often the figures so far go to disk, for the case of a kill.
_SHARE_FOR_KEEPING = 0.002  # Of a core. A large fleet's figures are kept less often.


class WindowRunner:
    def __init__(
        self,
        env: Environment,
        target: Target,
        fleet: Fleet,
        folder: Path,
        on_progress: Callable[[WindowResult], None],
    ) -> None:
        """`on_progress` is given the window under way now and then, and when it is cut short."""
        self.env, self.target, self._fleet = env, target, fleet
        self.changed = False  # Whether this run has done anything to the server yet.
        self._on_progress = on_progress
        self._world = WorldKeeper(env, target, folder.name, fleet.record)
        names = (name for each in pressures(env.scenario) for name in statement_ids_of(each))
        self._files = RunFiles(folder, dict.fromkeys(names))
        self._sessions = SessionChoice(target, env.attempt.table_owner, env.findings)
        self._routes = QueryRoutes(env, target, self._sessions)
        queries = QueryCheck(env.scenario, env.attempt.world, target, self._routes)
        self._globals = GlobalKeeper(env, target)
        self._parts = Parts(
            env, target, fleet, self._files, self._world.schema, queries, self._globals
        )
        self._windows = 0
        if restores_first(env.scenario):
            is_whole = not (is_restoring(env.attempt) or env.attempt.began_dropping_database())
            refuse_for(queries.problems_ahead_of_a_restore(has_tables=is_whole))

    @property
    def workers(self) -> int:
        return len(self._fleet.server.ledger.deadlines) or expected_workers(self.env.scenario)

    @property
    def windows_opened(self) -> int:
        return self._windows

    @property
    def is_damaged(self) -> bool:
        """Whether only a restore can make the world fit for another window."""
        return bool(self._world.state.damage) or is_restoring(self.env.attempt)

    def require_sound(self) -> None:
        """Raises Failure if no further window can be run."""
        self._fleet.require_sound()
        self._fleet.check()

    def close(self) -> None:
        try:
            self._globals.close()
        finally:
            self._files.close()

    def require_restorable(self, after_load: Sequence[str]) -> None:
        """Raises Refusal, and changes nothing."""
        check_baseline(self.env, self.target)
        self._world.schema.require_restorable(after_load)

    def session_settings(self, pressure: PressureSettings, variables: Variables) -> SessionSettings:
        """Raises Refusal if the server can't hold the prepared statements that are asked for."""
        estimate = ResourceEstimate.of(self.env.scenario, pressure.concurrency, self.workers)
        return self._sessions.settings(pressure, variables, estimate.sessions)

    def measure(
        self,
        pressure: PressureSettings,
        variables: Variables,
        *,
        restore: bool,
        side: Variant | None = None,
    ) -> WindowResult:
        """One audited window. `side` is as the scenario declares it, in a comparison."""
        try:
            return self._measure(pressure, variables, restore, side)
        except Refusal as refusal:
            # A refusal would take away the run's folder, and all that it shows.
            if self.changed or self._world.has_restored:
                raise Failure(*refusal.problems, code=refusal.code) from refusal
            raise

    def _measure(
        self,
        pressure: PressureSettings,
        variables: Variables,
        restore: bool,
        side: Variant | None,
    ) -> WindowResult:
        fleet, world = self._fleet, self.env.attempt.world
        fleet.require_sound()
        # First, so that the cache which a restore leaves owes nothing to another side's values.
        self._globals.hold((side or self.env.scenario.target).global_variables)
        sessions = self.session_settings(pressure, variables)
        ready = self._world.make_ready(pressure, restore, side.schema.after_load if side else ())
        of_engine = self.target.engine.trading_variables()
        sessions = evolve(sessions, variables={**of_engine, **sessions.variables})
        stripes = TradeStripes(self._world.state.first_trade_id(world), pressure.trade_id_stripes)
        setup = WindowSetup(self._windows + 1, pressure, side, stripes)
        parts = self._parts.of(setup)
        for part in parts:
            part.before()
        self.changed = True
        given = Circumstances(
            restore=ready.restore,
            recovery=ready.recovery,
            start_check=ready.check,
            schema=ready.schema,
            audit_scope=pressure.audit,
            server=self.target.server(fleet.workers()),
            required_qps=required_qps(pressure, world),
        )
        window = self._open_window(setup, sessions, self._routes.planned(pressure, variables))

        def result(audit: RunAudit | str | None = None) -> WindowResult:
            with fleet.lock:
                totals = FleetTotals.of(window.assignments.all.values(), window.record)
                measured = window_result(window, totals, given, audit, fleet.listeners.dropped)
            for part in parts:
                measured = part.contribute(measured, totals)
            return judged(priced(measured, self.env.scenario, side), window, pressure)

        with ExitStack() as opened:
            for part in parts:
                part.open(window)
                opened.callback(part.close)
            self._run(window, parts, lambda: self._on_progress(result()))
            if not window.closed_out:
                return result()
            return result(self._audit(window, parts, pressure, ready.snapshot))

    def _open_window(
        self, setup: WindowSetup, sessions: SessionSettings, lanes: tuple[QueryLane, ...]
    ) -> WindowActivity:
        world, state, pressure = self.env.attempt.world, self._world.state, setup.pressure
        endpoint = sessions.topology.endpoints[0]
        tls_files = filter(None, (endpoint.tls_ca, endpoint.tls_cert, endpoint.tls_key))
        self._windows = setup.number
        mix, queries = pressure.declared_mix, declarations_of(self.env.scenario, pressure)
        plan = WindowPlan(
            number=setup.number,
            world=world,
            profile=profile_of(pressure, world),
            types=at_level((*mix.declarations(), *queries), pressure.level),
            sessions=evolve(sessions, topology=sessions.topology.with_lost(setup.lost)),
            tls_files={path: Path(path).read_text() for path in tls_files},
            warmup_s=pressure.warmup,
            duration_s=pressure.duration,
            open_loop=bool(pressure.rate),
            shards=shard_count(self.workers),
            first_trade_id=setup.stripes.first,
            origin_ms=self._world.next_origin_ms(),
            observe=pressure.observe,
            think_time_s=pressure.think_time,
            trade_id_stripes=setup.stripes.count,
            lanes=lanes,
            first_token=state.first_token(mix.scaled()),
        )
        topology = self.target.topology.with_lost(setup.lost)
        start = WindowStart(
            pressure.concurrency,
            pressure.rate,
            first_token=plan.first_token,
            windows_before=state.windows,
            earlier_windows=state.windows_since_baseline,
            mode=self.env.scenario.pressure.mode,
            room=session_room(self.target, topology, sessions.prepared),
            lost=setup.lost,
        )
        self._world.window_opens(plan)
        self._files.next_window()
        with self._fleet.lock:
            return WindowActivity(self._fleet.server, plan, start)

    def _run(self, window: WindowActivity, parts: list[Part], keep: Callable[[], None]) -> None:
        """However the window ends, its seconds so far reach the disk."""
        try:
            self._follow(window, parts, keep)
            for part in parts:
                part.finish()
        except BaseException:
            with self._fleet.lock:
                window.measurement.settle_reported()
            raise
        finally:
            self._files.write_seconds(window)
            for part in parts:
                part.tick(is_last=True)
            with self._fleet.lock:
                histograms = list(window.measurement.histograms())
            self._files.side.add_lines(HISTOGRAMS, histograms)
            keep()
            self._world.window_ended(window)

    def _follow(self, window: WindowActivity, parts: list[Part], keep: Callable[[], None]) -> None:
        console, progress = self.env.console, ProgressLines(window, self.env)
        keep_at_s, done = math.inf, False
        with self._fleet.doing(window):
            while not done:
                time.sleep(window.tick_s)
                self._fleet.check()
                self._world.window_goes_on(window)
                if window.zero_s and keep_at_s == math.inf:
                    measuring_s = window.zero_s + window.plan.warmup_s
                    for part in parts:
                        part.start(measuring_s)
                    keep_at_s = measuring_s + KEEP_EVERY_S
                    console.say(progress.opening(self.workers))
                with self._fleet.lock:
                    window.move_writes(self.target.moved_writers)
                    done, lines = window.done, progress.new_lines()
                self._files.write_seconds(window)
                for part in parts:
                    part.tick(is_last=False)
                for line in lines:
                    console.say(line)
                if monotonic() >= keep_at_s:
                    cpu_s = time.thread_time()
                    keep()
                    pause_s = (time.thread_time() - cpu_s) / _SHARE_FOR_KEEPING
                    keep_at_s = monotonic() + max(KEEP_EVERY_S, pause_s)

    def _audit(
        self,
        window: WindowActivity,
        parts: list[Part],
        pressure: PressureSettings,
        before: Snapshot,
    ) -> RunAudit | str:
        env, target = self.env, self.target
        totals = FleetTotals.of(window.assignments.all.values(), window.record)

        def audit() -> RunAudit:
            target.engine.require_running()
            found, after = audit_window(target, window, totals, before)
            checks = found.checks
            if pressure.audit == "full":
                checks = merged_checks(checks, audit_whole_world(env.attempt, target, env.console))
            self._world.window_audited(checks, after)
            for part in parts:
                part.audit(found.checks, totals)
            return evolve(found, checks=checks)

        env.console.say("Auditing the database against the workers' tallies.")
        return patiently(audit, env.console, env.interrupts.seen)
