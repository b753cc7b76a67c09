"""What an experiment works with: it restores the world, and measures windows on it."""

import socket
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from coordinator.analysis.verdict import required_qps
from coordinator.attempt.environment import Environment
from coordinator.audit.history import history_evidence
from coordinator.audit.run import audit_run
from coordinator.audit.snapshot import Snapshot, take_snapshot
from coordinator.evidence.intervals import IntervalFile
from coordinator.evidence.load import Restore
from coordinator.evidence.receipt import INTERVALS
from coordinator.evidence.window import Recovery, WindowResult
from coordinator.evidence.world_state import OpenWindow, WorldState
from coordinator.fleet.fleet import TICK_S, Fleet
from coordinator.load.restore import restore_baseline
from coordinator.run.allocation import allocate, sessions_of, shard_count
from coordinator.run.progress import ProgressLines
from coordinator.run.recovery import cancel_open_trades, end_broken_sessions
from coordinator.run.result import Conditions, RunAudit, window_result
from coordinator.run.samples import Samples
from coordinator.run.totals import FleetTotals
from coordinator.run.window import WindowActivity
from coordinator.run.window_state import WindowStart, WindowState
from coordinator.scenario.derived import expected_workers, profile_of
from coordinator.scenario.model import PressureSettings
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal
from shared.db.session_settings import SessionSettings, SessionValue, fit_prepared_limit
from shared.protocol.leases import LeaseKind
from shared.protocol.window import WindowPlan
from shared.workload.deck import STANDARD_MIX

Variables = Mapping[str, SessionValue]


