"""InnoDB's statistics: gathering them, and proving that the server really has them."""

from collections.abc import Collection, Mapping

from coordinator.engines.mysql.tablespaces import allocated_bytes
from coordinator.evidence.load import StatisticsDetail, TableStatistics
from coordinator.targets.loading import Statistics
from shared.base.errors import Failure
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.queries import Connection, query, query_named

# A key that was last sampled while its table was empty shows at most this many values.
_UNSAMPLED_CARDINALITY = 3


class InnodbStatistics(Statistics):
    """The proof is an ANALYZE that succeeds after the load, and leaves a sample of real rows.

    The estimate's size proves nothing: from 20 pages of long rows, it is off several times over.
    """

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

    def stored_bytes(self, connection: Connection, tables: Collection[str]) -> dict[str, int]:
        return allocated_bytes(connection, tables)

    def _judge(
        self, connection: Connection, table: str, rows: int, estimate: int | None
    ) -> TableStatistics:
        columns = query_named(connection, f"SHOW INDEX FROM {quote_name(table)}")
        distinct = {row["Key_name"]: row["Cardinality"] for row in columns}  # Of the whole key.
        blind = [index for index, count in distinct.items() if not count]
        problem = None
        # The row estimate follows inserts by itself. The key's cardinality shows a real sample.
        believed = min(estimate or 0, distinct.get("PRIMARY") or 0)
        if believed <= _UNSAMPLED_CARDINALITY < rows:
            problem = (
                f"The statistics of table {table} are an empty table's, but it has {rows:,} rows."
            )
        elif rows and blind:
            problem = f"Table {table} has no statistics for its index {', '.join(blind)}."
        return TableStatistics(
            problem is None, estimate, problem, StatisticsDetail(cardinality=distinct)
        )
