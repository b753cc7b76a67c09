"""Whether the driver, or the place of one worker, may have set the pace."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median_low

from coordinator.evidence.findings import Finding, warning
from coordinator.evidence.window import Driver, WindowResult, WorkerFigures
from shared.base.finding_codes import Code
from shared.base.phrases import some

# Each is a share of a worker's time in the window.
CPU_LIMIT = 0.85
LAG_LIMIT = 0.2
LEASE_WAIT_LIMIT = 0.05
HOLDING_BACK_LIMIT = 0.05

# An outlier's round trip exceeds both, so that neither a busy host nor a distant fleet is one.
TIMES_THE_USUAL = 3
MS_ABOVE_THE_USUAL = 5.0

ADD_WORKERS = (
    "Add workers, on cores that the database does not use: raise fleet.local_workers, or start "
    "some on other machines."
)


def judge_driver(workers: Sequence[WorkerFigures], coordinator_cpu_s: float) -> Driver:
    reasons = [reason for worker in workers for reason in _reasons(worker)]
    holding = [worker for worker in workers if worker.holding_back_share]
    if (share := min(1, sum(each.holding_back_share for each in holding))) > HOLDING_BACK_LIMIT:
        reasons.append(
            f"The market's backlog on {some([f'{x.id} ({x.host})' for x in holding])} held the "
            f"fleet back for {share:.0%} of the time, while other workers kept up."
        )
    return Driver(
        cpu_seconds=round(sum(worker.cpu_seconds for worker in workers) + coordinator_cpu_s, 3),
        coordinator_cpu_seconds=round(coordinator_cpu_s, 3),
        saturated=bool(reasons),
        reasons=reasons,
    )


def _reasons(worker: WorkerFigures) -> Iterator[str]:
    if worker.cpu_share > CPU_LIMIT:
        yield f"{worker.id} used {worker.cpu_share:.0%} of a core."
    if worker.lag_share > LAG_LIMIT:
        yield f"The event loop of {worker.id} ran late for {worker.lag_share:.0%} of the time."
    if worker.lease_wait_share > LEASE_WAIT_LIMIT:
        yield f"{worker.id} waited for leases {worker.lease_wait_share:.0%} of the time."


def driver_cure(workers: Sequence[WorkerFigures]) -> str:
    """For the first of a saturated driver's reasons."""
    first = next((each for each in workers if any(_reasons(each))), None)
    if first is None and any(each.holding_back_share for each in workers):
        return "Look at those workers' machines, and at their distance from the database."
    if first is None or first.cpu_share > CPU_LIMIT:
        return ADD_WORKERS
    if first.lag_share > LAG_LIMIT:
        return "Give the workers cores that nothing else uses."
    return "Look at the coordinator's machine, and at its distance from the workers."


def distant(round_trips_ms: Mapping[str, float]) -> set[str]:
    """The workers whose round trips stand out, who are at most half of them."""
    usual_ms = median_low(round_trips_ms.values() or [0])
    limit_ms = max(TIMES_THE_USUAL * usual_ms, usual_ms + MS_ABOVE_THE_USUAL)
    return {worker for worker, ms in round_trips_ms.items() if ms > limit_ms}


def slow_worker_findings(window: WindowResult) -> Iterator[Finding]:
    workers = window.workers
    trips_ms = {each.id: each.round_trip_ms for each in workers if each.round_trip_ms is not None}
    far = distant(trips_ms)
    # A host or its network is not to blame if another worker there is quick, or if the server is
    # there too. Such a worker waited for a core, which its lag shows.
    blameless = {each.host for each in workers if each.id in trips_ms and each.id not in far}
    if window.server.shares_driver_host:
        named = window.server.variables.get("hostname")
        is_named = any(each.host == named for each in workers)
        blameless.add(named if named and is_named else window.topology.coordinator_host)
    if slow := [each for each in workers if each.id in far and each.host not in blameless]:
        hosts = list(dict.fromkeys(each.host for each in slow))
        yield warning(
            Code.SLOW_WORKER,
            f"From {some(hosts)} ({some([each.id for each in slow])}), a round trip to the "
            f"database took up to {max(trips_ms[each.id] for each in slow):,.1f} ms, against "
            f"{median_low(trips_ms.values()):,.1f} ms from the other workers. That delay is part "
            "of the latencies. Look at that host's load and network, or leave it out of the fleet.",
        )
