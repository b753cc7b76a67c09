"""The boundaries in the server: each table holds exactly what the generator made."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any

from coordinator.load.choices import sql_threads
from coordinator.load.source import Source
from coordinator.stages.stage import Context
from coordinator.targets.table_digest import Expected, Finding, Method, digest_tables
from coordinator.targets.target import Target
from shared.errors import Failure
from shared.world.catalog import HASHED_LAYOUT

_CURES = {
    "prepare": "Running `tipoc prepare` again empties each such table and imports it afresh.",
    "run": "No run can start until a restore passes.",
}


class Boundary(StrEnum):
    IMPORT = "after import"
    RESUME = "after resume"
    RELOAD = "after restore by reload"
    RESTORE = "after restore"


def methods_at(boundary: Boundary, layout: int) -> tuple[Method, ...]:
    """Stored hashes are believed only where they once were seen to agree with the columns."""
    if layout != HASHED_LAYOUT:
        return (Method.COLUMNS,)
    fresh_from_csv = boundary in (Boundary.IMPORT, Boundary.RELOAD)
    return (Method.COLUMNS, Method.STORED) if fresh_from_csv else (Method.STORED,)


def check_tables(
    context: Context,
    target: Target,
    source: Source,
    boundaries: Mapping[str, Boundary],
    on_verdict: Callable[[str, bool], None] = lambda table, matched: None,
) -> dict[str, dict[str, Any]]:
    """Return the evidence for each table, or raise Failure for all that differ."""
    attempt = context.attempt
    tables = [
        Expected(table, source[table].digest, source[table].bytes, methods_at(at, attempt.layout))
        for table, at in boundaries.items()
    ]
    evidence: dict[str, dict[str, Any]] = {}
    problems: list[str] = []

    def judge(finding: Finding) -> None:
        table, found = finding.expected.table, finding.digests[finding.expected.methods[0]]
        if difference := finding.difference():
            problems.append(f"Table {table} fails the check {boundaries[table]}: {difference}.")
        evidence[table] = {
            "boundary": boundaries[table].value,
            "methods": [method.value for method in finding.expected.methods],
            "key_ranges": finding.ranges,
            "rows": found.count,
            "digest": found.hex,
        }
        on_verdict(table, difference is None)

    with context.console.progress("verify tables", sum(each.bytes for each in tables)) as bar:
        threads = sql_threads(context, target)
        digest_tables(target, attempt.world, tables, threads, bar.advance, judge)
    if problems:
        raise Failure(*problems, f"Everything is kept for inspection. {_CURES[context.stage]}")
    return {table: evidence[table] for table in boundaries}
