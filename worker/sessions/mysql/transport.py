"""Logs in, in the way that the chosen transport needs."""

import math
from typing import Any

from MySQLdb.constants import CLIENT

from shared.db.dialects.mysql.client import MysqlConnection, connect, is_encrypted
from shared.db.dialects.mysql.python_tls import TlsConnection
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.session_settings import SessionSettings
from worker.sessions.channel import Channel, Transport
from worker.sessions.faults import Outage, SetupRejected
from worker.sessions.mysql.channel import ACCOUNT_LIMIT
from worker.sessions.mysql.plain import PlainChannel
from worker.sessions.mysql.server_clock import SERVER_CLOCK
from worker.sessions.mysql.spelling import spelling_for
from worker.sessions.mysql.tuned import TunedChannel, kernels

_CREDENTIALS = "Check the user, password and database in target.url."
_CURES = {
    1044: _CREDENTIALS,
    1045: _CREDENTIALS,
    1049: _CREDENTIALS,
    1698: _CREDENTIALS,
    2026: "Check target.tls, its files, and that the certificate names this host.",
    2059: "Use an account whose authentication plugin the client library has.",
    2061: 'Check the password in target.url. If it is right, set target.tls to "required".',
    3159: 'Set target.tls to "required" or "verify".',
}


class MysqlTransport(Transport):
    def __init__(self, settings: SessionSettings) -> None:
        self._settings = settings
        self.spelling, self.server_clock = spelling_for(settings.index_hints), SERVER_CLOCK
        if settings.tuned:
            kernels()

    def log_in(self, endpoint: Endpoint, proven: bool) -> MysqlConnection | TlsConnection:
        tuned, timeout_s = self._settings.tuned, math.ceil(self._settings.reply_timeout_s) + 1
        try:
            if tuned and endpoint.tls != "off":
                return TlsConnection(endpoint, timeout_s, CLIENT.FOUND_ROWS)
            patience: dict[str, Any] = {"read_timeout": timeout_s, "write_timeout": timeout_s}
            connection = connect(endpoint, client_flag=CLIENT.FOUND_ROWS, **patience)
        except DbError as error:
            if error.fault is Fault.BARRED and not proven:
                problem = f"Can't connect to {endpoint.address}: {error.numbered}."
                raise SetupRejected(problem) from error
            cure = None if proven else _CURES.get(error.number)
            # Of an account's limits, only that on open connections passes within the hour.
            if error.number == ACCOUNT_LIMIT and "max_user_connections" not in str(error):
                cure = "Lift the account's limit with ALTER USER."
            if cure:
                problem = f"Can't connect to {endpoint.address}: {error.numbered}. {cure}"
                raise SetupRejected(problem) from error
            raise Outage(error.numbered) from error
        if tuned and is_encrypted(connection):  # The tuned transport writes to the socket.
            connection.close()
            raise SetupRejected(
                f"The client library turned TLS on for {endpoint.address} by itself. "
                'Upgrade mysqlclient, or set pressure.transport to "plain".'
            )
        return connection

    def channel_over(self, connection: Any) -> Channel:
        settings = self._settings
        if not settings.tuned:
            return PlainChannel(connection, settings.prepared, self.spelling)
        may_lag = bool(settings.topology.lagging)
        return TunedChannel(connection, settings.prepared, self.spelling, may_lag)
