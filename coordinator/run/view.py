"""A window under way, as monitors see it."""

from msgspec import UNSET

from coordinator.analysis.verdict.gaps import StallFinder
from coordinator.evidence.events import WorkerExpelled
from coordinator.evidence.side_files import Second
from coordinator.evidence.snapshot import (
    LATENCY_BOUNDS_S,
    LatencyView,
    LostWorker,
    MaintenanceView,
    MarketView,
    SecondView,
    SpeedView,
    TallyView,
    WindowView,
    WorkerSpeedView,
)
from coordinator.run.shares.assignments import WorkerAssignment
from coordinator.run.tallies.measurement import WorkerLoad
from coordinator.run.window_state import WindowState
from shared.protocol.leases import LeaseKind
from shared.protocol.tallies import TransactionTally
from shared.protocol.window import Phase

SECONDS_SHOWN = 120


def view_of(window: WindowState) -> WindowView:
    plan, measurement, record = window.plan, window.measurement, window.record
    elapsed_s = max(0.0, window.elapsed_s() or 0.0)
    phase = window.phase.name.lower()
    if window.phase is Phase.PRESSURE:
        phase = "warmup" if elapsed_s < plan.warmup_s else "measure"
    active = window.assignments.active()
    statuses = [each.status for each in active]
    return WindowView(
        number=plan.number,
        phase=phase,
        elapsed_s=round(elapsed_s, 1),
        warmup_s=plan.warmup_s,
        duration_s=plan.duration_s,
        concurrency=window.assignments.load.concurrency,
        paused=window.assignments.load.paused,
        workers={x.member.id: _worker(x, measurement.loads[x.member.id]) for x in active},
        mee=MarketView(
            backlog=sum(status.backlog for status in statuses),
            overdue_s=round(max((status.overdue_s for status in statuses), default=0), 2),
            holding_back=window.hold,
            orders_routed=window.assignments.orders_routed,
        ),
        dm=MaintenanceView(record.next_start[LeaseKind.DM_STEP], len(record.dm_acknowledged)),
        down=sorted(window.outages.down),
        lost_workers=[
            LostWorker(event.worker, None if event.second is UNSET else event.second)
            for event in window.events
            if isinstance(event, WorkerExpelled)
        ],
        measured={kind: _tally(tally) for kind, tally in measurement.by_type.items()},
        overall=_overall(window),
        seconds=[_second(second) for second in measurement.complete[-SECONDS_SHOWN:]],
        stalls=StallFinder(measurement.measured[-SECONDS_SHOWN:]).stalls(),
        servers=window.servers if window.phase is Phase.PRESSURE else [],
        measuring_at_s=window.measuring_at_s(),
    )


def _worker(assignment: WorkerAssignment, load: WorkerLoad) -> WorkerSpeedView:
    trip_s = assignment.status.recent_trip_s
    return WorkerSpeedView(
        round_trip_ms=trip_s and round(1000 * trip_s, 3),
        p99_ms=load.latency.percentile_ms(99),
        errors=load.errors,
        host_cores=assignment.member.cores,
        host_cpu_share=round(load.host_cpu_s / load.seconds, 3) if load.seconds else None,
    )


def _tally(tally: TransactionTally) -> TallyView:
    return TallyView(
        count=tally.count,
        statements=tally.statements,
        retries=tally.retries,
        errors=tally.errors,
        p50_ms=tally.latency.percentile_ms(50),
        p99_ms=tally.latency.percentile_ms(99),
        latency=LatencyView(
            count=tally.latency.count(),
            total_s=round(tally.latency.total_s(), 6),
            within=tally.latency.counts_within(LATENCY_BOUNDS_S),
        ),
    )


def _second(second: Second) -> SecondView:
    return SecondView(
        second=second.second,
        statements=second.statements,
        transactions=second.transactions,
        retries=second.retries,
        errors=second.errors,
        workers=second.workers,
        outage=second.outage,
        backlog=second.mee_backlog,
        cpu_s=second.worker_cpu_seconds,
        in_flight=second.in_flight,
        oldest_in_flight_ms=second.oldest_in_flight_ms,
        held_back=second.held_back,
        p50_ms=second.p50_ms,
        p99_ms=second.p99_ms,
        max_ms=second.max_ms,
    )


def _overall(window: WindowState) -> SpeedView | None:
    duration_s = window.plan.duration_s
    if window.failures or window.measurement.measured_s < duration_s:
        return None
    total = window.measurement.overall()
    return SpeedView(
        statements=total.statements / duration_s,
        transactions=total.count / duration_s,
        p50_ms=total.latency.percentile_ms(50),
        p99_ms=total.latency.percentile_ms(99),
        max_ms=total.latency.percentile_ms(100),
    )
