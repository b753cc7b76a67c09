"""The gaps that the coordinator's sleep left in a window."""

from typing import NamedTuple

from coordinator.evidence.events import CoordinatorSlept
from coordinator.evidence.window import WindowResult


class Sleep(NamedTuple):
    second: float  # At which it began.
    seconds: float


def sleeps_of(window: WindowResult) -> list[Sleep]:
    """Those that took some of its measured time."""
    sleeps = (
        Sleep(round(event.second - event.seconds, 1), event.seconds)
        for event in window.leases.events
        if isinstance(event, CoordinatorSlept) and isinstance(event.second, int | float)
    )
    return [x for x in sleeps if -x.seconds < x.second < window.throughput.elapsed_seconds]
