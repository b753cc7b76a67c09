"""What tables hold, computed by the server in parallel key ranges. No row comes back."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial

from attrs import define, frozen

from coordinator.targets.target import Target
from shared.db.dialects.dialect import Dialect
from shared.db.digest import Digest, digest_from_sql
from shared.db.queries import Connection, query
from shared.protocol.leases import Advance
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange, key_ranges
from shared.world.scale import World

# The hashes of a range this long fit in the server's in-memory temporary table.
RANGE_ROWS = 40_000
RANGE_BYTES = 16 * 2**20
MOST_RANGES = 8192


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
