"""Logs in. libpq keeps the connection on both transports, so either takes any login, and TLS."""

import math
from typing import Any

from shared.db.dialects.postgresql import faults
from shared.db.dialects.postgresql.client import PostgresqlConnection, connect
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import query
from shared.db.session_settings import SessionSettings
from shared.workload.statements import OBSERVER
from worker.sessions.channel import Channel, Transport
from worker.sessions.faults import Outage, SetupRejected
from worker.sessions.postgresql.plain import PlainChannel
from worker.sessions.postgresql.spelling import SPELLING
from worker.sessions.postgresql.tuned import TunedChannel
from worker.sessions.statement_timer import MOST_TIMED, ServerClock
from worker.transactions.statement import INT, Statement, exactly

# now() and statement_timestamp() stand still within a trip.
_READING = Statement(
    OBSERVER,
    expect=exactly(1),
    reads=[INT],
    sql="SELECT CAST(date_part('epoch', clock_timestamp()) * 1e6 AS BIGINT)",
)()
_AWAITS_STANDBY = """
    SELECT current_setting('synchronous_standby_names', true) <> ''
        AND current_setting('synchronous_commit', true) NOT IN ('off', 'local')"""


class PostgresqlTransport(Transport):
    spelling = SPELLING
    server_clock = ServerClock([_READING] * (MOST_TIMED + 1), lambda _timed: _READING)

    def __init__(self, settings: SessionSettings) -> None:
        self._settings = settings

    def log_in(self, endpoint: Endpoint, proven: bool) -> PostgresqlConnection:
        try:
            return connect(endpoint, read_timeout=math.ceil(self._settings.reply_timeout_s) + 1)
        except DbError as error:
            if not proven and (cure := _cure_for(error)):
                problem = f"Can't connect to {endpoint.address}: {error.numbered}. {cure}"
                raise SetupRejected(problem) from error
            raise Outage(error.numbered) from error

    def channel_over(self, connection: Any) -> Channel:
        try:
            [(awaits_standby,)] = query(connection, _AWAITS_STANDBY)
        except DbError as error:
            connection.close()
            raise Outage(error.numbered) from error
        channel = TunedChannel if self._settings.tuned else PlainChannel
        return channel(connection, self._settings.prepared, bool(awaits_standby))


def _cure_for(error: DbError) -> str | None:
    if faults.is_of_tls(error):
        return "Check target.tls, its files, and that the certificate names this host."
    if error.sqlstate == faults.LOGIN_REFUSED:
        return "Check the user in target.url, target.tls, and that pg_hba.conf admits this host."
    if error.sqlstate == faults.WRONG_PASSWORD or error.fault in (Fault.DENIED, Fault.NO_TABLE):
        return "Check the user, password and database in target.url."
    return None
