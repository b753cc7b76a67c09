"""Which SQL front ends are up, and which one a session should use."""

from attrs import define

from shared.base.clock import RunClock
from shared.db.endpoint import Endpoint
from shared.db.topology import Topology
from worker.sessions.job import EventKind, SessionEvent


@define(eq=False)
class FrontEnd:
    endpoint: Endpoint
    down: bool = False
    ever_reached: bool = False
    connecting: int = 0


class FrontEnds:
    def __init__(self, topology: Topology, first: int, clock: RunClock) -> None:
        self.all = [FrontEnd(endpoint) for endpoint in topology.writers]
        self.events: list[SessionEvent] = []
        self._first = first
        self._clock = clock
        self._fatal_problems: set[str] = set()

    def home(self, slot: int) -> FrontEnd:
        return self.all[(self._first + slot) % len(self.all)]

    def choose(self, slot: int, failures: int) -> FrontEnd:
        """Home if it is up; else spread over those that are; else each in turn."""
        home = self.home(slot)
        if not home.down:
            return home
        if up := [front_end for front_end in self.all if not front_end.down]:
            return up[slot // len(self.all) % len(up)]
        return self.home(slot + failures)

    def reached(self, front_end: FrontEnd) -> None:
        front_end.ever_reached = True
        if front_end.down:
            front_end.down = False
            self._record(EventKind.OUTAGE_ENDED, front_end)

    def lost(self, front_end: FrontEnd, problem: str) -> None:
        if not front_end.down:
            front_end.down = True
            self._record(EventKind.OUTAGE_BEGAN, front_end, problem)

    def rejected(self, front_end: FrontEnd, problem: str) -> None:
        if problem not in self._fatal_problems:
            self._fatal_problems.add(problem)
            self._record(EventKind.FATAL, front_end, problem)

    def _record(self, kind: EventKind, front_end: FrontEnd, problem: str = "") -> None:
        address = front_end.endpoint.address
        self.events.append(SessionEvent(kind, address, self._clock.elapsed_s(), problem))
