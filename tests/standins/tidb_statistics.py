"""ANALYZE and the SHOW STATS statements, with histograms that load only when a plan needs them."""

import re
from datetime import datetime

from shared.db.dialects.mysql.ddl import quote_name
from tests.standins.sql_text import show

_KEY = ("Db_name", "Table_name", "Partition_name")
_INDEXES = """
    SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS
    WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND SEQ_IN_INDEX = 1"""


class Statistics:
    def __init__(self, cluster):
        self.cluster = cluster
        self.analyzed = {}  # By table id, so a dropped or truncated table loses its own.
        self.history = []  # The table of each ANALYZE.
        self._loaded, self._counts = {}, {}

    def analyze(self, database, table):
        table_id = self.cluster.table_id(database, table)
        name = f"{quote_name(database)}.{quote_name(table)}"
        self.cluster.ask(f"ANALYZE TABLE {name}")
        indexes = dict(self.cluster.ask(_INDEXES, [database, table]))
        columns = sorted(set(indexes.values()))
        counts = "".join(f", COUNT(DISTINCT {quote_name(column)})" for column in columns)
        [(rows, *distinct)] = self.cluster.ask(f"SELECT COUNT(*){counts} FROM {name}")
        if not rows or self.cluster.play.no_histograms:
            columns = distinct = []
        self.analyzed[table_id] = {
            # An import's own count, when it arrives, is added to this one.
            "rows": rows * 2 if self.cluster.play.counts_are_late() else rows,
            "distinct": dict(zip(columns, distinct, strict=True)),
            "indexes": indexes,
        }
        self.history.append(table)

    def load_for(self, database, table, condition):
        loaded = self._loaded.setdefault(self.cluster.table_id(database, table), set())
        loaded.update(re.findall(r"\w+", condition))

    def show_meta(self, database, where):
        """A table that was never analyzed has no row until its count has arrived."""
        rows, now, play = [], datetime.now(), self.cluster.play
        for key, table_id in self._tables(database):
            if known := self.analyzed.get(table_id):
                rows.append((*key, now, play.modified_rows, known["rows"], now))
            elif not play.counts_are_late() and (count := self._count(table_id, *key[:2])):
                rows.append((*key, now, count, count, None))
        columns = ("Update_time", "Modify_count", "Row_count", "Last_analyze_time")
        return show((*_KEY, *columns), rows, where)

    def show_healthy(self, database, where):
        """Health says nothing about histograms: here even a table never analyzed has 100."""
        return show((*_KEY, "Healthy"), [(*key, 100) for key, _ in self._tables(database)], where)

    def show_histograms(self, database, where):
        rows = []
        for key, table_id in self._tables(database):
            known = self.analyzed.get(table_id, {"distinct": {}})
            for column in self._loaded.get(table_id, set()) & known["distinct"].keys():
                distinct = known["distinct"][column]
                indexes = [name for name, first in known["indexes"].items() if first == column]
                rows.append((*key, column, 0, distinct))
                rows += [(*key, name, 1, distinct) for name in indexes if name != "PRIMARY"]
        return show((*_KEY, "Column_name", "Is_index", "Distinct_count"), rows, where)

    def _count(self, table_id, database, table):
        if not self._counts.get(table_id):
            sql = f"SELECT COUNT(*) FROM {quote_name(database)}.{quote_name(table)}"
            [(self._counts[table_id],)] = self.cluster.ask(sql)
        return self._counts[table_id]

    def _tables(self, database):
        """Of the session's database alone, since tests share the server."""
        ids = self.cluster.table_ids()
        return [((*name, ""), number) for name, number in ids.items() if name[0] == database]
