"""Whether an address takes a command before it has answered the last. Some proxies hang up."""

import socket
import struct
from contextlib import suppress
from typing import Any

import MySQLdb
from attrs import evolve

from shared.db.connections import connect, is_encrypted
from shared.db.endpoint import Endpoint
from shared.db.python_tls import TlsConnection

QUERY_ATTRIBUTES = 1 << 27  # MySQL's own client library agrees on these, which adds fields.
PATIENCE_S = 5
_QUERY = b"\x03"
# The second arrives while the first is at work. Each is answered by one packet.
_TRIAL = (b"DO SLEEP(0.02)", b"DO 0")


def query_start(attributes: bool) -> bytes:
    """What goes ahead of the SQL in a query's payload."""
    return _QUERY + b"\0\1" if attributes else _QUERY


def refuses_pipelining(endpoint: Endpoint) -> bool:
    """Only if it does so twice, and answers in between: an outage is no refusal."""
    with suppress(MySQLdb.Error):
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
