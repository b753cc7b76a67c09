"""The one loop for waiting."""

import time
from collections.abc import Callable, Iterator


def polls(
    limit_s: float,
    pause_s: float,
    *,
    longest_pause_s: float = 0.0,
    clock: Callable[[], float] | None = None,
) -> Iterator[float]:
    """Yields the time waited whenever the caller should look: at once, and then after each pause.

    It ends once a look has ended at or past the limit. Pauses double, up to the longest.
    """
    now_s = clock or time.monotonic
    began_s = now_s()
    while True:
        yield now_s() - began_s
        if now_s() - began_s >= limit_s:
            return
        time.sleep(pause_s)
        pause_s = max(pause_s, min(2 * pause_s, longest_pause_s))
