"""Optimizer statistics: gathering them, and proving that the server really has them."""

from collections.abc import Mapping
from typing import Protocol

from MySQLdb.connections import Connection

from coordinator.evidence.load import StatisticsDetail, TableStatistics
from shared.base.dialect import quote_name
from shared.base.errors import Failure
from shared.db.queries import query, query_named

# InnoDB estimates a table's rows from a sample of 20 pages.
ESTIMATE_MAY_BE_OFF_BY = 3


class Statistics(Protocol):
    def analyze(self, connection: Connection, table: str) -> None:
        """Run ANALYZE TABLE, or raise Failure. Several tables are analyzed at once."""

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        """Judge each table's statistics against its true row count, which may be 0."""


class InnodbStatistics:
    def analyze(self, connection: Connection, table: str) -> None:
        """ANALYZE reports a failure in its rows, not as an error."""
        report = query_named(connection, f"ANALYZE TABLE {quote_name(table)}")
        last = report[-1]
        if last["Msg_type"] != "status" or any(
            row["Msg_type"].lower() == "error" for row in report
        ):
            said = "; ".join(row["Msg_text"] for row in report)
            raise Failure(f"ANALYZE TABLE {table} failed: {said}.")

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        sql = (
            "SELECT table_name, table_rows FROM information_schema.tables"
            " WHERE table_schema = DATABASE()"
        )
        estimates = dict(query(connection, sql))
        return {
            table: self._judge(connection, table, count, estimates.get(table))
            for table, count in rows.items()
        }

    def _judge(
        self, connection: Connection, table: str, rows: int, estimate: int | None
    ) -> TableStatistics:
        columns = query_named(connection, f"SHOW INDEX FROM {quote_name(table)}")
        distinct = {row["Key_name"]: row["Cardinality"] for row in columns}  # Of the whole key.
        blind = [index for index, count in distinct.items() if not count]
        fewest, most = rows / ESTIMATE_MAY_BE_OFF_BY, max(rows, 1) * ESTIMATE_MAY_BE_OFF_BY
        problem = None
        # The row estimate follows inserts by itself. The key's cardinality shows a real sample.
        beliefs = (estimate or 0, distinct.get("PRIMARY") or 0)
        if wrong := [belief for belief in beliefs if not fewest <= belief <= most]:
            problem = f"The optimizer takes table {table} for {wrong[0]} rows, but it has {rows}."
        elif rows and blind:
            problem = f"Table {table} has no statistics for its index {', '.join(blind)}."
        return TableStatistics(
            problem is None, estimate, problem, StatisticsDetail(cardinality=distinct)
        )
