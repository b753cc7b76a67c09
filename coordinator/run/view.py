"""A window under way, for monitors and for the progress line."""

from typing import TYPE_CHECKING, Any

from attrs import asdict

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
        "measured": {
            family: {
                "count": tally.count,
                "statements": tally.statements,
                "retries": tally.retries,
                "errors": tally.errors,
            }
            for family, tally in measurement.families.items()
        },
        "seconds": [
            asdict(second, filter=lambda field, _: field.name != "counts")
            | {"transactions": second.transactions}
            for second in measurement.complete[-SECONDS_SHOWN:]
        ],
    }
