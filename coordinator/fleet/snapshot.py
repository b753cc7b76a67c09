"""The fleet at one moment, as monitors see it."""

from collections import Counter
from collections.abc import Mapping
from time import monotonic
from typing import Any

from coordinator.console import Console
from coordinator.fleet.hub import Hub, Member
from coordinator.fleet.journal import FORMAT_VERSION
from coordinator.stages.stage import Context

FORGET_AFTER_S = 60  # A worker that is gone stays in view for this long.
WORKER_STATES = ("live", "expelled", "fenced", "left", "dismissed")


def take_snapshot(hub: Hub, context: Context, dropped: Mapping[str, int]) -> dict[str, Any]:
    now_s = monotonic()
    ledger = hub.ledger
    shown = [
        member
        for member in hub.members.values()
        if member.id in ledger.held or now_s - member.heard_s < FORGET_AFTER_S
    ]
    states = Counter(member.state for member in hub.members.values())
    return {
        "format_version": FORMAT_VERSION,
        "name": context.attempt.name,
        "attempt_id": context.attempt.id,
        "stage": hub.stage,
        "run": context.folder.name if hub.stage == "run" else None,
        "at_s": hub.journal.at_s(now_s),
        "lease_ttl_s": ledger.ttl_s,
        **_stage_progress(context.console),
        "worker_counts": {state: states[state] for state in WORKER_STATES},
        "workers": [_worker(member, now_s) for member in shown],
        "leases": [
            {
                "kind": lease.kind,
                "start": lease.start,
                "stop": lease.stop,
                "holder": worker,
                "epoch": lease.epoch,
                "seconds_left": round(max(0, ledger.deadlines.get(worker, now_s) - now_s), 1),
            }
            for worker, leases in ledger.held.items()
            for lease in leases.values()
        ],
        "events": list(hub.journal.recent),
        "dropped_messages": dict(dropped),
        "tasks": None,
        "window": None,
        **hub.activity.view(),
    }


def _stage_progress(console: Console) -> dict[str, Any]:
    """What the stage's own terminal shows, which is all that moves while no lease is out."""
    return {
        "message": console.last_line,
        "steps": [{"name": name, "seconds": seconds} for name, seconds in console.steps.items()],
        "progress": [
            {
                "label": bar.description,
                "done": bar.completed,
                "total": max(bar.total or 0, bar.completed),
                "unit": bar.fields["unit"],
                "elapsed_s": round(bar.elapsed or 0, 1),
            }
            for bar in console.bars.tasks
        ],
    }


def _worker(member: Member, now_s: float) -> dict[str, Any]:
    return {
        "id": member.id,
        "host": member.host,
        "pid": member.pid,
        "state": member.state,
        "cpu_percent": round(member.cpu_percent, 1),
        "memory_bytes": member.memory_bytes,
        "sessions": member.sessions,
        "last_heard_s": round(now_s - member.heard_s, 1),
    }
