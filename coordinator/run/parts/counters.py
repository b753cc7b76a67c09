"""The part that reads the coordinator's CPU and the server's counters at a window's two ends."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from time import process_time

from attrs import evolve

from coordinator.analysis.verdict.cautions import differing_counts
from coordinator.analysis.verdict.driver import judge_driver
from coordinator.engines.contact import probe_servers
from coordinator.evidence.window import WindowResult
from coordinator.run.parts.part import Part, WindowSetup
from coordinator.run.tallies.totals import FleetTotals
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.errors import Refusal
from shared.db.endpoint import Endpoint

READ_WITHIN_S = 1.0  # A later reading would belong to another window than ours.
_OF_ONE_NODE = "an address leads to several servers, and each counts only its own"
_LOOKS = 10


def is_balanced(endpoint: Endpoint) -> bool:
    """Whether connections to it reach more than one server or cluster."""
    with suppress(Refusal):
        topology, _ = probe_servers([endpoint] * _LOOKS, writes=False)
        return len(topology.by_server()) > 1
    return False


def without_own_selects(result: WindowResult, selects: int) -> WindowResult:
    """For a part whose own queries the server has counted."""
    speed = result.throughput
    if speed.server_statement_count is None:
        return result
    count = max(0, speed.server_statement_count - selects)
    return evolve(result, throughput=evolve(speed, server_statement_count=count))


class Counters(Part):
    def __init__(self, setup: WindowSetup, target: Target) -> None:
        self._setup, self._target = setup, target
        self._start_s: float | None = None
        self._count: Callable[[], int | None] = lambda: None
        self._cpu_s: list[float] = []
        self._counts: list[int | None] = [None, None]
        self._timers: dict[int, threading.Timer] = {}
        self._due_s: dict[int, float] = {}

    def start(self, measuring_s: float) -> None:
        self._start_s = measuring_s
        topology = self._target.topology.with_lost(self._setup.lost)
        self._count = self._target.engine.statement_counter(topology)

    def tick(self, is_last: bool) -> None:
        """The end may move. Each reading has its own thread, which a frozen server may hold up."""
        if self._start_s is None or is_last:
            return
        for end, at_s in enumerate((self._start_s, self._start_s + self.window.plan.duration_s)):
            if self._due_s.get(end) == at_s:
                continue
            self._due_s[end] = at_s
            if earlier := self._timers.get(end):
                earlier.cancel()
            timer = threading.Timer(at_s - monotonic(), self._read, [end, at_s])
            timer.daemon = True
            timer.start()
            self._timers[end] = timer

    def finish(self) -> None:
        self.close()

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
            timer.join(READ_WITHIN_S)

    def contribute(self, result: WindowResult, totals: FleetTotals) -> WindowResult:
        # A window that has not reached its end has no second reading.
        readings = [*self._cpu_s, process_time()] if len(self._cpu_s) == 1 else self._cpu_s
        cpu_s = readings[-1] - readings[0] if readings else 0.0
        speed, (first, last) = result.throughput, self._counts
        if result.broke_off and last is None:
            speed = evolve(speed, server_statement_count_reason="the window was cut short")
        elif any(outage.moved_to for outage in result.outages):
            speed = evolve(speed, server_statement_count_reason="the work moved to another server")
        elif first is not None and last is not None and last >= first:
            count = last - first
            speed = evolve(speed, server_statement_count=count, server_statement_count_reason=None)
        elif first is last is None and (reason := self._target.engine.no_count_reason):
            speed = evolve(speed, server_statement_count_reason=reason)
        result = evolve(result, throughput=speed, driver=judge_driver(result.workers, cpu_s))
        if self.window.closed_out and any(differing_counts(result)) and self._is_balanced:
            speed = evolve(
                speed, server_statement_count=None, server_statement_count_reason=_OF_ONE_NODE
            )
        return evolve(result, throughput=speed)

    @cached_property
    def _is_balanced(self) -> bool:
        topology = self._target.topology.with_lost(self._setup.lost)
        return any(map(is_balanced, (*topology.writers, *topology.of_replicas.writers)))

    def _read(self, end: int, at_s: float) -> None:
        self._cpu_s.append(process_time())
        count = self._count()
        if monotonic() - at_s < READ_WITHIN_S:
            self._counts[end] = count
