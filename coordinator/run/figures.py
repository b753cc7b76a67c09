"""The measured figures of a window."""

from attrs import evolve

from coordinator.analysis.journal.stretches import stretches_of
from coordinator.evidence.window import (
    Latency,
    OpenLoop,
    Outcomes,
    Stretch,
    Throughput,
    TransactionFigures,
    WorkerFigures,
)
from coordinator.run.shares.assignments import WorkerAssignment
from coordinator.run.tallies.measurement import Measurement, WorkerLoad
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from shared.protocol.latency import Histogram
from shared.protocol.tallies import Timings, TransactionTally
from shared.protocol.wire import from_text
from shared.workload.counters import WorkloadCounter
from shared.workload.transaction_types import TransactionType


def throughput(measurement: Measurement, totals: FleetTotals, minimum: float) -> Throughput:
    seconds, total = measurement.measured_s, measurement.overall()

    def rate(count: int) -> float:
        return count / seconds if seconds else 0.0

    return Throughput(
        elapsed_seconds=seconds,
        executed_statement_count=total.statements,
        statement_qps=rate(total.statements),
        required_min_qps=minimum,
        blocked_statement_count=totals.statuses["blocked"],
        transactions_per_second=rate(total.count),
        trade_results_per_second=rate(measurement.by_type[TransactionType.TRADE_RESULT].count),
        server_statement_count=None,
        server_statement_count_reason="the server's counters could not be read, or were reset",
    )


def latency_of(histogram: Histogram) -> Latency:
    if not histogram.parts:
        reason = "no such transaction ended in the window"
        return Latency(p50=None, p90=None, p95=None, p99=None, p999=None, max=None, reason=reason)
    p50, p90, p95, p99, p999 = map(histogram.percentile_ms, (50, 90, 95, 99, 99.9))
    return Latency(p50=p50, p90=p90, p95=p95, p99=p99, p999=p999, max=histogram.max_us / 1000)


def transaction_figures(tally: TransactionTally, is_open_loop: bool) -> TransactionFigures:
    return TransactionFigures(
        count=tally.count,
        statements=tally.statements,
        retries=tally.retries,
        errors=tally.errors,
        latency_ms=latency_of(tally.latency),
        service_time_ms=latency_of(tally.service if is_open_loop else tally.latency),
    )


def open_loop(window: WindowState, totals: FleetTotals, rate: float) -> OpenLoop:
    measurement = window.measurement
    paced = [x for x in stretches_of(window.record, measurement.measured_s) if not x.paused]
    return OpenLoop(
        rate=rate,
        offered=round(sum((each.rate or rate) * each.seconds for each in paced)),
        completed=sum(measurement.by_type[kind].count for kind in window.plan.mix.kinds),
        dropped=totals.counters[WorkloadCounter.TOKENS_DROPPED].low,
    )


def outcomes(measurement: Measurement, totals: FleetTotals) -> Outcomes:
    statuses, counters = totals.statuses, totals.counters
    cancelled = counters[WorkloadCounter.RESULTS_CANCELLED].low
    sold = cancelled + counters[WorkloadCounter.SELLS_FILLED].low
    inside = sum(tally.count for tally in measurement.by_type.values())
    return Outcomes(
        completed=inside + sum(measurement.outside.values()),
        outside_window=dict(measurement.outside),
        errors=statuses["error"] + statuses["wrong_answer"],
        wrong_answers=statuses["wrong_answer"],
        reconnects=totals.reconnects,
        planned_reconnects=totals.planned_reconnects,
        stale_reads=sum(each.stale_reads for each in totals.addresses.values()),
        blocked=statuses["blocked"],
        unknown=statuses["unknown"],
        abandoned=statuses["abandoned"],
        problems=dict(totals.problems.most_common()),
        sells_cancelled_share=cancelled / max(1, sold),
    )


def stretches(window: WindowState) -> list[Stretch]:
    measurement = window.measurement
    found = stretches_of(window.record, measurement.measured_s) if measurement.stretches else []
    return [
        evolve(
            each,
            statement_qps=tally.statements / each.seconds,
            transactions_per_second=tally.transactions / each.seconds,
            errors=tally.errors,
            latency_ms=latency_of(tally.latency),
        )
        for each in found
        for tally in [measurement.stretches[each.second]]
    ]


def worker_figures(
    assignment: WorkerAssignment, window: WindowState, totals: FleetTotals
) -> WorkerFigures:
    member, share = assignment.member, assignment.measured_share
    load = window.measurement.loads.get(member.id, WorkerLoad())
    trips = from_text(assignment.timings, Timings).round_trips if assignment.timings else None

    def share_of(seconds: float) -> float:
        return round(seconds / (load.seconds or 1), 4)

    return WorkerFigures(
        member.id,
        member.host,
        member.pid,
        lost=member.id in totals.lost_workers,
        customer_sessions=share.customer_sessions,
        market_sessions=share.market_sessions,
        tokens=totals.by_worker[member.id].counters.get(WorkloadCounter.TOKENS_CONSUMED, 0),
        memory_bytes=member.memory_bytes,
        seconds=load.seconds,
        transactions=load.transactions,
        cpu_seconds=round(load.cpu_s, 3),
        cpu_share=share_of(load.cpu_s),
        lag_share=share_of(load.lag_s),
        lease_wait_share=share_of(load.lease_wait_s),
        held_back_share=share_of(load.held_s),
        holding_back_share=share_of(window.assignments.balance.held_others_s.get(member.id, 0)),
        round_trip_ms=trips.percentile_ms(50) if trips else None,
        latency_ms=latency_of(load.latency),
        errors=load.errors,
        host_cores=member.cores,
        host_cpu_share=share_of(load.host_cpu_s) if load.seconds else None,
    )
