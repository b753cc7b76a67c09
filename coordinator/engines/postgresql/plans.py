"""EXPLAIN gives the rows that a step returns. To judge a scan, it takes its table's size too."""

from collections.abc import Sequence

from coordinator.analysis.diagnosis.plans import TABLE_PAGES, TABLE_ROWS, table_scanned_in
from shared.db.queries import Connection, Row, query
from shared.workload.statements import OBSERVER, marked

_SIZES = """SELECT relname, GREATEST(reltuples, 0)::bigint, relpages FROM pg_class
    WHERE relname IN %s AND pg_table_is_visible(oid)"""


def with_table_sizes(connection: Connection, plan: Sequence[Row]) -> list[Row]:
    tables = [table_scanned_in(str(next(iter(row.values())))) for row in plan]
    names = [each for each in tables if each]
    found = query(connection, marked(OBSERVER, _SIZES), [names]) if names else []
    sizes = {name: {TABLE_ROWS: rows, TABLE_PAGES: pages} for name, rows, pages in found}
    unknown = {TABLE_ROWS: None, TABLE_PAGES: None}
    return [row | sizes.get(table, unknown) for row, table in zip(plan, tables, strict=True)]
