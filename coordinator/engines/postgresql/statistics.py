"""PostgreSQL's statistics: gathering them, and proving that the server really has them."""

from collections.abc import Collection, Mapping

from coordinator.evidence.load import StatisticsDetail, TableStatistics
from coordinator.targets.loading import Statistics
from shared.db.dialects.postgresql.ddl import quote_name
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_GATHERED = """
    SELECT relname, reltuples::bigint, ARRAY(
        SELECT attname::text FROM pg_stats
        WHERE schemaname = nspname AND tablename = relname ORDER BY 1)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname IN %s AND pg_table_is_visible(c.oid)"""

# A partitioned table has no file, and a plain one no tree.
_STORED = """
    SELECT relname, COALESCE(
        (SELECT SUM(pg_total_relation_size(relid)) FROM pg_partition_tree(oid))::bigint,
        pg_total_relation_size(oid))
    FROM pg_class WHERE relname IN %s AND pg_table_is_visible(oid)"""


class PostgresqlStatistics(Statistics):
    """VACUUM only warns where it skips a table, so the proof is what it leaves in the catalogs."""

    def analyze(self, connection: Connection, table: str) -> None:
        """The vacuum marks pages as visible, which the first run would otherwise pay for."""
        query(connection, f"VACUUM (ANALYZE) {quote_name(table)}")

    def validate(
        self, connection: Connection, rows: Mapping[str, int]
    ) -> dict[str, TableStatistics]:
        found = query(connection, _GATHERED, [list(rows)])
        return {table: _judge(table, rows[table], *gathered) for table, *gathered in found}

    def stored_bytes(self, connection: Connection, tables: Collection[str]) -> dict[str, int]:
        return dict(query(connection, _STORED, [list(tables)]))


def _judge(table: str, rows: int, estimate: int, sampled: list[str]) -> TableStatistics:
    problem = None
    if rows and estimate <= 0:
        problem = f"The statistics of table {table} are an empty table's, but it has {rows:,} rows."
    elif rows and TABLES[table].key[0] not in sampled:
        problem = f"Table {table} has no statistics for its column {TABLES[table].key[0]}."
    believed = estimate if estimate >= 0 else None
    return TableStatistics(problem is None, believed, problem, StatisticsDetail(histograms=sampled))
