"""Reads the schema of tipoc's tables from a server."""

from coordinator.analysis.table_schema import Schema, schema_of
from coordinator.targets.target import Target
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_TRIGGERS = """
    SELECT event_object_table, trigger_name, action_timing, event_manipulation, action_statement
    FROM information_schema.triggers WHERE event_object_schema = %s"""


def definitions_in(connection: Connection, database: str) -> dict[str, str]:
    """CREATE TABLE for each of the tables that exist."""
    found = {}
    for name in TABLES:
        table = f"{quote_name(database)}.{quote_name(name)}"
        try:
            found[name] = str(query(connection, f"SHOW CREATE TABLE {table}")[0][1])
        except DbError as error:
            if error.fault is not Fault.NO_TABLE:
                raise
    return found


def schema_in(connection: Connection, database: str) -> Schema:
    schema: Schema = {}
    for table, shown in definitions_in(connection, database).items():
        schema |= schema_of(table, shown)
    for table, name, *words in query(connection, _TRIGGERS, [database]):
        if table in TABLES:
            texts = (x.decode(errors="replace") if isinstance(x, bytes) else x for x in words)
            schema[table, f"trigger {name}"] = " ".join(filter(None, texts))
    return schema


def read_schema(target: Target) -> Schema:
    with target.connect(select_database=False) as connection:
        return schema_in(connection, target.database)
