"""What an item tested: one server, or each of a comparison's two."""

from functools import cached_property

from attrs import frozen
from msgspec import UNSET

from coordinator.evidence.experiments import windows_by_side
from coordinator.evidence.receipt import MANIFEST
from coordinator.evidence.run import RunManifest
from coordinator.evidence.window import WindowResult
from coordinator.guard.comparison import trials_of
from coordinator.results.items import ChosenAttempt, Item, RunItem
from coordinator.scenario.model import Scenario
from coordinator.scenario.writing import chosen_values


@frozen
class Subject:
    name: str  # Such as "2", or "5 (mysql)".
    attempt: ChosenAttempt
    scenario: Scenario | None  # None if no run came as far as its plan.
    windows: list[WindowResult]

    @property
    def versions_at_init(self) -> list[str]:
        target = self.attempt.root.manifest.target
        return [] if target is UNSET else [target.version]

    @cached_property
    def _chosen(self) -> list[str]:
        return [*chosen_values(self.scenario)] if self.scenario else []

    def chooses(self, key: str) -> bool:
        return any(f"{each}.".startswith(f"{key}.") for each in self._chosen)


def subjects_of(item: Item, number: int) -> list[Subject]:
    if isinstance(item, RunItem):
        windows = [each.result for each in item.evidence.windows]
        return [Subject(str(number), item.attempt, item.evidence.scenario, windows)]
    subjects = []
    for letter, windows in zip("AB", windows_by_side(item.result.pairs), strict=True):
        attempt = item.attempts[letter]
        trials = trials_of(item.result, letter)
        plans = filter(attempt.root.has, (f"{run}/{MANIFEST}" for run in trials))
        scenario = next((attempt.root.part(name, RunManifest).scenario for name in plans), None)
        subjects.append(Subject(f"{number} ({attempt.name})", attempt, scenario, windows))
    return subjects
