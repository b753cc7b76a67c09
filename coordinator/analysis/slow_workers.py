"""Which workers are much further from the database than the rest of their fleet."""

from collections.abc import Iterator, Mapping
from statistics import median_low

from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.window import WindowResult
from shared.base.finding_codes import Code
from shared.base.phrases import some

# An outlier's round trip exceeds both, so that neither a busy host nor a distant fleet is one.
TIMES_THE_USUAL = 3
MS_ABOVE_THE_USUAL = 5.0


def distant(round_trips_ms: Mapping[str, float]) -> set[str]:
    """At most half of the workers."""
    usual_ms = median_low(round_trips_ms.values() or [0])
    limit_ms = max(TIMES_THE_USUAL * usual_ms, usual_ms + MS_ABOVE_THE_USUAL)
    return {worker for worker, ms in round_trips_ms.items() if ms > limit_ms}


def slow_worker_findings(window: WindowResult) -> Iterator[Finding]:
    workers = window.workers
    trips_ms = {each.id: each.round_trip_ms for each in workers if each.round_trip_ms is not None}
    far = distant(trips_ms)
    if slow := [each for each in workers if each.id in far]:
        hosts = list(dict.fromkeys(each.host for each in slow))
        yield warning(
            Code.SLOW_WORKER,
            f"From {some(hosts)} ({some([each.id for each in slow])}), a round trip to the "
            f"database took up to {max(trips_ms[id] for id in far):,.1f} ms, against "
            f"{median_low(trips_ms.values()):,.1f} ms from the other workers. That delay is part "
            "of the latencies. Repair that host or its network, or leave it out of the fleet.",
        )
