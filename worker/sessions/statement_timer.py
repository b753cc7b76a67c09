"""Times single statements without taking their batch apart. It does no I/O.

In a random sample of trips, the server reads its own clock between the statements. That needs no
privilege and no further round trip, and neither the network nor a busy driver gets into the times.
"""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from attrs import define

from shared.protocol.latency import Histogram
from shared.protocol.tallies import MeasuredCounts, Timings, coarse_histogram
from worker.sessions.literals import Spelling
from worker.transactions.statement import Call, Statement

MOST_TIMED = 10  # Of one trip's calls. Longer trips repeat a few statements.
FEWEST_PINGS = 8  # Before a round trip is reported. Any one may have waited for a core.
RAREST = 64  # At least one in so many trips of each kind is sampled.
READING_S = 15e-6  # About what a reading of the clock costs a server.
# Of a trip's time, so slow trips are sampled more often. More would cost the driver too much.
SHARE_FOR_READINGS = 0.001


class ServerClock(NamedTuple):
    """The calls by which a server reads its clock. Their rows, in order, hold the microseconds."""

    readings: Sequence[Call]  # One goes ahead of the timed calls, and one follows each.
    # By the number of timed calls. Its own reading follows at once, and shows what a reading takes.
    last: Callable[[int], Call]


@define
class SampledTrip:
    calls: Sequence[Call]
    first: int  # These of the calls are timed.
    stop: int

    @classmethod
    def of(cls, calls: Sequence[Call]) -> "SampledTrip":
        if calls[0][0].verbatim:  # A query's trip has one statement, perhaps in BEGIN and COMMIT.
            first = next(place for place, call in enumerate(calls) if call[0].counted)
            return cls(calls, first, first + 1)
        first = random.randint(0, len(calls) - MOST_TIMED) if len(calls) > MOST_TIMED else 0
        return cls(calls, first, min(first + MOST_TIMED, len(calls)))

    def with_readings(self, clock: ServerClock) -> list[Call]:
        calls = [*self.calls[: self.first], clock.readings[0]]
        for pair in zip(self.calls[self.first : self.stop], clock.readings[1:], strict=False):
            calls += pair
        return [*calls, clock.last(self.stop - self.first), *self.calls[self.stop :]]

    def take_apart(self, results: list[Any]) -> tuple[list[Any], list[Any]]:
        """The calls' own results, and those of the clock's calls that read rows."""
        first, last = self.first, 2 * self.stop - self.first + 1
        own = results[:first] + results[first + 1 : last : 2] + results[last + 1 :]
        return own, [x for x in (*results[first:last:2], results[last]) if type(x) is list]


class StatementTimer:
    def __init__(self, spelling: Spelling, clock: ServerClock) -> None:
        self.clock = clock
        self._text_form = spelling.text_form
        self.measuring = False
        self.commits_s: list[float] = []
        self.elsewhere: set[str] = set()  # The statements that another server than the target runs.
        self._server_refuses = False
        self._trips = self._selects = 0
        self._skips: dict[Statement, int] = {}  # By a trip's first statement.
        self._last: dict[Statement, tuple[int, float]] = {}  # The gap before a sample, its time.
        self._examples: dict[Statement, tuple[int | str, ...]] = {}
        self._reading_s: deque[float] = deque(maxlen=15)
        self._recent_round_trips_s: deque[float] = deque(maxlen=15)
        self._fastest_s: float | None = None
        self._new: dict[str, list[float]] = defaultdict(list)
        self._new_transit_s: list[float] = []
        self._new_round_trips_s: list[float] = []
        self._kept = Timings()

    def is_due(self, first: Statement) -> bool:
        """Asked once of each trip in the measured seconds."""
        self._trips += 1
        if left := self._skips.get(first):
            self._skips[first] = left - 1
            return False
        self._skips[first] = RAREST  # Until its reply has come.
        return (first.counted or first.verbatim) and not self._server_refuses

    def give_up(self) -> None:
        self._server_refuses = True

    def read(self, trip: SampledTrip, of_clock: Sequence[Any], waited_s: float | None) -> None:
        """`waited_s` is the whole trip's time, if it held nothing else."""
        if self.measuring and trip.calls[0][0].id not in self.elsewhere:
            self._selects += len(of_clock)
        readings: list[Any] = [x for rows in of_clock for x in (rows[0] if rows else [None])]
        if None in readings:
            return self.give_up()
        *gaps_s, reading_s = [max(0, end - start) / 1e6 for start, end in pairwise(readings)]
        self._reading_s.append(reading_s)
        if waited_s is not None and len(gaps_s) == len(trip.calls):
            self._new_transit_s.append(max(0, waited_s - sum(gaps_s) - reading_s))
        return self._add(trip, gaps_s, median(self._reading_s))

    def waited(self, trip: SampledTrip, waits_s: Sequence[float]) -> None:
        """Without batching, each call is a trip, and the driver's clock serves."""
        self._add(trip, waits_s, median(self._recent_round_trips_s or [0]))

    def committed(self, seconds: float, wrote: bool) -> None:
        """A read's COMMIT flushes nothing, and would hide how long the others take."""
        if wrote:
            self.commits_s.append(seconds)
        else:
            self._trips += 1

    def round_trip(self, seconds: float) -> None:
        self._fastest_s = min(seconds, self._fastest_s or seconds)
        self._recent_round_trips_s.append(seconds)
        if self.measuring:
            self._new_round_trips_s.append(seconds)

    def round_trips_s(self) -> tuple[float | None, float | None]:
        """The fastest, and the median of the latest."""
        recent = self._recent_round_trips_s
        return (self._fastest_s, median(recent)) if len(recent) >= FEWEST_PINGS else (None, None)

    def _add(self, trip: SampledTrip, times_s: Sequence[float], overhead_s: float) -> None:
        self._examples.update(call for call in trip.calls if call[0].counted)
        for (statement, _), seconds in zip(trip.calls[trip.first :], times_s, strict=False):
            if statement.counted:
                self._new[statement.id].append(max(0, seconds - overhead_s))
        first = trip.calls[0][0]
        took_s = sum(times_s) * len(trip.calls) / len(times_s) + READING_S
        gap, before_s = self._last.get(first, (1, took_s))
        # The faster of two, so that one wait for a lock brings no flood of samples.
        affordable = READING_S * (len(times_s) + 3) / (SHARE_FOR_READINGS * min(took_s, before_s))
        gap = min(RAREST, 4 * gap, int(affordable) + 1)
        self._last[first] = gap, took_s
        self._skips[first] = random.randint(0, 2 * gap - 2)

    def counted(self, counts: dict[str, tuple[int, int]]) -> MeasuredCounts:
        commits = self._kept.commits.count() + len(self.commits_s)
        return MeasuredCounts(counts, commits, self._trips, self._selects)

    def timings(self, counts: dict[str, tuple[int, int]], with_examples: bool) -> Timings:
        kept = self._kept
        for samples, new in (
            *((kept.statements.setdefault(id, Histogram()), new) for id, new in self._new.items()),
            (kept.commits, self.commits_s),
            (kept.transit, self._new_transit_s),
            (kept.round_trips, self._new_round_trips_s),
        ):
            if new:
                samples.add(coarse_histogram(new))
                samples.count()  # It merges the parts.
                new.clear()
        examples = self._examples if with_examples else {}
        return Timings(
            counts,
            kept.statements,
            kept.commits,
            kept.transit,
            kept.round_trips,
            self._fastest_s,
            self._trips,
            self._selects,
            {x.id: self._text_form(x)(*values).decode() for x, values in examples.items()},
        )
