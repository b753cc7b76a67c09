"""How old the analytic answers were, from the trades that the workers saw completed. No I/O.

Every completed trade raises the brokers' count by one, and every answer shows that count. So one
that shows n more than at the start lacks the trade that was acknowledged as number n + 1.
"""

from bisect import bisect_right
from collections import deque

from coordinator.evidence.queries import Staleness
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Interval

_MOST_KEPT = (
    2**19
)  # Workers' notes of new trades. An answer older than them all is at least so old.


class StalenessMeter:
    """Its times are run time."""

    def __init__(self, trades_at_start: int) -> None:
        self._heard: deque[Interval] = deque()
        self._fills: list[tuple[float, int]] = []  # These two wait for the other workers' reports.
        self._answers: list[tuple[float, int]] = []
        self._times_s: list[float] = []
        self._trades: list[int] = []  # The count that had been acknowledged by each of those.
        self._count = trades_at_start
        self._ages = Histogram()

    def hear(self, interval: Interval) -> None:
        """From any thread."""
        if interval.fills or interval.answers:
            self._heard.append(interval)

    def settle(self, until_s: float, measured_s: tuple[float, float]) -> None:
        """Every worker has reported up to `until_s`. Only queries sent in `measured_s` count."""
        while self._heard:
            interval = self._heard.popleft()
            self._fills += interval.fills
            self._answers += interval.answers
        for at_s, trades in _take_before(self._fills, until_s):
            self._count += trades
            self._times_s.append(at_s)
            self._trades.append(self._count)
        start_s, end_s = measured_s
        answers = (x for x in _take_before(self._answers, until_s) if start_s <= x[0] < end_s)
        self._ages.add(Histogram.of([self._age_s(*each) for each in answers]))
        if len(self._times_s) > _MOST_KEPT:
            del self._times_s[: _MOST_KEPT // 2], self._trades[: _MOST_KEPT // 2]

    def staleness(self) -> Staleness:
        if not self._trades:
            return Staleness(reason="no trade was completed, by which to tell an answer's age")
        if not self._ages.parts:
            return Staleness(reason="no query that was sent in the window was answered")
        median_s, max_s = (round(ms / 1000, 3) for ms in self._ages.percentiles_ms(50, 100))
        return Staleness(median_s, max_s)

    def _age_s(self, sent_s: float, seen: int) -> float:
        lacking = bisect_right(self._trades, seen)
        return max(0.0, sent_s - self._times_s[lacking]) if lacking < len(self._trades) else 0.0


def _take_before(waiting: list[tuple[float, int]], until_s: float) -> list[tuple[float, int]]:
    due = sorted(each for each in waiting if each[0] < until_s)
    waiting[:] = (each for each in waiting if each[0] >= until_s)
    return due
