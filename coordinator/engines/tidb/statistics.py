"""TiDB's optimizer statistics. Health alone proves nothing: it counts only changed rows."""

import math
import time
from collections.abc import Collection, Mapping

from coordinator.evidence.load import StatisticsDetail, TableStatistics
from coordinator.targets.loading import STATISTICS_PATIENCE_S, SizesUnknown, Statistics
from shared.base.errors import Failure
from shared.base.waiting import polls
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, Row, query, query_named
from shared.world.catalog import TABLES
from shared.world.schema import Table

_PAUSE_S = 1.0
_ANALYZE_TRIES = 3  # Saving its result can deadlock with DDL, or with an update of the counts.
_NOT_WORTH_RETRYING = (Fault.DENIED, Fault.INTERRUPTED, Fault.NO_ANSWER, Fault.CLIENT)


class TidbStatistics(Statistics):
    def __init__(self, patience_s: float = STATISTICS_PATIENCE_S) -> None:
        # A node stores its changes to row counts every 60 to 120 s, and shows a cache that lags.
        self._patience_s = patience_s
        self._counts_due_s = time.monotonic() + patience_s
        self._analyzed_once: set[str] = set()

    def analyze(self, connection: Connection, table: str) -> None:
        self._await_row_count(connection, table)
        _analyze(connection, table)
        self._analyzed_once.add(table)

    def stored_bytes(self, connection: Connection, tables: Collection[str]) -> dict[str, int]:
        raise SizesUnknown("TiDB only estimates a table's size, before TiKV compresses it")

    def _await_row_count(self, connection: Connection, table: str) -> None:
        """An import's count that is stored after ANALYZE is added to ANALYZE's, and doubles it."""
        [(rows,)] = query(connection, f"SELECT COUNT(*) FROM {quote_name(table)}")
        left_s = self._counts_due_s - time.monotonic()
        for _ in polls(left_s, _PAUSE_S) if rows and left_s > 0 else ():
            meta = _show(connection, "META").get(table)
            if meta and meta[0]["Row_count"] >= rows:
                return

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        """A table that this object analyzed is analyzed once more if its count is wrong."""
        deadline_s = time.monotonic() + self._patience_s
        verdicts: dict[str, TableStatistics] = {}
        waiting = list(rows)
        for _ in polls(math.inf, _PAUSE_S):
            for name in waiting:
                _load_histograms(connection, TABLES[name])
            shown = [_show(connection, what) for what in ("META", "HISTOGRAMS")]
            for name in waiting:
                verdicts[name] = _judge(TABLES[name], rows[name], *(x.get(name, []) for x in shown))
            waiting = [name for name in waiting if not verdicts[name].valid]
            is_late = time.monotonic() >= deadline_s
            # A count that is too low may be the cache's, and catch up by itself.
            surplus = {name: (verdicts[name].row_count or 0) - rows[name] for name in waiting}
            wrong = {name for name, x in surplus.items() if x > 0 or (x and is_late)}
            if again := sorted(wrong & self._analyzed_once):
                for name in again:
                    self._analyzed_once.remove(name)
                    _analyze(connection, name)
                deadline_s = time.monotonic() + self._patience_s
            elif not waiting or is_late:
                break
        return verdicts


def _analyze(connection: Connection, table: str) -> None:
    for tries, _ in enumerate(polls(math.inf, _PAUSE_S, longest_pause_s=math.inf), 1):
        try:
            # Without ALL COLUMNS, TiDB takes only the columns that queries have used so far.
            query(connection, f"ANALYZE TABLE {quote_name(table)} ALL COLUMNS")
            return
        except DbError as error:
            if tries == _ANALYZE_TRIES or error.fault in _NOT_WORTH_RETRYING:
                raise Failure(
                    f"TiDB could not analyze {table}: {error.text}. "
                    "See SHOW ANALYZE STATUS, then run the stage again."
                ) from error


def _leading_columns(table: Table) -> dict[str, str]:
    indexes = (*table.indexes, *table.late_indexes)
    return {"PRIMARY": table.key[0]} | {index.name: index.columns[0] for index in indexes}


def _load_histograms(connection: Connection, table: Table) -> None:
    """TiDB loads a histogram, and so shows it, only once a plan has needed it."""
    columns = sorted(set(_leading_columns(table).values()))
    condition = " AND ".join(f"{quote_name(column)} > 0" for column in columns)
    query(connection, f"EXPLAIN SELECT 1 FROM {quote_name(table.name)} WHERE {condition}")


def _show(connection: Connection, what: str) -> dict[str, list[Row]]:
    [(database,)] = query(connection, "SELECT DATABASE()")
    sql = f"SHOW STATS_{what} WHERE LOWER(Db_name) = %s"
    by_table: dict[str, list[Row]] = {}
    for row in query_named(connection, sql, [database.lower()]):
        by_table.setdefault(row["Table_name"], []).append(row)
    return by_table


def _health(meta: Row) -> int:
    """As SHOW STATS_HEALTHY works it out. That statement needs SELECT on all of `mysql`."""
    modified, rows = int(meta["Modify_count"]), int(meta["Row_count"])
    return 100 * max(0, rows - modified) // max(1, rows) if modified else 100


def _judge(table: Table, rows: int, meta: list[Row], histograms: list[Row]) -> TableStatistics:
    believed = int(meta[0]["Row_count"]) if meta else None
    healthy = _health(meta[0]) if meta else None
    found = {row["Column_name"] for row in histograms if row["Distinct_count"]}
    # An integer key has no index of its own, so its column stands for it.
    wanted = {table.key[0], *_leading_columns(table)} - {"PRIMARY"}
    fault = None
    if (believed or 0) != rows:
        fault = f"count {believed or 0:,} rows, but it holds {rows:,}"
    elif rows and (missing := wanted - found):
        fault = f"have no histogram for {', '.join(sorted(missing))}"
    elif rows and healthy != 100:
        fault = f"have a health of {healthy}, not 100"
    problem = fault and f"TiDB's statistics of {table.name} {fault}."
    detail = StatisticsDetail(healthy=healthy, histograms=sorted(found))
    return TableStatistics(not problem, believed, problem, detail)
