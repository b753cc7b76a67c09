"""Names, columns and keys as CREATE TABLE takes them."""

from collections.abc import Iterable

from shared.world.schema import Column, Index, Kind, Table

# As format_type spells them. CHAR would come back padded, and is no faster here.
_TYPES = {
    "TINYINT": "smallint",
    "SMALLINT": "smallint",
    "INT": "integer",
    "BIGINT": "bigint",
    "DECIMAL": "numeric{}",
    "DATE": "date",
    "DATETIME": "timestamp{} without time zone",
    "CHAR": "character varying{}",
    "VARCHAR": "character varying{}",
    "MEDIUMBLOB": "bytea",
}


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def name_list(columns: Iterable[str]) -> str:
    return ", ".join(map(quote_name, columns))


def column_type(column: Column) -> str:
    """Text sorts by its bytes, as it does on the other servers."""
    name, bracket, size = column.sql_type.partition("(")
    collation = ' COLLATE "C"' if column.kind in (Kind.CODE, Kind.TEXT) else ""
    return _TYPES[name].format(bracket + size) + collation


def create_table(table: Table) -> str:
    columns = ", ".join(
        f"{quote_name(name)} {column_type(column)}{'' if column.nullable else ' NOT NULL'}"
        for name, column in table.columns.items()
    )
    key = name_list(table.key)
    return f"CREATE TABLE {quote_name(table.name)} ({columns}, PRIMARY KEY ({key}))"


def create_index(table: Table, index: Index) -> str:
    on = f"{quote_name(table.name)} ({name_list(index.columns)})"
    return f"CREATE INDEX {quote_name(index.name)} ON {on}"


def as_one_statement(statements: Iterable[str]) -> str:
    """All or none, so that no kill leaves a table without its mark."""
    body = "".join(f"{each}\n; " for each in statements)  # One may end in a comment.
    return f"DO {quote_text(f'BEGIN {body}END')}"
