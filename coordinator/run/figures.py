"""The measured figures of a window, in the receipt's shape."""

from typing import Any

from coordinator.run.measurement import Measurement, Strain
from coordinator.run.samples import Samples
from coordinator.run.totals import FleetTotals
from shared.facts import Fact
from shared.tallies import FamilyTally
from shared.workload.deck import WEIGHTS
from shared.workload.families import Family

# Past any of these shares of the window, a worker, and not the database, may set the pace.
CPU_LIMIT = 0.85
LAG_LIMIT = 0.2
LEASE_WAIT_LIMIT = 0.05


def throughput(
    measurement: Measurement, totals: FleetTotals, samples: Samples, seconds: float, minimum: float
) -> dict[str, Any]:
    families = measurement.families
    statements = sum(tally.statements for tally in families.values())
    by_server = samples.server_statements
    return {
        "elapsed_seconds": seconds,
        "executed_statement_count": statements,
        "statement_qps": statements / seconds,
        "required_min_qps": minimum,
        "blocked_statement_count": totals.endings["blocked"],
        "transactions_per_second": sum(tally.count for tally in families.values()) / seconds,
        "trade_results_per_second": families[Family.TRADE_RESULT].count / seconds,
        "server_statement_count": by_server,
        "server_statement_count_reason": (
            "the server's counters could not be read, or were reset" if by_server is None else None
        ),
    }


def family_figures(tally: FamilyTally, open_loop: bool) -> dict[str, Any]:
    return {
        "count": tally.count,
        "statements": tally.statements,
        "retries": tally.retries,
        "errors": tally.errors,
        "latency_ms": tally.latency.summary_ms(),
        "service_time_ms": (tally.service if open_loop else tally.latency).summary_ms(),
    }


def all_families(measurement: Measurement) -> FamilyTally:
    total = FamilyTally()
    for tally in measurement.families.values():
        total.add(tally)
    return total


def open_loop(
    measurement: Measurement, totals: FleetTotals, rate: float, seconds: float
) -> dict[str, Any]:
    return {
        "rate": rate,
        "offered": round(rate * seconds),
        "completed": sum(measurement.families[family].count for family in WEIGHTS),
        "dropped": totals.facts[Fact.TOKENS_DROPPED].low,
    }


def strain_figures(strain: Strain) -> dict[str, Any]:
    seconds = strain.seconds or 1
    return {
        "seconds": strain.seconds,
        "transactions": strain.transactions,
        "cpu_seconds": round(strain.cpu_s, 3),
        "cpu_share": round(strain.cpu_s / seconds, 4),
        "lag_share": round(strain.lag_s / seconds, 4),
        "lease_wait_share": round(strain.lease_wait_s / seconds, 4),
        "held_back_share": round(strain.held_s / seconds, 4),
    }


def driver(measurement: Measurement, samples: Samples) -> dict[str, Any]:
    reasons = []
    for worker, strain in measurement.strains.items():
        shares = strain_figures(strain)
        for key, limit, finding in (
            ("cpu_share", CPU_LIMIT, "{} used {:.0%} of a core."),
            ("lag_share", LAG_LIMIT, "The event loop of {} ran late for {:.0%} of the time."),
            ("lease_wait_share", LEASE_WAIT_LIMIT, "{} waited for leases {:.0%} of the time."),
        ):
            if shares[key] > limit:
                reasons.append(finding.format(worker, shares[key]))
    workers_s = sum(strain.cpu_s for strain in measurement.strains.values())
    return {
        "cpu_seconds": round(workers_s + samples.coordinator_cpu_s, 3),
        "coordinator_cpu_seconds": round(samples.coordinator_cpu_s, 3),
        "saturated": bool(reasons),
        "reasons": reasons,
    }
