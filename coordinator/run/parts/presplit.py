"""The part that splits Regions for a window's new trades, if `pressure.presplit` asks."""

from attrs import define, evolve

from coordinator.attempt.console import Console
from coordinator.attempt.environment import FindingLog
from coordinator.evidence.window import Presplit, WindowResult
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.tallies.totals import FleetTotals
from coordinator.targets.target import Target


@define
class Presplitting(Part):
    _setup: WindowSetup
    _target: Target
    _console: Console
    _findings: FindingLog
    _split: Presplit | None = None

    def before(self) -> None:
        if self._setup.pressure.presplit:
            stripes = self._setup.stripes
            self._split = self._target.engine.split_regions(stripes, self._console, self._findings)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        return evolve(result, presplit=self._split)
