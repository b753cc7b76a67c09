"""Draws the live page, with the report's own styles and figures."""

from collections import defaultdict
from typing import NamedTuple, get_args

import jinja2

from coordinator.evidence.findings import Finding
from coordinator.evidence.observation import ServerSecond
from coordinator.evidence.snapshot import FleetSnapshot, LeaseView
from coordinator.monitor import words
from coordinator.monitor.terminal import tables
from coordinator.monitor.web.chart import chart_of, marks_in_view
from coordinator.monitor.web.history import History
from coordinator.monitor.web.status import late_s, status_of
from coordinator.report import formats
from coordinator.report.cautions import title_of
from coordinator.report.page import templates
from shared.base.finding_codes import Severity


class Subject(NamedTuple):
    name: str
    stage: str
    run: str | None


class LeaseRow(NamedTuple):
    kind: str
    held: int
    holders: int
    at_risk: int
    least_left_s: float


class Page:
    def __init__(self) -> None:
        self._files = templates(jinja2.PackageLoader("coordinator.monitor.web", "files"))

    def file(self, name: str) -> str:
        return self._files.get_template(name).render()

    def draw(self, history: History) -> str:
        snapshot, window = history.snapshot, history.window
        return self._files.get_template("live.html").render(
            snapshot=snapshot,
            subject=_subject(history),
            steps=_steps(history),
            is_live=history.absence is None,
            status=status_of(history),
            window=window and window.view,
            chart=window and chart_of(window),
            marks=window and marks_in_view(window),
            findings=_findings(history),
            server=_server_rows(window.view.servers) if window else {},
            leases=_lease_rows(snapshot) if snapshot else [],
            lines=list(history.lines),
            late_s=late_s,
            title_of=title_of,
            tables=tables,
            clock=words.clock,
        )


def _subject(history: History) -> Subject | None:
    if ending := history.ending:
        return Subject(ending.receipt.name, ending.receipt.stage, ending.run)
    snapshot = history.snapshot
    return Subject(snapshot.name, snapshot.stage, snapshot.run) if snapshot else None


def _steps(history: History) -> dict[str, str]:
    """The last snapshot of a stage comes before its end, so its receipt knows better."""
    snapshot, ending = history.snapshot, history.ending
    seen = snapshot.steps if snapshot and not snapshot.window else []
    seconds = {step.name: step.seconds for step in seen} | (ending.step_seconds if ending else {})
    unended = "last seen" if history.absence else "under way"
    return {name: unended if x is None else words.clock(x) for name, x in seconds.items()}


def _findings(history: History) -> list[Finding]:
    """The gravest first, and of those the newest."""
    source = history.ending.receipt if history.ending else history.snapshot
    found = dict.fromkeys(reversed(source.findings if source else []))
    return sorted(found, key=lambda finding: get_args(Severity).index(finding.severity))


def _server_rows(readings: list[ServerSecond]) -> dict[str, list[str]]:
    """A cell for each address. A figure that none could read has no row."""

    def levels(field: str) -> list[float | None]:
        return [getattr(each, field) for each in readings]

    def rates(field: str) -> list[float | None]:
        return [each.per_second(field) for each in readings]

    whole, percent = formats.whole, formats.percent
    rows = (
        ("tipoc's statements running", levels("own_running"), whole),
        ("Statements waiting for a lock", levels("lock_waiting"), whole),
        ("Other clients' statements", levels("other_running"), whole),
        ("Rows read a second", rates("rows_read"), whole),
        ("Cache misses a second", rates("buffer_pool_misses"), whole),
        ("Flushes a second", rates("flushes"), whole),
        ("Redo log in use", levels("checkpoint_share"), percent),
        ("Purge lag, transactions", levels("purge_lag"), whole),
        ("Autovacuum workers", levels("vacuum_running"), whole),
        ("Oldest snapshot, transactions", levels("oldest_snapshot_age"), whole),
        ("Replica lag, s", levels("replica_lag_s"), whole),
        ("CPU of its machine", levels("host_cpu_share"), percent),
    )
    return {
        title: [form(value) for value in values]
        for title, values, form in rows
        if any(value is not None for value in values)
    }


def _lease_rows(snapshot: FleetSnapshot) -> list[LeaseRow]:
    states = tables.states_of(snapshot)
    by_kind: dict[str, list[LeaseView]] = defaultdict(list)
    for lease in snapshot.leases:
        by_kind[lease.kind.value].append(lease)
    return [
        LeaseRow(
            kind,
            held=len(leases),
            holders=len({lease.holder for lease in leases}),
            at_risk=sum(states[lease.holder] != "live" for lease in leases),
            least_left_s=min(lease.seconds_left for lease in leases),
        )
        for kind, leases in sorted(by_kind.items())
    ]
