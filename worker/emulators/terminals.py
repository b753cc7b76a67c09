"""A fixed number of customers, each of whom has one transaction at a time and then thinks."""

import heapq
import math
import random

from shared.base.clock import RunClock
from worker.emulators.customers import Customers
from worker.sessions.job import Job


class Terminals:
    """It stands between the emulator and the sessions where a free session is no free customer."""

    def __init__(self, customers: Customers, clock: RunClock, think_s: float, seed: int) -> None:
        self._customers, self._clock, self._think_s = customers, clock, think_s
        self._random = random.Random(seed)
        self._free_at_s: list[float] = []  # A heap, of the customers with nothing under way.
        self._busy = self._wanted = 0
        self._paused = False

    @property
    def due_s(self) -> float:
        if not self._think_s:
            return self._customers.due_s
        return self._free_at_s[0] if self._free_at_s else math.inf

    def resize(self, customers: int) -> None:
        """A new customer begins with a pause, so that they don't all start at once."""
        self._wanted = customers
        del self._free_at_s[max(0, customers - self._busy) :]
        while self._busy + len(self._free_at_s) < customers:
            self._think(max(0, self._clock.elapsed_s()))

    def set_paused(self, paused: bool) -> None:
        """Think times run out while the run is paused, so all are drawn again as it resumes."""
        if self._paused and not paused:
            self._free_at_s.clear()
            self.resize(self._wanted)
        self._paused = paused

    def next_job(self) -> Job | None:
        free_at_s = self._free_at_s
        if not free_at_s or free_at_s[0] > self._clock.elapsed_s():
            return None
        if job := self._customers.next_job():
            heapq.heappop(free_at_s)
            self._busy += 1
        return job

    def finished(self, job: Job) -> None:
        self._customers.finished(job)
        self._busy -= 1
        if self._busy + len(self._free_at_s) < self._wanted:
            self._think(job.ended_s)

    def _think(self, from_s: float) -> None:
        until_s = from_s + self._random.expovariate(1 / self._think_s) if self._think_s else 0.0
        heapq.heappush(self._free_at_s, until_s)
