"""A window's result, as a pure function of its seconds so far and of its audit, if any."""

import socket
from collections.abc import Mapping
from typing import Literal

from attrs import evolve, frozen

from coordinator.analysis.journal.causality import judge_causality
from coordinator.analysis.profile_evidence import observed_profile
from coordinator.analysis.verdict.departures import departures_of
from coordinator.analysis.verdict.driver import judge_driver
from coordinator.analysis.verdict.gaps import StallFinder, with_throughput_back
from coordinator.analysis.verdict.rules import findings_of
from coordinator.analysis.verdict.steadiness import steadiness
from coordinator.evidence.conditions import WindowSchema
from coordinator.evidence.load import Restore
from coordinator.evidence.values import CheckResult
from coordinator.evidence.window import (
    Closeout,
    Deployment,
    EndedLate,
    LeaseSummary,
    Recovery,
    Server,
    StartCheck,
    TradeHistories,
    Unanswered,
    WindowResult,
)
from coordinator.run import figures
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.scenario.model import PressureSettings
from shared.base.finding_codes import Code
from shared.protocol.leases import LeaseKind
from shared.protocol.tallies import Silence
from shared.protocol.window import WindowPlan
from shared.workload.deck import judge_mix

MOST_UNANSWERED = 20


@frozen(kw_only=True)
class Circumstances:
    """What a result states, but neither the workers nor a part report."""

    restore: Restore | None
    recovery: Recovery | None
    start_check: StartCheck
    schema: WindowSchema | None
    audit_scope: Literal["run", "full"]
    server: Server
    required_qps: float


@frozen
class RunAudit:
    checks: list[CheckResult]
    history: TradeHistories


def window_result(
    window: WindowState,
    totals: FleetTotals,
    given: Circumstances,
    audit: RunAudit | str | None,
    dropped_messages: Mapping[str, int],
) -> WindowResult:
    """The window ends where its complete seconds do, whether or not that was the plan.

    In place of the audit there may be a sentence that says why it could not be done.
    """
    audit, audit_problem = (None, audit) if isinstance(audit, str) else (audit, None)
    plan, start, measurement = window.plan, window.start, window.measurement
    counts = {kind: tally.count for kind, tally in measurement.by_type.items()}
    workers = [
        figures.worker_figures(each, window, totals) for each in window.assignments.all.values()
    ]
    whole_seconds = [
        x for x in measurement.complete if -plan.warmup_s <= x.second <= plan.duration_s - 1
    ]
    late, stretches = measurement.late, figures.stretches(window)
    statements = [each.statements for each in measurement.measured]
    evidence = totals.query_evidence(plan.types)
    closeout = _closeout(window, totals, audit, evidence["trade_cleanup.f1.submitted"].rows)
    return WindowResult(
        window=plan.number,
        concurrency=start.concurrency,
        warmup_seconds=plan.warmup_s,
        restored=given.restore is not None,
        restore=given.restore,
        recovery=given.recovery,
        evolved=bool(start.earlier_windows),
        earlier_windows=start.earlier_windows,
        server=given.server,
        throughput=figures.throughput(measurement, totals, given.required_qps),
        all_transactions=figures.transaction_figures(measurement.overall(), plan.open_loop),
        transactions={
            kind: figures.transaction_figures(tally, plan.open_loop)
            for kind, tally in measurement.by_type.items()
        },
        open_loop=figures.open_loop(window, totals, start.rate) if start.rate else None,
        outcomes=figures.outcomes(measurement, totals),
        driver=judge_driver(workers, 0.0),
        deck=plan.mix.weights,
        mix=judge_mix(plan.mix, totals.observed.by_type if plan.open_loop else counts),
        workload_profile=observed_profile(plan.profile, plan.world, plan.mix, totals.observed),
        outages=[with_throughput_back(each, whole_seconds) for each in window.outages.results()],
        query_evidence=evidence,
        workers=workers,
        topology=_deployment(window),
        leases=_leases(window, totals, dropped_messages),
        temporal_closeout=evolve(closeout, audit_problem=audit_problem),
        audit=audit.checks if audit else [],
        partial=measurement.measured_s < (plan.duration_s if start.manual else window.planned_s),
        start_check=given.start_check,
        audit_scope=given.audit_scope,
        stalls=StallFinder(measurement.measured).stalls(),
        steady=steadiness(statements, measurement.measured_s, stretches),
        ended_late=EndedLate(late.count(), late.percentile_ms(100)),
        unanswered=[_unanswered(each, plan) for each in totals.silences[:MOST_UNANSWERED]],
        stretches=stretches,
        think_time_seconds=plan.think_time_s,
        schema=given.schema,
    )


