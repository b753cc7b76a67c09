"""Run time: the coordinator's origin plus monotonic time. No host's wall clock is read."""

from time import monotonic


class RunClock:
    def __init__(self, origin_ms: int, zero_s: float) -> None:
        self.origin_ms = origin_ms  # Milliseconds since 1970, as stamped on rows at elapsed 0.
        self.zero_s = zero_s  # This host's monotonic time at elapsed 0.

    def elapsed_s(self) -> float:
        return monotonic() - self.zero_s

    def now_ms(self) -> int:
        return self.origin_ms + int((monotonic() - self.zero_s) * 1000)
