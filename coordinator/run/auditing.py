"""Audits a window that has closed out, and bears with a server that goes away meanwhile."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import MySQLdb

from coordinator.attempt.environment import Environment
from coordinator.audit.durability import CommitLog, find_lost, nothing_lost
from coordinator.audit.history import history_evidence
from coordinator.audit.load import audit_load
from coordinator.audit.run import audit_run
from coordinator.audit.snapshot import Snapshot
from coordinator.evidence.values import CheckResult
from coordinator.run.result import RunAudit
from coordinator.run.totals import FleetTotals
from coordinator.run.window_state import WindowState
from coordinator.targets.target import Target
from shared.base.clock import monotonic
from shared.db.connections import error_number, error_text
from shared.protocol.leases import LeaseKind

AUDIT_PATIENCE_S = 60.0
_PAUSE_S = 1.0

Result = TypeVar("Result")


def audit_whole_world(env: Environment, target: Target) -> list[CheckResult]:
    manifest = env.attempt.manifest
    if load := env.attempt.load():
        rows = {name: table.rows for name, table in load.tables.items()}
    else:
        assert manifest.attached, "a run is refused until prepare has passed"
        rows = {name: table.rows for name, table in manifest.plan.tables.items()}
        rows |= manifest.attached.rows
    env.console.say("Auditing the whole world.")
    with env.console.progress("audit", sum(rows.values()), "rows") as bar:
        return audit_load(target, env.attempt.world, rows, bar.advance, evolved=True)


def audit_window(
    target: Target, window: WindowState, totals: FleetTotals, before: Snapshot, commits: CommitLog
) -> tuple[RunAudit, Snapshot]:
    """Also the totals that the window left."""
    plan, first_id = window.plan, window.plan.first_trade_id
    stripes = plan.stripes.ids_below(window.record.next_start[LeaseKind.TRADE_IDS])
    ranges = [(ids.start, ids.stop) for ids in stripes]
    checks, after = audit_run(
        target, plan.world, before, ranges, totals.counters, first_id, len(totals.by_worker)
    )
    exact = all(bound.low == bound.high for bound in totals.counters.values())
    if exact and all(check.passed for check in checks):
        durability = nothing_lost(commits)  # The tallies have accounted for every one.
    else:
        with target.connect() as connection:
            durability = find_lost(connection, commits)
    return RunAudit(checks, history_evidence(target, ranges), durability), after


def merged_checks(first: Iterable[CheckResult], second: Iterable[CheckResult]) -> list[CheckResult]:
    """Each name once. A check that both audits make passes only if it does in both."""
    found = {check.name: check for check in first}
    for check in second:
        if check.name not in found or not check.passed:
            found[check.name] = check
    return list(found.values())


def patiently(audit: Callable[[], Result], env: Environment) -> Result | str:
    """In place of the result, a sentence if the server stays away for too long."""
    failing_since_s = None
    while True:
        began_s = monotonic()
        try:
            return audit()
        except MySQLdb.Error as error:
            if env.interrupts.seen.is_set():
                raise
            problem = f"error {error_number(error)}: {error_text(error)}"
        if failing_since_s is None:
            failing_since_s = monotonic()
            env.console.say(f"The audit met {problem}. Trying again for {AUDIT_PATIENCE_S:g} s.")
        elif began_s - failing_since_s >= AUDIT_PATIENCE_S:
            return f"{problem}, and still so after {AUDIT_PATIENCE_S:g} s."
        time.sleep(_PAUSE_S)
