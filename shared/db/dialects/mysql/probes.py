"""What an address can do, as its bytes show: whether it offers TLS, and takes a pipeline."""

import socket
import struct
from contextlib import suppress
from typing import Any

from attrs import evolve
from MySQLdb.constants import CLIENT, CR

from shared.db.dialects.mysql.client import connect, is_encrypted
from shared.db.dialects.mysql.faults import db_error
from shared.db.dialects.mysql.python_tls import TlsConnection
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S

QUERY_ATTRIBUTES = 1 << 27  # MySQL's own client library agrees on these, which adds fields.
PATIENCE_S = 5
_QUERY = b"\x03"
# The second arrives while the first is at work. Each is answered by one packet.
_TRIAL = (b"DO SLEEP(0.02)", b"DO 0")
_PROTOCOL, _ERROR = b"\x0a", b"\xff"
_LONGEST_GREETING = 1024
_BEFORE_CAPABILITIES = 13  # After the version: a connection id, some salt and a filler.


def query_start(attributes: bool) -> bytes:
    """What goes ahead of the SQL in a query's payload."""
    return _QUERY + b"\0\1" if attributes else _QUERY


def refuses_pipelining(endpoint: Endpoint) -> bool:
    """Some proxies hang up on it. Unlike an outage, they do so twice and answer in between."""
    with suppress(DbError):
        return not any(_answers_both(endpoint) for _ in range(2))
    return False


def _answers_both(endpoint: Endpoint) -> bool:
    connection: Any
    if endpoint.tls == "off":
        connection = connect(endpoint, select_database=False, read_timeout=PATIENCE_S)
        encrypt = decrypt = bytes
    else:
        connection = TlsConnection(evolve(endpoint, database=""), PATIENCE_S)
        encrypt, decrypt = connection.cipher.encrypt, connection.cipher.decrypt
    with connection, socket.socket(fileno=socket.dup(connection.fileno())) as wire:
        if endpoint.tls == "off" and is_encrypted(connection):
            return True  # The client library's own doing, which the sessions will refuse.
        agreed = connection.client_flag & connection.server_capabilities
        payloads = [query_start(bool(agreed & QUERY_ATTRIBUTES)) + sql for sql in _TRIAL]
        wire.settimeout(PATIENCE_S)
        replies = b""
        with suppress(OSError):
            wire.sendall(encrypt(b"".join(struct.pack("<I", len(x)) + x for x in payloads)))
            while _packets_in(replies) < len(_TRIAL) and (data := wire.recv(4096)):
                replies += decrypt(data)
    return _packets_in(replies) == len(_TRIAL)


def _packets_in(data: bytes) -> int:
    end = 4 + int.from_bytes(data[:3], "little")
    return 1 + _packets_in(data[end:]) if end <= len(data) else 0


def offers_tls(endpoint: Endpoint) -> bool:
    """Ask sparingly: the server counts each broken-off handshake towards max_connect_errors."""
    host = "127.0.0.1" if endpoint.host == "localhost" else endpoint.host
    try:
        with (
            socket.create_connection((host, endpoint.port), CONNECT_TIMEOUT_S) as link,
            link.makefile("rb") as stream,
        ):
            length = int.from_bytes(stream.read(4)[:3], "little")
            greeting = stream.read(length) if length <= _LONGEST_GREETING else b""
    except (OSError, UnicodeError) as error:
        raise db_error(CR.CONN_HOST_ERROR, str(error)) from error
    if greeting.startswith(_ERROR):
        number = int.from_bytes(greeting[1:3], "little")
        raise db_error(number, greeting[3:].decode(errors="replace"))
    capabilities = greeting.partition(b"\0")[2][_BEFORE_CAPABILITIES:][:2]
    if not greeting.startswith(_PROTOCOL) or len(capabilities) < 2:
        raise db_error(CR.SERVER_LOST, "it does not greet as a MySQL server does")
    return bool(int.from_bytes(capabilities, "little") & CLIENT.SSL)
