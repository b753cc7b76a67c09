"""Audits a window that has closed out, and bears with a server that goes away meanwhile."""

import math
from collections.abc import Callable, Iterable
from threading import Event
from typing import TypeVar

from coordinator.attempt.console import Console
from coordinator.attempt.folder import Attempt
from coordinator.audit.history import history_evidence
from coordinator.audit.load import audit_shown
from coordinator.audit.run import audit_run
from coordinator.audit.snapshot import Snapshot
from coordinator.evidence.values import CheckResult
from coordinator.run.result import RunAudit
from coordinator.run.tallies.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.base.waiting import polls
from shared.db.errors import DbError
from shared.protocol.leases import LeaseKind

AUDIT_PATIENCE_S = 60.0
_PAUSE_S = 1.0

Result = TypeVar("Result")


def audit_whole_world(attempt: Attempt, target: Target, console: Console) -> list[CheckResult]:
    manifest = attempt.manifest
    if load := attempt.load():
        rows = {name: table.rows for name, table in load.tables.items()}
    else:
        assert manifest.attached, "a run is refused until prepare has passed"
        rows = {name: table.rows for name, table in manifest.plan.tables.items()}
        rows |= manifest.attached.rows
    console.say("Auditing the whole world.")
    return audit_shown(target, attempt.world, rows, console, evolved=True)


def audit_window(
    target: Target, window: WindowState, totals: FleetTotals, before: Snapshot
) -> tuple[RunAudit, Snapshot]:
    """Also the totals that the window left."""
    plan, first_id = window.plan, window.plan.first_trade_id
    stripes = plan.stripes.ids_below(window.record.next_start[LeaseKind.TRADE_IDS])
    ranges = [(ids.start, ids.stop) for ids in stripes]
    checks, after = audit_run(
        target, plan.world, before, ranges, totals.counters, first_id, len(totals.by_worker)
    )
    return RunAudit(checks, history_evidence(target, ranges)), after


def merged_checks(first: Iterable[CheckResult], second: Iterable[CheckResult]) -> list[CheckResult]:
    """Each name once. A check that both audits make passes only if it does in both."""
    found = {check.name: check for check in first}
    for check in second:
        if check.name not in found or not check.passed:
            found[check.name] = check
    return list(found.values())


def patiently(audit: Callable[[], Result], console: Console, interrupted: Event) -> Result | str:
    """In place of the result, a sentence if the server stays away for too long."""
    failing_since_s = None
    for _ in polls(math.inf, _PAUSE_S):
        began_s = monotonic()
        try:
            return audit()
        except DbError as error:
            if interrupted.is_set():
                raise
            problem = error.numbered
        if failing_since_s is None:
            failing_since_s = monotonic()
            console.say(
                f"Waiting for the server, for up to {AUDIT_PATIENCE_S:g} s. "
                f"The audit met {problem}."
            )
        elif began_s - failing_since_s >= AUDIT_PATIENCE_S:
            break
    return f"{problem}, and still so after {AUDIT_PATIENCE_S:g} s."
