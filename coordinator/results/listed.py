"""Which runs and comparisons `list` shows, and in what order."""

from collections.abc import Callable, Collection, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from attrs import evolve, frozen

from coordinator.results.search import folders_under, is_comparison
from coordinator.results.stored_comparisons import StoredComparison, Turns, read_listed_comparison
from coordinator.results.stored_runs import StoredRun, read_listed_run
from shared.base.errors import Refusal

Listed = StoredRun | StoredComparison
Line = TypeVar("Line")


@frozen
class Filter:
    label: str = ""  # Any part of it, in either case.
    statuses: Collection[str] = ()
    modes: Collection[str] = ()
    last: int | None = None  # Of those that the rest let through.

    def admits(self, result: Listed) -> bool:
        return (
            self.label.casefold() in result.label.casefold()
            and (not self.statuses or result.status in self.statuses)
            and (not self.modes or result.mode in self.modes)
        )


def listed(
    paths: Iterable[Path],
    wanted: Filter,
    lines_of: Callable[[Listed], list[Line]],
    warn: Callable[[str], None],
) -> list[Line]:
    """Oldest first. Each receipt is let go once its lines are made, since many are large."""
    found = [(x.started, lines_of(x)) for x in _results(paths, warn) if wanted.admits(x)]
    found.sort(key=itemgetter(0))
    return [line for _, lines in found[-(wanted.last or len(found)) :] for line in lines]


def _results(paths: Iterable[Path], warn: Callable[[str], None]) -> Iterator[Listed]:
    """One that can't be read is only warned of."""
    folders = [*folders_under(paths, warn)]
    turns = Turns(folders)
    for folder in folders:
        try:
            if is_comparison(folder):
                yield read_listed_comparison(folder)
            else:
                run = read_listed_run(folder)
                yield evolve(run, turn=turns.of(run))
        except Refusal as refusal:
            warn(f"Skipped a {'comparison' if is_comparison(folder) else 'run'}: {refusal}")
