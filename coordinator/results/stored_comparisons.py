"""What the folder of a comparison of two servers says of itself, and of its trials."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from os.path import normpath
from pathlib import Path

from attrs import evolve, frozen

from coordinator.evidence.codec import read_part
from coordinator.evidence.experiments import (
    COMPARISON,
    ComparedSide,
    ServerComparison,
    TrialRun,
    windows_by_side,
)
from coordinator.evidence.window import WindowResult
from coordinator.guard.checks import check
from coordinator.guard.comparison import outcome, run_name
from coordinator.report.headline import comparison_sentence
from coordinator.results.search import is_comparison
from coordinator.results.stored_runs import StoredRun, Turn, start_of
from shared.base.errors import Refusal


@frozen
class StoredComparison:
    folder: Path  # As the user would type it.
    result: ServerComparison
    started: datetime
    objection: str | None = None  # The guard's, if it was asked and has one.

    @property
    def status(self) -> str:
        return "rejected" if self.objection else self.result.status

    @property
    def mode(self) -> str:
        return "compare"

    @property
    def label(self) -> str:
        return of_both([self.result.a.label, self.result.b.label])

    @property
    def windows(self) -> list[WindowResult]:
        """A's, and then B's."""
        a, b = windows_by_side(self.result.pairs)
        return a + b

    @property
    def main_finding(self) -> str:
        result = self.result
        if problem := self.objection or next(iter(result.failures), None):
            return problem
        return comparison_sentence(result.comparison, result.pairs)


def of_both(texts: Iterable[str]) -> str:
    return " / ".join(dict.fromkeys(filter(None, texts)))


def read_comparison(folder: Path) -> StoredComparison:
    result = read_part(folder / COMPARISON, ServerComparison)
    return StoredComparison(folder, result, start_of(folder / COMPARISON, result.started_at))


def read_listed_comparison(folder: Path) -> StoredComparison:
    """With what the guard can say against it from comparison.json alone."""
    stored = read_comparison(folder)
    found = check("", outcome, stored.result)
    return evolve(stored, objection=None if found.passed else found.detail)


@frozen
class _Trials:
    """A small part of comparison.json."""

    a: ComparedSide
    b: ComparedSide
    runs: list[TrialRun]


class Turns:
    """Which comparison each run was a trial of. A run does not record that itself."""

    def __init__(self, folders: Iterable[Path]) -> None:
        """`folders` are the listed ones. Comparisons in their usual place count too."""
        self._turns: dict[tuple[str, str], Turn] = {}
        found = {folder.resolve(): folder for folder in folders}
        homes = {Path(normpath(x / "../../../../comparisons")) for x in found.values()}
        nearby = {x.resolve(): x for home in homes for x in home.glob("*/")}
        for folder in filter(is_comparison, (nearby | found).values()):
            with suppress(Refusal):  # Its own row tells of that.
                self._add(folder, read_part(folder / COMPARISON, _Trials))

    def _add(self, folder: Path, trials: _Trials) -> None:
        for each in trials.runs:
            side = trials.a if each.side == "A" else trials.b
            self._turns[side.attempt_id, run_name(each.run)] = Turn(folder, side.name, each.pair)

    def of(self, run: StoredRun) -> Turn | None:
        name = run_name(run.folder.resolve().name)
        return self._turns.get((run.receipt.header.attempt_id, name))
