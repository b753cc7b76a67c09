"""Which privileges the user lacks. The server is asked with statements that change nothing."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from coordinator.attempt.folder import Attempt
from coordinator.targets.target import Target
from shared.db.dialects.mysql.ddl import quote_name
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query

Lack = tuple[str, list[str]]  # What the account lacks, in words, and what to grant it.
# A server checks the privilege before it finds the table or index missing, or the columns doubled.
_FOR_READS = {"SELECT": "SELECT {column} FROM {table} LIMIT 0"}
_FOR_PRESSURE = _FOR_READS | {
    "INSERT": "INSERT INTO {table} ({column}) SELECT 1 FROM DUAL WHERE FALSE",
    "UPDATE": "UPDATE {table} SET {column} = 1 WHERE FALSE",
    "DELETE": "DELETE FROM {table} WHERE FALSE",
}
FOR_LOAD = _FOR_PRESSURE | {
    "CREATE": "CREATE TABLE {absent} (a INT, a INT)",
    "ALTER": "ALTER TABLE {table} DROP INDEX tipoc_absent",
    "DROP": "DROP TABLE {absent}",
}


class Privileges:
    def __init__(self, target: Target, attempt: Attempt) -> None:
        self._target, self._attempt = target, attempt
        absent = f"{quote_name(target.database)}.tipoc_absent_{uuid.uuid4().hex}"
        self._names = {"absent": absent, "table": absent, "column": "id"}

    def problems(self, *, loads: bool, only_reads: bool, uses_replicas: bool) -> list[str]:
        """At each address that gets work, since each may name a user of its own."""
        target, problems = self._target, list[str]()
        of_writers = FOR_LOAD if loads else _FOR_READS if only_reads else _FOR_PRESSURE
        probes_at = dict.fromkeys(target.topology.replicas if uses_replicas else (), _FOR_READS)
        probes_at |= dict.fromkeys(target.topology.writers, of_writers)
        with self._subject(loads):
            for endpoint, probes in probes_at.items():
                with target.connect_to(endpoint, select_database=False) as connection:
                    if lacks := list(self._lacks(connection, probes)):
                        [(account,)] = query(connection, "SELECT CURRENT_USER()")
                        grantee = "@".join(map(quote_name, account.rsplit("@", 1)))
                        problems += (
                            f"{endpoint.address}: User {account} {lack}. "
                            f"Run {'; '.join(f'GRANT {x} TO {grantee}' for x in grants)}."
                            for lack, grants in lacks
                        )
        return problems

    @contextmanager
    def _subject(self, loads: bool) -> Iterator[None]:
        """The probes need no table that exists."""
        yield

    def _lacks(self, connection: Connection, probes: Mapping[str, str]) -> Iterator[Lack]:
        database = self._target.database
        if missing := ", ".join(self._denied(connection, probes)):
            grant = f"{missing} ON {quote_name(database)}.*"
            yield f"lacks {missing} on database {database}", [grant]

    def _denied(self, connection: Connection, probes: Mapping[str, str]) -> list[str]:
        denied = []
        for name, sql in probes.items():
            try:
                query(connection, sql.format_map(self._names))
            except DbError as error:
                if error.fault is Fault.DENIED:
                    denied.append(name)
        return denied
