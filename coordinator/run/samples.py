"""The coordinator's CPU time and the server's own counters, read at both ends of a window."""

import threading
from time import process_time

from coordinator.targets.counters import server_statement_count
from shared.base.clock import monotonic
from shared.db.topology import Topology

READ_WITHIN_S = 1.0  # A later reading would belong to another window than ours.


class Samples:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._cpu_s: list[float] = []
        self._counts: list[int | None] = [None, None]
        self._timers: dict[int, threading.Timer] = {}
        self._due_s: dict[int, float] = {}

    def schedule(self, start_s: float, end_s: float) -> None:
        """Each reading has a thread of its own, since a frozen server would hold it up.

        Call it again whenever the end may have moved.
        """
        for end, at_s in enumerate((start_s, end_s)):
            if self._due_s.get(end) == at_s:
                continue
            self._due_s[end] = at_s
            if earlier := self._timers.get(end):
                earlier.cancel()
            timer = threading.Timer(at_s - monotonic(), self._read, [end, at_s])
            timer.daemon = True
            timer.start()
            self._timers[end] = timer

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
            timer.join(READ_WITHIN_S)

    @property
    def coordinator_cpu_s(self) -> float:
        return self._cpu_s[-1] - self._cpu_s[0] if self._cpu_s else 0.0

    @property
    def server_statements(self) -> int | None:
        first, last = self._counts
        return None if first is None or last is None or last < first else last - first

    def _read(self, end: int, at_s: float) -> None:
        self._cpu_s.append(process_time())
        count = server_statement_count(self._topology)
        if monotonic() - at_s < READ_WITHIN_S:
            self._counts[end] = count
