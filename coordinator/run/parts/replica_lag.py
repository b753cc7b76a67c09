"""Each replica's lag: how long the primary has had a completed trade that the replica lacks.

That needs no privilege and no write of its own, and works with any kind of replication.
"""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from attrs import frozen

from shared.base.clock import monotonic
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import query
from shared.db.topology import Topology
from shared.protocol.window import WindowPlan
from shared.workload.statements import OBSERVER, marked

PRIMARY_EVERY_S = 0.2
REPLICA_EVERY_S = 0.5
MOST_READINGS = 600  # In a receipt. Each is then the highest of several seconds.
_MOST_KEPT = 100_000
_PATIENCE_S = 5
_RECENT_S = 1.0  # That a replica has an older trade says nothing of its lag now.
# Every Trade-Result raises it. Trade ids would not do, since they are not used in order.
_COMPLETED = marked(OBSERVER, "SELECT SUM(b_num_trades) FROM broker")


@frozen
class Lag:
    every_s: int
    seconds: list[float | None]  # None where nothing could be told.


class LagWatch:
    """A thread for each address, so that one which hangs holds up no other."""

    def __init__(self, topology: Callable[[], Topology], plan: WindowPlan) -> None:
        self.selects = 0  # In the measured seconds.
        self._topology, self._plan = topology, plan
        self._every_s = 1  # It doubles as the window goes on, since `finish` may come at any time.
        replicas = topology().replicas if plan.mix.order_share else ()
        self._highest: dict[Endpoint, dict[int, float]] = {each: {} for each in replicas}
        self._news: deque[tuple[int, float]] = deque(maxlen=_MOST_KEPT)  # A count, and since when.
        self._rose_s = -math.inf
        self._measuring_s = math.inf
        self._lock, self._stop = threading.Lock(), threading.Event()

    def start(self, measuring_s: float) -> None:
        self._measuring_s = measuring_s
        for replica in (None, *self._highest) if self._highest else ():
            threading.Thread(target=self._watch, args=[replica], name="lag", daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def lags(self, measured_s: float) -> dict[str, Lag]:
        with self._lock:
            while measured_s > MOST_READINGS * self._every_s:
                self._fold()
            steps = range(math.ceil(measured_s / self._every_s))
            return {
                replica.address: Lag(self._every_s, [highest.get(step) for step in steps])
                for replica, highest in self._highest.items()
            }

    def at_primary(self, completed: int, now_s: float) -> None:
        news = self._news
        while news and news[-1][0] > completed:  # A failover has lost those trades.
            news.pop()
        if not news:
            news.append((completed, now_s))
        elif completed > news[-1][0]:
            news.append((completed, now_s))
            self._rose_s = now_s

    def at_replica(self, replica: Endpoint, completed: int, now_s: float) -> None:
        second = now_s - self._measuring_s
        if not 0 <= second < self._plan.duration_s:
            return
        if (lag_s := self._lag_s(completed, now_s)) is None:
            return
        while second >= MOST_READINGS * self._every_s:
            self._fold()
        step, highest = int(second // self._every_s), self._highest[replica]
        highest[step] = max(highest.get(step, 0.0), round(lag_s, 1))

    def _lag_s(self, completed: int, now_s: float) -> float | None:
        lag_s = 0.0 if now_s - self._rose_s <= _RECENT_S else None
        for count, seen_s in reversed(self._news):
            if count <= completed:
                break
            lag_s = now_s - seen_s
        return lag_s

    def _fold(self) -> None:
        self._every_s *= 2
        for highest in self._highest.values():
            finer = list(highest.items())
            highest.clear()
            for step, lag_s in finer:
                highest[step // 2] = max(highest.get(step // 2, 0.0), lag_s)

    def _watch(self, replica: Endpoint | None) -> None:
        """None is the primary, which a failover may change."""

        def where() -> Endpoint:
            return replica or self._topology().writers[0]

        every_s = REPLICA_EVERY_S if replica else PRIMARY_EVERY_S
        hear = partial(self.at_replica, replica) if replica else self.at_primary
        patience: dict[str, Any] = {"connect_timeout": _PATIENCE_S, "read_timeout": _PATIENCE_S}
        while not self._stop.wait(every_s):
            with suppress(DbError), connect(endpoint := where(), **patience) as connection:
                while not self._stop.wait(every_s) and endpoint == where():
                    [(completed,)] = query(connection, _COMPLETED)
                    with self._lock:
                        now_s = monotonic()
                        self.selects += 0 <= now_s - self._measuring_s < self._plan.duration_s
                        hear(int(completed or 0), now_s)
