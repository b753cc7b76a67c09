"""A run's queries, as the report and the terminal show them."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from coordinator.evidence.experiments import Pair, windows_by_side
from coordinator.evidence.window import WindowResult


class QueryMedians(NamedTuple):
    per_hour: float
    p50_ms: float | None
    p99_ms: float | None


def per_hour(window: WindowResult, name: str) -> float:
    return 3600 * window.transactions[name].count / (window.throughput.elapsed_seconds or 1)


def query_medians(pairs: Sequence[Pair]) -> dict[str, list[QueryMedians | None]]:
    """A's and then B's, over the valid pairs. A side that does not run the query has None."""
    sides = windows_by_side([pair for pair in pairs if pair.ratio])
    names = dict.fromkeys(name for side in sides for window in side for name in window.queries)
    return {name: [_medians(side, name) for side in sides] for name in names}


def _medians(side: Sequence[WindowResult], name: str) -> QueryMedians | None:
    if not (ran := [window for window in side if name in window.queries]):
        return None
    latencies = [window.transactions[name].latency_ms for window in ran]
    p50s, p99s = (
        [getattr(x, key) for x in latencies if x.max is not None] for key in ("p50", "p99")
    )
    p50_ms, p99_ms = (median(each) if each else None for each in (p50s, p99s))
    return QueryMedians(median(per_hour(window, name) for window in ran), p50_ms, p99_ms)
