"""The spells in which some worker could not reach a front end."""

from collections.abc import Iterable, Mapping
from time import monotonic
from typing import Any

from coordinator.fleet.journal import Journal


class Outages:
    def __init__(self, journal: Journal) -> None:
        self.all: list[dict[str, Any]] = []
        self.down: dict[str, str] = {}
        self._journal = journal
        self._open: dict[str, tuple[float, dict[str, Any]]] = {}

    def follow(self, reports: Iterable[Mapping[str, str]], second: float | None) -> None:
        self.down = {address: why for report in reports for address, why in report.items()}
        for address in self.down.keys() - self._open.keys():
            why = self.down[address]
            self._journal.record("outage_began", endpoint=address, reason=why)
            outage = {"endpoint": address, "second": second, "recovery_seconds": None}
            self.all.append(outage | {"reason": why})
            self._open[address] = monotonic(), self.all[-1]
        for address in self._open.keys() - self.down.keys():
            began_s, outage = self._open.pop(address)
            outage["recovery_seconds"] = round(monotonic() - began_s, 1)
            self._journal.record("outage_ended", endpoint=address)

    def longest_s(self) -> float:
        """Of those that still last."""
        return max((monotonic() - began_s for began_s, _ in self._open.values()), default=0)
