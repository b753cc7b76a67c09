"""The first page: every item's answer, with all of its cautions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import frozen

from coordinator.guard.text import other_runs_sentence
from coordinator.report.cautions import IN_EVERY_WINDOW, Caution, is_a_condition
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

    @property
    def shared_cautions(self) -> list[SharedCaution]:
        """Those of several results, which a page has room to spell out only once."""
        found = []
        for (title, _), texts in self._by_kind().items():
            if len(texts) > 1:
                first, text = min(texts.items(), key=lambda each: len(each[1]))
                is_alike = len(set(texts.values())) == 1
                text = text if is_alike else f"For example, in result {first}: {text}"
                found.append(SharedCaution(title, [*texts], text))
        return found

    def split_cautions(self, answer: Answer) -> tuple[list[Caution], list[str]]:
        """Its own, and the titles of those that it shares."""
        by_kind = self._by_kind()
        shared = [each for each in answer.cautions if len(by_kind[_kind(each)]) > 1]
        own = [each for each in answer.cautions if each not in shared]
        return own, [*dict.fromkeys(each.title for each in shared)]

    def _by_kind(self) -> dict[tuple[str, str], dict[int, str]]:
        texts: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        for number, answer in enumerate(self.answers, 1):
            for each in answer.cautions:
                texts[_kind(each)].setdefault(number, each.text.removeprefix(IN_EVERY_WINDOW))
        return texts


def _kind(caution: Caution) -> tuple[str, str]:
    """Conditions of one title differ only in a figure. A fault must be the same in every word."""
    text = "" if is_a_condition(caution) else caution.text.removeprefix(IN_EVERY_WINDOW)
    return caution.title, text


def reasons_of(answer: Answer) -> list[str]:
    reasons = answer.headline.reasons
    more = len(reasons[MOST_REASONS:])
    return [*reasons[:MOST_REASONS], *([f"Its receipt has {more:,} more."] if more else [])]


def results_phrase(numbers: Sequence[int]) -> str:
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
        yield f"Behind {results_phrase(numbers)} ({attempt.name}): {sentence}"
    if len(with_others) < len(selection.attempts):
        yield f"No {'other ' * bool(with_others)}attempt had any other run up to then."
