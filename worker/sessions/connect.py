"""Open a connection and make it a pressure session. This blocks, so it runs off the loop."""

import math
from collections.abc import Sequence
from contextlib import ExitStack

import MySQLdb
from MySQLdb.connections import Connection
from MySQLdb.constants import CLIENT

from shared.db.connections import connect, error_number, is_encrypted
from shared.db.endpoint import Endpoint
from shared.db.python_tls import TlsConnection
from shared.db.queries import query
from shared.db.read_only import READ_ONLY_ERRORS, is_read_only
from shared.db.session_settings import SessionSettings, SessionValue, variable_problems
from shared.db.session_tags import end_named, take_name
from worker.sessions.faults import (
    ACCOUNT_LIMIT,
    DISCONNECTIONS,
    PASSING,
    UNAVAILABLE,
    CannotWork,
    Outage,
    SetupRejected,
)
from worker.sessions.literals import quote

LoggedIn = Connection | TlsConnection

PREDECESSOR_TIMEOUT_S = 5.0

_CREDENTIALS = "Check the user, password and database in target.url."
_CURES = {
    1044: _CREDENTIALS,
    1045: _CREDENTIALS,
    1049: _CREDENTIALS,
    1698: _CREDENTIALS,
    2026: "Check target.tls, its files, and that the certificate names this host.",
    2059: "Use an account whose authentication plugin the client library has.",
    2061: 'Check the password in target.url. If it is right, set target.tls to "required".',
    3159: 'Set target.tls to "required" or "verify".',
}


def open_connection(
    settings: SessionSettings,
    endpoint: Endpoint,
    name: str,
    *,
    lost_at: Sequence[Endpoint],
    proven: bool,
) -> LoggedIn:
    """Raises Outage or SetupRejected. Success proves the slot's session `lost_at` these gone.

    At a `proven` endpoint the login has worked before, so a refusal is taken for a restart.
    """
    if problems := variable_problems(settings.variables):
        raise SetupRejected(" ".join(problems))
    timeout_s = math.ceil(settings.reply_timeout_s) + 1
    try:
        connection = _log_in(endpoint, settings.tuned, timeout_s)
    except MySQLdb.Error as error:
        cure = None if proven else _CURES.get(error_number(error))
        # Of an account's limits, only that on open connections passes within the hour.
        if error_number(error) == ACCOUNT_LIMIT and "max_user_connections" not in _said(error):
            cure = "Lift the account's limit with ALTER USER."
        if cure:
            problem = f"Can't connect to {endpoint.address}: {_said(error)}. {cure}"
            raise SetupRejected(problem) from error
        raise Outage(_said(error)) from error
    with ExitStack() as on_failure:
        on_failure.enter_context(connection)
        if settings.tuned and isinstance(connection, Connection):
            _check_clear_text(connection, endpoint)
        if proven and settings.writes:
            _check_writable(connection)
        if settings.table_owner and settings.writes:
            _check_owner(connection, settings.table_owner)
        _take_over(connection, settings, endpoint, name, lost_at)
        for variable, value in settings.all_variables.items():
            _ask(
                connection,
                f"SET SESSION {variable} = {_literal(value)}",
                f"{endpoint.address} rejects the session variable {variable}",
                "Correct it in target.session.",
            )
        on_failure.pop_all()
    return connection


def _log_in(endpoint: Endpoint, tuned: bool, timeout_s: int) -> LoggedIn:
    if tuned and endpoint.tls != "off":
        return TlsConnection(endpoint, timeout_s, CLIENT.FOUND_ROWS)
    return connect(
        endpoint, client_flag=CLIENT.FOUND_ROWS, read_timeout=timeout_s, write_timeout=timeout_s
    )


def _check_writable(connection: LoggedIn) -> None:
    try:
        if is_read_only(connection):
            raise CannotWork("The server is read-only.")
    except MySQLdb.Error as error:
        raise Outage(_said(error)) from error


def _check_owner(connection: LoggedIn, owner: str) -> None:
    """A load balancer may have moved the address to another server, unknown to the coordinator."""
    try:
        rows = query(connection, "SHOW CREATE TABLE trade")
    except MySQLdb.Error as error:
        raise Outage(_said(error)) from error
    if f" attempt {owner}" not in str(rows):
        raise CannotWork("The server's tables are not this attempt's.")


def _check_clear_text(connection: Connection, endpoint: Endpoint) -> None:
    """The tuned transport writes to the socket, and some client libraries add TLS unasked."""
    if is_encrypted(connection):
        raise SetupRejected(
            f"The client library turned TLS on for {endpoint.address} by itself. "
            'Upgrade mysqlclient, or set pressure.transport to "plain".'
        )


def _take_over(
    connection: LoggedIn,
    settings: SessionSettings,
    endpoint: Endpoint,
    name: str,
    lost_at: Sequence[Endpoint],
) -> None:
    """Take the slot's name, ending whichever session had it before."""
    try:
        if not lost_at and take_name(connection, settings.kind, name):
            return
        gone = end_named(lost_at or [endpoint], settings.kind, [name], PREDECESSOR_TIMEOUT_S)
        if not (gone and take_name(connection, settings.kind, name)):
            raise Outage("The session that this one replaces has not ended yet.")
    except MySQLdb.Error as error:
        what = f"{endpoint.address} won't let a session take a name"
        raise _fault(error, what, "tipoc needs GET_LOCK, or TiDB 7.4 or later.") from error


def _ask(connection: LoggedIn, sql: str, what: str, cure: str) -> list[tuple[str, str]]:
    try:
        return query(connection, sql)
    except MySQLdb.Error as error:
        raise _fault(error, what, cure) from error


def _fault(error: MySQLdb.Error, what: str, cure: str) -> Exception:
    if error_number(error) in DISCONNECTIONS | UNAVAILABLE | READ_ONLY_ERRORS | PASSING:
        return Outage(_said(error))
    return SetupRejected(f"{what}: {_said(error)}. {cure}")


def _said(error: MySQLdb.Error) -> str:
    return f"error {error_number(error)}: {error.args[-1]}"


def _literal(value: SessionValue) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return quote(value).decode() if isinstance(value, str) else repr(value)
