"""Each table holds exactly what the generator made, by digests that the server works out."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import partial

from attrs import define, frozen

from coordinator.attempt.environment import Environment
from coordinator.evidence.load import HeldTable
from coordinator.load.source import Source, sql_threads
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.dialects.dialect import Dialect
from shared.db.digest import Digest, digest_from_sql
from shared.db.queries import Connection, query
from shared.protocol.leases import Advance
from shared.world.catalog import HASHED_LAYOUT, TABLES
from shared.world.key_ranges import KeyRange, key_ranges
from shared.world.scale import World

# The hashes of a range this long fit in the server's in-memory temporary table.
RANGE_ROWS = 40_000
RANGE_BYTES = 16 * 2**20
MOST_RANGES = 8192
_CURES = {
    "prepare": "Running `tipoc prepare` again empties each such table and imports it afresh.",
    "run": "No run can start until a restore passes.",
}


class Method(StrEnum):
    COLUMNS = "business_columns"
    STORED = "stored_hashes"  # Layout 2 only.


@frozen
class Expected:
    table: str
    digest: Digest
    bytes: int
    methods: tuple[Method, ...]


@define
class DigestsFound:
    expected: Expected
    digests: dict[Method, Digest]
    changed_rows: int = 0  # Those whose watermark has moved.
    ranges: int = 0

    def difference(self) -> str | None:
        wanted = self.expected.digest
        for method, found in self.digests.items():
            if found.count != wanted.count:
                return f"it has {found.count:,} rows, and the generator made {wanted.count:,}"
            if found != wanted:
                return (
                    f"its {method.replace('_', ' ')} give the digest {found.hex}, "
                    f"and the generator's is {wanted.hex}"
                )
        if self.changed_rows:
            return f"the watermark shows an update to {self.changed_rows:,} of its rows"
        return None


@frozen
class _Slice:
    digested: DigestsFound
    key_range: KeyRange
    bytes: int


def digest_tables(
    target: Target,
    world: World,
    tables: Sequence[Expected],
    threads: int,
    advance: Advance,
    on_table: Callable[[DigestsFound], None],
) -> None:
    """`advance` gets each table's CSV bytes, a range at a time."""
    slices = [
        each
        for table in sorted(tables, key=lambda table: -table.bytes)
        for each in _slices(table, world)
    ]
    ranges = Counter(each.digested.expected.table for each in slices)

    def add_up(done: _Slice, measured: tuple[dict[Method, Digest], int]) -> None:
        digested, (digests, changed_rows) = done.digested, measured
        for method, digest in digests.items():
            digested.digests[method] += digest
        digested.changed_rows += changed_rows
        digested.ranges += 1
        advance(done.bytes)
        if digested.ranges == ranges[digested.expected.table]:
            on_table(digested)

    target.parallel(partial(_measure, target.dialect), slices, threads, add_up)


def _slices(expected: Expected, world: World) -> list[_Slice]:
    count = 1 + max(expected.digest.count // RANGE_ROWS, expected.bytes // RANGE_BYTES)
    ranges = key_ranges(TABLES[expected.table], world, min(count, MOST_RANGES))
    digested = DigestsFound(expected, dict.fromkeys(expected.methods, Digest()))
    return [_Slice(digested, each, expected.bytes // len(ranges)) for each in ranges]


def _measure(
    dialect: Dialect, connection: Connection, work: _Slice
) -> tuple[dict[Method, Digest], int]:
    expected = work.digested.expected
    table, digests, changed_rows = TABLES[expected.table], {}, 0
    if Method.COLUMNS in expected.methods:
        [row] = query(connection, dialect.digest_sql(table, work.key_range))
        digests[Method.COLUMNS] = digest_from_sql(row)
    if Method.STORED in expected.methods:
        [row] = query(connection, dialect.stored_digest_sql(table, work.key_range))
        digests[Method.STORED], changed_rows = digest_from_sql(row), int(row[-1])
    return digests, changed_rows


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
        threads = sql_threads(env.scenario, target)
        digest_tables(target, attempt.world, tables, threads, bar.advance, judge)
    if problems and Boundary.AFTER_LOAD in boundaries.values():
        problems.append("schema.after_load may change no row. Correct it.")
    if problems:
        raise Failure(*problems, f"Everything is kept for inspection. {_CURES[env.stage]}")
    return {table: evidence[table] for table in boundaries}
