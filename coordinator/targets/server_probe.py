"""First contact with a server, and what to do when it fails."""

import os
import uuid
from collections.abc import Sequence

from attrs import evolve

from shared.base.dialect import ServerKind
from shared.base.errors import Refusal
from shared.base.phrases import some
from shared.base.redaction import quotable
from shared.db.connections import connect, dialect_at
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import CONNECT_TIMEOUT_S, Connection, query
from shared.db.topology import Address, Role, Topology

_CHECK_PASSWORD = (
    "Check the user and the password. The password goes in target.url or in TIPOC_DB_PASSWORD; "
    "one given with --set is not kept for later stages."
)
_CURES = {
    1040: "Close other sessions, or raise the server's max_connections.",
    1045: _CHECK_PASSWORD,
    1698: _CHECK_PASSWORD,
    2026: "Check target.tls and its files against the server's TLS settings.",
    2061: (
        "This account sends its password only over TLS or a socket. Turn TLS on in the server "
        'and do not set target.tls = "off", or set target.socket.'
    ),
    3159: 'Set target.tls to "required" or "verify".',
}


def probe_servers(endpoints: Sequence[Endpoint], *, writes: bool = True) -> tuple[Topology, str]:
    """The topology and the first front end's version, once all of them have answered."""
    addresses, versions, problems = [], [], []
    for endpoint in endpoints:
        try:
            with _connected(endpoint) as link:
                versions.append(str(query(link, "SELECT VERSION()")[0][0]))
                server = _identity(link, ServerKind.of(versions[-1]))
                role = Role.STANDBY if dialect_at(endpoint).is_read_only(link) else Role.PRIMARY
                addresses.append(Address(endpoint, role, server))
        except DbError as error:
            problems.append(connection_problem(endpoint, error))
    if len({ServerKind.of(version) for version in versions}) > 1:
        problems.append(
            f"target.url lists different kinds of server ({', '.join(versions)}). "
            "List only front ends of one cluster."
        )
    read_only = all(each.role is Role.STANDBY for each in addresses)
    if not problems and read_only and writes:
        problems.append(
            f"No address of target.url accepts writes: {some([x.address for x in endpoints])} "
            "is read-only. Give the primary's address, or turn read_only off."
        )
    if problems:
        raise Refusal(*problems)
    if read_only:
        addresses = [evolve(each, role=Role.PRIMARY) for each in addresses]
    return Topology(ServerKind.of(versions[0]), tuple(addresses), read_only), versions[0]


def _identity(connection: Connection, kind: ServerKind) -> str:
    if kind is ServerKind.TIDB:
        return kind.value  # Its front ends are of one cluster.
    return _process_identity(connection)


def _process_identity(connection: Connection) -> str:
    names = ("datadir", "hostname", "port", "server_id", "server_uuid")
    rows = query(connection, "SHOW GLOBAL VARIABLES WHERE Variable_name IN %s", [names])
    return " ".join(str(value) for _, value in sorted(rows))


def is_one_server(first: Address, second: Address, kind: ServerKind) -> bool:
    """Two front ends of a TiDB cluster count as two."""
    if kind is not ServerKind.TIDB:
        return first.server == second.server
    with _connected(first.endpoint) as one, _connected(second.endpoint) as other:
        is_same_address = first.endpoint.address == second.endpoint.address
        return is_same_address or _process_identity(one) == _process_identity(other)


def is_one_database(first: Endpoint, second: Endpoint) -> bool:
    """By a named lock, which only one server or TiDB cluster shows to both.

    Servers on machines that were cloned from one image may agree in every variable.
    """
    if first.database.casefold() != second.database.casefold():
        return False
    name = f"tipoc.identity.{uuid.uuid4().hex}"
    with _connected(first) as one, _connected(second) as other:
        query(one, "SELECT GET_LOCK(%s, 0)", [name])
        if query(other, "SELECT IS_USED_LOCK(%s)", [name]) == [(None,)]:
            return False
        [(ignores_case,)] = query(one, "SELECT @@lower_case_table_names")
    return first.database == second.database or bool(int(ignores_case))


def _connected(endpoint: Endpoint) -> Connection:
    return connect(endpoint, select_database=False, read_timeout=CONNECT_TIMEOUT_S)


def connection_problem(endpoint: Endpoint, error: DbError) -> str:
    key = "target.socket" if endpoint.unix_socket else "target.url"
    cure = _CURES.get(error.number, f"Start the server, or correct {key}.")
    return f"Cannot connect to {endpoint.address} as {endpoint.user}: {error.text}. {cure}"


def tls_file_problems(endpoint: Endpoint) -> list[str]:
    """The client library would not say which file it missed."""
    files = {"ca": endpoint.tls_ca, "cert": endpoint.tls_cert, "key": endpoint.tls_key}
    return [
        f"target.tls_{name}: cannot read {quotable(path, 'that file')}. "
        "Check the path and its permissions."
        for name, path in files.items()
        if path and not os.access(path, os.R_OK)
    ]
