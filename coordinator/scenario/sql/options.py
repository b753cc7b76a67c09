"""The table options that `schema.*` may give: those that keep a table's rows in its own server."""

from coordinator.scenario.sql.names import check_names
from coordinator.scenario.sql.tokens import Cursor

WITH_A_VALUE = (
    # MySQL and MariaDB.
    *("AUTO_INCREMENT", "AUTOEXTEND_SIZE", "AVG_ROW_LENGTH", "CHARACTER SET", "CHARSET"),
    *("CHECKSUM", "COLLATE", "COMPRESSION", "DATA DIRECTORY", "DELAY_KEY_WRITE", "ENCRYPTED"),
    *("ENCRYPTION", "ENCRYPTION_KEY_ID", "INDEX DIRECTORY", "KEY_BLOCK_SIZE", "MAX_ROWS"),
    *("MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM", "PAGE_COMPRESSED", "PAGE_COMPRESSION_LEVEL"),
    *("ROW_FORMAT", "SECONDARY_ENGINE", "STATS_AUTO_RECALC", "STATS_PERSISTENT"),
    *("STATS_SAMPLE_PAGES", "TABLESPACE", "TRANSACTIONAL"),
    # TiDB.
    *("ATTRIBUTES", "AUTO_ID_CACHE", "AUTO_RANDOM_BASE", "PLACEMENT POLICY", "PRE_SPLIT_REGIONS"),
    "SHARD_ROW_ID_BITS",
)
ENGINES = ("InnoDB", "Aria", "MyISAM", "MEMORY", "RocksDB", "TokuDB", "ColumnStore", "NDBCLUSTER")
_METHODS = ("HASH", "KEY", "RANGE COLUMNS", "RANGE", "LIST COLUMNS", "LIST", "SYSTEM_TIME")
_UNLISTED = (
    "has a table option that is not allowed. docs/reference.md lists those that are, such as "
    "ROW_FORMAT, ENGINE, PARTITION BY and PLACEMENT POLICY."
)


def check_options(sql: Cursor, database: str) -> None:
    """Takes all that is left."""
    while sql:
        if sql.sees("COMMENT"):
            raise sql.refusal(
                "replaces the comment that marks a table as tipoc's. Leave COMMENT out."
            )
        if sql.take("PARTITION BY"):
            _take_partitioning(sql, database)
        elif not sql.take(",", "WITH SYSTEM VERSIONING", "REMOVE PARTITIONING"):
            _take_option(sql)


def _take_option(sql: Cursor) -> None:
    sql.take("DEFAULT", "STORAGE")
    if sql.take("ENGINE"):
        sql.take("=")
        if sql.peek().value.lower() not in map(str.lower, ENGINES):
            raise sql.refusal(f"names an engine that is not allowed. Use {', '.join(ENGINES)}.")
    elif sql.peek().kind == "name" and sql.peek().value.upper() in WITH_A_VALUE:
        sql.next()  # MariaDB prints an engine's own options in backticks.
        sql.take("=")
    elif sql.take(*WITH_A_VALUE):
        sql.take("=", "SET")
    else:
        raise sql.refusal(_UNLISTED)
    if sql.peek().kind not in ("word", "name", "text"):
        raise sql.refusal("has a table option without a value. Give it one.")
    sql.next()


def _take_partitioning(sql: Cursor, database: str) -> None:
    _take_method(sql, database)
    if sql.take("INTERVAL"):  # TiDB's short form, or MariaDB's for history.
        check_names(sql.until("PARTITIONS", "SUBPARTITION BY"), database)
    if sql.take("PARTITIONS"):
        sql.next()
    if sql.take("SUBPARTITION BY"):
        _take_method(sql, database)
    if sql.take("SUBPARTITIONS"):
        sql.next()
    take_partitions(sql, database)
    if sql.take("UPDATE INDEXES"):
        check_names(Cursor([sql.next()]), database)


def _take_method(sql: Cursor, database: str) -> None:
    sql.take("LINEAR")
    if not (method := sql.take(*_METHODS)):
        raise sql.refusal("has an unknown kind of partitioning. Use HASH, KEY, RANGE or LIST.")
    if sql.take("ALGORITHM ="):
        sql.next()
    if method != "SYSTEM_TIME":
        check_names(Cursor([sql.next()]), database)


def take_partitions(sql: Cursor, database: str) -> None:
    """Their definitions, if those come next. Each may have options of its own."""
    if sql.peek().kind != "group":
        return
    for definition in Cursor(sql.next().inner).parts(","):
        definition.take("PARTITION", "SUBPARTITION")
        definition.next()
        if definition.take("VALUES LESS THAN", "VALUES IN"):
            check_names(Cursor([definition.next()]), database)
        definition.take("DEFAULT", "HISTORY", "CURRENT")
        while definition:
            if definition.peek().kind == "group":
                take_partitions(definition, database)
            elif definition.take("COMMENT =", "COMMENT"):
                definition.next()
            else:
                _take_option(definition)
