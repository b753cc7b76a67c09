"""The part that checks a window's queries before it, and records how they ran."""

import math
from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from coordinator.analysis.queries import analytics_of, engines_in, planned_queries
from coordinator.evidence.queries import QueryRecord, Staleness
from coordinator.evidence.side_files import PLANS, Plan, SideFiles
from coordinator.evidence.window import WindowResult
from coordinator.run.parts.counters import without_own_selects
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.parts.replica_wait import ReplicaWait
from coordinator.run.queries.check import QueryCheck, example_values
from coordinator.run.queries.routes import Route
from coordinator.run.queries.staleness import StalenessMeter
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.scenario.queries.declarations import lanes_of
from shared.base.errors import refuse_for
from shared.db.errors import DbError
from shared.db.queries import query
from shared.protocol.tallies import Timings
from shared.protocol.window import QueryLane
from shared.protocol.wire import from_text
from shared.workload.statements import marked


class Queries(Part):
    def __init__(
        self, setup: WindowSetup, check: QueryCheck, wait: ReplicaWait, files: SideFiles
    ) -> None:
        self._setup, self._check, self._wait, self._files = setup, check, wait, files
        self._lanes = {
            lane.names: (lane, check.routes.of(lane)) for lane in lanes_of(setup.pressure)
        }
        self._plans: dict[str, Plan] = {}
        self._meter: StalenessMeter | None = None

    def before(self) -> None:
        setup, check = self._setup, self._check
        copies = (
            route.target.topology.writers
            for lane, route in self._lanes.values()
            if lane.settings.url and (route.is_restored_too or lane.key == "analytics")
        )
        self._wait.until_caught_up({x for each in copies for x in each}, may_lose=False)
        variables = setup.side.session if setup.side else check.scenario.target.session
        refuse_for(check.problems(setup.pressure, variables))
        if setup.pressure.analytics.sessions:
            with check.target.connect() as connection:
                [(trades,)] = query(connection, "SELECT SUM(b_num_trades) FROM broker")
            self._meter = StalenessMeter(int(trades or 0))

    def open(self, window: WindowState) -> None:
        super().open(window)
        if self._meter:
            window.on_interval.append(self._meter.hear)

    def tick(self, is_last: bool) -> None:
        plan, complete = self.window.plan, self.window.measurement.complete
        if self._meter and complete:
            until_s = math.inf if is_last else plan.end_of(complete[-1].second)
            self._meter.settle(until_s, (plan.warmup_s, plan.end_s))

    def finish(self) -> None:
        """The deck's queries are explained with its other statements."""
        window, plan = self.window, self.window.plan
        for lane in plan.lanes if plan.observe and window.closed_out else ():
            route = self._lanes[lane.names][1]
            with suppress(DbError):
                examples = dict(self._examples(lane, route))
                plans, new = route.plans.explain(plan.number, examples, lane.settings)
                self._plans |= plans
                self._files.add_lines(PLANS, new)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        pressure = self._setup.pressure
        records = {
            x: self._record(x, each, totals) for x, each in planned_queries(pressure).items()
        }
        chosen = {
            name: level.upper().replace("-", " ")
            for lane in self.window.plan.lanes
            if (level := lane.settings.chosen_level)
            for name in lane.names
        }
        topology = evolve(result.topology, isolation=result.topology.isolation | chosen)
        result = evolve(result, queries=records, topology=topology)
        if self._meter:
            staleness = self._meter.staleness()
            if result.leases.lost_workers or result.outcomes.unknown:
                staleness = Staleness(reason="not every commit is known to have been acknowledged")
            analytics = analytics_of(result, pressure.analytics.sessions, staleness)
            result = evolve(result, analytics=analytics)
        counted = (name for name, each in records.items() if each.on_target)
        return without_own_selects(result, sum(result.transactions[x].statements for x in counted))

    def _record(self, name: str, planned: QueryRecord, totals: FleetTotals) -> QueryRecord:
        plans = (self._plans[id] for id in planned.statements if id in self._plans)
        return evolve(
            planned,
            on_target=all(x.on_target for x in self.window.plan.lanes if name in x.names),
            cut_off=totals.cut_off[name],
            engines=sorted({engine for plan in plans for engine in engines_in(plan)}),
        )

    def _examples(self, lane: QueryLane, route: Route) -> Iterator[tuple[str, str]]:
        """A query that never ended has no real inputs to show, and needs its plan most."""
        window = self.window
        reports = (each.timings for each in list(window.assignments.all.values()) if each.timings)
        real = {id: sql for x in reports for id, sql in from_text(x, Timings).examples.items()}
        queries = (x.query for x in window.plan.types if x.query and x.name in lane.names)
        with route.target.connect() as connection:
            for each in queries:
                values = [*map(connection.as_sql, example_values(each, window.plan.world))]
                for statement in each.statements:
                    made_up = marked(statement.id, statement.with_values(values))
                    yield statement.id, real.get(statement.id, made_up)
