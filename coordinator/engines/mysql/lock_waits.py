"""Which locks the coordinator's own statements wait for, and who may hold them."""

from collections.abc import Sequence
from contextlib import suppress

from coordinator.targets.target import Target
from shared.base.phrases import some
from shared.db.dialects.mysql.session_setup import LOCK_WAIT_S
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection, query

Wait = tuple[str, Sequence[str]]  # What is waited for, and the queries that may show its holder.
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


class LockWaits:
    _processes = "PROCESSLIST"

    def __init__(self, target: Target, connection: Connection, endpoint: Endpoint) -> None:
        self._target, self._connection, self._endpoint = target, connection, endpoint

    def of(self, sessions: list[int], longer_than_s: float) -> dict[int, str]:
        found = {}
        slow = query(self._connection, _OURS.format(self._processes), [sessions, longer_than_s])
        for session, state, sql in (row for row in slow if row[2]):
            # Only DDL is quoted: other statements may hold the store's keys.
            words = sql.split()
            is_ddl = words[0] in ("ALTER", "ANALYZE", "CREATE", "DROP", "TRUNCATE")
            if wait := self._wait_of(session, state or "", is_ddl):
                (lock, sources), what = wait, " ".join(words[:3]) if is_ddl else words[0]
                found[session] = (
                    f"{what} is waiting at {self._endpoint.address} for {lock}. "
                    f"{self._holders(sources)}"
                )
        return found

    def _wait_of(self, session: int, state: str, is_ddl: bool) -> Wait | None:
        if state.startswith("Waiting for") and state.endswith(("lock", "flush")):
            lock = f"a {state.removeprefix('Waiting for ')}, for up to {LOCK_WAIT_S} s"
            return lock, [*_METADATA_LOCK_HOLDERS, _OPEN_TRANSACTIONS, _IN_THE_DATABASE]
        if session in self._ids(_ROW_LOCK_WAITS):
            return "a row lock, up to innodb_lock_wait_timeout", [_OPEN_TRANSACTIONS]
        return None

    def _holders(self, sources: Sequence[str]) -> str:
        target, connection = self._target, self._connection
        ours = {target.dialect.session_id(connection)}
        ours.update(target.sessions_older_than(0).get(self._endpoint, ()))
        for source in sources:
            if others := sorted(self._ids(source) - ours):
                accounts = dict(query(connection, _ACCOUNTS.format(self._processes), [others]))
                names = [f"{x} ({accounts[x]})" if x in accounts else str(x) for x in others]
                return f"Look at connection {some(names)}: end its transaction, or KILL it."
        return "The server does not show this account who holds it. Look for an open transaction."

    def _ids(self, sql: str) -> set[int]:
        with suppress(DbError):
            return {int(found) for (found,) in query(self._connection, sql) if found}
        return set()
