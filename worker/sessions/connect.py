"""Open a connection and make it a pressure session. This blocks, so it runs off the loop."""

from collections.abc import Sequence
from contextlib import ExitStack

from shared.db.dialects.dialect import Dialect
from shared.db.endpoint import Endpoint
from shared.db.errors import PASSING, DbError, Fault
from shared.db.queries import Queryable, query
from shared.db.session_settings import SessionSettings, SessionValue, variable_problems
from shared.db.session_tags import end_named
from worker.sessions.channel import Channel, Transport
from worker.sessions.faults import UNABLE, CannotWork, Outage, SetupRejected
from worker.sessions.literals import Spelling

PREDECESSOR_TIMEOUT_S = 5.0


def open_channel(
    transport: Transport,
    settings: SessionSettings,
    endpoint: Endpoint,
    name: str,
    *,
    lost_at: Sequence[Endpoint],
    proven: bool,
) -> Channel:
    """Raises Outage or SetupRejected. Success proves the slot's session `lost_at` these gone."""
    if problems := variable_problems(settings.variables, may_set_level=not settings.writes):
        raise SetupRejected(" ".join(problems))
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(transport.log_in(endpoint, proven))
        if settings.writes:
            _require_fit_for_writes(connection, settings, proven)
        _take_over(connection, settings.topology.dialect, endpoint, name, lost_at)
        for variable, value in settings.all_variables.items():
            try:
                query(connection, f"SET SESSION {variable} = {_literal(value, transport.spelling)}")
            except DbError as error:
                what = f"{endpoint.address} rejects the session variable {variable}"
                raise _fault(error, what, "Correct it in target.session.") from error
        on_failure.pop_all()
    return transport.channel_over(connection)


def _require_fit_for_writes(connection: Queryable, settings: SessionSettings, proven: bool) -> None:
    dialect, owner = settings.topology.dialect, settings.table_owner
    try:
        if proven and dialect.is_read_only(connection):
            raise CannotWork("The server is read-only.")
        # A load balancer may have moved the address to another server, unknown to the coordinator.
        if owner and f" attempt {owner}" not in dialect.comment_of(connection, "trade"):
            raise CannotWork("The server's tables are not this attempt's.")
    except DbError as error:
        raise Outage(error.numbered) from error


def _take_over(
    connection: Queryable,
    dialect: Dialect,
    endpoint: Endpoint,
    name: str,
    lost_at: Sequence[Endpoint],
) -> None:
    """Take the slot's name, ending whichever session had it before."""
    try:
        if not lost_at and dialect.take_name(connection, name):
            return
        gone = end_named(lost_at or [endpoint], dialect, [name], PREDECESSOR_TIMEOUT_S)
        if not (gone and dialect.take_name(connection, name)):
            raise Outage("The session that this one replaces has not ended yet.")
    except DbError as error:
        what = f"{endpoint.address} won't let a session take a name"
        raise _fault(error, what, "tipoc needs named locks, or TiDB 7.4 or later.") from error


def _fault(error: DbError, what: str, cure: str) -> Exception:
    if error.fault in {Fault.NO_ANSWER, *UNABLE, *PASSING}:
        return Outage(error.numbered)
    return SetupRejected(f"{what}: {error.numbered}. {cure}")


def _literal(value: SessionValue, spelling: Spelling) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return spelling.quote(value).decode() if isinstance(value, str) else repr(value)
