"""One address's observer: a thread with a connection of its own, for which nobody waits."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from coordinator.evidence.observation import TOTALS, ServerSecond, Unreadable
from coordinator.observe.hosts.local import HOST_ALL, HOST_BUSY, LocalServer
from coordinator.targets.reader import POOL_PAGES, Reader, Reading
from shared.base.clock import monotonic
from shared.base.redaction import redact
from shared.db.connections import connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection
from shared.protocol.window import WindowPlan

PATIENCE_S = 10
_EARLY_S = 0.5  # A reading that comes this much after a second's end is still that second's.
_log = logging.getLogger(__name__)


class Observer:
    def __init__(self, endpoint: Endpoint, reader: Reader, plan: WindowPlan) -> None:
        self.address, self.reader = endpoint.address, reader
        self.seconds: deque[ServerSecond] = deque()  # For the coordinator to take.
        self.latest: ServerSecond | None = None
        self.selects = 0  # In the measured seconds.
        self.problem: Unreadable | None = None
        self.local_server: LocalServer | None = None
        self._endpoint, self._plan = endpoint, plan
        self._connection: Connection | None = None
        self._stop = threading.Event()

    def start(self, measuring_s: float) -> None:
        self._measuring_s = measuring_s
        threading.Thread(target=self._watch, name="observer", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _moments(self) -> Iterator[float]:
        """From the start of measurement."""
        every_s, plan = self.reader.every_s, self._plan
        first = -int(plan.warmup_s) if every_s == 1 else 0
        # The window may be told to finish meanwhile.
        yield from takewhile(lambda second: second < plan.seconds, count(first, every_s))
        yield plan.duration_s

    def _watch(self) -> None:
        before: tuple[float, Reading] | None = None
        self._try_to(connect_only=True)
        for moment_s in self._moments():
            wait_s = self._measuring_s + moment_s - monotonic()
            if wait_s < -_EARLY_S and moment_s < self._plan.duration_s:
                continue
            if self._stop.wait(wait_s):
                break
            selects = self.reader.selects
            if reading := self._try_to(connect_only=False):
                at_s = monotonic() - self._measuring_s
                if before and at_s < self._plan.duration_s + self.reader.every_s:
                    self._report(*before, at_s, reading)
                before = at_s, reading
            if 0 <= moment_s < self._plan.duration_s:
                self.selects += max(0, self.reader.selects - selects)
        self._hang_up()

    def _try_to(self, connect_only: bool) -> Reading | None:
        try:
            if not self._connection:
                self._connect()
            if connect_only:
                return None
            reading = self.reader.read()
            if self.local_server:
                self.local_server.add_to(reading)
        except Exception as error:  # Whatever a server answers, it may not fail the run.
            _log.info("observer of %s", self.address, exc_info=not isinstance(error, DbError))
            self.problem = Unreadable(f"{self.address} at times", redact(str(error)))
            self.latest = None
            self._hang_up()
            return None
        return reading

    def _connect(self) -> None:
        self._connection = connect(
            self._endpoint,
            select_database=False,
            connect_timeout=PATIENCE_S,
            read_timeout=PATIENCE_S,
            write_timeout=PATIENCE_S,
        )
        self.reader.connected(self._connection)
        self.local_server = LocalServer.of(self.reader, self._endpoint)

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(DbError):
                connection.close()

    def _report(self, before_s: float, before: Reading, at_s: float, reading: Reading) -> None:
        plan = self._plan
        second = plan.seconds - 1 if at_s >= plan.duration_s else math.floor(at_s - _EARLY_S)
        self.latest = ServerSecond(
            window=plan.number,
            second=second,
            address=self.address,
            seconds=round(at_s - before_s, 3),
            longest_statement=reading.longest_statement,
            long_statements=reading.long_statements,
            blocker=reading.blocker,
            others=reading.others,
            wait_events=dict(reading.wait_events),
            **figures_between(before, reading),
        )
        if second >= 0:
            self.seconds.append(self.latest)


def figures_between(before: Reading, after: Reading) -> dict[str, Any]:
    """A counter that fell was reset, and says nothing."""
    rise = {
        name: total - before.counters[name]
        for name, total in after.counters.items()
        if name in before.counters
    }
    figures: dict[str, Any] = {name: rise[name] for name in TOTALS if rise.get(name, -1) >= 0}
    if "buffer_pool_misses" in figures and POOL_PAGES in rise:
        growth = max(0, rise[POOL_PAGES])
        figures["buffer_pool_evictions"] = max(0, figures["buffer_pool_misses"] - growth)
    if rise.get(HOST_ALL, 0) > 0:
        figures["host_cpu_share"] = round(max(0, rise[HOST_BUSY]) / rise[HOST_ALL], 3)
    if "lock_waiting" in after.gauges:
        figures["blocked_seconds"] = int(after.is_blocked)
    return figures | {name: max(0, value) for name, value in after.gauges.items()}
