"""What an experiment works with: it restores the world, and measures windows on it."""

import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from coordinator.audit.snapshot import take_snapshot
from coordinator.fleet.fleet import TICK_S, Fleet
from coordinator.load.restore import restore_baseline
from coordinator.run import result
from coordinator.run.intervals import IntervalFile
from coordinator.run.progress import ProgressLines
from coordinator.run.recovery import cancel_open_trades, end_broken_sessions
from coordinator.run.samples import Samples
from coordinator.run.shares import deal, sessions_of, shard_count
from coordinator.run.totals import FleetTotals
from coordinator.run.verdict import failures_of, warnings_of
from coordinator.run.window import Window
from coordinator.run.world_state import OpenWindow, WorldState
from coordinator.stages.stage import Context
from coordinator.targets.target import Target
from shared.errors import Failure, Refusal
from shared.scenario.derived import expected_workers
from shared.scenario.model import PressureSettings, SessionValue
from shared.session_settings import SessionSettings, fit_prepared_limit
from shared.window import WindowPlan
from shared.workload.profiles import plan_profile

Variables = Mapping[str, SessionValue]


class Bench:
    def __init__(self, context: Context, target: Target, fleet: Fleet) -> None:
        self.context, self.target, self.fleet = context, target, fleet
        self._state = WorldState.read(context.attempt)
        self._intervals = IntervalFile(context.folder / "intervals.csv")
        self._windows = 0
        self.changed = False  # Whether this run has done anything to the server yet.
        context.seal(self._intervals.path)

    @property
    def workers(self) -> int:
        return len(self.fleet.hub.ledger.deadlines) or expected_workers(self.context.scenario)

    def session_settings(self, pressure: PressureSettings, variables: Variables) -> SessionSettings:
        """Raises Refusal if the server can't hold the prepared statements that are asked for."""
        settings = SessionSettings(
            self.target.bulk_endpoints,
            self.target.kind,
            dict(variables),
            pressure.transport,
            pressure.batch_statements,
            pressure.prepared_statements,
        )
        sessions = sum(map(sessions_of, deal(pressure.concurrency, None, self.workers)))
        limit = int(self.target.variables().get("max_prepared_stmt_count", -1))
        return fit_prepared_limit(settings, sessions, limit)

    def measure(
        self, pressure: PressureSettings, variables: Variables, *, restore: bool
    ) -> dict[str, Any]:
        """One audited window: the fields of a fixed run, with its own failures and warnings."""
        try:
            return self._measure(pressure, variables, restore)
        except Refusal as refusal:
            if self.changed:  # A refusal would take away the run's folder, and all that it shows.
                raise Failure(*refusal.problems) from refusal
            raise

    def _measure(
        self, pressure: PressureSettings, variables: Variables, restore: bool
    ) -> dict[str, Any]:
        context, target, state = self.context, self.target, self._state
        sessions = self.session_settings(pressure, variables)
        outcome = self._make_ready(restore)
        self.changed = True
        snapshot = take_snapshot(target, context.attempt.world)
        outcome["server"] = {
            "kind": target.kind,
            "version": target.version,
            "description": target.description,
            "private": target.private,
            "variables": target.variables(),
        }
        with closing(Samples(target)) as samples:
            window = self._open_window(pressure, sessions)
            self._follow(window, samples)
        self._intervals.add(window.plan.number, window.measurement.window())
        state.latest_ms = window.plan.origin_ms + int((window.elapsed_s() or 0) * 1000)
        state.open_window = None if window.closed_out else state.open_window
        state.write(context.attempt)

        totals = FleetTotals.of(window.seats.all.values(), window.record)
        outcome |= result.measured(window, totals, samples, pressure)
        outcome |= result.fleet_evidence(window, totals, self.fleet)
        if window.closed_out:
            context.console.say("Auditing the database against the workers' tallies.")
        outcome |= result.audited(window, totals, target, snapshot)
        # Of a window that never began, there is only one thing to say.
        judged = failures_of(outcome) if window.zero_s else []
        return outcome | {"failures": window.failures + judged, "warnings": warnings_of(outcome)}

    def _make_ready(self, restore: bool) -> dict[str, Any]:
        context, state = self.context, self._state
        recovery = restored = None
        if broken := state.open_window:
            context.console.say(f"Run {broken.run} did not close out. Settling what it left open.")
            end_broken_sessions(context, self.target, broken)
        if restore:
            restored = restore_baseline(context, self.target)
            state.windows_since_baseline = 0
        elif broken:
            recovery = cancel_open_trades(self.target, broken, self._next_origin_ms())
        state.open_window = None
        state.write(context.attempt)
        if earlier := state.windows_since_baseline:
            context.console.say(
                f"This world has evolved: {earlier} earlier window(s) have traded in it since "
                "the baseline."
            )
        return {
            "restored": restore,
            "restore": restored,
            "recovery": recovery,
            "evolved": bool(earlier),
            "earlier_windows": earlier,
        }

    def _next_origin_ms(self) -> int:
        return max(time.time_ns() // 10**6, self._state.latest_ms + 1000)

    def _open_window(self, pressure: PressureSettings, sessions: SessionSettings) -> Window:
        context, state, attempt = self.context, self._state, self.context.attempt
        endpoint = sessions.endpoints[0]
        tls_files = filter(None, (endpoint.tls_ca, endpoint.tls_cert, endpoint.tls_key))
        self._windows += 1
        plan = WindowPlan(
            number=self._windows,
            world=attempt.world,
            profile=plan_profile(pressure, attempt.world),
            sessions=sessions,
            tls_files={path: Path(path).read_text() for path in tls_files},
            warmup_s=pressure.warmup,
            duration_s=pressure.duration,
            open_loop=bool(pressure.rate),
            shards=shard_count(self.workers),
            first_trade_id=state.first_trade_id(attempt),
            origin_ms=self._next_origin_ms(),
        )
        first_token, ttl_s = state.first_token, context.scenario.fleet.lease_ttl
        state.open_window = OpenWindow(context.folder.name, plan.first_trade_id, ttl_s)
        state.windows += 1
        state.windows_since_baseline += 1
        state.latest_ms = plan.origin_ms + int(plan.end_s * 1000)
        state.write(attempt)
        with self.fleet.lock:
            return Window(self.fleet.hub, plan, pressure.concurrency, pressure.rate, first_token)

    def _follow(self, window: Window, samples: Samples) -> None:
        console, plan, progress = self.context.console, window.plan, ProgressLines(window)
        begun = False
        with self.fleet.doing(window):
            while not window.done:
                time.sleep(TICK_S)
                self.fleet.check()
                if window.zero_s and not begun:
                    begun = True
                    samples.schedule(window.zero_s + plan.warmup_s, window.zero_s + plan.end_s)
                    console.say(
                        f"Pressure: {window.concurrency} sessions on {self.workers} worker(s), "
                        f"{plan.warmup_s:g} s of warm-up, then {plan.duration_s:g} s measured."
                    )
                with self.fleet.lock:
                    lines = progress.new_lines()
                for line in lines:
                    console.say(line)
