"""A MySQL-protocol front that rewrites statements on their way to a real MariaDB.

It answers nothing itself: even an error becomes a SIGNAL. So replies keep their order however a
client pipelines, and need no parsing.
"""

import socket
import socketserver
import struct
import threading
from contextlib import suppress

from attrs import Factory, define

from tests.standins.sql_text import SqlError

COM_INIT_DB, COM_QUERY, COM_STMT_PREPARE = b"\x02", b"\x03", b"\x16"
COM_STMT_EXECUTE = b"\x17"
CLIENT_MYSQL, CLIENT_CONNECT_WITH_DB, CLIENT_MULTI_STATEMENTS = 1, 1 << 3, 1 << 16
LONGEST_PACKET = 0xFFFFFF


class HangUp(Exception):
    """Close the connection without a reply."""


@define
class Session:
    id: int
    user: str
    database: str | None
    multi_statements: bool
    autocommit: bool = True
    begun: bool = False
    alias: str = ""
    prepared: dict = Factory(dict)  # Each statement's text, by its handle or its name.
    without_handle: list = Factory(list)  # A handle is learned when it is first executed.
    plans: set = Factory(set)  # The statements whose plans are cached.


def _read_packet(stream):
    header = stream.read(4)
    if len(header) < 4:
        raise HangUp
    return header[3], stream.read(int.from_bytes(header[:3], "little"))


def _packet(sequence, payload):
    return len(payload).to_bytes(3, "little") + bytes([sequence]) + payload


def _greeting_as(version, id_offset, greeting):
    """The same greeting under another name, and without MariaDB's own capabilities."""
    rest = bytearray(greeting[greeting.index(b"\0") + 1 :])
    rest[13] |= CLIENT_MYSQL
    rest[27:31] = bytes(4)
    number = int.from_bytes(rest[:4], "little")
    rest[:4] = (number + id_offset).to_bytes(4, "little")
    return greeting[:1] + version.encode() + b"\0" + rest, number


def _session_of(connection_id, login):
    (capabilities,) = struct.unpack_from("<I", login)
    user, _, rest = login[32:].partition(b"\0")
    database = rest[1 + rest[0] :].partition(b"\0")[0].decode()
    return Session(
        connection_id,
        user.decode(),
        database if capabilities & CLIENT_CONNECT_WITH_DB else None,
        bool(capabilities & CLIENT_MULTI_STATEMENTS),
    )


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with socket.create_connection(self.server.backend) as backend:
            backend.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with suppress(HangUp, OSError):
                self._relay(backend)
            with suppress(OSError):
                backend.shutdown(socket.SHUT_RDWR)

    def _relay(self, backend):
        with backend.makefile("rb") as replies:
            greeting, number = _greeting_as(
                self.server.version(), self.server.id_offset, _read_packet(replies)[1]
            )
        self.request.sendall(_packet(0, greeting))
        threading.Thread(target=_copy, args=(backend, self.request), daemon=True).start()
        sequence, payload = _read_packet(self.rfile)
        session = self.server.sessions[number] = _session_of(number, payload)
        try:
            while True:
                backend.sendall(_packet(sequence, payload))
                wrapped = sequence == 255  # In the middle of a LOAD DATA's file.
                sequence, payload = _read_packet(self.rfile)
                if sequence == 0 and not wrapped and len(payload) < LONGEST_PACKET:
                    payload = self._rewritten(session, payload)
        finally:
            del self.server.sessions[number]

    def _rewritten(self, session, payload):
        command, text = payload[:1], payload[1:]
        if command == COM_INIT_DB:
            session.database = text.decode()
        if command == COM_STMT_EXECUTE:
            self._executed(session, text[:4])
        if command not in (COM_QUERY, COM_STMT_PREPARE):
            return payload
        try:
            sql = text.decode(errors="surrogateescape")
            sql = self.server.rewrite(session, sql, prepared=command == COM_STMT_PREPARE)
        except SqlError as error:
            command, sql = COM_QUERY, error.signal()
        if command == COM_STMT_PREPARE:
            session.without_handle.append(text.decode(errors="surrogateescape"))
        return command + sql.encode(errors="surrogateescape")

    def _executed(self, session, handle):
        if handle not in session.prepared and session.without_handle:
            session.prepared[handle] = session.without_handle.pop(0)
        self.server.on_execute(session, session.prepared.get(handle, ""))


class MysqlProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, backend, version, rewrite):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.backend, self.version, self.rewrite = backend, version, rewrite
        self.sessions = {}
        self.on_execute = lambda session, sql: None
        self.id_offset = 0  # Between the id in the greeting and the session's own.
