"""Has the server check each query where it will run, without executing it."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from attrs import frozen

from coordinator.run.queries.routes import QueryRoutes
from coordinator.run.session_choice import Variables
from coordinator.scenario.derived import sides_of
from coordinator.scenario.model import PressureSettings, Scenario, Variant
from coordinator.scenario.queries.declarations import declarations_of, lanes_of
from coordinator.targets.target import Target
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection
from shared.db.session_settings import LEVEL_VARIABLES
from shared.workload.queries import Input, Query, Source
from shared.workload.transaction_types import Declaration
from shared.world import calendar, customers, securities
from shared.world.scale import World

_PATIENCE_S = 60
_MISSING = (Fault.NO_TABLE, Fault.NO_COLUMN, Fault.NO_INDEX)


def example_values(of: Query, world: World) -> list[int | str | date]:
    return [_example(each, world) for each in of.inputs]


def _example(wanted: Input, world: World) -> int | str | date:
    _, account = customers.pick_account_of(0, customers.FIRST_ID)
    examples: dict[Source, int | str | date] = {
        Source.ACCOUNT: account,
        Source.CUSTOMER: customers.FIRST_ID,
        Source.BROKER: customers.broker_of(account),
        Source.SYMBOL: securities.symbol(0, world.securities),
        Source.TRADE: world.last_loaded_trade_id,
        Source.DATE: calendar.date_of(calendar.market_day(world.market_days // 2)),
        Source.INT: max(wanted.low, wanted.high, key=abs),  # It decides the type.
        Source.CHOICE: "".join(wanted.choices[:1]),
    }
    return examples[wanted.source]


@frozen
class _Trial:
    key: str  # The table that gives its variables.
    target: Target
    endpoints: Collection[Endpoint]
    variables: Variables
    queries: Sequence[Declaration]


@frozen
class QueryCheck:
    scenario: Scenario
    world: World
    target: Target
    routes: QueryRoutes

    def problems(
        self,
        pressure: PressureSettings,
        variables: Variables,
        ready: Collection[Endpoint] | None = None,
    ) -> list[str]:
        """If only some addresses are `ready`, the others may lack a table, a column or an index."""
        found: list[str] = []
        for trial in self._trials(pressure, variables):
            for endpoint in trial.endpoints if trial.queries else ():
                is_ready = ready is None or endpoint in ready
                found += self._at(endpoint, trial, () if is_ready else _MISSING)
        return list(dict.fromkeys(found))

    def problems_ahead_of_a_restore(self, *, has_tables: bool) -> list[str]:
        """Of every window to come. The restore may yet bring what a statement names."""
        scenario = self.scenario
        sides = [side for _, side in sides_of(scenario)]
        found: list[str] = []
        for side in sides or [Variant(scenario.pressure, scenario.target.session)]:
            is_settled = not (scenario.schema.after_load or side.schema.after_load or side.before)
            ready = self.target.topology.writers if has_tables and is_settled else ()
            found += self.problems(side.pressure, side.session, ready)
        return list(dict.fromkeys(found))

    def _trials(self, pressure: PressureSettings, variables: Variables) -> Iterator[_Trial]:
        declared, topology = declarations_of(self.scenario, pressure), self.target.topology
        weighted = [each for each in declared if each.weight]
        readers = [each for each in weighted if not each.writes]
        yield _Trial("target", self.target, _servers_of(self.target), variables, weighted)
        yield _Trial("target", self.target, topology.replicas, variables, readers)
        for lane in lanes_of(pressure):
            target, own = self.routes.of(lane).target, [x for x in declared if x.name in lane.names]
            yield _Trial(
                lane.key, target, _servers_of(target), self.routes.variables(lane, variables), own
            )

    def _at(self, endpoint: Endpoint, trial: _Trial, tolerated: Collection[Fault]) -> list[str]:
        try:
            with trial.target.connect_to(
                endpoint, read_timeout=_PATIENCE_S, multi_statements=False
            ) as connection:
                return [
                    *_setting_problems(connection, trial),
                    *self._statement_problems(connection, endpoint, trial, tolerated),
                ]
        except DbError as error:
            if error.is_of_connection or error.fault in tolerated:
                return []  # A window goes on without an address that is down.
            return [f"{trial.key}: {endpoint.address} says: {error.text}. Correct its URL."]

    def _statement_problems(
        self, connection: Connection, at: Endpoint, trial: _Trial, tolerated: Collection[Fault]
    ) -> Iterator[str]:
        for name, asked in ((each.name, each.query) for each in trial.queries if each.query):
            values = example_values(asked, self.world)
            for number, statement in enumerate(asked.statements, 1):
                try:
                    trial.target.dialect.try_statement(connection, statement, values)
                except DbError as error:
                    if error.is_of_connection:
                        raise
                    if error.fault not in tolerated:
                        which = (
                            f"The analytic query {name}"
                            if asked.is_analytic
                            else f"queries.{name}: Statement {number}"
                        )
                        yield (
                            f"{which} is rejected by {at.address}, with {error.numbered}. "
                            "Correct that, or leave it out."
                        )


def _servers_of(target: Target) -> Collection[Endpoint]:
    return target.topology.primaries.one_for_each_server


def _setting_problems(connection: Connection, trial: _Trial) -> Iterator[str]:
    known = trial.target.dialect.level_variables
    for name, value in trial.variables.items():
        if name in LEVEL_VARIABLES and name not in known:
            yield f"{trial.key}.session.{name} has no effect here. Use {' or '.join(known)}."
            continue
        try:
            trial.target.dialect.set_variable(connection, name, value)
        except DbError as error:
            if error.is_of_connection:
                raise
            yield (
                f"{trial.key}.session.{name}: the server says: {error.text}. "
                "Correct it, or leave it out."
            )
