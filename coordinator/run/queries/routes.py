"""Where the queries with sessions of their own go, and how those sessions are set up."""

from collections.abc import Iterator

from attrs import evolve, frozen

from coordinator.attempt.environment import Environment
from coordinator.engines.contact import choose_routes, engine_for, probe_servers
from coordinator.observe.plans import PlanKeeper
from coordinator.run.session_choice import SessionChoice, Variables
from coordinator.scenario.derived import pressures, restores_first
from coordinator.scenario.model import LONGEST_WINDOW_S, PressureSettings
from coordinator.scenario.queries.declarations import Lane, lanes_of
from coordinator.targets import ownership
from coordinator.targets.target import Target
from shared.base.errors import Refusal, refuse_for
from shared.db.errors import OF_STATEMENTS, tolerating
from shared.protocol.window import QueryLane


@frozen
class Route:
    target: Target
    sessions: SessionChoice
    plans: PlanKeeper
    is_restored_too: bool = False  # It replicates the tables, and this run restores them.


class QueryRoutes:
    """For all the windows of a run. Raises Refusal if a URL can't be reached."""

    def __init__(self, env: Environment, target: Target, sessions: SessionChoice) -> None:
        self._env, self._own = env, Route(target, sessions, PlanKeeper(target))
        self._elsewhere: dict[tuple[tuple[str, ...], bool], Route] = {}
        for pressure in pressures(env.scenario):
            for lane in (each for each in lanes_of(pressure) if each.settings.url):
                if _key_of(lane) not in self._elsewhere:
                    self._elsewhere[_key_of(lane)] = self._reach(lane)
                if lane.key != "analytics":  # They keep their own level.
                    refuse_for(list(_level_problems(self.of(lane).target, pressure)))

    def of(self, lane: Lane) -> Route:
        return self._elsewhere.get(_key_of(lane), self._own)

    def variables(self, lane: Lane, of_target: Variables) -> Variables:
        is_alike = self.of(lane).target.kind is self._own.target.kind
        return {**(of_target if is_alike else {}), **lane.settings.session}

    def planned(self, pressure: PressureSettings, variables: Variables) -> tuple[QueryLane, ...]:
        """They go as text, so that each is planned for its values, and may take all the window."""
        as_text, found = evolve(pressure, prepared_statements=False), []
        ours = self._own.target.topology.by_server().keys()
        for lane in lanes_of(pressure):
            asked = lane.settings
            settings = self.of(lane).sessions.settings(as_text, self.variables(lane, variables), 1)
            settings = evolve(
                settings,
                writes=asked.writes,
                table_owner=None if asked.url else settings.table_owner,
                reply_timeout_s=float(LONGEST_WINDOW_S),
            )
            on_target = settings.topology.by_server().keys() <= ours
            sessions, has_own_url = asked.sessions or 0, bool(asked.url)
            found.append(
                QueryLane(lane.names, sessions, asked.rate, settings, has_own_url, on_target)
            )
        return tuple(found)

    def _reach(self, lane: Lane) -> Route:
        env, writes = self._env, lane.settings.writes
        try:
            routes = choose_routes(evolve(env.scenario.target, url=lane.settings.url, socket=None))
            topology, version = probe_servers([route.control for route in routes], writes=writes)
        except Refusal as refusal:
            problems = (each.replace("target.url", f"{lane.key}.url") for each in refusal.problems)
            raise Refusal(*problems) from refusal
        if not writes:  # Every address serves.
            everywhere = topology.with_writers({each.address for each in topology.endpoints})
            topology = evolve(everywhere, read_only=True)
        bulk = topology.through(route.bulk for route in routes)
        target = Target(topology, version, engine_for(topology.kind), bulk=bulk)
        is_restored_too = restores_first(env.scenario) and self._holds_the_tables(target)
        sessions = SessionChoice(target, env.attempt.table_owner, env.findings)
        return Route(target, sessions, PlanKeeper(target), is_restored_too)

    def _holds_the_tables(self, other: Target) -> bool:
        with tolerating(*OF_STATEMENTS), other.connect(select_database=False) as connection:
            mark = ownership.marks(other, connection).get("trade")
            is_ours = mark and mark.attempt_id == self._env.attempt.table_owner
            return bool(is_ours) and other.database == self._own.target.database
        return False


def _level_problems(target: Target, pressure: PressureSettings) -> Iterator[str]:
    if level := pressure.level:
        for endpoint in target.topology.primaries.one_for_each_server:
            with target.connect_to(endpoint, select_database=False) as connection:
                if why := target.dialect.level_problem(connection, level):
                    yield (
                        f'{endpoint.address}: pressure.isolation is "{pressure.isolation}", but '
                        f"{why.rstrip('.')}. Choose another level, or another url for the query."
                    )


def _key_of(lane: Lane) -> tuple[tuple[str, ...], bool]:
    return lane.settings.url, lane.settings.writes
