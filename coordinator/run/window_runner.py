"""What an experiment works with: it restores the world, and measures windows on it."""

import math
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from attrs import evolve

from coordinator.analysis.conditions import conditions_of
from coordinator.analysis.verdict import required_qps
from coordinator.attempt.environment import Environment
from coordinator.audit.durability import CommitLog
from coordinator.audit.snapshot import Snapshot
from coordinator.evidence.side_files import HISTOGRAMS
from coordinator.evidence.window import WindowResult
from coordinator.fleet.fleet import Fleet
from coordinator.load.restore import check_baseline
from coordinator.observe.plans import PlanKeeper
from coordinator.observe.tidb_cluster import describe_cluster, during
from coordinator.run.allocation import shard_count
from coordinator.run.auditing import audit_whole_world, audit_window, merged_checks, patiently
from coordinator.run.commands import Events
from coordinator.run.observation import Observation
from coordinator.run.progress import ProgressLines
from coordinator.run.replica_lag import LagWatch
from coordinator.run.replicas import await_replicas, count_rows
from coordinator.run.result import Conditions, RunAudit, window_result
from coordinator.run.run_files import RunFiles
from coordinator.run.samples import Samples
from coordinator.run.totals import FleetTotals
from coordinator.run.window import WindowActivity
from coordinator.run.window_state import WindowStart, WindowState
from coordinator.run.world_keeper import WorldKeeper
from coordinator.scenario.derived import expected_workers, profile_of
from coordinator.scenario.model import PressureSettings, Variant
from coordinator.targets.preflight import prepared_limit, session_room
from coordinator.targets.resource_estimate import ResourceEstimate
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.errors import Failure, Refusal
from shared.db.pipelining import refuses_pipelining
from shared.db.python_tls import login_problem
from shared.db.session_settings import (
    SessionSettings,
    SessionValue,
    fit_prepared_limit,
    one_at_a_time,
)
from shared.protocol.window import WindowPlan

KEEP_EVERY_S = 5.0  # How often the figures so far go to disk, for the case of a kill.
_SHARE_FOR_KEEPING = 0.002  # Of a core. A large fleet's figures are kept less often.

Variables = Mapping[str, SessionValue]


