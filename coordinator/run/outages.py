"""The spells in which some worker could not reach a front end."""

from collections.abc import Iterable, Mapping
from time import monotonic

from attrs import evolve

from coordinator.evidence.events import OutageBegan, OutageEnded
from coordinator.evidence.window import Outage
from coordinator.fleet.journal import Journal


class Outages:
    def __init__(self, journal: Journal) -> None:
        self.all: list[Outage] = []
        self.down: dict[str, str] = {}
        self._journal = journal
        self._open: dict[str, tuple[float, int]] = {}  # When it began, and its place in `all`.

    def follow(self, reports: Iterable[Mapping[str, str]], second: float | None) -> None:
        self.down = {address: why for report in reports for address, why in report.items()}
        for address in self.down.keys() - self._open.keys():
            why = self.down[address]
            self._journal.record(OutageBegan(address, why))
            self._open[address] = monotonic(), len(self.all)
            self.all.append(
                Outage(endpoint=address, second=second, recovery_seconds=None, reason=why)
            )
        for address in self._open.keys() - self.down.keys():
            began_s, at = self._open.pop(address)
            self.all[at] = evolve(self.all[at], recovery_seconds=round(monotonic() - began_s, 1))
            self._journal.record(OutageEnded(address))

    def longest_s(self) -> float:
        """Of those that still last."""
        return max((monotonic() - began_s for began_s, _ in self._open.values()), default=0)
