"""The tables by name, and the SQL that creates and fills them."""

from shared.base.dialect import ServerKind, quote_name
from shared.world.schema import Index, Table
from shared.world.tables import DECLARED

__all__ = ["Index", "Table"]

TABLES: dict[str, Table] = {table.name: table for table in DECLARED}

LAYOUTS = (1, 2)
HASHED_LAYOUT = 2
HASH_COLUMN = "row_hash"
HASH_FIELD_BYTES = 67  # What layout 2 adds to a line: a comma, and 64 hex digits in quotes.
WATERMARK_COLUMN = "row_watermark"
LOADED_WATERMARK = "2000-01-01 00:00:00.000000"

# For LOAD DATA. Read as binary, a blob's bytes and UTF-8 text both arrive unchanged.
CSV_DIALECT_SQL = (
    "CHARACTER SET binary FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY X'5C' "
    "LINES TERMINATED BY X'0A'"
)


def _names(columns: tuple[str, ...] | list[str]) -> str:
    return ", ".join(map(quote_name, columns))


def index_definition(index: Index) -> str:
    return f"KEY {quote_name(index.name)} ({_names(index.columns)})"


def table_definitions(table: Table, kind: ServerKind, layout: int) -> list[str]:
    """Its columns and its keys, without the late indexes."""
    parts = [
        f"{quote_name(name)} {column.sql_type}{'' if column.nullable else ' NOT NULL'}"
        for name, column in table.columns.items()
    ]
    if layout == HASHED_LAYOUT:
        parts += [
            f"{quote_name(HASH_COLUMN)} BINARY(32) NOT NULL DEFAULT ''",
            f"{quote_name(WATERMARK_COLUMN)} DATETIME(6) NOT NULL DEFAULT '{LOADED_WATERMARK}' "
            "ON UPDATE CURRENT_TIMESTAMP(6)",
        ]
    clustered = " /*T![clustered_index] CLUSTERED */" if kind is ServerKind.TIDB else ""
    parts.append(f"PRIMARY KEY ({_names(table.key)}){clustered}")
    return [*parts, *map(index_definition, table.indexes)]


def create_table_sql(table: Table, kind: ServerKind, layout: int) -> str:
    """It ends in table options, so a caller may append more, such as a COMMENT."""
    parts = table_definitions(table, kind, layout)
    return (
        f"CREATE TABLE {quote_name(table.name)} ({', '.join(parts)}) "
        "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
    )


def add_index_sql(table: Table, index: Index) -> str:
    return (
        f"ALTER TABLE {quote_name(table.name)} "
        f"ADD INDEX {quote_name(index.name)} ({_names(index.columns)})"
    )


def csv_columns(table: Table, layout: int) -> list[str]:
    return [*table.columns, HASH_COLUMN] if layout == HASHED_LAYOUT else list(table.columns)


def csv_columns_sql(table: Table, layout: int) -> str:
    """The column list of LOAD DATA and IMPORT INTO, with the SET that layout 2 needs."""
    names = _names(list(table.columns))
    if layout != HASHED_LAYOUT:
        return f"({names})"
    return f"({names}, @{HASH_COLUMN}) SET {quote_name(HASH_COLUMN)} = UNHEX(@{HASH_COLUMN})"
