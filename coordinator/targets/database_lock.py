"""One stage at a time on a database: its lock, and the names by which a dead one's sessions end."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from coordinator.attempt.console import Console
from coordinator.targets.target import Target
from shared.base.errors import Failure, Refusal
from shared.db.connections import connect, dialect_at
from shared.db.endpoint import Endpoint
from shared.db.errors import DbError
from shared.db.queries import Connection
from shared.db.session_tags import end_sessions, session_name

_CHECK_EVERY_S = 1.0
_RENEW_EVERY_S = 300  # In TiDB the lock is a transaction, which expires and holds back GC.
_PATIENCE_S = 2  # The server needs a moment to notice that a killed stage is gone.
_log = logging.getLogger(__name__)
MOST_SESSIONS = 256
_ROLLBACK_PATIENCE_S = 1800


def lock_name(database: str) -> str:
    return "tipoc.stage." + hashlib.sha256(database.encode()).hexdigest()[:32]


class DatabaseLock:
    """A named lock in the server. It ends with its session, and is retaken after an outage."""

    def __init__(self, primary: Callable[[], Endpoint], on_lost: Callable[[str], None]) -> None:
        self._primary, self._endpoint, self._on_lost = primary, primary(), on_lost
        self._dialect = dialect_at(self._endpoint)
        self._session = 0
        self._taken_s = 0.0
        self._closing = threading.Event()

    def __enter__(self) -> None:
        connection, _ = self._take()
        if connection is None:
            raise Refusal(
                f"Another tipoc stage is at work on database {self._endpoint.database}. "
                "Wait for it to end, or use another database."
            )
        self._keeper = threading.Thread(target=self._keep, args=(connection,), daemon=True)
        self._keeper.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._keeper.join(_PATIENCE_S)

    def _take(self) -> tuple[Connection | None, int | None]:
        """The connection that now holds the lock, or else the session that does."""
        connection = connect(self._endpoint, select_database=False, read_timeout=30)
        name = self._endpoint.database
        self._name = lock_name(name.lower() if self._dialect.ignores_case(connection) else name)
        if self._dialect.take_lock(connection, self._name, _PATIENCE_S):
            self._session, self._taken_s = self._dialect.session_id(connection), time.monotonic()
            return connection, None
        with connection:
            return None, self._dialect.lock_holder(connection, self._name)

    def _still_held(self, connection: Connection) -> bool:
        if time.monotonic() < self._taken_s + _RENEW_EVERY_S:
            connection.require_alive()
            return True
        self._taken_s = time.monotonic()
        return self._dialect.renew_lock(connection, self._name)

    def _keep(self, connection: Connection | None) -> None:
        while not self._closing.wait(_CHECK_EVERY_S):
            try:
                if self._primary() != self._endpoint:  # A named lock is local to its server.
                    self._endpoint, connection = self._primary(), None
                if connection is not None and self._still_held(connection):
                    continue
                connection, holder = self._take()
            except DbError as error:
                _log.info("The database lock waits for the server: %s", error.text)
                connection = None
                continue
            # After a cut in the network, our own old session may hold it for a while yet.
            if holder and holder != self._session:
                self._on_lost(
                    f"Another tipoc stage took database {self._endpoint.database} during an "
                    "outage, so this one did not have it to itself. Run it again, alone."
                )
                return
        if connection is not None:
            with suppress(DbError):
                connection.close()


def _tag(target: Target) -> str:
    return f"load of {target.database}"


def enlist(connection: Connection, target: Target) -> None:
    names = (session_name(_tag(target), slot) for slot in range(MOST_SESSIONS))
    if not any(target.dialect.take_name(connection, name) for name in names):
        raise Failure(f"Over {MOST_SESSIONS} sessions are loading. Lower prepare.import_threads.")


def end_leftover_sessions(target: Target, console: Console) -> None:
    """Call this holding the database's lock: any such session is then a dead coordinator's."""
    with console.waiting("an earlier stage's sessions to roll back", _ROLLBACK_PATIENCE_S):
        ended = end_sessions(target.topology, _tag(target), MOST_SESSIONS, _ROLLBACK_PATIENCE_S)
    if not ended:
        raise Failure(
            "A load or an ALTER TABLE of an earlier stage has not ended. "
            "Wait until the server's process list no longer has it, then run this stage again."
        )
