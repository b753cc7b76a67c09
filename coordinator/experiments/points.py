"""What the search and the comparison need to know of a window, read from its receipt alone."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

RATE_IS_MET = 0.98  # Of the tokens offered.


@frozen
class Point:
    concurrency: int
    qps: float
    p99_ms: float
    saturated: bool = False
    paced: bool = False  # The database kept up with pressure.rate.
    flaw: str | None = None  # Why its figures do not count.

    @classmethod
    def of(cls, window: Mapping[str, Any]) -> "Point":
        if flaw := _flaw(window):
            return cls(window["concurrency"], 0, 0, flaw=flaw)
        loop = window["open_loop"]
        return cls(
            window["concurrency"],
            window["throughput"]["statement_qps"],
            window["all_transactions"]["latency_ms"]["p99"],
            window["driver"]["saturated"],
            bool(loop) and loop["completed"] >= RATE_IS_MET * loop["offered"],
        )


def _flaw(window: Mapping[str, Any]) -> str | None:
    """A run outlives an outage or a lost worker, but its speed is then not the database's."""
    if window["failures"]:
        return str(window["failures"][0])
    if window["outages"]:
        return f"{window['outages'][0]['endpoint']} was unreachable for a time."
    if lost := window["leases"]["lost_workers"]:
        return f"Worker {lost[0]} was lost."
    return None
