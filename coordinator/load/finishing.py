"""What follows an import: the late indexes, then statistics."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from coordinator.attempt.console import Console
from coordinator.attempt.environment import Environment
from coordinator.evidence.load import LateIndex, ValidatedStatistics
from coordinator.load.choices import sql_threads, statistics_for
from coordinator.load.source import Source
from coordinator.targets.load_sessions import enlist
from coordinator.targets.statistics import Statistics
from coordinator.targets.target import Target
from coordinator.targets.tidb import index_sort
from coordinator.targets.tidb.statistics import PATIENCE_S
from shared.base.dialect import ServerKind
from shared.base.errors import Failure
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.dialects.mysql.dialect import MysqlDialect
from shared.db.errors import DbError
from shared.db.queries import Connection, query, query_named
from shared.world.catalog import TABLES
from shared.world.schema import Index

LATE_INDEXES = {name: table.late_indexes for name, table in TABLES.items() if table.late_indexes}
_INDEX_EXISTS = 1061
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 5.0
_MYSQL_SORT_BUFFER_BYTES = 64 * 2**20  # It has 1 MB unless asked.


def add_late_indexes(env: Environment, target: Target, source: Source) -> list[LateIndex]:
    evidence = []

    def add(connection: Connection, table: str) -> None:
        enlist(connection, target)
        if target.kind is ServerKind.MYSQL:
            with suppress(DbError):  # The variable came with 8.0.27.
                query(connection, f"SET innodb_ddl_buffer_size = {_MYSQL_SORT_BUFFER_BYTES}")
        for index in LATE_INDEXES[table]:
            resumed = _columns_of(connection, table, index) == index.columns
            if not resumed:
                _add_index(env.console, connection, table, index)
            evidence.append(LateIndex(index.name, index.columns, table, resumed))

    _for_each_table(env, target, source, LATE_INDEXES, "index", add)
    return sorted(evidence, key=lambda entry: entry.table)


def late_indexes_of_an_earlier_prepare() -> list[LateIndex]:
    """schema.after_load has run since, and may have dropped some on purpose."""
    tables = sorted(LATE_INDEXES.items())
    return [LateIndex(x.name, x.columns, table, True) for table, each in tables for x in each]


def _is_still_building(connection: Connection, table: str, index: Index) -> bool:
    """Send the ALTER. On TiDB, a dead coordinator's job outlives its session, and may end well."""
    try:
        query(connection, MysqlDialect().add_index_sql(TABLES[table], index))
    except DbError as error:
        if error.number == index_sort.NO_ROOM_TO_SORT:
            problem = f"TiDB could not sort index {index.name}: {error.text}."
            raise Failure(f"{problem} {index_sort.CURE} Then run the stage again.") from error
        if error.number != _INDEX_EXISTS:
            raise
        return "background job" in str(error)
    return False


def _add_index(console: Console, connection: Connection, table: str, index: Index) -> None:
    pause_s = _SHORTEST_PAUSE_S
    while _is_still_building(connection, table, index):
        if pause_s == _SHORTEST_PAUSE_S:
            console.say(
                f"Waiting for an earlier job that is still building index {index.name}. "
                "ADMIN SHOW DDL JOBS shows how far it is."
            )
        time.sleep(pause_s)
        pause_s = min(pause_s * 2, _LONGEST_PAUSE_S)
    if _columns_of(connection, table, index) != index.columns:
        raise Failure(
            f"Index {index.name} of table {table} is not on ({', '.join(index.columns)}). "
            "Drop it, then run the stage again."
        )


def _columns_of(connection: Connection, table: str, index: Index) -> tuple[str, ...]:
    rows = query_named(connection, f"SHOW INDEX FROM {quote_name(table)}")
    rows.sort(key=lambda row: int(row["Seq_in_index"]))
    return tuple(row["Column_name"] for row in rows if row["Key_name"] == index.name)


def gather_statistics(env: Environment, target: Target, source: Source) -> ValidatedStatistics:
    statistics = statistics_for(target)
    _for_each_table(env, target, source, source, "analyze", statistics.analyze)
    return _validated(env, target, source, statistics)


def validate_statistics(env: Environment, target: Target, source: Source) -> ValidatedStatistics:
    return _validated(env, target, source, statistics_for(target))


def _validated(
    env: Environment, target: Target, source: Source, statistics: Statistics
) -> ValidatedStatistics:
    rows = {table: content.rows for table, content in source.items()}
    with (
        target.connect() as connection,
        env.console.waiting("the server to show its new statistics", PATIENCE_S),
    ):
        judged = statistics.validate(connection, rows)
    if problems := [str(judged[table].problem) for table in rows if not judged[table].valid]:
        raise Failure(*problems, "Look for a failed ANALYZE in the server, then run this again.")
    return ValidatedStatistics(True, {table: judged[table] for table in rows})


def _for_each_table(
    env: Environment,
    target: Target,
    source: Source,
    tables: Iterable[str],
    label: str,
    work: Callable[[Connection, str], None],
) -> None:
    sizes = {table: source[table].bytes for table in tables}
    with env.console.progress(label, sum(sizes.values())) as bar:
        target.parallel(
            work,
            sorted(sizes, key=lambda table: -sizes[table]),
            sql_threads(env, target),
            lambda table, _: bar.advance(sizes[table]),
        )
