"""Chooses the dialect: by the protocol until the server has been asked, and then by its kind."""

from typing import Any

from shared.base.dialect import ServerKind
from shared.db.dialects.dialect import Dialect
from shared.db.dialects.mysql.dialect import MariadbDialect, MysqlDialect, TidbDialect
from shared.db.dialects.postgresql.dialect import PostgresqlDialect
from shared.db.endpoint import Endpoint
from shared.db.queries import Connection

DIALECTS: dict[ServerKind, Dialect] = {
    ServerKind.MARIADB: MariadbDialect(),
    ServerKind.MYSQL: MysqlDialect(),
    ServerKind.POSTGRESQL: PostgresqlDialect(),
    ServerKind.TIDB: TidbDialect(),
}
_BY_PROTOCOL = {"mysql": DIALECTS[ServerKind.MYSQL], "postgresql": DIALECTS[ServerKind.POSTGRESQL]}


def dialect_at(endpoint: Endpoint) -> Dialect:
    """Good only for what all servers of that protocol do alike."""
    return _BY_PROTOCOL[endpoint.protocol]


def connect(endpoint: Endpoint, **options: Any) -> Connection:
    """An autocommit connection, with its session set up. `options` are those of the dialect."""
    return dialect_at(endpoint).connect(endpoint, **options)
