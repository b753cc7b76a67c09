"""A real node_exporter, and one that serves the pages of a machine with a given load."""

import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.ports import free_port
from tests.support.servers import wait_until

_COLLECTORS = ("cpu", "cpu.info", "diskstats", "meminfo", "netdev", "uname")


@contextmanager
def node_exporter():
    """Its address."""
    program = shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")
    port = free_port()
    options = [f"--web.listen-address=127.0.0.1:{port}", "--collector.disable-defaults"]
    command = [program, *options, *(f"--collector.{name}" for name in _COLLECTORS)]

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listens)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


def page_after(seconds, cpu=0.2, steal=0.0, disk=0.1, disk_ms=0.2, cores=4):
    """As node_exporter 1.5 writes it, after so long at this load."""
    modes = {"idle": 1 - cpu, "iowait": 0, "steal": steal, "system": 0, "user": cpu - steal}
    lines = ["# HELP node_cpu_seconds_total Seconds.", "# TYPE node_cpu_seconds_total counter"]
    for core in range(cores):
        lines.append(f'node_cpu_info{{cpu="{core}",model_name="Some <b> CPU"}} 1')
        for mode, share in modes.items():
            lines.append(f'node_cpu_seconds_total{{cpu="{core}",mode="{mode}"}} {share * seconds}')
    for device, busy in {"loop0": 1, "sda": 0.01, "sdb": disk}.items():
        lines += [
            f'node_disk_io_time_seconds_total{{device="{device}"}} {busy * seconds}',
            f'node_disk_writes_completed_total{{device="{device}"}} {500 * seconds}',
            f'node_disk_write_time_seconds_total{{device="{device}"}} {disk_ms * seconds / 2}',
        ]
    for device, rate in {"lo": 9e6, "eth0": 1e6}.items():
        for way in ("receive", "transmit"):
            lines.append(f'node_network_{way}_bytes_total{{device="{device}"}} {rate * seconds}')
    lines += [
        "node_memory_MemTotal_bytes 1.7179869184e+10",
        "node_memory_MemAvailable_bytes 4294967296",
    ]
    return "\n".join([*lines, 'node_uname_info{nodename="elsewhere"} 1', ""])


@contextmanager
def serving(answer, tls=None):
    """`answer` gives the bytes of a whole response, in pieces. The server notes each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"]))
            with suppress(OSError):
                for piece in answer(server):
                    self.wfile.write(piece)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.asked, server.closing = [], threading.Event()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


OK = b"HTTP/1.0 200 OK\r\n\r\n"


def working(server):
    return OK, page_after(len(server.asked)).encode()


def silent(server):
    server.closing.wait()
    return ()


def endless(server):
    yield OK
    while not server.closing.is_set():
        yield b"# filler\n" * 10_000
