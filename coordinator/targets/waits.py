"""Says what the coordinator's own statements wait for, and ends a wait for a silent server."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

from coordinator.attempt.console import SILENT_WAIT_S
from coordinator.targets.target import Target
from shared.base.dialect import ServerKind
from shared.base.phrases import some
from shared.db.connections import connect
from shared.db.dialects.mysql.session_setup import LOCK_WAIT_S
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError, Fault
from shared.db.queries import Connection, query

SILENCE_LIMIT_S = 300.0
_LOOK_EVERY_S = 1.0
_ANSWER_WITHIN_S = 5

_OURS = "SELECT ID, STATE, INFO FROM information_schema.{} WHERE ID IN %s AND TIME >= %s"
_ACCOUNTS = "SELECT ID, CONCAT(USER, '@', HOST) FROM information_schema.{} WHERE ID IN %s"
_ROW_LOCK_WAITS = (
    "SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX WHERE trx_state = 'LOCK WAIT'"
)
# The ids of those that may be in the way, the most exact first. Each source needs a privilege,
# a plugin or an option, so a server may have none of them.
_METADATA_LOCK_HOLDERS = (
    "SELECT PROCESSLIST_ID FROM performance_schema.metadata_locks JOIN performance_schema.threads"
    " ON THREAD_ID = OWNER_THREAD_ID WHERE OBJECT_SCHEMA = DATABASE() AND LOCK_STATUS = 'GRANTED'",
    "SELECT THREAD_ID FROM information_schema.METADATA_LOCK_INFO WHERE TABLE_SCHEMA = DATABASE()",
)
_OPEN_TRANSACTIONS = "SELECT trx_mysql_thread_id FROM information_schema.INNODB_TRX"
_IN_THE_DATABASE = "SELECT ID FROM information_schema.PROCESSLIST WHERE DB = DATABASE()"
_TIDB_HOLDERS = "SELECT session_id FROM mysql.tidb_mdl_view WHERE db_name = DATABASE()"


class WaitWatcher:
    """It asks the server only while a connection of the target's has been open for a while."""

    def __init__(self, target: Target, say: Callable[[str], None]) -> None:
        self._target, self._say = target, say
        # Behind a proxy, the session that is asked about may be on another TiDB node.
        is_tidb = target.kind is ServerKind.TIDB
        self._processes = "CLUSTER_PROCESSLIST" if is_tidb else "PROCESSLIST"
        self._told: set[tuple[Endpoint, int]] = set()
        self._silent_since_s: dict[Endpoint, float] = {}
        self._closing = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._watch, name="waits", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()

    def _watch(self) -> None:
        patience = {"connect_timeout": _ANSWER_WITHIN_S, "read_timeout": _ANSWER_WITHIN_S}
        while not self._closing.wait(_LOOK_EVERY_S):
            lasting = self._target.sessions_older_than(SILENT_WAIT_S)
            for endpoint in self._silent_since_s.keys() - lasting.keys():
                del self._silent_since_s[endpoint]
            for endpoint, sessions in lasting.items():
                try:
                    with connect(endpoint, select_database=True, **patience) as connection:
                        self._look(connection, endpoint, sessions)
                except DbError as error:
                    if error.fault is Fault.NO_ANSWER:
                        self._note_silence(endpoint)
                        continue
                self._silent_since_s.pop(endpoint, None)

    def _note_silence(self, endpoint: Endpoint) -> None:
        if self._closing.is_set():
            return
        if endpoint not in self._silent_since_s:
            self._silent_since_s[endpoint] = monotonic()
            self._say(
                f"Waiting for {endpoint.address}, which does not answer, "
                f"for up to {SILENCE_LIMIT_S:g} s."
            )
        elif monotonic() - self._silent_since_s[endpoint] >= SILENCE_LIMIT_S:
            self._say(f"{endpoint.address} still does not answer, so its statements are given up.")
            self._target.end_statements()

    def _look(self, connection: Connection, endpoint: Endpoint, sessions: list[int]) -> None:
        is_tidb = self._target.kind is ServerKind.TIDB
        slow = query(connection, _OURS.format(self._processes), [sessions, SILENT_WAIT_S])
        behind_rows = _ids(connection, _ROW_LOCK_WAITS) if slow and not is_tidb else set()
        for session, state, sql in slow:
            if not sql or (endpoint, session) in self._told:
                continue
            # Only DDL is quoted: other statements may hold the store's keys.
            words = sql.split()
            is_ddl = words[0] in ("ALTER", "ANALYZE", "CREATE", "DROP", "TRUNCATE")
            what = " ".join(words[:3]) if is_ddl else words[0]
            sources: Sequence[str]
            if is_tidb:  # Its state never shows a wait.
                if not (is_ddl and _ids(connection, _TIDB_HOLDERS)):
                    continue
                wait, sources = "a metadata lock", [_TIDB_HOLDERS]
            elif (state or "").startswith("Waiting for") and state.endswith(("lock", "flush")):
                wait = f"a {state.removeprefix('Waiting for ')}, for up to {LOCK_WAIT_S} s"
                sources = [*_METADATA_LOCK_HOLDERS, _OPEN_TRANSACTIONS, _IN_THE_DATABASE]
            elif session in behind_rows:
                wait, sources = "a row lock, up to innodb_lock_wait_timeout", [_OPEN_TRANSACTIONS]
            else:
                continue
            self._told.add((endpoint, session))
            holders = self._holders(connection, endpoint, sources)
            self._say(f"{what} is waiting at {endpoint.address} for {wait}. {holders}")

    def _holders(self, connection: Connection, endpoint: Endpoint, sources: Sequence[str]) -> str:
        ours = {
            self._target.dialect.session_id(connection),
            *self._target.sessions_older_than(0).get(endpoint, ()),
        }
        for source in sources:
            if others := sorted(_ids(connection, source) - ours):
                accounts = dict(query(connection, _ACCOUNTS.format(self._processes), [others]))
                names = [f"{x} ({accounts[x]})" if x in accounts else str(x) for x in others]
                return f"Look at connection {some(names)}: end its transaction, or KILL it."
        return "The server does not show this account who holds it. Look for an open transaction."


def _ids(connection: Connection, sql: str) -> set[int]:
    with suppress(DbError):
        return {int(found) for (found,) in query(connection, sql) if found}
    return set()
