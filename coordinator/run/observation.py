"""Adds to a window's result all that `pressure.observe` asks for."""

from attrs import evolve

from coordinator.analysis.diagnosis import diagnosed
from coordinator.evidence.side_files import PLANS, Plan, SideFiles
from coordinator.evidence.window import WindowResult
from coordinator.observe.plans import PlanKeeper
from coordinator.observe.watch import ServerWatch
from coordinator.run.statement_times import FleetTimings
from coordinator.run.window_state import WindowState
from shared.db.session_tags import session_name
from shared.db.topology import Topology
from shared.protocol.timings import Timings
from shared.protocol.wire import from_text

STATEMENTS_IN_A_RETRY = 30  # More than a transaction that writes has sent when it meets a conflict.


class Observation:
    """For the stage's own thread. None of it needs the fleet's lock."""

    def __init__(self, window: WindowState, topology: Topology, files: SideFiles) -> None:
        self._window, self._files = window, files
        self._watch = ServerWatch(topology, window.plan, self._session_names)
        self._plans: dict[str, Plan] = {}
        self._timings = FleetTimings([])
        self._reports: list[str] = []

    def start(self, measuring_s: float) -> None:
        if self._window.plan.observe:
            self._watch.start(measuring_s)

    def close(self) -> None:
        self._watch.close()

    def follow(self, unix_start_s: float, to_the_end: bool) -> None:
        window = self._window
        window.servers = self._watch.latest
        seconds = self._watch.take(window.measurement.measured, window.writers, to_the_end)
        self._files.add_server_seconds(seconds, unix_start_s)

    def explain(self, keeper: PlanKeeper) -> None:
        timings, plan = self._fleet_timings(), self._window.plan
        costliest = [each.id for each in timings.statements({}, {})]
        if examples := {id: timings.examples[id] for id in costliest if id in timings.examples}:
            self._plans, new = keeper.explain(plan.number, examples, plan.sessions)
            self._files.add_lines(PLANS, new)

    def own_selects(self) -> int:
        """Those of the server's count that were sent only to observe."""
        return self._watch.selects + self._fleet_timings().selects

    def added_to(self, result: WindowResult) -> WindowResult:
        if not self._window.plan.observe:
            return result
        timings = self._fleet_timings()
        activity = self._watch.activity(result.stalls, _others(result), self.own_selects())
        return diagnosed(
            evolve(
                result,
                statements=timings.statements(self._plans, self._watch.long_waits_s),
                round_trip_ms=timings.round_trip(),
                round_trips=timings.trips,
                server_activity=activity,
            )
        )

    def _fleet_timings(self) -> FleetTimings:
        assignments = list(self._window.assignments.all.values())
        reports = [each.timings for each in assignments if each.timings]
        if reports != self._reports:
            self._reports = reports
            self._timings = FleetTimings(from_text(each, Timings) for each in reports)
        return self._timings

    def _session_names(self) -> list[str]:
        members = [each.member for each in list(self._window.assignments.all.values())]
        return [session_name(x.tag, slot) for x in members if x.tag for slot in range(x.slots)]


def _others(result: WindowResult) -> int | None:
    """Work that a fault cut off was counted by the server alone, and would pass for another's."""
    speed, overall = result.throughput, result.all_transactions
    disturbed = result.outages or overall.errors or result.leases.lost_workers
    if speed.server_statement_count is None or disturbed or result.broke_off:
        return None
    ours = speed.executed_statement_count + STATEMENTS_IN_A_RETRY * overall.retries
    return max(0, speed.server_statement_count - ours)
