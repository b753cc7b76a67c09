"""Database URLs, read so that a password may hold any punctuation."""

import re
from typing import Any
from urllib.parse import unquote

from coordinator.scenario.values import Mistake, host_and_port, list_of, text
from shared.base.redaction import remember
from shared.db.endpoint import Endpoint

MOST_FRONT_ENDS = 256

_USUAL_PORTS = {"tidb": 4000}
_FORM = "mysql://user[:password]@host:port/database"
_SYSTEM_DATABASES = {"information_schema", "metrics_schema", "mysql", "performance_schema", "sys"}
# Greedy, so the password runs to the last "@".
_URL = re.compile(
    r"(?P<scheme>mysql|mariadb|tidb)://(?P<user>[^:/]+)(?::(?P<password>.*))?"
    r"@(?P<address>[^@/]+)(?:/(?P<database>[^@/]*)/*)?",
    re.IGNORECASE | re.DOTALL,
)


def without_password(url: str) -> str:
    """For a URL that `parse_url` takes."""
    return re.sub(r"^((?:[\w:+]+://)?+[^:]*):.*@", r"\1@", url, flags=re.DOTALL)


def _decoded(text: str) -> str:
    """Text with a "%" that starts no escape was not percent-encoded, and stands as typed."""
    if re.search(r"%(?![0-9a-fA-F]{2})", text):
        return text
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        return text


def parse_url(url: str) -> Endpoint:
    parts = _URL.fullmatch(url.strip())
    if not parts:
        raise Mistake(f"Write it as {_FORM}.")
    password = _decoded(parts["password"] or "")
    remember(password)
    remember(parts["password"])
    usual_port = _USUAL_PORTS.get(parts["scheme"].lower(), 3306)
    host, port = host_and_port(parts["address"], usual_port)
    if "?" in (parts["database"] or ""):
        raise Mistake("A URL takes no options. Use target.tls and target.session for them.")
    database = _decoded(parts["database"] or "")
    if not database:
        raise Mistake("Name a database at its end, such as /tipoc. init creates it if need be.")
    if not re.fullmatch(r"[\w$-]([\w$ -]{0,62}[\w$-])?", database):
        raise Mistake("A database's name has up to 64 letters, digits, dashes and underscores.")
    if database.lower() in _SYSTEM_DATABASES:
        raise Mistake(f"{database} is the server's own database. Name another, such as /tipoc.")
    return Endpoint(_decoded(parts["user"]), database, host, port, password)


def read_urls(value: Any) -> tuple[str, ...]:
    # Not split at commas, which a password may hold.
    urls = list_of(text, MOST_FRONT_ENDS)(value if isinstance(value, list) else [value])
    if any(len(re.findall(r"(?i)(?:mysql|mariadb|tidb)://", url)) > 1 for url in urls):
        raise Mistake('Give several URLs as a list: ["mysql://...", "mysql://..."].')
    if len({parse_url(url).database for url in urls}) != 1:
        raise Mistake("Give one URL, or a list of URLs that all name the same database.")
    return tuple(urls)


def read_replica_urls(value: Any) -> tuple[str, ...]:
    """An empty list is allowed, so that --set can take the replicas away."""
    urls = () if value == [] else read_urls(value)
    if len({parse_url(url).address for url in urls}) < len(urls):
        raise Mistake("An address is given twice. Keep one.")
    return urls
