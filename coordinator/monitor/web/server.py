"""Serves the live page. It is drawn once a second, so a viewer costs the stage nothing."""

import ipaddress
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

import click

from coordinator.monitor.watcher import Sighting
from coordinator.monitor.web.history import History
from coordinator.monitor.web.page import Page
from coordinator.scenario.values import Mistake, host_and_port, listen_address
from shared.base.bounded_server import BoundedServer
from shared.base.errors import Refusal
from shared.base.host import raise_open_file_limit

MOST_CONNECTIONS = 256
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OTHER_NAME = (
    "This page is not served under that name. Open it by its IP address, or start tipoc-monitor "
    "with --web NAME:PORT.\n"
)


class File(NamedTuple):
    kind: str
    text: str


def serve(option: str, sightings: Iterable[Sighting]) -> None:
    history, page = History(), Page()
    files = {
        "/": File("text/html", page.draw(history)),
        "/live.css": File("text/css", page.file("live.css")),
        "/live.js": File("text/javascript", page.file("live.js")),
    }
    with _listen(option, files) as server:
        threading.Thread(target=server.serve_forever, name="web", daemon=True).start()
        try:
            click.echo(f"The live page is at {server.url}. Press Ctrl-C to end it.", err=True)
            if not server.is_private:
                click.echo("It has no password: anyone who can reach the port can watch.", err=True)
            for sighting in sightings:
                history.take(sighting)
                files["/"] = File("text/html", page.draw(history))
        finally:
            server.shutdown()


def _listen(option: str, files: dict[str, File]) -> "_Server":
    try:
        address = listen_address("")(f"127.0.0.1:{option}" if option.isdecimal() else option)
    except Mistake as mistake:
        raise Refusal(f"--web takes PORT or HOST:PORT. {mistake}") from None
    try:
        return _Server(*host_and_port(address), files)
    except (OSError, UnicodeError) as error:
        raise Refusal(
            f"Cannot serve the page on {address}: {getattr(error, 'strerror', 'no such name')}. "
            "Give --web a free port on one of this machine's own addresses."
        ) from error


class _Server(BoundedServer):
    def __init__(self, host: str, port: int, files: dict[str, File]) -> None:
        super().__init__(host, port, _Handler, min(MOST_CONNECTIONS, raise_open_file_limit() // 2))
        bound = ipaddress.ip_address(self.socket.getsockname()[0])
        self.files, self.is_private = files, bound.is_loopback
        own_name = socket.gethostname().lower()
        self._names = {"localhost", host} | (set() if self.is_private else {own_name})
        shown = own_name if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{port}/"

    def is_called(self, header: str) -> bool:
        """Another site can point a name of its own at this address, and so read the page.

        It can't do that with an IP address. Any port will do, since a tunnel may change it.
        """
        with suppress(Mistake, ValueError):
            host, _ = host_and_port(header, default_port=80)
            return host in self._names or bool(ipaddress.ip_address(host))
        return False


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        if not self.server.is_called(self.headers.get("Host", "")):
            self._answer(HTTPStatus.FORBIDDEN, File("text/plain", _OTHER_NAME))
        elif file := self.server.files.get(self.path.partition("?")[0]):
            self._answer(HTTPStatus.OK, file)
        else:
            self._answer(HTTPStatus.NOT_FOUND, File("text/plain", "The page is at /.\n"))

    def _answer(self, status: HTTPStatus, file: File) -> None:
        body = file.text.encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", f"{file.kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def version_string(self) -> str:
        return "tipoc-monitor"

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since each viewer asks every second."""
