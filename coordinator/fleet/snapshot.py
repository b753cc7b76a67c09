"""Takes the snapshot that monitors see."""

from collections import Counter
from collections.abc import Mapping

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.evidence.files import FORMAT_VERSION
from coordinator.evidence.snapshot import (
    BarView,
    FleetSnapshot,
    LeaseView,
    StepView,
    WindowView,
    WorkerView,
)
from coordinator.fleet.ledger import Ledger
from coordinator.fleet.server import FleetServer, WorkerInfo
from shared.base.clock import monotonic

FORGET_AFTER_S = 60  # A worker that is gone stays in view for this long.
MOST_FINDINGS = 50
WORKER_STATES = ("live", "expelled", "fenced", "left", "dismissed")


def take_snapshot(
    server: FleetServer,
    env: Environment,
    run: str | None,
    dropped: Mapping[str, int],
    last_window: WindowView | None,
) -> FleetSnapshot:
    now_s, ledger, console = monotonic(), server.ledger, env.console
    states = Counter(member.state for member in server.members.values())
    return FleetSnapshot(
        format_version=FORMAT_VERSION,
        name=env.attempt.name,
        attempt_id=env.attempt.id,
        stage=server.stage,
        run=run,
        at_s=server.journal.at_s(now_s),
        lease_ttl_s=ledger.ttl_s,
        # What the stage's own terminal shows is all that moves while no lease is out.
        message=console.last_line,
        steps=[StepView(name, seconds) for name, seconds in console.steps.items()],
        progress=_bars(console),
        worker_counts={state: states[state] for state in WORKER_STATES},
        workers=[
            _worker(member, now_s)
            for member in server.members.values()
            if member.id in ledger.held or now_s - member.heard_s < FORGET_AFTER_S
        ],
        leases=_leases(ledger, now_s),
        events=list(server.journal.recent),
        dropped_messages=dict(dropped),
        tasks=server.activity.tasks_view(),
        window=server.activity.window_view(),
        last_window=last_window,
        findings=[*env.findings.all, *env.findings.under_way][-MOST_FINDINGS:],
    )


def _bars(console: Console) -> list[BarView]:
    return [
        BarView(
            label=bar.description,
            done=bar.completed,
            total=max(bar.total or 0, bar.completed),
            unit=bar.fields["unit"],
            elapsed_s=round(bar.elapsed or 0, 1),
            stage_left_s=bar.fields.get("stage_left_s"),
        )
        for bar in console.bars.tasks
    ]


def _leases(ledger: Ledger, now_s: float) -> list[LeaseView]:
    return [
        LeaseView(
            kind=lease.kind,
            start=lease.start,
            stop=lease.stop,
            holder=worker,
            epoch=lease.epoch,
            seconds_left=round(max(0, ledger.deadlines.get(worker, now_s) - now_s), 1),
        )
        for worker, leases in ledger.held.items()
        for lease in leases.values()
    ]


def _worker(member: WorkerInfo, now_s: float) -> WorkerView:
    return WorkerView(
        member.id,
        member.host,
        member.pid,
        state=member.state,
        cpu_percent=round(member.cpu_percent, 1),
        memory_bytes=member.memory_bytes,
        sessions=member.sessions,
        last_heard_s=round(now_s - member.heard_s, 1),
    )
