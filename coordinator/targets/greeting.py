"""What a server says of itself before any login."""

import socket

import MySQLdb
from MySQLdb.constants import CLIENT, CR

from shared.db.connections import CONNECT_TIMEOUT_S
from shared.db.endpoint import Endpoint

_PROTOCOL, _ERROR = b"\x0a", b"\xff"
_LONGEST_GREETING = 1024
_BEFORE_CAPABILITIES = 13  # After the version: a connection id, some salt and a filler.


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
        raise MySQLdb.OperationalError(CR.CONN_HOST_ERROR, str(error)) from error
    if greeting.startswith(_ERROR):
        number = int.from_bytes(greeting[1:3], "little")
        raise MySQLdb.OperationalError(number, greeting[3:].decode(errors="replace"))
    capabilities = greeting.partition(b"\0")[2][_BEFORE_CAPABILITIES:][:2]
    if not greeting.startswith(_PROTOCOL) or len(capabilities) < 2:
        raise MySQLdb.OperationalError(CR.SERVER_LOST, "it does not greet as a MySQL server does")
    return bool(int.from_bytes(capabilities, "little") & CLIENT.SSL)
