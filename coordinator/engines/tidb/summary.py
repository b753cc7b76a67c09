"""What TiDB's statement summary says has happened since an earlier reading.

Each node keeps its latest 24 half-hours for each statement, so a sum over the whole history can
fall. Readings are therefore subtracted interval by interval.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from coordinator.engines.base import connected
from coordinator.targets.plan_cache import CacheUse, PlanCache
from shared.base.redaction import redact
from shared.db.dialects.mysql.dialect import is_on
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, query
from shared.workload.statements import id_in, marked

# Each row begins with its node, its interval and its executions.
Rows = Sequence[Sequence[Any]]

# TiDB keeps the schema's name in lower case, and compares it as bytes.
_SQL = """SELECT INSTANCE, SUMMARY_BEGIN_TIME, SUM(EXEC_COUNT){columns}
    FROM information_schema.CLUSTER_STATEMENTS_SUMMARY_HISTORY
    WHERE SCHEMA_NAME {sign} LOWER(%s) AND STMT_TYPE IN ('Select', 'Insert', 'Update', 'Delete')
    GROUP BY INSTANCE, SUMMARY_BEGIN_TIME{groups}"""
OF_OTHER_SCHEMAS = _SQL.format(columns="", sign="<>", groups="")
# By digest, or the growth of the other statements would hide one that TiDB evicted.
_OF_OURS = _SQL.format(columns=", SUM(PLAN_CACHE_HITS), DIGEST", sign="=", groups=", DIGEST")
_BY_DIGEST = _SQL.format(
    columns=", SUM(PLAN_CACHE_HITS), DIGEST, MIN(QUERY_SAMPLE_TEXT)", sign="=", groups=", DIGEST"
)
_LITERAL = re.compile(r"(?:_utf8mb4 X)?'(?:[^']|'')*'|-?\b\d[\d.]*")
_LOST = "TiDB's statement summary lost a part of the window, as by a restart or an eviction."
_NO_ROW = "TiDB's statement summary has no row that is known to be this statement's."


class _Unread(Exception):
    """Its text is the reason."""


def is_whole(connection: Connection) -> bool:
    """Of the last query. A node that does not answer is left out, with only a warning."""
    return not query(connection, "SHOW WARNINGS")


def _read(endpoint: Endpoint, sql: str) -> Rows:
    try:
        with connected(endpoint) as connection:
            if not is_on(query(connection, "SELECT @@global.tidb_enable_stmt_summary")[0][0]):
                raise _Unread("tidb_enable_stmt_summary is off.")
            rows = query(connection, sql, [endpoint.database])
            if not is_whole(connection):
                raise _Unread("TiDB warned that its statement summary may lack a node.")
            return rows
    except DbError as error:
        raise _Unread(f"TiDB's statement summary was not read: {redact(error.text)}") from error


def _since(before: Rows, after: Rows) -> tuple[Rows, Rows] | None:
    """Both readings, without the intervals that had already ended. None if counts were lost."""
    newest: dict[str, datetime] = {}
    for node, begin, *_ in before:
        newest[node] = max(begin, newest.setdefault(node, begin))
    before, after = (
        [row for row in rows if row[1] >= newest.get(row[0], row[1])] for rows in (before, after)
    )
    return (before, after) if _executions(before) <= _executions(after) else None


def _executions(rows: Rows) -> Counter[tuple[Any, ...]]:
    return Counter({(node, begin, *rest[1:2]): int(n) for node, begin, n, *rest in rows})


class RunningTotal:
    """The executions since its first reading."""

    def __init__(self) -> None:
        self._last: Rows | None = None
        self._total = 0

    def add(self, rows: Rows) -> int | None:
        """None if some were lost since the last reading."""
        both = _since(rows if self._last is None else self._last, rows)
        self._last = rows
        if both is None:
            return None
        before, after = (_executions(each).total() for each in both)
        self._total += after - before
        return self._total


class StatementCounter:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._total = endpoint, RunningTotal()

    def __call__(self) -> int | None:
        try:
            return self._total.add(_read(self._endpoint, _OF_OURS))
        except _Unread:
            return None


class TidbPlanCache(PlanCache):
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._reason = endpoint, "The window did not come to its end."
        self._hits: Counter[str] = Counter()  # By digest, as are the executions.
        self._executions: Counter[str] = Counter()
        self._digests: dict[str, set[str]] = defaultdict(set)  # By id, and by shape.
        self._before = self._read()

    def finish(self) -> None:
        if self._before is None or (after := self._read()) is None:
            return
        if not (both := _since(self._before, after)):
            self._reason = _LOST
            return
        self._reason = _NO_ROW
        for sign, rows in zip((-1, 1), both, strict=True):
            for _, _, executions, hits, digest, sample in rows:
                self._executions[digest] += sign * int(executions)
                self._hits[digest] += sign * int(hits)
                for name in _names_of(sample or ""):
                    self._digests[name].add(digest)

    def use(self, id: str, example: str | None) -> CacheUse:
        """Statements with the same SQL share a row, whose sample bears only one of their ids."""
        digests = {x for name in (id, *_names_of(example or "")) for x in self._digests[name]}
        if executions := sum(self._executions[each] for each in digests):
            return CacheUse(sum(self._hits[each] for each in digests), executions)
        return CacheUse(reason=self._reason)

    def _read(self) -> Rows | None:
        try:
            return _read(self._endpoint, _BY_DIGEST)
        except _Unread as unread:
            self._reason = str(unread)
            return None


def _names_of(sql: str) -> Iterable[str]:
    """Its id if it is marked, and its shape: the SQL without the mark and the values."""
    if id := id_in(sql):
        yield id
        sql = sql.removeprefix(marked(id, ""))
    if sql:
        yield _LITERAL.sub("?", sql.partition(" [arguments: ")[0].rstrip(";"))
