"""The fleet at one moment, as monitors see it."""

from collections.abc import Mapping
from time import monotonic
from typing import Any

from coordinator.fleet.hub import Hub, Member
from coordinator.fleet.journal import FORMAT_VERSION

FORGET_AFTER_S = 60  # A worker that is gone stays in view for this long.


def take_snapshot(hub: Hub, name: str, dropped: Mapping[str, int]) -> dict[str, Any]:
    now_s = monotonic()
    ledger = hub.ledger
    shown = [
        member
        for member in hub.members.values()
        if member.id in ledger.held or now_s - member.heard_s < FORGET_AFTER_S
    ]
    return {
        "format_version": FORMAT_VERSION,
        "name": name,
        "stage": hub.stage,
        "at_s": hub.journal.at_s(now_s),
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
