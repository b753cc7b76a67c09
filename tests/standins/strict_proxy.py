"""Two habits of ProxySQL, in front of a real server. This is no test of ProxySQL itself.

It hangs up on a command that comes before the last has been answered, and refuses LOAD DATA LOCAL.
"""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from attrs import evolve

_REFUSAL = b"\xff" + (1047).to_bytes(2, "little") + b"#08S01Unsupported 'LOAD DATA LOCAL INFILE'"
_UNANSWERED = (b"\x01", b"\x19")  # Quit, and the closing of a prepared statement.


def _packet_from(client):
    header = client.recv(4, socket.MSG_WAITALL)
    size = int.from_bytes(header[:3], "little")
    return header + (client.recv(size, socket.MSG_WAITALL) if size else b"")


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        client, is_busy = self.request, False
        with suppress(OSError), socket.create_connection(self.server.backend) as backend:
            for end in (client, backend):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                if client not in select.select([client, backend], [], [])[0]:
                    if not (reply := backend.recv(2**16)):
                        return
                    is_busy = False
                    client.sendall(reply)
                elif not (packet := _packet_from(client)):
                    return
                elif is_busy:
                    self.server.hang_ups += 1
                    return
                elif b"LOAD DATA LOCAL INFILE" in packet[:32]:
                    client.sendall(len(_REFUSAL).to_bytes(3, "little") + b"\1" + _REFUSAL)
                else:
                    is_busy = packet[4:5] not in _UNANSWERED
                    backend.sendall(packet)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    hang_ups = 0


@contextmanager
def strict_proxy(upstream):
    with _Server(("127.0.0.1", 0), _Connection) as server:
        server.backend = upstream.host, upstream.port
        server.endpoint = evolve(upstream, port=server.server_address[1])
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
