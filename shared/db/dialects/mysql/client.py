"""A connection by mysqlclient."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import MySQLdb
import MySQLdb.connections
from MySQLdb.constants import CLIENT

from shared.db.dialects.mysql.faults import TLS_ERROR, db_error, from_library
from shared.db.dialects.mysql.session_setup import set_up_session
from shared.db.endpoint import Endpoint
from shared.db.queries import CONNECT_TIMEOUT_S

_SSL_MODES = {"off": "DISABLED", "required": "REQUIRED", "verify": "VERIFY_IDENTITY"}


@contextmanager
def as_db_errors() -> Iterator[None]:
    try:
        yield
    except MySQLdb.Error as error:
        raise from_library(error) from error


def run_on(client: Any, sql: str, args: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
    with client.cursor() as cursor:
        cursor.execute(sql, args)
        return [column[0] for column in cursor.description or ()], list(cursor.fetchall())


class MysqlConnection(MySQLdb.connections.Connection):
    """A Connection. The library's own methods, which the transports use, raise its own errors."""

    @property
    def is_open(self) -> bool:
        return bool(self.open)

    def run(self, sql: str, args: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
        with as_db_errors():
            return run_on(self, sql, args)

    def as_sql(self, value: Any) -> str:
        with as_db_errors():
            return str(self.literal(value).decode())

    def use(self, database: str) -> None:
        with as_db_errors():
            self.select_db(database)

    def require_alive(self) -> None:
        with as_db_errors():
            self.ping()

    def close(self) -> None:
        with as_db_errors():
            super().close()  # type: ignore[no-untyped-call]

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(endpoint: Endpoint, *, select_database: bool = True, **options: Any) -> MysqlConnection:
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
    with as_db_errors(), ExitStack() as on_failure:
        connection = on_failure.enter_context(MysqlConnection(**settings | options))
        set_up_session(connection, connection.get_server_info())
        connection.autocommit(options.get("autocommit", True))
        # MariaDB's client library goes on in clear text where it can't have the TLS it asked for.
        if endpoint.tls != "off" and not is_encrypted(connection):
            raise db_error(TLS_ERROR, "the server offers no TLS")
        on_failure.pop_all()
    return connection


def tcp_host(endpoint: Endpoint) -> str:
    """The client library reads "localhost", spelled just so, as its default socket."""
    if endpoint.host != "localhost":
        return endpoint.host
    return "LOCALHOST" if endpoint.tls == "verify" else "127.0.0.1"  # A certificate has the name.


def is_encrypted(connection: MysqlConnection) -> bool:
    """By what the client agreed on. Behind a proxy, Ssl_cipher is that of the proxy's own hop."""
    agreed: Any = connection  # mysqlclient's stubs lack these two.
    return bool(agreed.client_flag & agreed.server_capabilities & CLIENT.SSL)
