"""Stands before a MariaDB. It first records the replies to statements, and then gives them itself.

A connection is only relayed until it prepares a statement, so logins and the coordinator always
reach the real server. So does each PREPARE, and any read for which nothing was recorded.
"""

import os
import select
import socket
import threading
from contextlib import suppress
from time import perf_counter

from attrs import evolve

from benchmarks.recording import replies_by_sql
from worker.sessions.mysql.packets import PING, packet
from worker.sessions.mysql.server_clock import SERVER_CLOCK

QUIT, QUERY, PREPARE, EXECUTE, CLOSE = 0x01, 0x03, 0x16, 0x17, 0x19
ONE_ROW_CHANGED = b"\x07\0\0\x01\0\x01\0\x02\0\0\0"
_EOF = 0xFE
_RECEIVE_BYTES = 2**16


def reply_before_ping(data):
    """`data` is what a command and a ping got so far. None until the ping's reply is whole."""
    at, wraps = 0, False
    while at + 4 < len(data):
        end = at + 4 + int.from_bytes(data[at : at + 3], "little")
        if end > len(data):
            break
        # Each reply numbers its packets from 1, and goes on with 0 after 255.
        if at and data[at + 3] == 1 and not wraps:
            return data[:at]
        wraps = data[at + 3] == 0 and not (data[at + 4] == _EOF and end - at < 13)
        at = end
    return None


class StandIn:
    def __init__(self, server, core):
        self.spare_s = 0.0  # Spent with no request to answer.
        self.replies = None  # By SQL, once the recording has ended.
        self._server, self._core = server, core
        self._recorded, self._sessions = [], {}
        self._listener = socket.create_server((server.host, 0), backlog=1024)
        self._poll = select.epoll()
        self._is_open = True
        self._threads = []

    def before(self, endpoint):
        return evolve(endpoint, port=self._listener.getsockname()[1])

    def __enter__(self):
        self._threads.append(self._start(self._accept))
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._listener.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        for each in (*self._sessions.values(), self._listener, self._poll):
            each.close()

    def end_recording(self):
        self.replies = replies_by_sql(self._recorded)
        self._threads.append(self._start(self._replay))

    def _start(self, function, *arguments):
        def run():
            os.sched_setaffinity(0, {self._core})
            function(*arguments)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _accept(self):
        with suppress(OSError):
            while True:
                self._start(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        upstream = socket.create_connection((self._server.host, self._server.port))
        session = _Session(self, client, upstream)
        with suppress(OSError):
            session.relay_until_it_prepares()
            if self.replies is not None:
                session.leave_the_server_idle()
                self._sessions[client.fileno()] = session
                self._poll.register(client, select.EPOLLIN)
                return
            self._recorded.append(session.exchanges)
            while True:
                session.answer()
        session.close()

    def _replay(self):
        """It never sleeps while it has sessions, so that no driver pays for waking its core."""
        sessions, poll = self._sessions, self._poll.poll
        while self._is_open:
            started_s = perf_counter()
            ready = poll(0 if sessions else 0.05)
            if not ready:
                self.spare_s += perf_counter() - started_s
            for number, _ in ready:
                try:
                    sessions[number].answer()
                except OSError:
                    sessions.pop(number).close()


class _Session:
    def __init__(self, stand_in, client, upstream):
        self.exchanges = []
        self._stand_in, self._client, self._upstream = stand_in, client, upstream
        self._sql, self._replies, self._rest = {}, {}, b""  # The first two by handle.
        for each in (client, upstream):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self._client.close()
        self._upstream.close()

    def relay_until_it_prepares(self):
        client, upstream = self._client, self._upstream
        with select.epoll() as poll:
            poll.register(client, select.EPOLLIN)
            poll.register(upstream, select.EPOLLIN)
            while True:
                for number, _ in poll.poll():
                    if number == upstream.fileno():
                        client.sendall(_receive(upstream))
                    elif client.recv(5, socket.MSG_PEEK)[3:] == bytes([0, PREPARE]):
                        return
                    else:
                        upstream.sendall(_receive(client))

    def leave_the_server_idle(self):
        """It must hold no lock, and have the readings that an unrecorded SELECT may ask for."""
        for sql in ("SET autocommit = 1", *(each.sql for each, _ in SERVER_CLOCK.readings)):
            self._ask(bytes([QUERY]) + sql.encode())

    def answer(self):
        data = self._rest + _receive(self._client)
        at, size, answers, known = 0, len(data), [], self._replies
        while at + 4 < size:
            end = at + 4 + (data[at] | data[at + 1] << 8 | data[at + 2] << 16)
            if end > size:
                break
            command, at = data[at + 4 : end], end
            replies = command[0] == EXECUTE and known.get(command[1:5])
            answers.append(replies.to(command) if replies else self._other(command))
        self._rest = data[at:]
        self._client.sendall(b"".join(answers))

    def _other(self, command):
        kind, recorded = command[0], self._stand_in.replies
        if kind == QUIT:
            raise ConnectionError
        if kind == CLOSE:
            return b""
        if kind not in (QUERY, EXECUTE):
            reply = self._ask(command)
            if kind == PREPARE and not reply[4]:
                self._sql[reply[5:9]] = command[1:]
                self._replies[reply[5:9]] = recorded and recorded.get(command[1:])
            return reply
        sql = command[1:] if kind == QUERY else self._sql[command[1:5]]
        if recorded is None:
            reply = self._ask(command)
            self.exchanges.append((sql, command, reply))
            return reply
        if sql in recorded:
            return recorded[sql].to(command)
        return self._ask(command) if b"SELECT" in sql else ONE_ROW_CHANGED

    def _ask(self, command):
        self._upstream.sendall(packet(command) + PING)
        data = b""
        while (reply := reply_before_ping(data)) is None:
            data += _receive(self._upstream)
        return reply


def _receive(connection):
    if data := connection.recv(_RECEIVE_BYTES):
        return data
    raise ConnectionError
