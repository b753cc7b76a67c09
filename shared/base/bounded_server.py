"""A TCP server with a thread for each connection, and only so many connections."""

import socket
import socketserver
import sys
import threading
from contextlib import suppress
from typing import Any


class BoundedServer(socketserver.ThreadingTCPServer):
    """Slow clients may neither use up the process's open files nor shut a new client out."""

    allow_reuse_address = daemon_threads = True

    def __init__(
        self, host: str, port: int, handler: type[socketserver.BaseRequestHandler], most: int
    ) -> None:
        self.address_family, *_, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[0]
        self.request_queue_size = self._most = most
        self._open: list[socket.socket] = []  # The oldest first.
        self._closed = threading.Condition()
        super().__init__((str(address[0]), port), handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._closed:
            if len(self._open) >= self._most:
                with suppress(OSError):
                    self._open[0].shutdown(socket.SHUT_RDWR)
                self._closed.wait_for(lambda: len(self._open) < self._most)
            self._open.append(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        with self._closed:
            request.close()
            with suppress(ValueError):
                self._open.remove(request)
            self._closed.notify()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client may leave at any moment.
            super().handle_error(request, client_address)
