"""Adds the seconds of one or more servers up as they come, since a long run's outgrow memory."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from attrs import evolve

from coordinator.evidence.observation import (
    MEANS,
    PEAKS,
    TOTALS,
    Blocker,
    OtherStatement,
    ServerSecond,
)

MOST_LISTED = 5
_MOST_KEPT = 200


class ServerTotals:
    def __init__(self, seconds: Iterable[ServerSecond] = ()) -> None:
        self.readings = 0
        self.long_statements: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}  # By address.
        self._sums: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._peaks: dict[str, float] = {}
        self._waits: dict[str, float] = {}
        self._longest: str | None = None
        self._blockers: Counter[Blocker] = Counter()
        self._others: Counter[OtherStatement] = Counter()
        self._first_seconds: dict[Blocker | OtherStatement, int] = {}
        for second in seconds:
            self.add(second)

    def add(self, second: ServerSecond) -> None:
        self.readings += 1
        self.long_statements.update(second.long_statements)
        self._seconds[second.address] = self._seconds.get(second.address, 0) + second.seconds
        if (second.longest_statement_s or 0) > self._peaks.get("longest_statement_s", 0):
            self._longest = second.longest_statement
        for name in (*TOTALS, *MEANS):
            if (value := getattr(second, name)) is not None:
                self._sums[name] = self._sums.get(name, 0) + value
                self._counts[name] += 1
        self.add_peaks(second, PEAKS)
        for name, count in second.wait_events.items():
            self._waits[name] = self._waits.get(name, 0) + count
        if second.blocker:
            self._blockers[second.blocker] += 1
        self._others.update(set(second.others))
        for each in filter(None, (second.blocker, *second.others)):
            self._first_seconds.setdefault(each, second.second)
        for seen in (self._blockers, self._others):
            for dropped in _trim(seen):
                del self._first_seconds[dropped]

    def add_peaks(self, second: ServerSecond, names: Iterable[str]) -> None:
        for name in names:
            if (value := getattr(second, name)) is not None:
                self._peaks[name] = max(value, self._peaks.get(name, 0))

    def figures(self) -> dict[str, Any]:
        """The fields of ServerFigures."""
        sums, waits = self._sums, sorted(self._waits.items(), key=lambda each: -each[1])
        return {
            "seconds": round(max(self._seconds.values(), default=0.0), 3),
            **{name: int(sums[name]) for name in TOTALS if name in sums},
            **{name: round(sums[name] / self._counts[name], 3) for name in MEANS if name in sums},
            **self._peaks,
            "longest_statement": self._longest,
            "wait_events": {name: round(count / self.readings, 3) for name, count in waits},
        }

    def blockers(self) -> list[Blocker]:
        """Other clients first, and each session once."""
        by_session: dict[int, Blocker] = {}
        for each, seconds in self._blockers.most_common():
            first = by_session.get(each.session, evolve(each, seconds=0))
            since = self._first_seconds[each]
            since = since if first.first_second is None else min(since, first.first_second)
            total = first.seconds + seconds
            by_session[each.session] = evolve(first, seconds=total, first_second=since)
        ranked = sorted(by_session.values(), key=lambda x: (not x.other_client, -x.seconds))
        return ranked[:MOST_LISTED]

    def others(self) -> list[OtherStatement]:
        return [
            evolve(each, seconds=seconds, first_second=self._first_seconds[each])
            for each, seconds in self._others.most_common(MOST_LISTED)
        ]


def _trim(seen: Counter[Any]) -> list[Any]:
    """Returns those that it has dropped."""
    rare = [x for x, _ in seen.most_common()[_MOST_KEPT:]] if len(seen) > 2 * _MOST_KEPT else []
    for key in rare:
        del seen[key]
    return rare
