"""Database URLs, read so that a password may hold any punctuation."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote

from coordinator.scenario.values import Mistake, host_and_port, list_of, text
from shared.base.redaction import remember
from shared.db.endpoint import Endpoint

MOST_FRONT_ENDS = 256


class _Scheme(NamedTuple):
    protocol: str
    usual_port: int
    system_databases: tuple[str, ...]
    longest_name: tuple[int, int]  # Of a database, in characters and in bytes.


_OF_MYSQL = ("information_schema", "metrics_schema", "mysql", "performance_schema", "sys")
_MYSQL = _Scheme("mysql", 3306, _OF_MYSQL, (64, 256))
_POSTGRESQL = _Scheme("postgresql", 5432, ("postgres", "template0", "template1"), (63, 63))
_SCHEMES = {
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "tidb": _MYSQL._replace(usual_port=4000),
    "postgresql": _POSTGRESQL,
    "postgres": _POSTGRESQL,
}
_START = f"(?P<scheme>{'|'.join(_SCHEMES)})://"
_FORM = "mysql://user[:password]@host:port/database, or the same with postgresql://"
# Greedy, so the password runs to the last "@".
_URL = re.compile(
    rf"{_START}(?P<user>[^:/]+)(?::(?P<password>.*))?"
    r"@(?P<address>[^@/]+)(?:/(?P<database>[^@/]*)/*)?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)


def without_password(url: str) -> str:
    """For a URL that `parse_url` takes."""
    return re.sub(r"^((?:[\w:+]+://)?+[^:]*):.*@", r"\1@", url, flags=re.DOTALL)


def percent_decoded(text: str) -> str:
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
    password = percent_decoded(parts["password"] or "")
    remember(password)
    remember(parts["password"])
    scheme = _SCHEMES[parts["scheme"].casefold()]
    host, port = host_and_port(parts["address"], scheme.usual_port)
    if "?" in (parts["database"] or ""):
        raise Mistake("A URL takes no options. Use target.tls and target.session for them.")
    database = percent_decoded(parts["database"] or "")
    if not database:
        raise Mistake("Name a database at its end, such as /tipoc. init creates it if need be.")
    most, most_bytes = scheme.longest_name
    is_name = re.fullmatch(rf"[\w$-]([\w$ -]{{0,{most - 2}}}[\w$-])?", database)
    if not is_name or len(database.encode()) > most_bytes:
        raise Mistake(
            f"A database's name has up to {most} letters, digits, dashes and underscores."
        )
    if database.lower() in scheme.system_databases:
        raise Mistake(f"{database} is the server's own database. Name another, such as /tipoc.")
    user = percent_decoded(parts["user"])
    return Endpoint(user, database, host, port, password, protocol=scheme.protocol)


def read_urls(value: Any) -> tuple[str, ...]:
    # Not split at commas, which a password may hold.
    urls = list_of(text, MOST_FRONT_ENDS)(value if isinstance(value, list) else [value])
    if any(len(re.findall(_START, url, re.IGNORECASE)) > 1 for url in urls):
        raise Mistake('Give several URLs as a list: ["mysql://...", "mysql://..."].')
    if len({parse_url(url).database for url in urls}) != 1:
        raise Mistake("Give one URL, or a list of URLs that all name the same database.")
    if len({parse_url(url).protocol for url in urls}) != 1:
        raise Mistake("These are different kinds of server. List only front ends of one.")
    return tuple(urls)


def read_replica_urls(value: Any) -> tuple[str, ...]:
    """An empty list is allowed, so that --set can take the replicas away."""
    urls = () if value == [] else read_urls(value)
    if len({parse_url(url).address for url in urls}) < len(urls):
        raise Mistake("An address is given twice. Keep one.")
    return urls
