"""TiDB's summary of statements, kept by schema, digest and half-hour."""

import re
import threading
from collections import defaultdict
from datetime import datetime, timedelta

from attrs import define

from tests.standins.plan_cache import why_not_cached
from tests.standins.sql_text import FLAGS, STRING, select

HISTORY_SIZE = 24  # For each digest.
_KIND = re.compile(r"(?:/\* .*? \*/ )?(SELECT|INSERT|UPDATE|DELETE|BEGIN|COMMIT)\b", FLAGS)
_COLUMNS = ("INSTANCE", "NAME", "STMT_TYPE", "DIGEST", "SUMMARY_BEGIN_TIME", "QUERY_SAMPLE_TEXT")
_COUNTS = ("EXEC_COUNT", "PLAN_CACHE_HITS")


@define
class _Interval:
    sample: str  # The first statement, which stands for all with its digest.
    executions: int = 0
    hits: int = 0


class StatementSummary:
    def __init__(self):
        self._begin, self._lock = datetime(2025, 1, 1), threading.Lock()
        self.restart()

    def restart(self):
        self._histories = defaultdict(dict)

    def next_interval(self):
        self._begin += timedelta(minutes=30)

    def evict(self, text):
        """Past 3,000 statements, TiDB drops every interval of the one that was idle longest."""
        with self._lock:
            for history in self._histories.values():
                if any(text in each.sample for each in history.values()):
                    history.clear()

    def add(self, session, sql, prepared=False):
        if not (kind := _KIND.match(sql)):
            return
        digest = re.sub(rf"{STRING}|-?\b\d[\d.]*", "?", sql[kind.start(1) :], flags=FLAGS)
        is_hit = prepared and sql in session.plans
        if prepared and not is_hit and not why_not_cached(sql):
            session.plans.add(sql)
        schema = session.database and session.database.lower()
        with self._lock:
            history = self._histories[schema, kind[1].title(), f"{hash(digest):x}"]
            sample = f"{sql} [arguments: (1, a)]" if prepared else sql
            interval = history.setdefault(self._begin, _Interval(sample[:4096]))
            interval.executions += 1
            interval.hits += is_hit
            if len(history) > HISTORY_SIZE:
                del history[min(history)]

    def table(self, instance, with_samples):
        with self._lock:
            rows = [
                (instance, *key, begin, x.sample if with_samples else "", x.executions, x.hits)
                for key, history in self._histories.items()
                for begin, x in history.items()
            ]
        return f"""SELECT *, CONVERT(NAME USING utf8mb4) COLLATE utf8mb4_bin AS SCHEMA_NAME,
            1 AS AVG_PROCESSED_KEYS FROM ({select((*_COLUMNS, *_COUNTS), rows)}) AS summary"""
