"""Which connections use TLS. It is settled once a stage, before the first login that needs it."""

import socket
from ipaddress import ip_address

from attrs import evolve, frozen

from coordinator.scenario.derived import endpoints_of
from coordinator.scenario.model import TargetSettings, Tls
from coordinator.targets.server_probe import connection_problem, tls_file_problems
from shared.base.errors import Refusal
from shared.db.connections import connect
from shared.db.dialects.mysql.faults import TLS_ERROR, db_error
from shared.db.dialects.mysql.probes import offers_tls
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import CONNECT_TIMEOUT_S

# The server is away or full, which says nothing of TLS. Each kind of server has its own words
# for "TLS is demanded", and an account's REQUIRE SSL looks like a wrong password.
_NOT_OF_TLS = (Fault.NO_ANSWER, Fault.NO_ROOM)


@frozen
class Route:
    """One front end, as each kind of connection reaches it."""

    control: Endpoint  # The coordinator's own statements, which may hold the store's keys.
    bulk: Endpoint  # Pressure and LOAD DATA.


def is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False
    return all(ip_address(address[0]).is_loopback for *_, address in found)


def choose_routes(settings: TargetSettings) -> tuple[Route, ...]:
    endpoints = endpoints_of(settings)
    if problems := tls_file_problems(endpoints[0]):
        raise Refusal(*problems)
    routes = {}
    for endpoint in dict.fromkeys(endpoints):
        try:
            routes[endpoint] = _route(endpoint, settings.tls)
        except DbError as error:
            problems.append(connection_problem(endpoint, error))
    if problems:
        raise Refusal(*problems)
    return tuple(routes[endpoint] for endpoint in endpoints)


def _route(endpoint: Endpoint, tls: Tls) -> Route:
    if endpoint.unix_socket:
        return Route(endpoint, endpoint)
    if tls == "auto":
        return _automatic(endpoint)
    if tls == "off":
        _require_plain_login(endpoint)
    elif not offers_tls(endpoint):
        # MariaDB's client library would log in all the same, and might send the password in clear.
        raise db_error(TLS_ERROR, "the server offers no TLS")
    return Route(endpoint, endpoint)


def _log_in(endpoint: Endpoint) -> None:
    connect(endpoint, select_database=False, read_timeout=CONNECT_TIMEOUT_S).close()


def _require_plain_login(plain: Endpoint) -> None:
    """Only a login with TLS can tell a demand for it from a wrong password."""
    try:
        _log_in(plain)
    except DbError as error:
        if error.fault in _NOT_OF_TLS or not offers_tls(plain):
            raise
        _log_in(evolve(plain, tls="required"))
        raise Refusal(
            f"{plain.address} lets {plain.user} in only with TLS, and the scenario has "
            f'target.tls = "off": {error.text}. Leave target.tls out, or set it to '
            '"required" or "verify".'
        ) from error


def _automatic(plain: Endpoint) -> Route:
    secure, is_local = evolve(plain, tls="required"), is_loopback(plain.host)
    if not is_local and not offers_tls(plain):
        return Route(plain, plain)
    try:
        _log_in(plain)
    except DbError as error:
        if error.fault in _NOT_OF_TLS or (is_local and not offers_tls(plain)):
            raise
        return Route(secure, secure)
    return Route(plain if is_local else secure, plain)
