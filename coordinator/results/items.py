"""The runs and comparisons that a user names, with their evidence, once the guard accepts it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from attrs import frozen

from coordinator.attempt.folder import PREFIX, RUNS
from coordinator.evidence.experiments import ServerComparison
from coordinator.evidence.receipt import MANIFEST, Judgement, OtherRunCount
from coordinator.guard.checks import Unsound
from coordinator.guard.comparison import (
    attempt_folder,
    judge_servers,
    sides_of,
    trials_of,
    with_attempts_in,
)
from coordinator.guard.judge import judge_root
from coordinator.guard.reading.root import Root
from coordinator.report.evidence import Evidence, read_evidence
from coordinator.results.search import is_comparison, is_numbered_run
from coordinator.results.stored_comparisons import read_comparison
from coordinator.results.stored_runs import read_run
from shared.base.errors import Refusal


@frozen(eq=False)
class ChosenAttempt:
    """An attempt, as far as the items show it."""

    name: str
    place: str  # Its folder in a bundle, such as runs/NAME/attempt-0001. It is fit to be shown.
    root: Root  # Its `runs` are those of the items.
    judgement: Judgement
    other_runs: OtherRunCount  # Up to the last of those.


@frozen
class RunItem:
    folder: Path  # On this machine, so it is for no document.
    attempt: ChosenAttempt
    run: str  # Such as runs/0003.
    evidence: Evidence

    @property
    def place(self) -> str:
        return f"{self.attempt.place}/{self.run}"


@frozen
class ComparisonItem:
    folder: Path  # On this machine, as are the paths in `result`.
    place: str  # Its folder in a bundle.
    result: ServerComparison
    attempts: Mapping[str, ChosenAttempt]  # By the side's letter.

    @property
    def shown_result(self) -> ServerComparison:
        """With no path of this machine."""
        places = {letter: Path(each.place) for letter, each in self.attempts.items()}
        return with_attempts_in(self.result, places)


Item = RunItem | ComparisonItem


@frozen
class Selection:
    items: list[Item]  # In the order in which they were named.
    attempts: list[ChosenAttempt]


def select(folders: Sequence[Path], vet: Callable[[Root], None] | None = None) -> Selection:
    """Raises Refusal if the guard rejects any. One that owns up to failing is accepted.

    `vet` sees each attempt ahead of the guard, whose objections may quote what is stored.
    """
    named = {folder.resolve(): folder for folder in folders}
    chosen: dict[Path, set[str]] = {}
    comparisons: dict[Path, tuple[ServerComparison, dict[str, Path]]] = {}
    for folder, as_typed in named.items():
        if is_comparison(folder):
            result = read_comparison(as_typed).result
            with _refusing(as_typed):
                roots = {x: attempt_folder(folder, side) for x, side in sides_of(result).items()}
            comparisons[folder] = result, roots
            for letter, root in roots.items():
                chosen.setdefault(root, set()).update(trials_of(result, letter))
        else:
            _require_run(as_typed)
            chosen.setdefault(folder.parents[1], set()).add(f"runs/{folder.name}")
    attempts: dict[Path, ChosenAttempt] = {}
    for root, runs in chosen.items():
        with _refusing(root):
            if vet:
                vet(Root(root, runs))
            attempts[root] = _attempt(root, runs, [x.place for x in attempts.values()])

    def item(folder: Path) -> Item:
        if folder not in comparisons:
            attempt = attempts[folder.parents[1]]
            return RunItem(folder, attempt, f"runs/{folder.name}", read_evidence(folder))
        result, roots = comparisons[folder]
        sides = {letter: attempts[root] for letter, root in roots.items()}
        judged = judge_servers(result, {x: (y.root, y.judgement) for x, y in sides.items()})
        if not all(each.passed for each in judged.checks):
            raise _rejected(named[folder], judged.detail)
        place = f"{RUNS}/comparisons/{[*comparisons].index(folder) + 1:04}"
        return ComparisonItem(folder, place, result, sides)

    return Selection([*map(item, named)], [*attempts.values()])


def _require_run(folder: Path) -> None:
    read_run(folder)
    if not is_numbered_run(folder.resolve()):
        raise Refusal(f"{folder} is not in its attempt's folder. Name the run where it was made.")


def _attempt(folder: Path, runs: set[str], taken: Iterable[str]) -> ChosenAttempt:
    root = Root(folder, runs)
    judgement = judge_root(root)
    if judgement.faults:
        raise Unsound(judgement.faults[0].detail)
    name = root.header(MANIFEST).name
    others = OtherRunCount.of(root.other_runs or [])
    return ChosenAttempt(name, _free_place(name, folder, set(taken)), root, judgement, others)


def _free_place(name: str, folder: Path, taken: set[str]) -> str:
    """It keeps the attempt's number where it can, and nothing else of the path."""
    parent = re.sub(r"[^\w.-]|^\.|^$", "_", name)
    own = re.fullmatch(rf"{PREFIX}([0-9]+)", folder.name)
    places = (f"{RUNS}/{parent}/{PREFIX}{n:04}" for n in count(int(own[1]) if own else 1))
    folded = {each.casefold() for each in taken}
    return next(each for each in places if each.casefold() not in folded)


@contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except Unsound as error:
        raise _rejected(folder, error.problems[0]) from error


def _rejected(folder: Path, why: str) -> Refusal:
    return Refusal(
        f"The guard rejects {folder}, so nothing was written. {why} "
        "tipoc-guard shows all that is wrong."
    )
