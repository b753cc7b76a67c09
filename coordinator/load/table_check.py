"""The boundaries in the server: each table holds exactly what the generator made."""

from collections.abc import Callable, Mapping
from enum import StrEnum

from coordinator.attempt.environment import Environment
from coordinator.evidence.load import HeldTable
from coordinator.load.choices import sql_threads
from coordinator.load.source import Source
from coordinator.targets.table_digest import DigestsFound, Expected, Method, digest_tables
from coordinator.targets.target import Target
from shared.base.errors import Failure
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
    AFTER_LOAD = "after schema.after_load"


def methods_at(boundary: Boundary, layout: int) -> tuple[Method, ...]:
    """Stored hashes are believed only where they once were seen to agree with the columns."""
    if layout != HASHED_LAYOUT:
        return (Method.COLUMNS,)
    newly_written = boundary in (Boundary.IMPORT, Boundary.RELOAD, Boundary.AFTER_LOAD)
    return (Method.COLUMNS, Method.STORED) if newly_written else (Method.STORED,)


def check_tables(
    env: Environment,
    target: Target,
    source: Source,
    boundaries: Mapping[str, Boundary],
    on_verdict: Callable[[str, bool], None] = lambda table, matched: None,
) -> dict[str, HeldTable]:
    """Return the evidence for each table, or raise Failure for all that differ."""
    attempt = env.attempt
    tables = [
        Expected(table, source[table].digest, source[table].bytes, methods_at(at, attempt.layout))
        for table, at in boundaries.items()
    ]
    evidence: dict[str, HeldTable] = {}
    problems: list[str] = []

    def judge(digested: DigestsFound) -> None:
        table, found = digested.expected.table, digested.digests[digested.expected.methods[0]]
        if difference := digested.difference():
            problems.append(f"Table {table} fails the check {boundaries[table]}: {difference}.")
        evidence[table] = HeldTable(
            boundary=boundaries[table].value,
            methods=[method.value for method in digested.expected.methods],
            key_ranges=digested.ranges,
            rows=found.count,
            digest=found.hex,
        )
        on_verdict(table, difference is None)

    with env.console.progress("verify tables", sum(each.bytes for each in tables)) as bar:
        threads = sql_threads(env, target)
        digest_tables(target, attempt.world, tables, threads, bar.advance, judge)
    if problems and Boundary.AFTER_LOAD in boundaries.values():
        problems.append("schema.after_load may change no row. Correct it.")
    if problems:
        raise Failure(*problems, f"Everything is kept for inspection. {_CURES[env.stage]}")
    return {table: evidence[table] for table in boundaries}