class WindowRunner:
    def __init__(
        self,
        env: Environment,
        target: Target,
        fleet: Fleet,
        folder: Path,
        on_progress: Callable[[WindowResult], None],
        on_closeout: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_progress` is given the window under way now and then, and when it is cut short."""
        self.env, self.target, self._fleet = env, target, fleet
        self.changed = False  # Whether this run has done anything to the server yet.
        self._on_progress, self._on_closeout = on_progress, on_closeout
        self._world = WorldKeeper(env, target, folder.name, fleet.record)
        self._files, self._plans = RunFiles(folder), PlanKeeper(target)
        self._windows = 0

    @property
    def workers(self) -> int:
        return len(self._fleet.server.ledger.deadlines) or expected_workers(self.env.scenario)

    def close(self) -> None:
        self._files.close()

    def require_restorable(self, after_load: Sequence[str]) -> None:
        """Raises Refusal, and changes nothing."""
        check_baseline(self.env, self.target)
        self._world.schema.require_restorable(after_load)

    def session_settings(self, pressure: PressureSettings, variables: Variables) -> SessionSettings:
        """Raises Refusal if the server can't hold the prepared statements that are asked for."""
        settings = SessionSettings(
            self.target.bulk,
            dict(variables),
            pressure.transport,
            pressure.batch_statements,
            pressure.prepared_statements,
            index_hints=pressure.index_hints,
            writes=pressure.declared_mix.writes,
            table_owner=self.env.attempt.table_owner,
        )
        estimate = ResourceEstimate.of(self.env.scenario, pressure.concurrency, self.workers)
        of_server = self.target.variables()
        idle_limit = str(variables.get("wait_timeout", of_server.get("wait_timeout")))
        if idle_limit.isdecimal() and int(idle_limit):
            keepalive_s = min(settings.keepalive_s, int(idle_limit) / 3)
            settings = evolve(settings, keepalive_s=keepalive_s)
        if settings.tuned and self._needs_plain_transport:
            settings = evolve(settings, transport="plain")
        if settings.tuned and self._cannot_pipeline:
            settings = one_at_a_time(settings, self._cannot_pipeline)
        return fit_prepared_limit(settings, estimate.sessions, prepared_limit(self.target))

    @cached_property
    def _needs_plain_transport(self) -> bool:
        for endpoint in dict.fromkeys(self.target.bulk.endpoints):
            if endpoint.tls != "off" and (problem := login_problem(endpoint)):
                self.env.findings.warn(
                    "plain_transport",
                    f"The tuned transport cannot log in to {endpoint.address} with TLS: {problem}. "
                    "So the plain one is used, which takes about twice the driver's CPU.",
                )
                return True
        return False

    @cached_property
    def _cannot_pipeline(self) -> str | None:
        """Such an address. It is looked for once, so that all windows are alike."""
        for endpoint in dict.fromkeys(self.target.bulk.writers):
            if refuses_pipelining(endpoint):
                self.env.findings.warn(
                    "no_pipelining",
                    f"{endpoint.address} cannot take pipelined commands, so each statement goes "
                    "as text, in a round trip of its own. Throughput will be lower than on a "
                    "direct connection.",
                )
                return endpoint.address
        return None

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
        env, target, fleet = self.env, self.target, self._fleet
        fleet.require_sound()
        sessions = self.session_settings(pressure, variables)
        ready = self._world.make_ready(pressure, restore, side.schema.after_load if side else ())
        standbys = () if self._windows else target.topology.standbys
        copies = dict.fromkeys((*target.topology.replicas, *standbys))
        lost = await_replicas(env, target, copies, may_lose=self._windows > 0)
        sessions = evolve(sessions, topology=sessions.topology.with_lost(lost))
        self.changed = True
        server = target.server(fleet.workers())
        cluster = describe_cluster(target, env.scenario)
        recorded = conditions_of(env.scenario, side, env.attempt.load(), target.all_variables())
        with (
            closing(Samples(target.topology.with_lost(lost))) as samples,
            closing(Events(pressure.events, env.console, fleet.record)) as events,
            closing(CommitLog(env.attempt.data)) as commits,
            ExitStack() as watching,
        ):
            window = self._open_window(pressure, sessions, commits, lost)
            observation = Observation(window, target.topology, self._files.side)
            watching.callback(observation.close)
            lag = watching.enter_context(closing(LagWatch(lambda: target.topology, window.plan)))

            def result(audit: RunAudit | str | None = None) -> WindowResult:
                if by_server := samples.server_statements:
                    by_server = max(0, by_server - observation.own_selects() - lag.selects)
                linked = during(cluster, self._files.unix_start_s, window.measurement.measured_s)
                with fleet.lock:
                    conditions = Conditions(
                        restore=ready.restore,
                        recovery=ready.recovery,
                        presplit=ready.presplit,
                        start_check=ready.check,
                        schema=ready.schema,
                        lags=lag.lags(window.measurement.measured_s),
                        audit_scope=pressure.audit,
                        events=events.results,
                        skipped_events=events.skipped,
                        server=evolve(server, cluster=linked),
                        required_qps=required_qps(pressure, env.attempt.world),
                        server_statements=by_server,
                        coordinator_host=socket.gethostname(),
                        coordinator_cpu_s=samples.coordinator_cpu_s,
                        lease_ttl_s=fleet.server.ledger.ttl_s,
                        journal_problems=fleet.server.journal.replay.problems,
                        dropped_messages=dict(fleet.listeners.dropped),
                    )
                    measured = window_result(window, conditions, audit)
                return observation.added_to(evolve(measured, conditions=recorded))

            try:
                self._follow(
                    window, samples, events, observation, lag, lambda: self._on_progress(result())
                )
                events.finish()
                samples.close()
                lag.close()
            except BaseException:
                with fleet.lock:
                    window.measurement.settle_reported()
                raise
            finally:
                self._files.write_seconds(window)
                observation.follow(self._files.unix_start_s, to_the_end=True)
                with fleet.lock:
                    histograms = list(window.measurement.histograms())
                self._files.side.add_lines(HISTOGRAMS, histograms)
                self._on_progress(result())
                self._world.window_ended(window)
            if not window.closed_out:
                return result()
            self._on_closeout()
            observation.explain(self._plans)
            return result(self._audit(window, pressure, ready.snapshot, commits))

    def _open_window(
        self,
        pressure: PressureSettings,
        sessions: SessionSettings,
        commits: CommitLog,
        lost_replicas: dict[str, str],
    ) -> WindowActivity:
        attempt, state = self.env.attempt, self._world.state
        endpoint = sessions.topology.endpoints[0]
        tls_files = filter(None, (endpoint.tls_ca, endpoint.tls_cert, endpoint.tls_key))
        self._windows += 1
        plan = WindowPlan(
            number=self._windows,
            world=attempt.world,
            profile=profile_of(pressure, attempt.world),
            mix=pressure.declared_mix,
            sessions=sessions,
            tls_files={path: Path(path).read_text() for path in tls_files},
            warmup_s=pressure.warmup,
            duration_s=pressure.duration,
            open_loop=bool(pressure.rate),
            shards=shard_count(self.workers),
            first_trade_id=state.first_trade_id(attempt.world),
            origin_ms=self._world.next_origin_ms(),
            observe=pressure.observe,
            think_time_s=pressure.think_time,
            trade_id_stripes=pressure.trade_id_stripes,
        )
        topology = self.target.topology.with_lost(lost_replicas)
        start = WindowStart(
            pressure.concurrency,
            pressure.rate,
            first_token=state.first_token(plan.mix.scaled()),
            windows_before=state.windows,
            earlier_windows=state.windows_since_baseline,
            mode=self.env.scenario.pressure.mode,
            room=session_room(self.target, topology, sessions.prepared),
            lost_replicas=lost_replicas,
        )
        self._world.window_opens(plan)
        self._files.next_window()
        with self._fleet.lock:
            return WindowActivity(self._fleet.server, plan, start, commits.add)

    def _follow(
        self,
        window: WindowActivity,
        samples: Samples,
        events: Events,
        observation: Observation,
        lag: LagWatch,
        keep: Callable[[], None],
    ) -> None:
        console, plan, progress = self.env.console, window.plan, ProgressLines(window, self.env)
        keep_at_s, done = math.inf, False
        with self._fleet.doing(window):
            while not done:
                time.sleep(window.tick_s)
                self._fleet.check()
                self._world.window_goes_on(window)
                if window.zero_s and keep_at_s == math.inf:
                    measuring_s = window.zero_s + plan.warmup_s
                    events.schedule(measuring_s, window.reaches)
                    observation.start(measuring_s)
                    lag.start(measuring_s)
                    keep_at_s = measuring_s + KEEP_EVERY_S
                    console.say(progress.opening(self.workers))
                if window.zero_s:
                    samples.schedule(window.zero_s + plan.warmup_s, window.zero_s + plan.end_s)
                with self._fleet.lock:
                    window.move_writes(self.target.moved_writers)
                    done, lines = window.done, progress.new_lines()
                self._files.write_seconds(window)
                observation.follow(self._files.unix_start_s, to_the_end=False)
                for line in lines:
                    console.say(line)
                if monotonic() >= keep_at_s:
                    cpu_s = time.thread_time()
                    keep()
                    pause_s = (time.thread_time() - cpu_s) / _SHARE_FOR_KEEPING
                    keep_at_s = monotonic() + max(KEEP_EVERY_S, pause_s)

    def _audit(
        self, window: WindowState, pressure: PressureSettings, before: Snapshot, commits: CommitLog
    ) -> RunAudit | str:
        env, target = self.env, self.target
        totals = FleetTotals.of(window.assignments.all.values(), window.record)

        def audit() -> RunAudit:
            target.require_running()
            found, after = audit_window(target, window, totals, before, commits)
            if pressure.audit == "full":
                checks = merged_checks(found.checks, audit_whole_world(env, target))
                found = evolve(found, checks=checks)
            self._world.window_audited(found.checks, after)
            stale = {address for address, each in totals.addresses.items() if each.stale_reads}
            doubted = (each for each in target.topology.replicas if each.address in stale)
            counts = {each.address: count_rows(env, target, each) for each in doubted}
            return evolve(found, row_counts=counts)

        env.console.say("Auditing the database against the workers' tallies.")
        return patiently(audit, env)
