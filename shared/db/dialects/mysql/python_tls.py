"""A TLS connection whose keys this process holds, so that the tuned transport can use its socket.

PyMySQL logs in. The records are made and read in memory, so one system call carries many.
"""

import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, Self

from attrs import evolve
from MySQLdb.constants import CLIENT, CR

from shared.db.dialects.mysql.client import connect, run_on, tcp_host
from shared.db.dialects.mysql.faults import TLS_ERROR, db_error, from_library
from shared.db.dialects.mysql.session_setup import set_up_session
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S

_RECORD_BYTES = 16384
_PLUGIN_MISSING = 2059
# Where the first flag of a handshake packet is clear, MariaDB's own flags stand in reserved bytes.
_IS_MYSQL, _CACHE_METADATA = 0x01, 0x10


class Cipher:
    """Raises ssl.SSLError, which is an OSError."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.is_amid_record = False

    def shake_hands(self, wire: socket.socket) -> None:
        while True:
            try:
                self._tls.do_handshake()
                return wire.sendall(self._outgoing.read())
            except ssl.SSLWantReadError:
                wire.sendall(self._outgoing.read())
            if not self._incoming.write(wire.recv(_RECORD_BYTES)):
                raise ConnectionError("The server closed the connection.")

    def encrypt(self, data: bytes) -> bytes:
        self._tls.write(data)
        return self._outgoing.read()

    def decrypt(self, data: bytes) -> bytes:
        """What the whole records hold. The start of another is kept until its end comes."""
        incoming, read, pieces = self._incoming, self._tls.read, []
        incoming.write(data)
        self.is_amid_record = False
        try:
            while incoming.pending and (piece := read(_RECORD_BYTES)):
                pieces.append(piece)
        except (ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            self.is_amid_record = True
        return b"".join(pieces)


def _offers_caching(greeting: bytes) -> bool:
    fields = greeting[5:].partition(b"\0")[2]  # Those after the server's version.
    return len(fields) > 27 and not fields[13] & _IS_MYSQL and bool(fields[27] & _CACHE_METADATA)


def _with_caching(login: bytes) -> bytes:
    """Have a statement's columns described only once, as mysqlclient does and PyMySQL does not."""
    edited = bytearray(login)
    edited[4] &= ~_IS_MYSQL
    edited[32] |= _CACHE_METADATA
    return bytes(edited)


class _Stream:
    """What PyMySQL takes for its socket, and for that socket's file. It blocks."""

    def __init__(self, wire: socket.socket) -> None:
        self._wire, self._unread, self.close = wire, b"", wire.close
        self.cipher: Cipher | None = None
        self._greeting = b""
        self._sent = 0

    def start_tls(self, cipher: Cipher) -> None:
        self.cipher, self._unread = cipher, b""  # Nothing that came in clear may pass as secure.
        with _tls_errors():
            cipher.shake_hands(self._wire)

    def settimeout(self, _seconds: float | None) -> None:
        """The socket's owner sets it."""

    def makefile(self, _mode: str) -> Self:
        return self

    def sendall(self, data: bytes) -> None:
        self._sent += 1
        if self._sent <= 2 and _offers_caching(self._greeting):  # For TLS, and to log in.
            data = _with_caching(data)
        self._wire.sendall(self.cipher.encrypt(data) if self.cipher else data)

    def read(self, size: int) -> bytes:
        while len(self._unread) < size and (data := self._wire.recv(_RECORD_BYTES)):
            with _tls_errors():
                self._unread += self.cipher.decrypt(data) if self.cipher else data
        taken, self._unread = self._unread[:size], self._unread[size:]
        if not self._sent:
            self._greeting += taken
        return taken


class _Context(ssl.SSLContext):
    def wrap_socket(self, sock: Any, *_: Any, **options: Any) -> Any:
        sock.start_tls(Cipher(self, options["server_hostname"]))
        return sock


@lru_cache(maxsize=8)
def _context(verifies: bool, ca: str | None, cert: str | None, key: str | None) -> _Context:
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = verifies
    if ca:
        context.load_verify_locations(ca)
    elif verifies:
        context.load_default_certs()
    else:
        context.verify_mode = ssl.CERT_NONE
    if cert:
        context.load_cert_chain(cert, key, password="")  # Or it would ask at the terminal.
    return context


@contextmanager
def _tls_errors() -> Iterator[None]:
    try:
        yield
    except ssl.SSLError as error:
        raise db_error(TLS_ERROR, str(error)) from error


@contextmanager
def _as_db_errors() -> Iterator[None]:
    import pymysql

    try:
        yield
    except pymysql.Error as error:
        raise from_library(error) from error
    except OSError as error:
        raise db_error(CR.CONN_HOST_ERROR, str(error)) from error
    except RuntimeError as error:  # An authentication plugin needs another package.
        raise db_error(_PLUGIN_MISSING, str(error)) from error


class TlsConnection:
    """Its session is set up as `connect` does it."""

    def __init__(self, endpoint: Endpoint, timeout_s: float, client_flag: int = 0) -> None:
        import pymysql  # Slow to import, and only TLS needs it.

        with _as_db_errors(), _tls_errors(), ExitStack() as on_failure:
            files = endpoint.tls_ca, endpoint.tls_cert, endpoint.tls_key
            client: Any = pymysql.Connection(
                user=endpoint.user,
                password=endpoint.password.encode(),
                host=endpoint.host,
                database=endpoint.database,
                charset="utf8mb4",
                client_flag=client_flag | CLIENT.MULTI_STATEMENTS,
                autocommit=None,
                ssl=_context(endpoint.tls == "verify", *files),
                defer_connect=True,
            )
            wire = socket.create_connection((tcp_host(endpoint), endpoint.port), CONNECT_TIMEOUT_S)
            on_failure.enter_context(wire)
            wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            client.connect(stream := _Stream(wire))
            assert stream.cipher, "PyMySQL refuses a server without TLS"
            wire.settimeout(timeout_s)
            self._client, self.cipher = client, stream.cipher
            self.fileno, self.close = wire.fileno, client.close
            self.client_flag: int = client.client_flag
            self.server_capabilities: int = client.server_capabilities
            set_up_session(self, client.get_server_info())
            on_failure.pop_all()

    def run(self, sql: str, args: Sequence[Any] | None) -> tuple[list[str], list[Any]]:
        with _as_db_errors():
            return run_on(self._client, sql, args)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def login_problem(endpoint: Endpoint) -> str | None:
    """Why PyMySQL can't log in where mysqlclient can, twice over: an outage is no such reason."""
    problem = None
    for _ in range(2):
        try:
            TlsConnection(evolve(endpoint, database=""), CONNECT_TIMEOUT_S).close()
            return None
        except DbError as error:
            problem = error.text
        try:
            connect(endpoint, select_database=False, read_timeout=CONNECT_TIMEOUT_S).close()
        except DbError:
            return None
    return problem
