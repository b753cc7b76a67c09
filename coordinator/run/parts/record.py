"""The part that records a window's conditions, and the cluster that it ran on."""

from attrs import evolve

from coordinator.analysis.comparison.conditions import conditions_of
from coordinator.evidence.load import Load
from coordinator.evidence.window import WindowResult
from coordinator.observe.tidb_cluster import describe_cluster, during
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.run_files import RunFiles
from coordinator.run.totals import FleetTotals
from coordinator.scenario.model import Scenario
from coordinator.targets.target import Target


class Record(Part):
    def __init__(
        self,
        setup: WindowSetup,
        target: Target,
        scenario: Scenario,
        load: Load | None,
        files: RunFiles,
    ) -> None:
        self._side, self._target, self._scenario = setup.side, target, scenario
        self._load, self._files = load, files

    def before(self) -> None:
        self._cluster = describe_cluster(self._target, self._scenario)
        variables = self._target.all_variables()
        self._conditions = conditions_of(self._scenario, self._side, self._load, variables)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        cluster = during(self._cluster, self._files.unix_start_s, result.throughput.elapsed_seconds)
        server = evolve(result.server, cluster=cluster)
        return evolve(result, server=server, conditions=self._conditions)