def judged(result: WindowResult, window: WindowState, pressure: PressureSettings) -> WindowResult:
    """With its departures and its findings, once every part has contributed."""
    departures = departures_of(result, pressure)
    result = evolve(result, standard=not departures, departures=departures)
    # Of a window that never began, there is only one thing to say.
    derived = [x for x in findings_of(result) if window.zero_s or x.severity == "note"]
    found = [*window.failures, *derived]
    found.sort(key=lambda each: each.code == Code.STOPPED_EARLY)  # Its cause comes first.
    return evolve(result, findings=found)


def _unanswered(silence: Silence, plan: WindowPlan) -> Unanswered:
    return Unanswered(
        endpoint=silence.endpoint,
        statements=list(silence.statements),
        second=round(silence.sent_s - plan.warmup_s, 3),
        seconds=round(silence.waited_s, 1),
    )


def _deployment(window: WindowState) -> Deployment:
    members = [each.member for each in window.assignments.all.values()]
    sessions = window.plan.sessions
    prepared_form = sessions.topology.kind.facts.prepared_form if sessions.tuned else "SQL PREPARE"
    return Deployment(
        coordinator_host=socket.gethostname(),
        workers=len(members),
        local_workers=sum(member.local for member in members),
        worker_hosts=sorted({member.host for member in members}),
        front_ends=[endpoint.address for endpoint in sessions.topology.without_replicas.endpoints],
        standbys=[endpoint.address for endpoint in sessions.topology.standbys],
        replicas=[endpoint.address for endpoint in sessions.topology.replicas],
        mee_shards=window.plan.shards,
        transport="tuned" if sessions.tuned else "plain",
        tls=next((each.tls for each in sessions.topology.endpoints if each.tls != "off"), "off"),
        batch_statements=sessions.batch_statements,
        prepared_statements=sessions.prepared,
        statement_form=prepared_form if sessions.prepared else "text",
        variables=sessions.all_variables,
        isolation={each.name: each.isolation.value for each in window.plan.types},
        index_hints=sessions.index_hints,
    )


def _leases(window: WindowState, totals: FleetTotals, dropped: Mapping[str, int]) -> LeaseSummary:
    record = window.record
    return LeaseSummary(
        ttl_seconds=window.lease_ttl_s,
        first_token=window.start.first_token,
        first_trade_id=window.plan.first_trade_id,
        trade_id_stripes=window.plan.trade_id_stripes,
        next_trade_id=record.next_start[LeaseKind.TRADE_IDS],
        kinds={kind.value: evolve(each) for kind, each in record.accounts.items() if each.leases},
        lost_workers=totals.lost_workers,
        events=list(window.events),
        problems=window.journal.replay.problems[:10],
        dropped_messages=dict(dropped),
    )


def _closeout(
    window: WindowState, totals: FleetTotals, audit: RunAudit | None, submitted: int
) -> Closeout:
    record = window.record
    return Closeout(
        complete=window.closed_out,
        origin_ms=window.plan.origin_ms,
        phases=dict(record.phases),
        dm_steps=list(record.dm_acknowledged),
        submitted_after_drain=submitted,
        facts={counter.value: bound for counter, bound in totals.counters.items()},
        history=audit.history if audit else None,
        rules=judge_causality(record, totals.counters, audit.history) if audit else [],
    )
