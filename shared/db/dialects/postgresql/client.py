"""A connection by psycopg. Statements go through libpq's own calls, which allow a time limit."""

import re
import select
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import psycopg
from attrs import evolve
from psycopg.adapt import Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult
from psycopg.sql import Literal

from shared.db.dialects.postgresql.faults import CONNECTION_LOST, db_error, login_error
from shared.db.dialects.postgresql.session_setup import APPLICATION_NAME, SET_UP_SQL
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import CONNECT_TIMEOUT_S

MAINTENANCE_DATABASE = "postgres"
_SSL_MODES = {"off": "disable", "required": "require", "verify": "verify-full"}
_SOCKET_FILE = re.compile(r"\.s\.PGSQL\.(\d+)")
_AWAY = (Fault.NO_ANSWER, Fault.NO_ROOM, Fault.UNAVAILABLE)
_without_maintenance: set[Endpoint] = set()  # So that the server logs each refusal only once.


def error_of(result: PGresult) -> DbError:
    """Of a result whose status is FATAL_ERROR."""

    def field(name: DiagnosticField) -> str:
        return (result.error_field(name) or b"").decode(errors="replace")

    words = field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message.decode(errors="replace")
    error = db_error(field(DiagnosticField.SQLSTATE) or CONNECTION_LOST, words)
    if field(DiagnosticField.SEVERITY_NONLOCALIZED) in ("FATAL", "PANIC"):  # The session is over.
        error.fault = Fault.NO_ANSWER
    return error


