"""First contact with a server, and what to do when it fails."""

import os
from collections.abc import Sequence

import MySQLdb

from shared.database import (
    CONNECT_TIMEOUT_S,
    Endpoint,
    ServerKind,
    connect,
    error_number,
    error_text,
    query,
)
from shared.errors import Refusal
from shared.redaction import quotable

_CHECK_PASSWORD = (
    "Check the user and the password. The password goes in target.url or in TIPOC_DB_PASSWORD; "
    "one given with --set is not kept for later stages."
)
_CURES = {
    1040: "Close other sessions, or raise the server's max_connections.",
    1045: _CHECK_PASSWORD,
    1698: _CHECK_PASSWORD,
    2026: "Check target.tls and its files against the server's TLS settings.",
    3159: 'Set target.tls to "required" or "verify".',
}


def server_version(endpoints: Sequence[Endpoint]) -> str:
    """The first front end's version, once all of them have answered."""
    versions, problems = [], []
    for endpoint in endpoints:
        try:
            with connect(endpoint, select_database=False, read_timeout=CONNECT_TIMEOUT_S) as link:
                versions.append(str(query(link, "SELECT VERSION()")[0][0]))
        except MySQLdb.Error as error:
            problems.append(connection_problem(endpoint, error))
    if len({ServerKind.of(version) for version in versions}) > 1:
        problems.append(
            f"target.url lists different kinds of server ({', '.join(versions)}). "
            "List only front ends of one cluster."
        )
    if problems:
        raise Refusal(*problems)
    return versions[0]


def connection_problem(endpoint: Endpoint, error: MySQLdb.Error) -> str:
    cure = _CURES.get(error_number(error), "Start the server, or correct target.url.")
    return f"Cannot connect to {endpoint.address} as {endpoint.user}: {error_text(error)}. {cure}"


def tls_file_problems(endpoint: Endpoint) -> list[str]:
    """The client library would not say which file it missed."""
    files = {"ca": endpoint.tls_ca, "cert": endpoint.tls_cert, "key": endpoint.tls_key}
    return [
        f"target.tls_{name}: cannot read {quotable(path, 'that file')}. "
        "Check the path and its permissions."
        for name, path in files.items()
        if path and not os.access(path, os.R_OK)
    ]
