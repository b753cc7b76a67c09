"""The part that holds a window to its `target.global`, and records the values."""

from attrs import evolve

from coordinator.evidence.window import WindowResult
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.tallies.totals import FleetTotals
from coordinator.targets.global_keeper import GlobalKeeper, Wanted


class GlobalValues(Part):
    def __init__(self, setup: WindowSetup, keeper: GlobalKeeper, wanted: Wanted) -> None:
        self._lost, self._keeper, self._wanted = setup.lost, keeper, wanted

    def before(self) -> None:
        """They were set ahead of the restore, which may since have restarted the server."""
        self._variables = self._keeper.hold(self._wanted)

    def finish(self) -> None:
        changed = self._keeper.changes(self._lost) if self._variables else {}
        self._variables = {
            name: evolve(each, changed=changed.get(name, {}))
            for name, each in self._variables.items()
        }

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        values = {name: each.value for name, each in self._variables.items()}
        server = evolve(result.server, variables=result.server.variables | values)
        return evolve(result, server=server, global_variables=self._variables)
