"""SPLIT TABLE ... BY, which wants a value for every column of a clustered key."""

import re

from tests.standins.sql_text import SqlError, select, split

_COLUMNS = """SELECT COUNT(*) FROM information_schema.STATISTICS
    WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND INDEX_NAME = %s"""


def split_regions(cluster, database, table, index, points):
    cluster.table_id(database, table)
    [(columns,)] = cluster.ask(_COLUMNS, [database, table, index or "PRIMARY"])
    if not columns:
        raise SqlError(1176, f"Key '{index}' doesn't exist in table '{table}'")
    rows = [split(re.fullmatch(r"\((.*)\)", point)[1], ",") for point in split(points, ",")]
    if any(len(row) > columns or (len(row) < columns and not index) for row in rows):
        raise SqlError(1105, f"Split table region value count should be {columns}")
    if table in cluster.play.unsplit_tables:
        rows = []
    cluster.splits.setdefault((table, index), []).extend(int(row[0]) for row in rows)
    ratio = cluster.play.scatter_ratio if rows else 0
    return select(("TOTAL_SPLIT_REGION",), [(len(rows),)]) + f", {ratio}e0 AS SCATTER_FINISH_RATIO"
