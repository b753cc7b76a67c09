"""The part that adds to a window's result all that `pressure.observe` asks for."""

from collections.abc import Sequence

from attrs import evolve

from coordinator.analysis.diagnosis.rules import diagnosed
from coordinator.evidence.observation import ServerActivity, StatementTime
from coordinator.evidence.side_files import PLANS, Plan
from coordinator.evidence.window import WindowResult
from coordinator.observe.hosts.exporter import Exporter
from coordinator.observe.hosts.watch import HostWatch
from coordinator.observe.plans import PlanKeeper
from coordinator.observe.watch import ServerWatch
from coordinator.run.parts.counters import without_own_selects
from coordinator.run.parts.part import Part
from coordinator.run.parts.statement_times import FleetTimings
from coordinator.run.run_files import RunFiles
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.scenario.exporter_urls import parse_exporter_url
from coordinator.targets.plan_cache import CacheUse
from coordinator.targets.target import Target
from shared.db.session_tags import session_name
from shared.protocol.tallies import MeasuredCounts, Timings
from shared.protocol.wire import from_text
from shared.workload.statements import COMMIT

STATEMENTS_IN_A_RETRY = 30  # More than a transaction that writes has sent when it meets a conflict.


class Observation(Part):
    """None of it needs the fleet's lock."""

    def __init__(
        self, target: Target, files: RunFiles, keeper: PlanKeeper, exporter_urls: Sequence[str]
    ) -> None:
        self._exporters = [Exporter(parse_exporter_url(url)) for url in exporter_urls]
        self._target, self._files, self._keeper = target, files, keeper
        self._plans: dict[str, Plan] = {}
        self._timings = FleetTimings([])
        self._reports: list[tuple[str, str | None]] = []

    def before(self) -> None:
        self._plan_cache = self._target.engine.plan_cache()

    def open(self, window: WindowState) -> None:
        self._watch = ServerWatch(self._target, window.plan, self._session_names)
        self._hosts = HostWatch([*self._watch.host_sources(), *self._exporters], window.plan)
        super().open(window)

    def start(self, measuring_s: float) -> None:
        self._watch.start(measuring_s)
        self._hosts.start(measuring_s)

    def tick(self, is_last: bool) -> None:
        window = self.window
        window.servers = self._watch.latest
        seconds = self._watch.take(window.measurement.measured, window.writers, is_last)
        self._files.side.add_server_seconds(seconds, self._files.unix_start_s)
        of_hosts = self._hosts.take(len(window.measurement.measured), is_last)
        self._files.side.add_host_seconds(of_hosts, self._files.unix_start_s)
        if is_last and not self._plans and (examples := self._examples()):
            self._files.side.add_lines(
                PLANS, self._keeper.unexplained(window.plan.number, examples)
            )

    def finish(self) -> None:
        self._plan_cache.finish()
        timings, plan = self._fleet_timings(), self.window.plan
        costliest = [each.id for each in timings.statements({}, {})]
        known = self._examples()
        examples = {id: known[id] for id in costliest if id in known}
        if examples and self.window.closed_out:
            self._plans, new = self._keeper.explain(plan.number, examples, plan.sessions)
            self._files.side.add_lines(PLANS, new)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        timings = self._fleet_timings()
        own_selects = self._watch.selects + timings.selects
        result = without_own_selects(result, own_selects)
        statements = timings.statements(self._plans, self._watch.long_waits_s)
        return diagnosed(
            evolve(
                result,
                statements=[self._with_cache_use(each) for each in statements],
                round_trip_ms=timings.round_trip(),
                round_trips=timings.trips,
                server_activity=self._activity(result, own_selects),
            )
        )

    def close(self) -> None:
        self._watch.close()
        self._hosts.close()

    def _activity(self, result: WindowResult, own_selects: int) -> ServerActivity:
        activity = self._watch.activity(result.stalls, _others(result), own_selects)
        topology, writers = self._target.topology, self.window.writers
        topology = topology.with_writers(writers) if writers else topology
        return self._hosts.added_to(activity, result, topology, self._watch.local_addresses)

    def _with_cache_use(self, time: StatementTime) -> StatementTime:
        use = self._plan_cache.use(time.id, self._timings.examples.get(time.id))
        if time.id == COMMIT:
            use = CacheUse(reason="COMMIT has no plan.")
        return evolve(
            time,
            plan_cache_hits=use.hits,
            plan_cache_executions=use.executions,
            plan_cache_reason=use.reason,
        )

    def _fleet_timings(self) -> FleetTimings:
        assignments = list(self.window.assignments.all.values())
        reports = [(each.timings, each.counts) for each in assignments if each.timings]
        if reports != self._reports:
            self._reports = reports
            self._timings = FleetTimings(_timings(*each) for each in reports)
        return self._timings

    def _examples(self) -> dict[str, str]:
        """Queries with sessions of their own are explained where they ran."""
        aside = {
            id for each in self.window.plan.types if each.is_aside for id in each.statement_ids
        }
        return {id: sql for id, sql in self._fleet_timings().examples.items() if id not in aside}

    def _session_names(self) -> list[str]:
        members = [each.member for each in list(self.window.assignments.all.values())]
        return [session_name(x.tag, slot) for x in members if x.tag for slot in range(x.slots)]


def _timings(timings: str, counts: str | None) -> Timings:
    """The samples may be some seconds old, but the counts end where the measured seconds do."""
    sampled = from_text(timings, Timings)
    return sampled.up_to(from_text(counts, MeasuredCounts)) if counts else sampled


def _others(result: WindowResult) -> int | None:
    """Work that a fault cut off was counted by the server alone, and would pass for another's."""
    speed, overall = result.throughput, result.all_transactions
    disturbed = result.outages or overall.errors or result.leases.lost_workers
    if speed.server_statement_count is None or disturbed or result.broke_off:
        return None
    ours = speed.executed_statement_count + STATEMENTS_IN_A_RETRY * overall.retries
    ours += result.outcomes.planned_reconnects  # A new session may take its name with a SELECT.
    return max(0, speed.server_statement_count - ours)
