"""Which privileges the role lacks, as the server's own functions say."""

from collections.abc import Iterator, Sequence

from coordinator.attempt.environment import Environment
from coordinator.targets.target import Target
from shared.base.phrases import some
from shared.db.dialects.postgresql.ddl import quote_name
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

_READS, _WRITES = ["SELECT"], ["SELECT", "INSERT", "UPDATE", "DELETE"]
_MAY_CREATE_DATABASE = "SELECT rolsuper OR rolcreatedb FROM pg_roles WHERE rolname = current_user"
_MAY_CREATE_TABLES = "SELECT current_schema(), has_schema_privilege(current_schema(), 'CREATE')"
_TABLES = "FROM pg_class WHERE relname IN %s AND relkind = 'r' AND pg_table_is_visible(oid)"
_OWNERS = (
    f"SELECT DISTINCT relowner::regrole::text {_TABLES} AND NOT pg_has_role(relowner, 'USAGE')"
)
_DENIED = f"""SELECT DISTINCT relnamespace::regnamespace::text {_TABLES}
    AND NOT has_table_privilege(oid, %s)"""


def privilege_problems(target: Target, env: Environment, *, loads: bool) -> Iterator[str]:
    """At each address that gets work, since each may name a role of its own."""
    topology = target.topology
    needs = dict.fromkeys(topology.replicas if env.stage == "run" else (), _READS)
    needs |= dict.fromkeys(topology.writers, _READS if env.only_reads else _WRITES)
    for endpoint, privileges in needs.items():
        role, makes_tables = quote_name(endpoint.user), loads and endpoint in topology.writers
        with target.connect_to(endpoint, select_database=False) as connection:
            exists = target.engine.catalog.has_database(connection)
            may_create = query(connection, _MAY_CREATE_DATABASE) == [(True,)]
        lacks: list[str] = []
        if exists:
            with target.connect_to(endpoint) as connection:
                lacks += _for_load(connection, role) if makes_tables else ()
                lacks = lacks or list(_for_pressure(connection, role, privileges))
        elif makes_tables and not may_create:
            lacks.append(
                f"may not create database {target.database}. Run ALTER ROLE {role} CREATEDB, or "
                f"CREATE DATABASE {quote_name(target.database)} OWNER {role}."
            )
        yield from (f"{endpoint.address}: Role {endpoint.user} {lack}" for lack in lacks)


def _for_load(connection: Connection, role: str) -> Iterator[str]:
    [(schema, may_create)] = query(connection, _MAY_CREATE_TABLES)
    if not schema:
        yield f"has no schema on its search_path. Run CREATE SCHEMA AUTHORIZATION {role}."
    elif not may_create:
        yield (
            f"lacks CREATE on schema {schema}. "
            f"Run GRANT CREATE ON SCHEMA {quote_name(schema)} TO {role}."
        )
    for (owner,) in query(connection, _OWNERS, [list(TABLES)]):
        yield (
            "does not own the tables, as a load must. "
            f"Use role {owner}, or run GRANT {owner} TO {role}."
        )


def _for_pressure(connection: Connection, role: str, privileges: Sequence[str]) -> Iterator[str]:
    denied = {
        x: found for x in privileges if (found := query(connection, _DENIED, [list(TABLES), x]))
    }
    if denied:
        schemas = ", ".join(sorted({schema for found in denied.values() for (schema,) in found}))
        yield (
            f"lacks {some(list(denied))} on tipoc's tables. "
            f"Run GRANT {', '.join(denied)} ON ALL TABLES IN SCHEMA {schemas} TO {role}."
        )
