"""Whether an address takes a command before it has answered the last. Some proxies hang up."""

import socket
import struct
from contextlib import suppress
from typing import Any

import MySQLdb

from shared.db.connections import connect, is_encrypted
from shared.db.endpoint import Endpoint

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
    connection: Any = connect(endpoint, select_database=False, read_timeout=PATIENCE_S)
    with connection, socket.socket(fileno=socket.dup(connection.fileno())) as wire:
        if is_encrypted(connection):
            return True  # Nothing is pipelined over TLS.
        agreed = connection.client_flag & connection.server_capabilities
        payloads = [query_start(bool(agreed & QUERY_ATTRIBUTES)) + sql for sql in _TRIAL]
        wire.settimeout(PATIENCE_S)
        with suppress(OSError), wire.makefile("rb") as replies:
            wire.sendall(b"".join(struct.pack("<I", len(each)) + each for each in payloads))
            return all(replies.read(int.from_bytes(replies.read(4)[:3], "little")) for _ in _TRIAL)
    return False
