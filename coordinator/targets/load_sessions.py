"""Sessions that write during a load carry a name, so that a later stage can end a dead one's."""

from coordinator.attempt.console import Console
from coordinator.targets.target import Target
from shared.base.errors import Failure
from shared.db.queries import Connection
from shared.db.session_tags import end_sessions, session_name

MOST_SESSIONS = 256
_ROLLBACK_PATIENCE_S = 1800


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
            "A LOAD DATA or ALTER TABLE of an earlier stage has not ended. "
            "Wait until SHOW PROCESSLIST no longer has it, then run this stage again."
        )
