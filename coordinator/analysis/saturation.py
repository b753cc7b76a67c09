"""Whether the driver, and not the database, may have set the pace."""

from collections.abc import Iterator, Sequence

from coordinator.evidence.window import Driver, WorkerFigures
from shared.base.phrases import some

# Each is a share of a worker's time in the window.
CPU_LIMIT = 0.85
LAG_LIMIT = 0.2
LEASE_WAIT_LIMIT = 0.05
HOLDING_BACK_LIMIT = 0.05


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
