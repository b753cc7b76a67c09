"""The part that keeps a window's acknowledged commits, and looks for them afterwards."""

from pathlib import Path

from attrs import evolve

from coordinator.audit.durability import CommitLog, find_lost, nothing_lost
from coordinator.audit.scope import AuditSession
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import Durability, WindowResult
from coordinator.run.parts.part import Part
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.targets.target import Target


class AcknowledgedCommits(Part):
    def __init__(self, target: Target, folder: Path) -> None:
        self._target, self._folder = target, folder
        self._found: Durability | None = None

    def open(self, window: WindowState) -> None:
        self._commits = CommitLog(self._folder)
        window.on_interval.append(lambda interval: self._commits.add(interval.acknowledged))

    def audit(self, checks: list[CheckResult], totals: FleetTotals) -> None:
        exact = all(bound.low == bound.high for bound in totals.counters.values())
        if exact and all(check.passed for check in checks):
            self._found = nothing_lost(self._commits)  # The tallies have accounted for every one.
        else:
            with self._target.connect() as connection:
                self._found = find_lost(
                    AuditSession(connection, self._target.dialect), self._commits
                )

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        return evolve(result, durability=self._found if result.audit else None)

    def close(self) -> None:
        self._commits.close()
