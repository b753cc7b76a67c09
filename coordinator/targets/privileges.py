"""Which privileges the user lacks. The server is asked with statements that change nothing."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from coordinator.attempt.environment import Environment
from coordinator.targets import ownership
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query
from shared.world.catalog import TABLES

# A server checks the privilege before it finds the table or index missing, or the columns doubled.
_FOR_READS = {"SELECT": "SELECT {column} FROM {table} LIMIT 0"}
_FOR_PRESSURE = _FOR_READS | {
    "INSERT": "INSERT INTO {table} ({column}) SELECT 1 FROM DUAL WHERE FALSE",
    "UPDATE": "UPDATE {table} SET {column} = 1 WHERE FALSE",
    "DELETE": "DELETE FROM {table} WHERE FALSE",
}
_FOR_LOAD = _FOR_PRESSURE | {
    "CREATE": "CREATE TABLE {absent} (a INT, a INT)",
    "ALTER": "ALTER TABLE {table} DROP INDEX tipoc_absent",
    "DROP": "DROP TABLE {absent}",
}
_FOR_STATISTICS = {
    "mysql.stats_meta": "SHOW STATS_META WHERE Db_name = ''",
    "mysql.stats_histograms": "SHOW STATS_HISTOGRAMS WHERE Db_name = ''",
}


def privilege_problems(env: Environment, target: Target, *, loads: bool) -> list[str]:
    """At each address that gets work, since each may name a user of its own."""
    database, problems = quote_name(target.database), []
    with _subject(env, target, loads) as names:
        of_writers = _FOR_LOAD if loads else _FOR_READS if env.only_reads else _FOR_PRESSURE
        replicas = target.topology.replicas if env.stage == "run" else ()
        probes_at = dict.fromkeys(replicas, _FOR_READS)
        probes_at |= dict.fromkeys(target.topology.writers, of_writers)
        for endpoint, probes in probes_at.items():
            analyzes = probes is _FOR_LOAD and target.kind is ServerKind.TIDB
            with target.connect_to(endpoint, select_database=False) as connection:
                missing = ", ".join(_denied(connection, _filled(probes, names)))
                unreadable = _denied(connection, _FOR_STATISTICS if analyzes else {})
                if not (missing or unreadable):
                    continue
                [(account,)] = query(connection, "SELECT CURRENT_USER()")
            user = f"{endpoint.address}: User {account}"
            grantee = "@".join(map(quote_name, account.rsplit("@", 1)))
            if missing:
                problems.append(
                    f"{user} lacks {missing} on database {target.database}. "
                    f"Run GRANT {missing} ON {database}.* TO {grantee}."
                )
            if unreadable:
                grants = "; ".join(f"GRANT SELECT ON {name} TO {grantee}" for name in unreadable)
                problems.append(
                    f"{user} may not see TiDB's statistics, which tipoc validates after a load or "
                    f"a restore. Run {grants}."
                )
    return problems


def lacks_privileges(env: Environment, target: Target) -> bool:
    """For a load, on the database itself."""
    with _subject(env, target, True) as names, target.connect(select_database=False) as connection:
        return bool(_denied(connection, _filled(_FOR_LOAD, names)))


@contextmanager
def _subject(env: Environment, target: Target, loads: bool) -> Iterator[dict[str, str]]:
    """The names for the probes. TiDB says that a table is missing before it checks a privilege."""
    database = quote_name(target.database)
    absent = f"{database}.tipoc_absent_{uuid.uuid4().hex}"
    names = {"absent": absent, "table": absent, "column": "id"}
    with ExitStack() as stack:
        if target.kind is ServerKind.TIDB:
            if owned := ownership.owned_tables(target, env.attempt):
                table = TABLES[owned[0]]
                names |= {"table": f"{database}.{quote_name(table.name)}", "column": table.key[0]}
            elif loads and _may_scratch(env, target, names):
                scratch = stack.enter_context(ownership.probe_table(target, env.attempt))
                names["table"] = f"{database}.{quote_name(scratch)}"
        yield names


def _may_scratch(env: Environment, target: Target, names: Mapping[str, str]) -> bool:
    if ownership.foreign_table_problems(target, env.attempt):
        return False  # Such a database is refused, and we write nothing in it.
    probes = _filled({each: _FOR_LOAD[each] for each in ("CREATE", "DROP")}, names)
    with target.connect(select_database=False) as connection:
        return not _denied(connection, probes)


def _filled(probes: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    return {privilege: sql.format_map(names) for privilege, sql in probes.items()}


def _denied(connection: Connection, probes: Mapping[str, str]) -> list[str]:
    denied = []
    for name, sql in probes.items():
        try:
            query(connection, sql)
        except DbError as error:
            if error.fault is Fault.DENIED:
                denied.append(name)
    return denied
