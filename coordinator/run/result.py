"""Audits a finished window, and puts all that it showed into the receipt's shape."""

import socket
from typing import Any

from attrs import asdict

from coordinator.audit.history import history_evidence
from coordinator.audit.run import audit_run
from coordinator.audit.snapshot import Snapshot
from coordinator.fleet.fleet import Fleet
from coordinator.run import figures
from coordinator.run.causality import judge_causality
from coordinator.run.measurement import Strain
from coordinator.run.samples import Samples
from coordinator.run.totals import FleetTotals
from coordinator.run.verdict import required_qps
from coordinator.run.window import Window
from coordinator.targets.target import Target
from shared.facts import Fact
from shared.leases import LeaseKind
from shared.scenario.model import PressureSettings
from shared.session_settings import resolve
from shared.workload.deck import judge_mix
from shared.workload.profiles import profile_block


def measured(
    window: Window, totals: FleetTotals, samples: Samples, pressure: PressureSettings
) -> dict[str, Any]:
    plan, measurement, endings = window.plan, window.measurement, totals.endings
    minimum = required_qps(pressure, plan.world)
    overall = figures.all_families(measurement)
    counts = {family: tally.count for family, tally in measurement.families.items()}
    cancelled, filled = totals.facts[Fact.RESULTS_CANCELLED], totals.facts[Fact.SELLS_FILLED]
    return {
        "window": plan.number,
        "concurrency": pressure.concurrency,
        "warmup_seconds": plan.warmup_s,
        "throughput": figures.throughput(measurement, totals, samples, plan.duration_s, minimum),
        "all_transactions": figures.family_figures(overall, plan.open_loop),
        "transactions": {
            family.value: figures.family_figures(tally, plan.open_loop)
            for family, tally in measurement.families.items()
        },
        "open_loop": pressure.rate
        and figures.open_loop(measurement, totals, pressure.rate, plan.duration_s),
        "outcomes": {
            "completed": overall.count + sum(measurement.outside.values()),
            "outside_window": {family.value: n for family, n in measurement.outside.items()},
            "errors": endings["error"],
            **{ending: endings[ending] for ending in ("blocked", "unknown", "abandoned")},
            "problems": dict(totals.problems.most_common()),
            "sells_cancelled_share": cancelled.low / max(1, cancelled.low + filled.low),
        },
        "driver": figures.driver(measurement, samples),
        "mix": [asdict(share) for share in judge_mix(counts)],
        "workload_profile": profile_block(plan.profile, plan.world, totals.observed),
        "outages": window.outages.all,
        "query_evidence": totals.query_evidence,
    }


def fleet_evidence(window: Window, totals: FleetTotals, fleet: Fleet) -> dict[str, Any]:
    seats, sessions = window.seats.all, window.plan.sessions
    members = [seat.member for seat in seats.values()]
    return {
        "workers": [
            {
                "id": member.id,
                "host": member.host,
                "pid": member.pid,
                "lost": member.id in totals.lost_workers,
                "customer_sessions": seats[member.id].measured_share.customer_sessions,
                "market_sessions": seats[member.id].measured_share.market_sessions,
                "tokens": totals.by_worker[member.id].facts.get(Fact.TOKENS_CONSUMED, 0),
                "memory_bytes": member.memory_bytes,
                **figures.strain_figures(window.measurement.strains.get(member.id, Strain())),
            }
            for member in members
        ],
        "topology": {
            "coordinator_host": socket.gethostname(),
            "workers": len(members),
            "local_workers": sum(member.local for member in members),
            "worker_hosts": sorted({member.host for member in members}),
            "front_ends": [endpoint.address for endpoint in sessions.endpoints],
            "mee_shards": window.plan.shards,
            **resolve(sessions),
        },
        "leases": {
            "ttl_seconds": fleet.hub.ledger.ttl_s,
            "first_token": window.record.opened["first_token"],
            "first_trade_id": window.plan.first_trade_id,
            "next_trade_id": window.record.next_start[LeaseKind.TRADE_IDS],
            "kinds": {k.value: asdict(a) for k, a in window.record.accounts.items() if a.leases},
            "lost_workers": totals.lost_workers,
            "events": window.events,
            "problems": fleet.hub.journal.replay.problems[:10],
            "dropped_messages": dict(fleet.doors.dropped),
        },
    }


def audited(
    window: Window, totals: FleetTotals, target: Target, snapshot: Snapshot
) -> dict[str, Any]:
    plan, record = window.plan, window.record
    closeout = {
        "complete": window.closed_out,
        "origin_ms": plan.origin_ms,
        "phases": record.phases,
        "dm_steps": record.dm_acknowledged,
        "submitted_after_drain": totals.query_evidence["trade_cleanup.f1.submitted"]["rows"],
        "facts": {fact.value: asdict(bound) for fact, bound in totals.facts.items()},
        "history": None,
        "rules": [],
    }
    if not window.closed_out:
        return {"temporal_closeout": closeout, "audit": []}
    ranges = [(plan.first_trade_id, record.next_start[LeaseKind.TRADE_IDS])]
    tickers = len(totals.by_worker)
    checks = audit_run(
        target, plan.world, snapshot, ranges, totals.facts, plan.first_trade_id, tickers
    )
    closeout["history"] = history = history_evidence(target, ranges)
    closeout["rules"] = [asdict(rule) for rule in judge_causality(record, totals.facts, history)]
    return {"temporal_closeout": closeout, "audit": [asdict(check) for check in checks]}