class PostgresqlConnection:
    """A Connection. `pgconn` is libpq's own, and does not block."""

    def __init__(
        self,
        endpoint: Endpoint,
        database: str,
        *,
        connect_timeout: float = CONNECT_TIMEOUT_S,
        read_timeout: float | None = None,
        write_timeout: float | None = None,
        multi_statements: bool = True,
        set_up: bool = True,
    ) -> None:
        self.endpoint = endpoint
        self._connect_timeout_s, self.timeout_s = connect_timeout, read_timeout or write_timeout
        self._multi_statements, self._sets_up = multi_statements, set_up
        self._open(database)

    def _open(self, database: str) -> None:
        try:
            client = psycopg.connect(
                autocommit=True,
                connect_timeout=max(2, round(self._connect_timeout_s)),
                **_parameters(evolve(self.endpoint, database=database)),
            )
        except psycopg.Error as error:
            raise login_error(str(error)) from None  # Its cause holds the password.
        self._client, self.database, self._is_closed = client, database, False
        self.pgconn: PGconn = client.pgconn
        self.pgconn.nonblocking = 1
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            if self._sets_up:
                # A pooler lets a client in at once, and has its first statement wait for a server.
                with self._exchange():
                    self.pgconn.send_query(SET_UP_SQL.encode())
                    self._last_result(self.timeout_s or self._connect_timeout_s)
            on_failure.pop_all()

    @property
    def is_open(self) -> bool:
        return not self._is_closed

    def run(self, sql: str, args: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
        with self._exchange():
            text = (sql if args is None else sql % tuple(map(self.as_sql, args))).encode()
            if self._multi_statements:
                self.pgconn.send_query(text)
            else:
                self.pgconn.send_query_params(text, None)
            result = self._last_result(self.timeout_s)
        if result.command_status == b"ROLLBACK" and sql.lstrip().upper().startswith("COMMIT"):
            raise db_error("25P02", "the transaction had failed, so its COMMIT rolled it back")
        names = [(result.fname(n) or b"").decode() for n in range(result.nfields)]
        reader = Transformer(self._client)
        reader.set_pgresult(result)
        return names, reader.load_rows(0, result.ntuples, tuple)

    def copy_in(self, sql: str, data: Iterable[bytes]) -> int:
        """Runs a COPY ... FROM STDIN, and returns the number of rows that the server took."""
        pgconn = self.pgconn
        with self._exchange():
            pgconn.send_query(sql.encode())
            self._last_result(self.timeout_s)
            for piece in data:
                while not pgconn.put_copy_data(piece):
                    self._flush(self.timeout_s)
                self._flush(self.timeout_s)
            while not pgconn.put_copy_end():
                self._flush(self.timeout_s)
            return self._last_result(self.timeout_s).command_tuples or 0

    def as_sql(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"({', '.join(map(self.as_sql, value))})"
        return Literal(value).as_string(self._client)

    def use(self, database: str) -> None:
        """A session cannot change its database, so this is a new session."""
        if database != self.database:
            earlier = self._client
            self._open(database)
            earlier.close()

    def require_alive(self) -> None:
        self.run("", None)

    def fileno(self) -> int:
        with self._exchange():
            return self.pgconn.socket

    def close(self) -> None:
        self._is_closed = True
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_client"):
            self.close()

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            words = str(error).removeprefix("consuming input failed: ").partition("\n")[0]
            raise db_error(CONNECTION_LOST, words) from error

    def _last_result(self, timeout_s: float | None) -> PGresult:
        """Raises the first error, once the server is ready again or has said that it hangs up."""
        pgconn, results = self.pgconn, list[PGresult]()
        self._flush(timeout_s)
        while True:
            while pgconn.is_busy():
                self._await(select.POLLIN, timeout_s)
            if (result := pgconn.get_result()) is None:
                break
            if result.status == ExecStatus.COPY_IN:
                return result
            if result.status == ExecStatus.FATAL_ERROR and error_of(result).is_of_connection:
                raise error_of(result)
            results.append(result)
        if not results:
            raise db_error(CONNECTION_LOST, "the server closed the connection")
        if results[-1].status == ExecStatus.FATAL_ERROR:
            raise error_of(results[-1])
        return results[-1]

    def _flush(self, timeout_s: float | None) -> None:
        while self.pgconn.flush():
            self._await(select.POLLIN | select.POLLOUT, timeout_s)

    def _await(self, events: int, timeout_s: float | None) -> None:
        poll = select.poll()
        poll.register(self.pgconn.socket, events)
        if not poll.poll(timeout_s and timeout_s * 1000):
            self.close()  # Its answer may yet come, and would pass for the next one's.
            raise db_error(CONNECTION_LOST, f"the server did not answer within {timeout_s:g} s")
        self.pgconn.consume_input()


def connect(
    endpoint: Endpoint, *, select_database: bool = True, **options: Any
) -> PostgresqlConnection:
    """An autocommit connection, with its session set up unless `set_up` is false.

    Every session is in some database. One that selects none is in the maintenance database, from
    where the attempt's can be made and dropped, or else in the attempt's if it may go nowhere else.
    """
    if select_database or endpoint in _without_maintenance:
        return PostgresqlConnection(endpoint, endpoint.database, **options)
    try:
        return PostgresqlConnection(endpoint, MAINTENANCE_DATABASE, **options)
    except DbError as error:
        if error.fault in _AWAY:
            raise
    connection = PostgresqlConnection(endpoint, endpoint.database, **options)
    _without_maintenance.add(endpoint)
    return connection


def _parameters(endpoint: Endpoint) -> dict[str, Any]:
    """libpq takes what is None or left out from its PG* variables and its files.

    That may supply a credential, but never choose the server or a session's settings.
    """
    host, port = endpoint.host, endpoint.port
    if endpoint.unix_socket:  # Either the socket's file, or its folder as psql takes it.
        path = Path(endpoint.unix_socket).absolute()
        named = _SOCKET_FILE.fullmatch(path.name)
        host, port = (str(path.parent), int(named[1])) if named else (str(path), port)
    trusted = endpoint.tls_ca
    if endpoint.tls == "verify" and not trusted:  # psycopg's own OpenSSL may look elsewhere.
        trusted = ssl.get_default_verify_paths().cafile or "system"
    return {
        "host": host,
        "hostaddr": "",
        "port": port,
        "user": endpoint.user,
        "password": endpoint.password or None,
        "dbname": endpoint.database,
        "application_name": APPLICATION_NAME,
        "client_encoding": "UTF8",
        "options": "",
        "target_session_attrs": "any",
        "gssencmode": "disable",
        "sslmode": _SSL_MODES[endpoint.tls],
        "sslrootcert": trusted,
        "sslcert": endpoint.tls_cert,
        "sslkey": endpoint.tls_key,
    }
