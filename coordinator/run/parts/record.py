"""The part that records a window's conditions, and the cluster that it ran on."""

from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.load import Load
from coordinator.evidence.window import WindowResult
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.run_files import RunFiles
from coordinator.run.tallies.totals import FleetTotals
from coordinator.scenario.model import Scenario
from coordinator.targets.target import Target
from shared.db.errors import DbError


class Record(Part):
    def __init__(
        self,
        setup: WindowSetup,
        target: Target,
        scenario: Scenario,
        load: Load | None,
        files: RunFiles,
        findings: FindingLog,
    ) -> None:
        self._side, self._target, self._scenario = setup.side, target, scenario
        self._load, self._files, self._lost = load, files, setup.lost
        self._findings = findings

    def before(self) -> None:
        self._cluster = self._target.engine.cluster(self._scenario, self._findings)
        self._conditions = conditions_of(
            *(self._scenario, self._side, self._load, self._target.all_variables()),
            replicas=list(self._variables_of_replicas()),
        )

    def _variables_of_replicas(self) -> Iterator[dict[str, str]]:
        """One that does not answer serves no reads, and the window records its outage."""
        for replica in (x for x in self._target.topology.replicas if x.address not in self._lost):
            with suppress(DbError), self._target.connect_to(replica) as connection:
                yield self._target.engine.variables(connection)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        start_s, seconds = self._files.unix_start_s, result.throughput.elapsed_seconds
        engine, cluster = self._target.engine, self._cluster
        cluster = cluster and engine.cluster_during(cluster, start_s, seconds)
        server = evolve(result.server, cluster=cluster)
        return evolve(result, server=server, conditions=self._conditions)
