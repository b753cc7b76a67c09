"""What tipoc's statements waited for, on a server that names its wait events.

On a busy machine, a reading runs when a core is free, and so misses statements that need one. Waits
are therefore set against all of the sessions, and never against the statements that were seen.
"""

import re

from coordinator.evidence.observation import ON_CPU, ServerFigures

LOCKS = re.compile(r"Lock:")
READS = re.compile(r"IO:(DataFileRead|AioIoCompletion)|IPC:BufferIO", re.IGNORECASE)
DISKS = re.compile(r"IO:|IPC:BufferIO|LWLock:WAL(Write|BufMapping)", re.IGNORECASE)
FEWEST_READINGS = 5  # Wait events are a sample, with one look in each.


def share_waiting(seen: ServerFigures, events: re.Pattern[str], sessions: int) -> float:
    waiting = sum(mean for name, mean in seen.wait_events.items() if events.match(name))
    return waiting / max(sessions, sum(seen.wait_events.values()), 1)


def commonest_wait(seen: ServerFigures) -> str | None:
    waits = {name: mean for name, mean in seen.wait_events.items() if mean and name != ON_CPU}
    if not waits:
        return None
    name = max(waits, key=waits.__getitem__)
    return f"the commonest wait was {name}, with {waits[name]:.1f} statements on average"
