"""What tipoc's statements waited for, on a server that names its wait events."""

import re

from coordinator.evidence.observation import ON_CPU, ServerFigures

LOCKS = re.compile(r"Lock:")
READS = re.compile(r"IO:(DataFileRead|AioIoCompletion)|IPC:BufferIO", re.IGNORECASE)
DISKS = re.compile(r"IO:|IPC:BufferIO|LWLock:WAL(Write|BufMapping)", re.IGNORECASE)
FEWEST_READINGS = 5  # Wait events are a sample, with one look in each.


def share_waiting(seen: ServerFigures, events: re.Pattern[str]) -> float:
    """Of the statements that were under way."""
    waiting = sum(mean for name, mean in seen.wait_events.items() if events.match(name))
    return waiting / (sum(seen.wait_events.values()) or 1)


def commonest_wait(seen: ServerFigures) -> str | None:
    """As a phrase that follows "statements"."""
    waits = {name: mean for name, mean in seen.wait_events.items() if mean and name != ON_CPU}
    if not waits:
        return None
    name = max(waits, key=waits.__getitem__)
    return f"spent {waits[name] / sum(seen.wait_events.values()):.0%} of their time in {name}"
