"""Which SQL front ends are up, and which one a session should use."""

from collections.abc import Container

from attrs import Factory, define

from shared.base.clock import RunClock
from shared.db.endpoint import Endpoint
from shared.db.topology import Topology
from shared.protocol.tallies import Silence
from worker.sessions.job import EventKind, SessionEvent

SILENCES_KEPT = 20


@define(eq=False)
class FrontEnd:
    endpoint: Endpoint
    server: str
    down: bool = False
    ever_reached: bool = False
    connecting: int = 0
    # A server may let sessions in and still fail their work. Its outage lasts while these slots
    # hold the jobs that it failed.
    failed_slots: set[int] = Factory(set)
    end_is_untold: bool = False


class FrontEnds:
    def __init__(self, topology: Topology, first: int, clock: RunClock) -> None:
        self.all = [FrontEnd(each.endpoint, each.server) for each in topology.addresses]
        self.writers = [each for each in self.all if each.endpoint in topology.writers]
        self.events: list[SessionEvent] = []
        self.silences: list[Silence] = []
        self.reconnects = self.planned_reconnects = 0
        self.awaits_commit = False  # There has been none since an outage was noticed.
        self._first = first
        self._clock = clock
        self._fatal_problems: set[str] = set()

    def use_only(self, addresses: Container[str]) -> None:
        """The coordinator decides where writes go, so that no two workers disagree."""
        before = self.writers
        self.writers = [each for each in self.all if each.endpoint.address in addresses]
        for front_end in before:
            if front_end not in self.writers:
                self.lost(front_end, "It no longer accepts writes.", self._clock.elapsed_s())

    def home(self, slot: int) -> FrontEnd | None:
        return self.writers[(self._first + slot) % len(self.writers)] if self.writers else None

    def choose(self, slot: int, failures: int) -> FrontEnd | None:
        """Home if it is up; else spread over those that are; else each in turn."""
        home = self.home(slot)
        if home is None or not home.down:
            return home
        if up := [front_end for front_end in self.writers if not front_end.down]:
            return up[slot // len(self.writers) % len(up)]
        return self.home(slot + failures)

    def speaking_for(self, front_end: FrontEnd) -> list[Endpoint]:
        return [each.endpoint for each in self.all if each.server == front_end.server]

    def reached(self, front_end: FrontEnd) -> None:
        """It also ends the outage of any address whose place this one has taken."""
        front_end.ever_reached = True
        if front_end not in self.writers:
            return
        for each in self.all:
            if each not in self.writers:
                each.failed_slots.clear()
            if each.down and (each is front_end or each not in self.writers):
                each.down, each.end_is_untold = False, True
            self._tell_end(each)

    def got_through(self, slot: int) -> None:
        """That slot's job is over, after a fault."""
        for each in self.all:
            each.failed_slots.discard(slot)
            self._tell_end(each)

    def _tell_end(self, front_end: FrontEnd) -> None:
        if front_end.end_is_untold and not (front_end.down or front_end.failed_slots):
            front_end.end_is_untold = False
            self._record(EventKind.OUTAGE_ENDED, front_end, self._clock.elapsed_s())

    def lost(self, front_end: FrontEnd, problem: str, since_s: float) -> None:
        if not front_end.down:
            front_end.down = self.awaits_commit = True
            self._record(EventKind.OUTAGE_BEGAN, front_end, since_s, problem)

    def committed(self, front_end: FrontEnd) -> None:
        if front_end in self.writers and not front_end.down:
            self.awaits_commit = False
            self._record(EventKind.FIRST_COMMIT, front_end, self._clock.elapsed_s())

    def fell_silent(self, silence: Silence) -> None:
        if len(self.silences) < SILENCES_KEPT:
            self.silences.append(silence)

    def rejected(self, front_end: FrontEnd, problem: str) -> None:
        if problem not in self._fatal_problems:
            self._fatal_problems.add(problem)
            self._record(EventKind.FATAL, front_end, self._clock.elapsed_s(), problem)

    def _record(self, kind: EventKind, front_end: FrontEnd, at_s: float, problem: str = "") -> None:
        self.events.append(SessionEvent(kind, front_end.endpoint.address, at_s, problem))
