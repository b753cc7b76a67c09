"""A window's features. Each is a Part, and this is the one place that lists them."""

from coordinator.attempt.environment import Environment
from coordinator.fleet.fleet import Fleet
from coordinator.observe.plans import PlanKeeper
from coordinator.run.parts.counters import Counters
from coordinator.run.parts.durability import AcknowledgedCommits
from coordinator.run.parts.event_impact import EventImpact
from coordinator.run.parts.event_schema import EventSchema
from coordinator.run.parts.events import Events
from coordinator.run.parts.global_variables import GlobalValues
from coordinator.run.parts.observation import Observation
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.parts.presplit import Presplitting
from coordinator.run.parts.queries import Queries
from coordinator.run.parts.record import Record
from coordinator.run.parts.replica_wait import ReplicaWait
from coordinator.run.parts.replicas import Replicas
from coordinator.run.queries.check import QueryCheck
from coordinator.run.run_files import RunFiles
from coordinator.run.world.schema import SchemaKeeper
from coordinator.scenario.queries.declarations import statement_ids_of
from coordinator.targets.global_keeper import GlobalKeeper
from coordinator.targets.target import Target


class Parts:
    """It gives each part what it needs of the run."""

    def __init__(
        self,
        env: Environment,
        target: Target,
        fleet: Fleet,
        files: RunFiles,
        schema: SchemaKeeper,
        queries: QueryCheck,
        global_keeper: GlobalKeeper,
    ) -> None:
        self._env, self._target, self._fleet, self._files = env, target, fleet, files
        self._plans = PlanKeeper(target)
        self._schema, self._queries, self._globals = schema, queries, global_keeper

    def of(self, setup: WindowSetup) -> list[Part]:
        """Each part sees the pieces of those above it, so the diagnosis comes last."""
        env, target, files = self._env, self._target, self._files
        marks_as = None if env.only_reads or env.attempt.attached_to else env.attempt
        limit_s = env.scenario.target.replica_timeout
        wait = ReplicaWait(target, env.attempt.table_owner, marks_as, limit_s, env.console)
        exporters = env.scenario.target.host_metrics
        has_queries = statement_ids_of(setup.pressure)
        return [
            GlobalValues(
                setup, self._globals, (setup.side or env.scenario.target).global_variables
            ),
            Presplitting(setup, target, env.console, env.findings),
            Counters(setup, target),
            Replicas(setup, target, wait),
            *([Queries(setup, self._queries, wait, files.side)] if has_queries else []),
            Record(setup, target, env.scenario, env.attempt.load(), files, env.findings),
            *(self._of_events(setup) if setup.pressure.events else []),
            AcknowledgedCommits(target, env.attempt.data),
            *(
                [Observation(target, files, self._plans, exporters)]
                if setup.pressure.observe
                else []
            ),
        ]

    def _of_events(self, setup: WindowSetup) -> list[Part]:
        schema = EventSchema(self._target, self._schema)
        events = Events(setup.pressure.events, self._env.console, self._fleet.record, schema)
        return [schema, events, EventImpact(events, self._files.side)]
