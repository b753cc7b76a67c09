"""Which rows a walk covers. In its SQL, `{scope[columns]}` stands for "these are in scope"."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from attrs import frozen

from shared.db.dialects.dialect import Dialect
from shared.db.errors import Fault, tolerating
from shared.db.queries import Connection, Row, query, query_named
from shared.workload.statements import without_hints
from shared.world.catalog import TABLES
from shared.world.key_ranges import KeyRange, key_ranges
from shared.world.scale import World

# A range's grouped rows then fit the server's in-memory temporary tables.
ROWS_IN_A_RANGE = 50_000
# From 1,000 values on, MariaDB turns an IN list into a join, and may then scan the table.
_KEYS_IN_A_LIST = 500


@frozen
class Span:
    keys: KeyRange

    def __getitem__(self, columns: str) -> str:
        return self.keys.condition_on(columns.partition(",")[0])


@frozen
class KeyList:
    literals: list[str]

    def __getitem__(self, columns: str) -> str:
        return f"({columns}) IN ({', '.join(self.literals)})"


Scope = Span | KeyList
EVERYTHING = Span(KeyRange())


@frozen
class AuditSession:
    """It takes SQL that any server reads, once the dialect's macros in it are filled in."""

    connection: Connection
    dialect: Dialect

    def query(self, sql: str, args: Sequence[Any] | None = None) -> list[Any]:
        return query(self.connection, self.dialect.expand(sql), args)

    def rows(self, sql: str) -> list[Row]:
        """A user may have dropped a hinted index. The audit is then slower, and as strict."""
        sql = self.dialect.expand(sql)
        with tolerating(Fault.NO_INDEX):
            return query_named(self.connection, sql)
        return query_named(self.connection, without_hints(sql))


def spans_of(table: str, world: World, rows: int, at_once: int = ROWS_IN_A_RANGE) -> Iterator[Span]:
    """All of a table's leading key, strays included, cut to share out `rows`."""
    return map(Span, key_ranges(TABLES[table], world, -(-rows // at_once)))


def merged(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The same ids in as few (first, stop) ranges as can be, ascending."""
    whole: list[tuple[int, int]] = []
    for first, stop in sorted((first, stop) for first, stop in ranges if first < stop):
        if whole and first <= whole[-1][1]:
            whole[-1] = (whole[-1][0], max(whole[-1][1], stop))
        else:
            whole.append((first, stop))
    return whole


def spans_within(ranges: Iterable[tuple[int, int]]) -> list[Span]:
    return [
        Span(KeyRange(*ends))
        for first, stop in merged(ranges)
        for ends in pairwise([*range(first, stop, ROWS_IN_A_RANGE), stop])
    ]


def key_lists(session: AuditSession, sql: str) -> Iterator[KeyList]:
    """The keys that `sql` selects, a few hundred at a time."""
    rows = session.rows(sql)
    literals = [session.connection.as_sql(tuple(row.values())) for row in rows]
    for start in range(0, len(literals), _KEYS_IN_A_LIST):
        yield KeyList(literals[start : start + _KEYS_IN_A_LIST])


def through_index(table: str, column: str) -> str:
    """The table, read by its index on `column`. Left alone, a server may scan it for each range."""
    indexes = (*TABLES[table].indexes, *TABLES[table].late_indexes)
    [name] = (index.name for index in indexes if index.columns[0] == column)
    return f"{table} FORCE INDEX ({name})"
