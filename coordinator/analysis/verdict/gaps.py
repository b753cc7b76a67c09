"""The gaps in a window's work: stalls, the coordinator's sleep, and recovery from an outage."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from attrs import evolve

from coordinator.evidence.events import CoordinatorSlept
from coordinator.evidence.side_files import Second
from coordinator.evidence.window import Outage, Stall, WindowResult

SHORTEST_STALL_S = 2
WAITING_MS = 900  # A transaction that is this old at a second's end has waited through most of it.
ALMOST_NONE = 0.1  # Of the transactions in one of the window's good seconds.
GOOD_SECOND = 0.9  # The quantile. A median would be the stall's own, in a window that is half one.

_WAITING, _HELD_BACK = 1, 2

BACK_AT = 0.9  # Of what it was before.
BACK_FOR_S = 5
SECONDS_BEFORE = 10


class StallFinder:
    """Takes a window's seconds in order, and keeps nine bytes of each."""

    def __init__(self, seconds: Iterable[Second] = ()) -> None:
        self._first = 0
        self._finished = array("d")
        self._flags = bytearray()
        for second in seconds:
            self.add(second)

    def add(self, second: Second) -> None:
        if not self._flags:
            self._first = second.second
        self._finished.append(second.transactions)
        waiting = second.oldest_in_flight_ms >= WAITING_MS
        self._flags.append(_WAITING * waiting + _HELD_BACK * second.held_back)

    def stalls(self) -> list[Stall]:
        if not self._flags:
            return []
        most = ALMOST_NONE * sorted(self._finished)[int(GOOD_SECOND * len(self._finished))]

        def is_stalled(at: int) -> bool:
            return bool(self._flags[at]) and self._finished[at] <= most

        found = []
        for stalled, group in groupby(range(len(self._flags)), is_stalled):
            if stalled and len(places := list(group)) >= SHORTEST_STALL_S:
                held_back = any(self._flags[at] & _HELD_BACK for at in places)
                found.append(Stall(self._first + places[0], len(places), held_back))
        return found


def stall_phrase(stalls: Sequence[Stall]) -> str:
    """The stalls in a few words, for a verdict's line."""
    longest = max(stall.seconds for stall in stalls)
    if len(stalls) == 1:
        return f"a stall of {longest:,} s"
    return f"{len(stalls):,} stalls, the longest of {longest:,} s"


class Sleep(NamedTuple):
    second: float  # At which it began.
    seconds: float


def sleeps_of(window: WindowResult) -> list[Sleep]:
    """The coordinator's sleeps that took some of the window's measured time."""
    sleeps = (
        Sleep(round(event.second - event.seconds, 1), event.seconds)
        for event in window.leases.events
        if isinstance(event, CoordinatorSlept) and isinstance(event.second, int | float)
    )
    return [x for x in sleeps if -x.seconds < x.second < window.throughput.elapsed_seconds]


def with_throughput_back(outage: Outage, seconds: Sequence[Second]) -> Outage:
    """`seconds` are the whole seconds of pressure, the warm-up's too."""
    began_s = outage.second
    if began_s is None or outage.first_commit_seconds is None:
        return outage
    before = [each.transactions for each in seconds if each.second + 1 <= began_s]
    if not (usual := fmean(before[-SECONDS_BEFORE:]) if before else 0):
        return outage
    counts = [each.transactions for each in seconds]
    for at, each in enumerate(seconds):
        since_s = each.second - began_s
        if (
            since_s + 1 > outage.first_commit_seconds
            and since_s > 0
            and stays_back(counts[at : at + BACK_FOR_S], usual)
        ):
            back_s = round(max(since_s, outage.first_commit_seconds), 1)
            return evolve(outage, throughput_back_seconds=back_s)
    return outage


def stays_back(counts: Sequence[int], usual: float) -> bool:
    """No second counts for more than usual, so a burst of queued work hides no relapse."""
    if len(counts) < BACK_FOR_S or counts[0] < BACK_AT * usual:
        return False
    return fmean(min(each, usual) for each in counts) >= BACK_AT * usual
