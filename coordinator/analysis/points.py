"""What the search and the comparison need to know of a window, read from its receipt alone."""

from attrs import Factory, frozen

from coordinator.analysis.cautions import rate_is_met
from coordinator.analysis.latency_limits import latencies_of
from coordinator.analysis.sleeps import sleeps_of
from coordinator.evidence.window import Latency, WindowResult


@frozen
class Point:
    concurrency: int
    qps: float
    p99_ms: float
    saturated: bool = False
    paced: bool = False  # The database kept up with pressure.rate.
    flaw: str | None = None  # Why its figures do not count.
    rate: float | None = None  # Offered, in an open loop.
    latencies: dict[str, Latency] = Factory(dict)
    step: int = 0  # Its number in a search.

    @classmethod
    def of(cls, window: WindowResult) -> "Point":
        loop = window.open_loop
        rate = loop.rate if loop else None
        if flaw := flaw_of(window):
            return cls(window.concurrency, 0, 0, flaw=flaw, rate=rate)
        return cls(
            window.concurrency,
            window.qps,
            window.p99_ms,
            window.driver.saturated,
            loop is not None and rate_is_met(loop),
            rate=rate,
            latencies=latencies_of(window),
        )


def flaw_of(window: WindowResult) -> str | None:
    """A run outlives an outage or a lost worker, but its speed is then not the database's."""
    if window.failures:
        return window.failures[0]
    if sleeps_of(window):
        return "The coordinator's machine slept."
    if window.outages:
        return f"{window.outages[0].endpoint} had an outage."
    if lost := window.leases.lost_workers:
        return f"Worker {lost[0]} was lost."
    return None
