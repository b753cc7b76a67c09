"""The clock of leases, and run time. No host's wall clock is read."""

import sys
import time
from collections.abc import Callable
from functools import partial

SHORTEST_SLEEP_S = 1.0

if sys.platform == "darwin":
    _COUNTS_SLEEP = time.CLOCK_MONOTONIC_RAW  # It is mach_continuous_time.
else:
    _COUNTS_SLEEP = time.CLOCK_BOOTTIME

# Python's own monotonic clock stops while the machine sleeps, so a worker could wake with a lease
# that the coordinator has long since given away. A reading of one means nothing to the other.
monotonic: Callable[[], float] = partial(time.clock_gettime, _COUNTS_SLEEP)


class SleepDetector:
    """Sleep is the time by which the two clocks move apart."""

    def __init__(self) -> None:
        self._apart_s: float | None = None
        self.slept_s()

    def slept_s(self) -> float:
        """Since the last call, or 0."""
        before_s, awake_s, after_s = monotonic(), time.monotonic(), monotonic()
        if after_s - before_s > SHORTEST_SLEEP_S / 10:
            return 0.0  # This thread was held up between the readings. The next call will tell.
        last_s, self._apart_s = self._apart_s, after_s - awake_s
        slept_s = 0.0 if last_s is None else self._apart_s - last_s
        return slept_s if slept_s >= SHORTEST_SLEEP_S else 0.0


class RunClock:
    """The coordinator's origin plus monotonic time."""

    def __init__(self, origin_ms: int, zero_s: float) -> None:
        self.origin_ms = origin_ms  # Milliseconds since 1970, as stamped on rows at elapsed 0.
        self.zero_s = zero_s  # This host's monotonic time at elapsed 0.

    def elapsed_s(self) -> float:
        return monotonic() - self.zero_s

    def now_ms(self) -> int:
        return self.origin_ms + int((monotonic() - self.zero_s) * 1000)
