"""First contact by PostgreSQL's protocol: which connections use TLS, and which server answers."""

import uuid
from typing import TYPE_CHECKING, cast

from attrs import evolve

from coordinator.engines.base import CHECK_PASSWORD, Route, connected
from coordinator.engines.postgresql.proofs import (
    bare_connection,
    has_database,
    require_own_sessions,
)
from coordinator.scenario.model import Tls
from shared.base.host import is_loopback
from shared.db.connections import dialect_at
from shared.db.dialects.postgresql import faults
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, query

if TYPE_CHECKING:
    from shared.db.dialects.postgresql.client import PostgresqlConnection

_LOGIN_CURES = {
    faults.WRONG_PASSWORD: CHECK_PASSWORD,
    faults.LOGIN_REFUSED: (
        "Check the role, and its line in pg_hba.conf. If that demands TLS, leave target.tls out, "
        'or set it to "required" or "verify".'
    ),
    faults.NO_DATABASE: (
        "Create it yourself, or let this role connect to the database postgres, from where init "
        "creates it."
    ),
    faults.TOO_MANY_CONNECTIONS: "Close other sessions, or raise the limit that the error names.",
    faults.NO_PRIVILEGE: "Grant the role CONNECT on that database.",
}


def own(connection: Connection) -> "PostgresqlConnection":
    return cast("PostgresqlConnection", connection)


def login_cure(error: DbError) -> str | None:
    if faults.is_of_tls(error):
        return "Check target.tls and its files against the server's TLS settings."
    return _LOGIN_CURES.get(error.sqlstate)


def route(endpoint: Endpoint, tls: Tls) -> Route:
    is_open = tls == "auto" and not endpoint.unix_socket
    found = _automatic(endpoint) if is_open else Route(endpoint, endpoint)
    require_own_sessions(found.bulk)
    return found


def _automatic(plain: Endpoint) -> Route:
    secure = evolve(plain, tls="required")
    first, second = (plain, secure) if is_loopback(plain.host) else (secure, plain)
    if not (refusal := _refusal_at(first)):
        return Route(first, first if first is plain or _refusal_at(plain) else plain)
    if not (other := _refusal_at(second)):
        return Route(second, second)
    raise other if faults.is_of_tls(refusal) else refusal


def _refusal_at(endpoint: Endpoint) -> DbError | None:
    """One that may be due to TLS, or to the lack of it. Any other is raised."""
    try:
        with bare_connection(endpoint, select_database=False) as outside:
            if has_database(outside, endpoint.database):  # pg_hba.conf has lines for each.
                bare_connection(endpoint).close()
    except DbError as error:
        if error.sqlstate != faults.LOGIN_REFUSED and not faults.is_of_tls(error):
            raise
        return error
    return None


def identity(connection: Connection) -> str:
    """A standby has its primary's system identifier, so that would not do."""
    sql = "SELECT concat_ws(' ', pg_postmaster_start_time(), current_setting('port'))"
    return str(query(connection, sql)[0][0])


def is_one_database(first: Endpoint, second: Endpoint) -> bool:
    """By a lock, which only one server shows to both."""
    if first.database != second.database:
        return False
    dialect, name = dialect_at(first), f"tipoc.identity.{uuid.uuid4().hex}"
    with connected(first) as one, connected(second) as other:
        return dialect.take_name(one, name) and bool(dialect.sessions_named(other, [name]))
