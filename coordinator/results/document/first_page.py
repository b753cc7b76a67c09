"""The first page: every item's answer, with all of its cautions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from coordinator.guard.text import other_runs_sentence
from coordinator.report.cautions import Caution, in_general
from coordinator.results.document.answers import Answer, answer_of
from coordinator.results.items import Item, RunItem, Selection
from shared.base.phrases import counted

USUAL_TITLE = "Proof of concept"
MOST_REASONS = 3


class SharedCaution(NamedTuple):
    title: str
    numbers: list[int]
    text: str


@frozen
class FirstPage:
    title: str
    intro: str
    answers: list[Answer]  # They are numbered from 1.
    other_runs: list[str]

    @property
    def summary(self) -> str:
        days = sorted({f"{datetime.fromisoformat(x.started_at):%Y-%m-%d}" for x in self.answers})
        when = f"from {days[0]} to {days[-1]}" if days[1:] else f"on {days[0]}"
        ends = Counter(each.status for each in self.answers)
        return (
            f"{counted(len(self.answers), 'result')}, measured {when}."
            + f" {ends['fail']:,} failed." * bool(ends["fail"])
            + f" {ends['interrupted']:,} did not finish." * bool(ends["interrupted"])
        )

    @property
    def paragraphs(self) -> list[list[str]]:
        """The introduction's, as lines."""
        stripped = "\n".join(line.strip() for line in self.intro.splitlines())
        return [x.strip().splitlines() for x in stripped.split("\n\n") if x.strip()]

    @cached_property
    def shared_cautions(self) -> list[SharedCaution]:
        """Those of several results, which a page has room to spell out only once."""
        numbers: dict[tuple[str, str], dict[int, None]] = defaultdict(dict)
        for number, answer in enumerate(self.answers, 1):
            for each in answer.cautions:
                numbers[each.title, in_general(each)][number] = None
        shared = ((key, [*x]) for key, x in numbers.items() if len(x) > 1)
        return [SharedCaution(title, whose, text) for (title, text), whose in shared]

    def own_cautions(self, answer: Answer) -> list[Caution]:
        shared = {(each.title, each.text) for each in self.shared_cautions}
        return [each for each in answer.cautions if (each.title, in_general(each)) not in shared]

    def shared_titles(self, number: int) -> list[str]:
        return [*dict.fromkeys(x.title for x in self.shared_cautions if number in x.numbers)]


def reasons_of(answer: Answer) -> list[str]:
    reasons = answer.headline.reasons
    more = len(reasons[MOST_REASONS:])
    return [*reasons[:MOST_REASONS], *([f"Its receipt has {more:,} more."] if more else [])]


def _results_phrase(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"results {', '.join(others)} and {last}" if others else f"result {last}"


def first_page_of(selection: Selection, title: str | None, intro: str) -> FirstPage:
    answers = [*map(answer_of, selection.items)]
    return FirstPage(title or USUAL_TITLE, intro, answers, [*_other_runs(selection)])


def _other_runs(selection: Selection) -> Iterator[str]:
    def places(item: Item) -> list[str]:
        attempts = [item.attempt] if isinstance(item, RunItem) else item.attempts.values()
        return [each.place for each in attempts]

    with_others = [each for each in selection.attempts if each.other_runs.count]
    for attempt in with_others:
        numbers = [n for n, x in enumerate(selection.items, 1) if attempt.place in places(x)]
        sentence = other_runs_sentence(attempt.other_runs)
        yield f"Behind {_results_phrase(numbers)} ({attempt.name}): {sentence}"
    if len(with_others) < len(selection.attempts):
        yield f"No earlier run of {'the other' if with_others else 'these'} attempts is left out."
