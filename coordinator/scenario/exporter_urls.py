"""The URLs of node_exporters, read so that a password may hold any punctuation."""

import re
from typing import Any

from attrs import field, frozen

from coordinator.scenario.urls import percent_decoded
from coordinator.scenario.values import Mistake, host_and_port, list_of, text
from shared.base.redaction import remember

MOST_EXPORTERS = 256

_USUAL_PORTS = {"http": 80, "https": 443, "": 9100}
# Greedy, so the password runs to the last "@".
_URL = re.compile(
    r"(?:(?P<scheme>https?)://(?:(?P<user>[^:/]+)(?::(?P<password>.*))?@)?)?"
    r"(?P<address>[^@/?]+)(?P<path>/[\w./~%+-]*)?(?P<query>\?[^@]*)?",
    re.IGNORECASE | re.ASCII,
)
# Any other option may be a secret, which the evidence would then hold.
_COLLECTORS = re.compile(r"([?&]collect(\[\]|%5[bB]%5[dD])=[\w.]+)+", re.ASCII)


@frozen
class ExporterUrl:
    scheme: str
    host: str
    port: int
    path: str  # With its query.
    user: str = ""
    password: str = field(default="", repr=False)

    @property
    def address(self) -> str:
        """Safe to show. It has the path only if that may tell two behind one proxy apart."""
        host, path = f"[{self.host}]" if ":" in self.host else self.host, self.path.split("?")[0]
        return f"{host}:{self.port}{'' if path == '/metrics' else path}"


def parse_exporter_url(url: str) -> ExporterUrl:
    parts = _URL.fullmatch(url)
    if not parts or len(re.findall(r"(?i)https?://", url)) > 1:
        raise Mistake(
            'Give a list of URLs, such as ["http://db1:9100/metrics", '
            '"https://user:password@db2:9100/metrics"].'
        )
    password = percent_decoded(parts["password"] or "")
    remember(password)
    remember(parts["password"])
    scheme = (parts["scheme"] or "").lower()
    host, port = host_and_port(parts["address"], _USUAL_PORTS[scheme])
    if parts["query"] and not _COLLECTORS.fullmatch(parts["query"]):
        raise Mistake("A URL's only option is collect[]=NAME. A password goes before the host.")
    path = "/metrics" if parts["path"] in (None, "/") else parts["path"]
    user = percent_decoded(parts["user"] or "")
    return ExporterUrl(scheme or "http", host, port, path + (parts["query"] or ""), user, password)


def read_exporter_urls(value: Any) -> tuple[str, ...]:
    """Text is split at commas unless it may hold a password."""
    is_whole = isinstance(value, str) and "@" in value
    urls = list_of(text, MOST_EXPORTERS)([value] if is_whole else value)
    if len({parse_exporter_url(url).address for url in urls}) < len(urls):
        raise Mistake("An exporter is given twice. Keep one.")
    return tuple(urls)
