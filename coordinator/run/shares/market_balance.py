"""Keeps one worker's part of the market from holding the whole fleet back."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from coordinator.analysis.verdict.driver import distant
from coordinator.analysis.verdict.gaps import WAITING_MS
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
        if measuring and _some_keep_up(owners) and not _wait_for_the_database(owners):
            for worker in (id for id, each in owners.items() if each.overdue_s > OVERDUE_LIMIT_S):
                self.held_others_s[worker] = self.held_others_s.get(worker, 0) + since_s

    def grow(
        self,
        owners: Mapping[str, WindowStatus],
        sessions: Mapping[str, int],
        spare: int,
        now_s: float,
        shardless: Collection[str] = (),
    ) -> None:
        """Double the market's `sessions` on each owner that lags, out of the server's `spare`.

        Where all lag, each gets only its part of those that stand idle on `shardless` workers.
        """
        if not owners or _wait_for_the_database(owners):
            return
        usual = {id: count - self.extra_sessions[id] for id, count in sessions.items()}
        part = math.ceil(sum(usual[id] for id in shardless) / (len(sessions) - len(shardless)))
        times = MOST_TIMES if _some_keep_up(owners) else 1
        for worker in (id for id, each in owners.items() if each.overdue_s > LAGGING_S):
            most = max(times * usual[worker], usual[worker] + part)
            more = min(sessions[worker], most - sessions[worker], spare)
            if more > 0 and now_s >= self._grown_s.get(worker, 0) + GROW_EVERY_S:
                self.extra_sessions[worker] += more
                self._grown_s[worker] = now_s
                spare -= more


def _wait_for_the_database(owners: Mapping[str, WindowStatus]) -> bool:
    return any(1000 * each.oldest_market_job_s >= WAITING_MS for each in owners.values())


def _some_keep_up(owners: Mapping[str, WindowStatus]) -> bool:
    """If none does, that is the database's pace."""
    return any(each.overdue_s <= KEEPING_UP_S for each in owners.values())
