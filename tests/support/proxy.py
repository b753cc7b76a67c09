"""A loopback proxy in front of a test's database server, which can spoil the connection."""

import select
import selectors
import socket
import threading
import time
from contextlib import suppress

from attrs import evolve

from tests.support.servers import free_port


def framed(kind, body):
    """A message of PostgreSQL's protocol."""
    return kind + (len(body) + 4).to_bytes(4) + body


class Proxy:
    def __init__(self, upstream, host="127.0.0.1"):
        self.upstream = upstream
        self.endpoint = evolve(upstream, host=host, port=free_port())
        self._listen_host = host
        self.piece_size = None  # A function that says how many bytes of a reply to pass at once.
        self.requests = []  # All that clients have sent.
        self.upstream_ports = set()  # By which the server knows this proxy's connections.
        self.flowing = threading.Event()  # Cleared, every connection hangs.
        self.flowing.set()
        self.idle_limit_s = None  # After so long without a request, a client is dropped.
        self.delay_s = 0  # By which each request is held up.
        self.delayed_host = None  # If only one client's are.
        self.spoil_reply = None  # A function from the next reply to its last, before the drop.
        self.edit_request = None  # A function from what a client sends to what the server gets.
        self.edit_reply = None  # And the other way.
        self._trap = None
        self._sockets = []
        self._lost_replies = set()
        self._accepting = None  # The thread, and a socket whose closing ends it.

    def cut_at(self, marker, how):
        """Drop the client that next sends `marker`.

        "before": the server never gets it. "after": it does, and its answer is lost.
        "never": the server never gets it, and its side of the connection stays open.
        "silently": the client is not dropped, but no answer ever comes.
        """
        self._trap = marker, how

    @property
    def has_cut(self):
        return self._trap is None

    def start(self):
        listener = socket.create_server((self._listen_host, self.endpoint.port))
        listener.setblocking(False)
        stop, stopped = socket.socketpair()
        thread = threading.Thread(target=self._accept, args=[listener, stopped], daemon=True)
        thread.start()
        self._accepting = thread, stop
        return self

    def stop(self):
        """Refuse new connections, and drop those that there are. The port is then free."""
        if self._accepting:
            (thread, stop), self._accepting = self._accepting, None
            _drop(stop)
            thread.join()
        self.flowing.set()
        while self._sockets:
            _drop(self._sockets.pop())

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def _accept(self, listener, stopped):
        with listener, stopped, selectors.DefaultSelector() as selector:
            for each in listener, stopped:
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                with suppress(OSError):
                    self._join(listener.accept()[0])

    def _join(self, client):
        try:
            server = socket.create_connection((self.upstream.host, self.upstream.port))
        except OSError:
            _drop(client)
            return
        self.upstream_ports.add(server.getsockname()[1])
        self._sockets += client, server
        for end in client, server:
            end.setblocking(True)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for pump in self._pass_requests, self._pass_replies:
            threading.Thread(target=pump, args=[client, server], daemon=True).start()

    def _pass_requests(self, client, server):
        with suppress(OSError, ValueError):  # `select` raises the latter for a closed socket.
            while self._is_active(client) and (data := client.recv(65536)) and self.flowing.wait():
                self.requests.append(data)
                if self.edit_request:
                    data = self.edit_request(data)
                if self._trap and self._trap[0] in data:
                    how, self._trap = self._trap[1], None
                    if how == "silently":
                        continue
                    if how == "after":
                        self._lost_replies.add(server)
                        server.sendall(data)
                        return
                    _drop(client)
                    if how == "never":
                        return
                    break
                if self.delay_s and self.delayed_host in (None, client.getpeername()[0]):
                    time.sleep(self.delay_s)
                server.sendall(data)
        self.flowing.wait()
        _drop(server)

    def _is_active(self, client):
        return not self.idle_limit_s or select.select([client], [], [], self.idle_limit_s)[0]

    def _pass_replies(self, client, server):
        with suppress(OSError):
            while (data := server.recv(65536)) and self.flowing.wait():
                if server in self._lost_replies:
                    break
                if spoil := self.spoil_reply:
                    self.spoil_reply = None
                    client.sendall(spoil(data))
                    break
                if edit := self.edit_reply:
                    data = edit(data)
                while data:
                    size = self.piece_size() if self.piece_size else len(data)
                    client.sendall(data[:size])
                    data = data[size:]
                    if data:
                        time.sleep(0.0001)
        _drop(client)
        _drop(server)


def _drop(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
