"""Opens connections, and reads their errors."""

from contextlib import ExitStack
from typing import Any

import MySQLdb
from MySQLdb.connections import Connection
from MySQLdb.constants import CLIENT

from shared.base.redaction import redact
from shared.db.endpoint import Endpoint
from shared.db.queries import query
from shared.db.session_setup import set_up_session

CONNECT_TIMEOUT_S = 10
CLIENT_ERRORS = range(2000, 3000)  # The connection failed, and not the statement.
TLS_ERROR = 2026
_SSL_MODES = {"off": "DISABLED", "required": "REQUIRED", "verify": "VERIFY_IDENTITY"}


def connect(endpoint: Endpoint, *, select_database: bool = True, **options: Any) -> Connection:
    """An autocommit connection, with its session set up. `options` go to mysqlclient."""
    settings: dict[str, Any] = {
        "user": endpoint.user,
        "password": endpoint.password,
        "charset": "utf8mb4",
        "autocommit": None,  # The set-up turns it on.
        "connect_timeout": CONNECT_TIMEOUT_S,
        "ssl_mode": _SSL_MODES[endpoint.tls],
    }
    if endpoint.unix_socket:
        settings["unix_socket"] = endpoint.unix_socket
    else:
        settings |= {"host": tcp_host(endpoint), "port": endpoint.port}
    files = {"ca": endpoint.tls_ca, "cert": endpoint.tls_cert, "key": endpoint.tls_key}
    if endpoint.tls != "off" and any(files.values()):
        settings["ssl"] = {name: path for name, path in files.items() if path}
    if select_database:
        settings["database"] = endpoint.database
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(Connection(**settings | options))
        set_up_session(connection, connection.get_server_info())
        connection.autocommit(options.get("autocommit", True))
        # MariaDB's client library goes on in clear text where it can't have the TLS it asked for.
        if endpoint.tls != "off" and not is_encrypted(connection):
            raise MySQLdb.OperationalError(TLS_ERROR, "the server offers no TLS")
        on_failure.pop_all()
    return connection


def tcp_host(endpoint: Endpoint) -> str:
    """The client library reads "localhost", spelled just so, as its default socket."""
    if endpoint.host != "localhost":
        return endpoint.host
    return "LOCALHOST" if endpoint.tls == "verify" else "127.0.0.1"  # A certificate has the name.


def is_encrypted(connection: Connection) -> bool:
    """By what the client agreed on. Behind a proxy, Ssl_cipher is that of the proxy's own hop."""
    agreed: Any = connection  # mysqlclient's stubs lack these two.
    return bool(agreed.client_flag & agreed.server_capabilities & CLIENT.SSL)


def connection_id(connection: Connection) -> int:
    """The id that KILL and the process list go by. The handshake's may be a proxy's own."""
    return int(query(connection, "SELECT CONNECTION_ID()")[0][0])


def error_number(error: MySQLdb.Error) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def error_text(error: MySQLdb.Error) -> str:
    """The server's words, which may quote a secret that it was sent."""
    return redact(str(error.args[-1])) if error.args else ""
