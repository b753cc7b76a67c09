"""Names, columns and keys as CREATE TABLE and LOAD DATA take them."""

from shared.world.catalog import HASH_COLUMN, HASHED_LAYOUT, LOADED_WATERMARK, WATERMARK_COLUMN
from shared.world.schema import Index, Table

# For LOAD DATA. Read as binary, a blob's bytes and UTF-8 text both arrive unchanged.
CSV_DIALECT_SQL = (
    "CHARACTER SET binary FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY X'5C' "
    "LINES TERMINATED BY X'0A'"
)


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def name_list(columns: tuple[str, ...] | list[str]) -> str:
    return ", ".join(map(quote_name, columns))


def index_definition(index: Index) -> str:
    return f"KEY {quote_name(index.name)} ({name_list(index.columns)})"


def table_definitions(table: Table, layout: int, after_key: str = "") -> list[str]:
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
    parts.append(f"PRIMARY KEY ({name_list(table.key)}){after_key}")
    return [*parts, *map(index_definition, table.indexes)]


def csv_columns_sql(table: Table, layout: int) -> str:
    """The column list of LOAD DATA and IMPORT INTO, with the SET that layout 2 needs."""
    names = name_list(list(table.columns))
    if layout != HASHED_LAYOUT:
        return f"({names})"
    return f"({names}, @{HASH_COLUMN}) SET {quote_name(HASH_COLUMN)} = UNHEX(@{HASH_COLUMN})"
