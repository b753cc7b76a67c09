"""First contact by MySQL's protocol: which connections use TLS, and which server answers."""

import uuid

from attrs import evolve

from coordinator.engines.base import CHECK_PASSWORD, Route, connected
from coordinator.scenario.model import Tls
from shared.base.errors import Refusal
from shared.base.host import is_loopback
from shared.db.connections import dialect_at
from shared.db.dialects.mysql.dialect import shown
from shared.db.dialects.mysql.faults import TLS_ERROR, db_error
from shared.db.dialects.mysql.probes import offers_tls
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query

# The server is away, full or closed to us, which says nothing of TLS. Each kind has its own words
# for "TLS is demanded", and an account's REQUIRE SSL looks like a wrong password.
_NOT_OF_TLS = (Fault.NO_ANSWER, Fault.NO_ROOM, Fault.UNAVAILABLE, Fault.BARRED)
LOGIN_CURES = {
    1040: "Close other sessions, or raise the server's max_connections.",
    1045: CHECK_PASSWORD,
    1203: "Close this account's other sessions, or raise max_user_connections.",
    1226: "Lift the account's limit with ALTER USER.",
    1698: CHECK_PASSWORD,
    2026: "Check target.tls and its files against the server's TLS settings.",
    2061: (
        "This account sends its password only over TLS or a socket. Turn TLS on in the server "
        'and do not set target.tls = "off", or set target.socket.'
    ),
    3159: 'Set target.tls to "required" or "verify".',
}


def route(endpoint: Endpoint, tls: Tls) -> Route:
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


def _require_plain_login(plain: Endpoint) -> None:
    """Only a login with TLS can tell a demand for it from a wrong password."""
    try:
        connected(plain).close()
    except DbError as error:
        if error.fault in _NOT_OF_TLS or not offers_tls(plain):
            raise
        connected(evolve(plain, tls="required")).close()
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
        connected(plain).close()
    except DbError as error:
        if error.fault in _NOT_OF_TLS or (is_local and not offers_tls(plain)):
            raise
        return Route(secure, secure)
    return Route(plain if is_local else secure, plain)


def process_identity(connection: Connection) -> str:
    names = ("datadir", "hostname", "port", "server_id", "server_uuid")
    return " ".join(str(x) for _, x in sorted(shown(connection, "GLOBAL VARIABLES", names).items()))


def is_one_database(first: Endpoint, second: Endpoint) -> bool:
    """By a named lock, which only one server or TiDB cluster shows to both.

    Servers on machines that were cloned from one image may agree in every variable.
    """
    if first.database.casefold() != second.database.casefold():
        return False
    name = f"tipoc.identity.{uuid.uuid4().hex}"
    with connected(first) as one, connected(second) as other:
        query(one, "SELECT GET_LOCK(%s, 0)", [name])
        if query(other, "SELECT IS_USED_LOCK(%s)", [name]) == [(None,)]:
            return False
        return first.database == second.database or dialect_at(first).ignores_case(one)