class WindowRunner:
    def __init__(self, env: Environment, target: Target, fleet: Fleet, folder: Path) -> None:
        self.env, self.target, self._fleet, self._folder = env, target, fleet, folder
        self.changed = False  # Whether this run has done anything to the server yet.
        self._state = WorldState.read(env.attempt.root)
        self._intervals: IntervalFile | None = None
        self._windows = 0

    @property
    def workers(self) -> int:
        return len(self._fleet.server.ledger.deadlines) or expected_workers(self.env.scenario)

    def close(self) -> None:
        if self._intervals:
            self._intervals.close()

    def session_settings(self, pressure: PressureSettings, variables: Variables) -> SessionSettings:
        """Raises Refusal if the server can't hold the prepared statements that are asked for."""
        settings = SessionSettings(
            self.target.bulk,
            dict(variables),
            pressure.transport,
            pressure.batch_statements,
            pressure.prepared_statements,
        )
        sessions = sum(map(sessions_of, allocate(pressure.concurrency, None, self.workers)))
        limit = int(self.target.variables().get("max_prepared_stmt_count", -1))
        return fit_prepared_limit(settings, sessions, limit)

    def measure(
        self, pressure: PressureSettings, variables: Variables, *, restore: bool
    ) -> WindowResult:
        """One audited window."""
        try:
            return self._measure(pressure, variables, restore)
        except Refusal as refusal:
            if self.changed:  # A refusal would take away the run's folder, and all that it shows.
                raise Failure(*refusal.problems) from refusal
            raise

    def _measure(
        self, pressure: PressureSettings, variables: Variables, restore: bool
    ) -> WindowResult:
        env, target, state = self.env, self.target, self._state
        sessions = self.session_settings(pressure, variables)
        restored, recovery = self._make_ready(restore)
        self.changed = True
        snapshot, server = take_snapshot(target, env.attempt.world), target.server()
        with closing(Samples(target.topology)) as samples:
            window = self._open_window(pressure, sessions)
            self._follow(window, samples)
        state.latest_ms = window.plan.origin_ms + int((window.elapsed_s() or 0) * 1000)
        state.open_window = None if window.closed_out else state.open_window
        state.write(env.attempt.root)

        totals = FleetTotals.of(window.assignments.all.values(), window.record)
        conditions = Conditions(
            restore=restored,
            recovery=recovery,
            server=server,
            required_qps=required_qps(pressure, env.attempt.world),
            server_statements=samples.server_statements,
            coordinator_host=socket.gethostname(),
            coordinator_cpu_s=samples.coordinator_cpu_s,
            lease_ttl_s=self._fleet.server.ledger.ttl_s,
            journal_problems=self._fleet.server.journal.replay.problems,
            dropped_messages=dict(self._fleet.listeners.dropped),
        )
        audit = self._audit(window, totals, snapshot) if window.closed_out else None
        return window_result(window, totals, conditions, audit)

    def _make_ready(self, restore: bool) -> tuple[Restore | None, Recovery | None]:
        env, state = self.env, self._state
        recovery = restored = None
        if broken := state.open_window:
            env.console.say(f"Run {broken.run} did not close out. Settling what it left open.")
            end_broken_sessions(env.attempt.root, self.target, broken)
        if restore:
            restored = restore_baseline(env, self.target)
            state.windows_since_baseline = state.token_streams = 0
        elif broken:
            recovery = cancel_open_trades(self.target, broken, self._next_origin_ms())
        state.open_window = None
        state.write(env.attempt.root)
        if earlier := state.windows_since_baseline:
            env.console.say(
                f"This world has evolved: {earlier} earlier window(s) have traded in it since "
                "the baseline."
            )
        return restored, recovery

    def _next_origin_ms(self) -> int:
        return max(time.time_ns() // 10**6, self._state.latest_ms + 1000)

    def _open_window(self, pressure: PressureSettings, sessions: SessionSettings) -> WindowActivity:
        state, attempt = self._state, self.env.attempt
        endpoint = sessions.topology.endpoints[0]
        tls_files = filter(None, (endpoint.tls_ca, endpoint.tls_cert, endpoint.tls_key))
        self._windows += 1
        plan = WindowPlan(
            number=self._windows,
            world=attempt.world,
            profile=profile_of(pressure, attempt.world),
            mix=STANDARD_MIX,
            sessions=sessions,
            tls_files={path: Path(path).read_text() for path in tls_files},
            warmup_s=pressure.warmup,
            duration_s=pressure.duration,
            open_loop=bool(pressure.rate),
            shards=shard_count(self.workers),
            first_trade_id=state.first_trade_id(attempt.world),
            origin_ms=self._next_origin_ms(),
        )
        start = WindowStart(
            pressure.concurrency,
            pressure.rate,
            first_token=state.first_token(plan.mix),
            windows_before=state.windows,
            earlier_windows=state.windows_since_baseline,
        )
        ttl_s = self.env.scenario.fleet.lease_ttl
        state.open_window = OpenWindow(self._folder.name, plan.first_trade_id, ttl_s)
        state.windows += 1
        state.windows_since_baseline += 1
        state.trade_id_blocks += 1
        state.token_streams += 1
        state.latest_ms = plan.origin_ms + int(plan.end_s * 1000)
        state.write(attempt.root)
        with self._fleet.lock:
            return WindowActivity(self._fleet.server, plan, start)

    def _follow(self, window: WindowActivity, samples: Samples) -> None:
        console, plan, progress = self.env.console, window.plan, ProgressLines(window)
        intervals = self._intervals = self._intervals or IntervalFile(self._folder / INTERVALS)
        begun, done, written = False, False, 0
        with self._fleet.doing(window):
            while not done:
                time.sleep(TICK_S)
                self._fleet.check()
                if window.zero_s and not begun:
                    begun = True
                    samples.schedule(window.zero_s + plan.warmup_s, window.zero_s + plan.end_s)
                    console.say(
                        f"Pressure: {window.start.concurrency} sessions on {self.workers} "
                        f"worker(s), {plan.warmup_s:g} s of warm-up, then {plan.duration_s:g} s "
                        "measured."
                    )
                with self._fleet.lock:
                    done, lines = window.done, progress.new_lines()
                    seconds = window.measurement.measured[written:]
                intervals.add_seconds(seconds)
                written += len(seconds)
                for line in lines:
                    console.say(line)

    def _audit(self, window: WindowState, totals: FleetTotals, snapshot: Snapshot) -> RunAudit:
        self.env.console.say("Auditing the database against the workers' tallies.")
        plan, tickers = window.plan, len(totals.by_worker)
        first_id = plan.first_trade_id
        ranges = [(first_id, window.record.next_start[LeaseKind.TRADE_IDS])]
        checks = audit_run(
            self.target, plan.world, snapshot, ranges, totals.counters, first_id, tickers
        )
        return RunAudit(checks, history_evidence(self.target, ranges))
