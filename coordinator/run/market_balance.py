"""Keeps one worker's part of the market from holding the whole fleet back."""

from collections import Counter
from collections.abc import Mapping

from coordinator.analysis.slow_workers import distant
from coordinator.analysis.stalls import WAITING_MS
from shared.protocol.window import OVERDUE_LIMIT_S, WindowStatus

LAGGING_S = OVERDUE_LIMIT_S / 2  # Help comes before new work is held back.
KEEPING_UP_S = OVERDUE_LIMIT_S / 10
GROW_EVERY_S = 1.0
MOST_TIMES = 4  # Its usual number of market sessions.


class MarketBalance:
    def __init__(self) -> None:
        self.distant: frozenset[str] = frozenset()  # Their Trade-Results would hold locks long.
        self.extra_sessions: Counter[str] = Counter()
        self.held_others_s: dict[str, float] = {}  # In the measured window.
        self._grown_s: dict[str, float] = {}
        self._looked_s: float | None = None

    def place(self, statuses: Mapping[str, WindowStatus]) -> None:
        known = {id: 1000 * x.fastest_trip_s for id, x in statuses.items() if x.fastest_trip_s}
        self.distant = frozenset(distant(known))

    def blame(self, owners: Mapping[str, WindowStatus], now_s: float, measuring: bool) -> None:
        since_s, self._looked_s = now_s - (self._looked_s or now_s), now_s
        for worker in _behind_the_others(owners, OVERDUE_LIMIT_S) if measuring else ():
            self.held_others_s[worker] = self.held_others_s.get(worker, 0) + since_s

    def grow(
        self,
        statuses: Mapping[str, WindowStatus],
        sessions: Mapping[str, int],
        spare: int,
        now_s: float,
    ) -> None:
        """Double the market's `sessions` on each worker that lags, out of the server's `spare`."""
        for worker in _behind_the_others(statuses, LAGGING_S):
            usual = sessions[worker] - self.extra_sessions[worker]
            more = min(sessions[worker], MOST_TIMES * usual - sessions[worker], spare)
            if more > 0 and now_s >= self._grown_s.get(worker, 0) + GROW_EVERY_S:
                self.extra_sessions[worker] += more
                self._grown_s[worker] = now_s
                spare -= more


def _behind_the_others(statuses: Mapping[str, WindowStatus], limit_s: float) -> list[str]:
    """Nobody, if all are behind or one waits long for the database: that is the database's pace."""
    if any(1000 * each.oldest_market_job_s >= WAITING_MS for each in statuses.values()):
        return []
    if all(each.overdue_s > KEEPING_UP_S for each in statuses.values()):
        return []
    return [worker for worker, each in statuses.items() if each.overdue_s > limit_s]
