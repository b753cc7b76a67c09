"""A window under way, as monitors see it."""

from typing import TYPE_CHECKING, Any

from attrs import asdict

from coordinator.fleet.ledger import What
from shared.latency import Histogram
from shared.leases import LeaseKind
from shared.window import Phase

if TYPE_CHECKING:
    from coordinator.run.window import Window

SECONDS_SHOWN = 120


def window_view(window: "Window") -> dict[str, Any]:
    plan, measurement = window.plan, window.measurement
    elapsed_s = max(0.0, window.elapsed_s() or 0.0)
    phase = window.phase.name.lower()
    if window.phase is Phase.PRESSURE:
        phase = "warmup" if elapsed_s < plan.warmup_s else "measure"
    statuses = [seat.status for seat in window.seats.active()]
    return {
        "number": plan.number,
        "phase": phase,
        "elapsed_s": round(elapsed_s, 1),
        "warmup_s": plan.warmup_s,
        "duration_s": plan.duration_s,
        "concurrency": window.concurrency,
        "mee": {
            "backlog": sum(status.backlog for status in statuses),
            "overdue_s": round(max((status.overdue_s for status in statuses), default=0), 2),
            "holding_back": window.hold,
            "orders_routed": window.seats.orders_routed,
        },
        "dm": {
            "next_step": window.record.next_start[LeaseKind.DM_STEP],
            "acknowledged": len(window.record.dm_acknowledged),
        },
        "down": sorted(window.outages.down),
        "lost_workers": [
            {"worker": event["worker"], "second": event["second"]}
            for event in window.events
            if event["event"] == What.EXPELLED
        ],
        "measured": {
            family: {
                "count": tally.count,
                "statements": tally.statements,
                "retries": tally.retries,
                "errors": tally.errors,
                "p50_ms": tally.latency.percentile_ms(50),
                "p99_ms": tally.latency.percentile_ms(99),
            }
            for family, tally in measurement.families.items()
        },
        "overall": _overall(window),
        "seconds": [
            asdict(second, filter=lambda field, _: field.name != "counts")
            | {"transactions": second.transactions}
            for second in measurement.complete[-SECONDS_SHOWN:]
        ],
    }


def _overall(window: "Window") -> dict[str, Any] | None:
    """The figures of a second, for the whole measured window, once that has been reported."""
    plan, complete = window.plan, window.measurement.complete
    if window.failures or not complete or complete[-1].second < plan.seconds - 1:
        return None
    tallies, latency = window.measurement.families.values(), Histogram()
    for tally in tallies:
        latency.add(tally.latency)
    return {
        "statements": sum(tally.statements for tally in tallies) / plan.duration_s,
        "transactions": sum(tally.count for tally in tallies) / plan.duration_s,
        "p50_ms": latency.percentile_ms(50),
        "p99_ms": latency.percentile_ms(99),
        "max_ms": latency.percentile_ms(100),
    }
