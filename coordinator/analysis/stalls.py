"""Finds the stretches of a window in which work was waiting, and almost none finished."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import groupby

from coordinator.evidence.intervals import Second
from coordinator.evidence.window import Stall

SHORTEST_STALL_S = 2
WAITING_MS = 900  # A transaction that is this old at a second's end has waited through most of it.
ALMOST_NONE = 0.1  # Of the transactions in one of the window's good seconds.
GOOD_SECOND = 0.9  # The quantile. A median would be the stall's own, in a window that is half one.

_WAITING, _HELD_BACK = 1, 2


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
    """For a verdict's line."""
    longest = max(stall.seconds for stall in stalls)
    if len(stalls) == 1:
        return f"a stall of {longest:,} s"
    return f"{len(stalls):,} stalls, the longest of {longest:,} s"
