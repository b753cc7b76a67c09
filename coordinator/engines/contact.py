"""First contact with a server, in which its kind, and so its engine, is chosen."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from attrs import evolve

from coordinator.engines.base import BaseEngine, Route, connected
from coordinator.engines.mysql.engine import MariadbEngine, MysqlEngine
from coordinator.engines.postgresql.engine import PostgresqlEngine
from coordinator.engines.tidb.engine import TidbEngine
from coordinator.engines.tidb.jobs import TABLE_IS_CLOSED, closed_table_problem
from coordinator.scenario.derived import endpoints_of
from coordinator.scenario.model import Scenario, TargetSettings
from coordinator.targets.engine import Engine
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.base.errors import refuse_for
from shared.base.phrases import some
from shared.base.redaction import quotable
from shared.db.connections import dialect_at
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.topology import Address, Role, Topology

_ENGINES: dict[ServerKind, type[BaseEngine]] = {
    ServerKind.MARIADB: MariadbEngine,
    ServerKind.MYSQL: MysqlEngine,
    ServerKind.POSTGRESQL: PostgresqlEngine,
    ServerKind.TIDB: TidbEngine,
}
# Until the server has told its version.
_BY_PROTOCOL: dict[str, type[BaseEngine]] = {"mysql": MysqlEngine, "postgresql": PostgresqlEngine}
_LOOKS_AT_AN_ADDRESS = 10  # A balancer that tosses a coin escapes once in a thousand times.


def engine_for(kind: ServerKind) -> Callable[[Target], Engine]:
    return _ENGINES[kind]


def target_of(topology: Topology, version: str) -> Target:
    """Only for looking: no lock is held, and no watch is kept."""
    return Target(topology, version, engine_for(topology.kind))


def is_one_database(first: Endpoint, second: Endpoint) -> bool:
    is_alike = first.protocol == second.protocol
    return is_alike and _BY_PROTOCOL[first.protocol].is_one_database(first, second)


def choose_routes(settings: TargetSettings) -> tuple[Route, ...]:
    endpoints = endpoints_of(settings)
    refuse_for(_tls_file_problems(endpoints[0]))
    routes, problems = {}, []
    for endpoint in dict.fromkeys(endpoints):
        try:
            routes[endpoint] = _BY_PROTOCOL[endpoint.protocol].route(endpoint, settings.tls)
        except DbError as error:
            problems.append(_connection_problem(endpoint, error))
    refuse_for(problems)
    return tuple(routes[endpoint] for endpoint in endpoints)


def probe_servers(endpoints: Sequence[Endpoint], *, writes: bool = True) -> tuple[Topology, str]:
    """The topology and the first front end's version, once all of them have answered."""
    addresses, versions, problems = [], [], []
    for endpoint in endpoints:
        try:
            with connected(endpoint) as link:
                versions.append(dialect_at(endpoint).version(link))
                kind = ServerKind.of(versions[-1])
                role = Role.STANDBY if dialect_at(endpoint).is_read_only(link) else Role.PRIMARY
                addresses.append(Address(endpoint, role, _ENGINES[kind].identity(link)))
                if writes and not endpoint.unix_socket:
                    problems += _rotation_problems(addresses[-1], kind)
        except DbError as error:
            problems.append(_connection_problem(endpoint, error))
    if len({ServerKind.of(version) for version in versions}) > 1:
        problems.append(
            f"target.url lists different kinds of server ({', '.join(versions)}). "
            "List only front ends of one cluster."
        )
    read_only = all(each.role is Role.STANDBY for each in addresses)
    if not problems and read_only and writes:
        problems.append(
            f"No address of target.url accepts writes: {some([x.address for x in endpoints])} "
            "is read-only. Give the primary's address, or let that server accept writes."
        )
    refuse_for(problems)
    if read_only:
        addresses = [evolve(each, role=Role.PRIMARY) for each in addresses]
    return Topology(ServerKind.of(versions[0]), tuple(addresses), read_only), versions[0]


def _connection_problem(endpoint: Endpoint, error: DbError) -> str:
    key = "target.socket" if endpoint.unix_socket else "target.url"
    problem = f"Cannot connect to {endpoint.address} as {endpoint.user}: {error.text}."
    if error.fault is Fault.BARRED:
        return problem
    if cure := _BY_PROTOCOL[endpoint.protocol].login_cure(error):
        return f"{problem} {cure}"
    if error.is_of_connection:
        return f"{problem} Start the server, or correct {key}."
    if error.fault is Fault.UNAVAILABLE:
        return f"{problem} Wait until it is in service, or take it out of {key}."
    return f"{problem} The server is up, so mend that there, or correct {key}."


def _rotation_problems(address: Address, kind: ServerKind) -> list[str]:
    """Call this with a connection open there, so that a balancer by load chooses another server."""
    endpoint, is_standby = address.endpoint, address.role is Role.STANDBY
    for _ in range(_LOOKS_AT_AN_ADDRESS):
        with suppress(DbError), connected(endpoint) as link:
            is_alike = dialect_at(endpoint).is_read_only(link) == is_standby
            if not is_alike and _ENGINES[kind].identity(link) != address.server:
                return [
                    f"{endpoint.address} is a load balancer, or a name, that leads now to a server "
                    "that accepts writes and now to a read-only one. Have it choose only the "
                    "primary, or list the servers' own addresses in target.url."
                ]
    return []


def _tls_file_problems(endpoint: Endpoint) -> list[str]:
    """The client library would not say which file it missed."""
    files = {"ca": endpoint.tls_ca, "cert": endpoint.tls_cert, "key": endpoint.tls_key}
    return [
        f"target.tls_{name}: cannot read {quotable(path, 'that file')}. "
        "Check the path and its permissions."
        for name, path in files.items()
        if path and not os.access(path, os.R_OK)
    ]


def problem_of(error: DbError) -> str:
    """For an error that has ended a stage, from any kind of server."""
    if error.fault is Fault.LOCK_TIMEOUT:
        return (
            "Another client held a lock for longer than tipoc waits. End its transaction, "
            "and run the stage again."
        )
    if error.number == TABLE_IS_CLOSED:
        return closed_table_problem(error)
    return f"The database gave {error.numbered}. Mend that, and run the stage again."


def size_problems_on_any_server(scenario: Scenario, table_bytes: Mapping[str, int]) -> list[str]:
    """For a dry run, which does not know the server's kind."""
    return [x for engine in _ENGINES.values() for x in engine.size_problems(scenario, table_bytes)]
